// Small string helpers, and the wording of "did you mean".
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace flopcast {

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);

// Lower-case letters and digits only, so that "H100 SXM" and "h100_sxm" compare equal.
std::string folded(std::string_view text);

// The trimmed, non-empty pieces between any of `separators`.
std::vector<std::string> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator = ", ");

// Control characters replaced, so that a name from a file cannot drive the terminal.
std::string printable(std::string_view text);

// Throws "unknown <what> '<given>'", with the nearest of `known`, or all of them if they are few.
[[noreturn]] void refuse_unknown(std::string_view what, std::string_view given,
                                 const std::vector<std::string>& known);

// The position of `given` in `known`, ignoring case and punctuation; refuses any other.
std::size_t choose(std::string_view what, std::string_view given,
                   const std::vector<std::string>& known);

}  // namespace flopcast
