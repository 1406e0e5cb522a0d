#include "help.hpp"

#include <algorithm>
#include <cctype>

#include "completion.hpp"
#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "invocation.hpp"

namespace flopcast {
namespace {

// A command that none of these names is listed last, under "More".
constexpr std::pair<std::string_view, std::string_view> topics[] = {
    {"Choose hardware", "train serve decide ui"},
    {"Bring your own JAX, PyTorch or TensorFlow program", "import profile run"},
    {"Look things up", "inspect models chips prices"},
    {"See why chips differ", "kernel array"},
    {"Check and improve the forecasts", "validate predict calibrate measure"}};

constexpr std::string_view closing =
    "`flopcast COMMAND --help` lists a command's options. Write numbers as 50k, 70B or 1T, and "
    "times as 40ms, 12h or 30d. The exit status is 0 for an answer, 2 for bad input, 3 when "
    "nothing meets the request, and 1 for a bug.";

bool among(const std::vector<Option>& group, const Option& option) {
  return std::ranges::any_of(group, [&](const Option& member) {
    return member.name == option.name && member.help == option.help;
  });
}

// "Attention" in "Attention: query heads", if other options begin so too.
std::string_view shared_lead(const Command& command, std::string_view help) {
  const std::size_t colon = help.find(": ");
  if (colon == std::string_view::npos) return {};
  const auto sharing = std::ranges::count_if(command.options, [&](const Option& option) {
    return option.help.starts_with(help.substr(0, colon + 2));
  });
  return sharing > 1 ? help.substr(0, colon) : std::string_view();
}

struct Placed {
  std::string section, help;
};

Placed place(const Command& command, const Option& option) {
  if (is_positional(option)) return {"Arguments", option.help};
  if (among(market_options(), option)) return {"Which chips and offers", option.help};
  if (among(catalog_options(), option)) return {"Your own data", option.help};
  if (option.name == "format" || option.name == "html") return {"Output", option.help};
  if (option.help.starts_with("Pin "))
    return {"Layout (what is not pinned is chosen)", option.help};
  const std::string_view lead = shared_lead(command, option.help);
  if (lead.empty()) return {"Options", option.help};
  std::string rest = option.help.substr(lead.size() + 2);
  const bool names_values =
      !listed_choices(rest).empty() && rest.starts_with(listed_choices(rest)[0]);
  if (!names_values) rest[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(rest[0])));
  return {std::string(lead), rest};
}

std::string label(const Option& option) {
  const bool many = option.kind == Option::Kind::positional_list;
  if (is_positional(option)) return option.placeholder + (many ? "..." : "");
  return std::string(trim("--" + option.name + " " + option.placeholder));
}

// Labels are padded alike, so that all sections share their second column.
void append(Document& page, std::vector<Facts> sections) {
  std::size_t widest = 0;
  for (const Facts& section : sections) {
    for (const auto& [name, text] : section.items) widest = std::max(widest, name.size());
  }
  for (Facts& section : sections) {
    for (auto& [name, text] : section.items) name.resize(widest, ' ');
    if (!section.items.empty()) page.blocks.emplace_back(std::move(section));
  }
}

}  // namespace

std::string overview() {
  std::vector<Command> unlisted = commands();
  std::vector<Facts> sections;
  for (const auto& [title, names] : topics) {
    Facts& section = sections.emplace_back(Facts{std::string(title)});
    for (const std::string& name : split(names, " ")) {
      const auto command = std::ranges::find(unlisted, name, &Command::name);
      if (command == unlisted.end()) continue;
      section.items.emplace_back(name, command->summary);
      unlisted.erase(command);
    }
  }
  Facts& more = sections.emplace_back(Facts{"More"});
  for (const Command& command : unlisted) more.items.emplace_back(command.name, command.summary);
  more.items.emplace_back("completion", completion_summary);
  more.items.emplace_back("--version", "Print the version");

  Document page;
  page.blocks = {Headline{"TPU or GPU? Flopcast forecasts the time, cost and energy of your "
                          "workload on each, before you rent one."},
                 Paragraph{"Usage: flopcast COMMAND [OPTIONS]"},
                 Verbatim{"Try", fmt::format("  {}\n  {}", command_named("train").example,
                                             command_named("serve").example)}};
  append(page, std::move(sections));
  page.blocks.emplace_back(Paragraph{std::string(closing)});
  return to_terminal(page);
}

std::string command_help(const Command& command) {
  std::string usage = "Usage: flopcast " + command.name;
  std::vector<Facts> sections{{"Arguments"}, {"Options"}};
  for (const Option& option : terminal_options(command)) {
    if (option.required) usage += " " + label(option);
    if (is_positional(option) && !option.required) usage += " [" + label(option) + "]";
    const auto [title, help] = place(command, option);
    auto section = std::ranges::find(sections, title, &Facts::title);
    if (section == sections.end()) section = sections.insert(section, Facts{title});
    section->items.emplace_back(label(option), help);
  }
  Document page;
  page.blocks = {Headline{command.summary + "."}, Paragraph{usage + " [OPTIONS]"},
                 Verbatim{"Example", "  " + command.example}};
  append(page, std::move(sections));
  return to_terminal(page);
}

}  // namespace flopcast
