// The terminal's door: turns the declared commands into CLI11 ones, and results into output.
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <chrono>
#include <cstdio>

#include "flopcast/commands/command.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

enum ExitStatus : std::uint8_t { answered = 0, bug = 1, bad_input = 2, no_answer = 3 };

void declare(CLI::App& app, const Command& command, Arguments& arguments, std::string& format) {
  CLI::App* sub = app.add_subcommand(command.name, command.summary);
  sub->footer("Example:\n  " + command.example);
  for (const Option& option : command.options) {
    if (option.kind == Option::Kind::flag) {
      sub->add_flag_callback(
          "--" + option.name, [&] { arguments.add(option.name, "yes"); }, option.help);
      continue;
    }
    const bool positional = option.kind >= Option::Kind::positional;
    const auto collect = [&](const CLI::results_t& values) {
      for (const std::string& value : values) arguments.add(option.name, value);
      return true;
    };
    CLI::Option* added =
        sub->add_option((positional ? "" : "--") + option.name, collect, option.help);
    added->type_name(option.placeholder)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
    if (option.kind == Option::Kind::positional_list) added->expected(-1)->allow_extra_args();
  }
  sub->add_option("--format", format, "table (the default), json or csv")->type_name("FORMAT");
}

bool progress_shown = false;

void show_progress_on_terminal() {
  if (isatty(STDERR_FILENO) == 0) return;
  listen_to_progress(
      [start = std::chrono::steady_clock::now()](std::string_view task, double done) {
        if (std::chrono::steady_clock::now() - start < std::chrono::seconds(1)) return;
        fmt::print(stderr, "\r\033[K{} {:.0f}%", printable(task), 100 * done);
        progress_shown = true;
      });
}

void clear_progress() {
  if (std::exchange(progress_shown, false)) std::fputs("\r\033[K", stderr);
}

ExitStatus print(const Document& document, std::size_t format) {
  clear_progress();
  for (const std::string& warning : document.warnings) {
    fmt::print(stderr, "warning: {}\n", printable(warning));
  }
  const std::string text = format == 0   ? to_terminal(document)
                           : format == 1 ? to_json(document.data) + '\n'
                                         : to_csv(document);
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write the result to standard output");
  }
  return document.failed_check ? no_answer : answered;
}

ExitStatus run(int argc, char** argv) {
  CLI::App app("TPU or GPU? Forecasts the time, cost and energy of a workload on each.",
               "flopcast");
  app.set_version_flag("--version", "flopcast " FLOPCAST_VERSION);
  app.require_subcommand(0, 1);
  Arguments arguments;
  std::string format = "table";
  for (const Command& command : commands()) declare(app, command, arguments, format);
  // An unknown command gets our refusal, which knows the near matches.
  if (argc > 1 && argv[1][0] != '-' &&
      app.get_subcommands([&](const CLI::App* sub) { return sub->get_name() == argv[1]; })
          .empty()) {
    run_command(argv[1], arguments);
  }
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) throw CLI::CallForHelp();
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? answered : bad_input;
  }
  const std::size_t chosen = choose("format", format, {"table", "json", "csv"});
  show_progress_on_terminal();
  return print(run_command(app.get_subcommands().front()->get_name(), arguments), chosen);
}

ExitStatus fail(ExitStatus status, std::string_view lead, const std::exception& error) {
  clear_progress();
  fmt::print(stderr, "flopcast: {}{}\n", lead, printable(error.what()));
  return status;
}

}  // namespace
}  // namespace flopcast

int main(int argc, char** argv) {
  using namespace flopcast;
  try {
    return run(argc, argv);
  } catch (const UserError& error) {
    return fail(bad_input, "", error);
  } catch (const NoAnswer& error) {
    return fail(no_answer, "", error);
  } catch (const std::exception& error) {
    return fail(bug, "this is a bug in Flopcast; please report it: ", error);
  }
}
