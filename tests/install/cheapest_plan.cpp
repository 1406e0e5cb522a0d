// Plans a training run through the installed library, and prints what `--format json` prints.
#include <cstdio>
#include <flopcast/commands/command.hpp>

int main() {
  flopcast::Arguments arguments;
  arguments.add("model", "llama-3.1-8b");
  arguments.add("tokens", "10B");
  arguments.add("chip", "h100,v6e");
  const flopcast::Document result = flopcast::run_command("train", arguments);
  std::puts(flopcast::to_json(result.data).c_str());
}
