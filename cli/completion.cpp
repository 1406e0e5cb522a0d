#include "completion.hpp"

#include <algorithm>
#include <set>
#include <span>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/load.hpp"
#include "invocation.hpp"

namespace flopcast {
namespace {

const std::vector<std::string> shells{"bash", "zsh", "fish"};

constexpr std::string_view instructions = R"text(Usage: flopcast completion bash|zsh|fish

Add its line to your shell's start-up file:
  ~/.bashrc                   eval "$(flopcast completion bash)"
  ~/.zshrc, after compinit    eval "$(flopcast completion zsh)"
  ~/.config/fish/config.fish  flopcast completion fish | source
)text";

struct Candidates {
  std::string_view paths = "words";
  std::vector<std::pair<std::string, std::string>> words;  // With their meanings.

  template <class Names>
  Candidates& add(const Names& names) {
    for (const std::string& name : names) words.emplace_back(name, "");
    return *this;
  }
};

Candidates command_names() {
  Candidates all;
  for (const Command& command : commands()) all.words.emplace_back(command.name, command.summary);
  all.words.emplace_back("completion", completion_summary);
  return all;
}

std::set<std::string> offered(std::string Offer::*field) {
  std::set<std::string> names;
  for (const Offer& offer : builtin_catalog().offers) names.insert(offer.*field);
  names.erase("");
  return names;
}

Candidates values_of(const Command& command, const Option& option) {
  Candidates values;
  if (option.placeholder == "FILE" || option.placeholder == "FILE:NAME") return {"files"};
  if (option.placeholder == "DIR") return {"folders"};
  if (option.placeholder == "MODEL") {
    values.paths = "files";
    return command.name == "import" ? values : values.add(preset_names());  // It has its own names.
  }
  if (option.name.ends_with("chip") || option.placeholder == "CHIP" ||
      (command.name == "chips" && is_positional(option))) {
    for (const Chip& chip : builtin_catalog().chips) values.words.emplace_back(chip.id, chip.name);
    if (option.help.find("tpu, gpu") != std::string::npos) values.add(split("tpu gpu", " "));
    return values;
  }
  if (option.name == "provider") return values.add(offered(&Offer::provider));
  if (option.name == "region") return values.add(offered(&Offer::region));
  if (option.name == "engine") {
    for (const BuiltinFile& file : builtin_files("engines/"))
      values.words.emplace_back(file.stem(), "");
    values.paths = "files";
    return values;
  }
  const bool typed_freely = option.placeholder == "N" || option.placeholder == "SIZE" ||
                            option.placeholder.ends_with("=VALUE");
  return typed_freely ? values : values.add(listed_choices(option.help));
}

// `before` is what stands between the command's name and the word being typed.
Candidates within(const Command& command, std::span<const std::string> before,
                  std::string_view typed) {
  std::vector<Option> positionals, named;
  for (const Option& option : terminal_options(command)) {
    (is_positional(option) ? positionals : named).push_back(option);
  }
  std::size_t given = 0;
  const Option* waiting = nullptr;
  for (const std::string& word : before) {
    if (word == "=" || std::exchange(waiting, nullptr) != nullptr) continue;  // bash splits at =.
    if (!word.starts_with('-')) ++given;
    for (const Option& option : named) {
      if (word == "--" + option.name && option.kind != Option::Kind::flag) waiting = &option;
    }
  }
  if (waiting != nullptr) return values_of(command, *waiting);
  if (!typed.starts_with('-') && !positionals.empty()) {
    if (given < positionals.size()) return values_of(command, positionals[given]);
    if (positionals.back().kind == Option::Kind::positional_list) {
      return values_of(command, positionals.back());
    }
  }
  Candidates options;
  for (const Option& option : named) options.words.emplace_back("--" + option.name, option.help);
  options.words.emplace_back("--help", "Show the options and an example");
  return options;
}

Candidates candidates(std::span<const std::string> before, std::string_view typed) {
  if (before.empty() && typed.starts_with('-'))
    return Candidates().add(split("--help --version", " "));
  if (before.empty() || before.front() == "help") return command_names();
  if (before.front() == "completion") return Candidates().add(shells);
  const auto command = std::ranges::find(commands(), before.front(), &Command::name);
  return command == commands().end() ? Candidates() : within(*command, before.subspan(1), typed);
}

std::string without_brackets(std::string_view text) {
  std::string kept;
  bool inside = false;
  for (const char c : text) {
    if (c == '(') kept = trim(kept);
    if (!inside && c != '(') kept += c;
    inside = c == '(' || (inside && c != ')');
  }
  return kept;
}

}  // namespace

std::vector<std::string> listed_choices(std::string_view help) {
  for (const std::string& clause : split(without_brackets(help), ";")) {
    std::vector<std::string> words = split(clause, " ");
    if (words.size() < 3 || words[words.size() - 2] != "or") continue;
    words.erase(words.end() - 2);
    auto first = words.end() - 2;
    while (first != words.begin() && first[-1].ends_with(',')) --first;
    return split(join({first, words.end()}), ",");
  }
  return {};
}

std::string completion(const std::vector<std::string>& words) {
  if (words.size() >= 2 && words.front() == "--line") {
    const Candidates found =
        candidates(std::span(words).subspan(1, words.size() - 2), words.back());
    std::string reply = fmt::format("{}\n", found.paths);
    for (const auto& [word, meaning] : found.words) {
      if (word.starts_with(words.back())) reply += fmt::format("{}\t{}\n", word, meaning);
    }
    return reply;
  }
  if (std::ranges::any_of(words, asks_for_help)) {
    return fmt::format("{}.\n\n{}", completion_summary, instructions);
  }
  if (words.size() != 1) refuse("completion needs one shell. {}", trim(instructions));
  return std::string(
      builtin_text("completion/flopcast." + shells[choose("shell", words[0], shells)]));
}

}  // namespace flopcast
