// The terminal's door: words in, a result or a refusal out, and an exit status that tells which.
#include <cstdio>
#include <new>

#include "completion.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "help.hpp"
#include "invocation.hpp"
#include "progress.hpp"
#include "signals.hpp"

namespace flopcast {
namespace {

enum ExitStatus : std::uint8_t { answered = 0, bug = 1, bad_input = 2, no_answer = 3 };

ExitStatus print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    refuse("cannot write the result to standard output");
  }
  return answered;
}

ExitStatus answer(const Command& command, const Invocation& invocation) {
  // These two write to the terminal themselves while they run.
  ProgressLine progress(command.name != "measure" && command.name != "ui");
  const Document document = run_command(command.name, invocation.arguments);
  const std::string text = invocation.output == Output::table  ? to_terminal(document)
                           : invocation.output == Output::json ? to_json(document.data) + '\n'
                                                               : to_csv(document);
  progress.erase();
  for (const std::string& warning : document.warnings) {
    fmt::print(stderr, "warning: {}\n", printable(warning));
  }
  print(text);
  return document.failed_check ? no_answer : answered;
}

ExitStatus run(std::vector<std::string> words) {
  if (!words.empty() && words.front() == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.empty() || asks_for_help(words.front())) return print(overview());
  const std::string first = words.front();
  words.erase(words.begin());
  if (first == "--version") return print("flopcast " FLOPCAST_VERSION "\n");
  if (first == "completion") return print(completion(words));
  const Command& command = command_named(first);
  const Invocation invocation = parse_invocation(command, words);
  return invocation.help ? print(command_help(command)) : answer(command, invocation);
}

ExitStatus fail(ExitStatus status, std::string_view message) {
  fmt::print(stderr, "flopcast: {}\n", printable(message));
  return status;
}

}  // namespace
}  // namespace flopcast

int main(int argc, char** argv) {
  using namespace flopcast;
  stop_cleanly_on_signals();
  try {
    return run({argv + 1, argv + argc});
  } catch (const UserError& error) {
    return fail(bad_input, error.what());
  } catch (const NoAnswer& error) {
    return fail(no_answer, error.what());
  } catch (const std::bad_alloc&) {
    return fail(bad_input, "there is not enough memory for this input");
  } catch (const std::exception& error) {
    return fail(bug, fmt::format("this is a bug in Flopcast; please report it: {}", error.what()));
  }
}
