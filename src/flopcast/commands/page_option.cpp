#include "flopcast/commands/page_option.hpp"

#include <algorithm>
#include <filesystem>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/shell.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/page.hpp"

namespace flopcast {
namespace {

void refuse_to_replace_input(const std::string& path, const Arguments& arguments) {
  for (const auto& [option, values] : arguments.all()) {
    for (const std::string& value : values) {
      std::error_code not_both_files;
      if (option == "html" || !std::filesystem::equivalent(path, value, not_both_files)) continue;
      refuse("--html {} would replace the command's {}; name another file", path, option);
    }
  }
}

}  // namespace

Command with_page(Command command) {
  command.options.push_back(
      {"html", "FILE", "Also write the result, explained and charted, as one page to share"});
  return command;
}

std::string command_line(const Command& command, const Arguments& arguments) {
  std::vector<std::string> operands, options;
  for (const Option& option : command.options) {
    if (option.kind == Option::Kind::flag) {
      if (arguments.flag(option.name)) options.push_back("--" + option.name);
      continue;
    }
    for (const std::string& value : arguments.texts(option.name)) {
      const bool dashed = value.starts_with('-');  // It would be read as an option.
      if (option.kind >= Option::Kind::positional) {
        operands.push_back(shell_word(dashed ? "./" + value : value));
      } else {
        options.push_back("--" + option.name + (dashed ? "=" : " ") + shell_word(value));
      }
    }
  }
  operands.insert(operands.end(), options.begin(), options.end());
  return fmt::format("flopcast {} {}", command.name, join(operands, " "));
}

void write_page(const Command& command, const Arguments& arguments, const Document& document) {
  const std::string path = *arguments.text("html");
  refuse_to_replace_input(path, arguments);
  const Catalog& catalog = arguments.catalog ? *arguments.catalog : builtin_catalog();
  write_file(path, to_page(document, command_line(command, arguments), catalog));
}

}  // namespace flopcast
