// Tab completion. The scripts in data/completion only pass on the line typed so far, so that every
// shell offers the same words and none goes stale.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flopcast {

inline constexpr std::string_view completion_summary =
    "Print the script that completes commands, chips and models in bash, zsh or fish";

// What `flopcast completion WORDS` prints: a shell's script or, after --line, what may stand in
// place of the last word. That is "files", "folders" or "words", then "word<tab>meaning" lines.
std::string completion(const std::vector<std::string>& words);

// The values of a help text that ends a clause with "a, b (the default) or c".
std::vector<std::string> listed_choices(std::string_view help);

}  // namespace flopcast
