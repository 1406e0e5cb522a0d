#include "flopcast/commands/command.hpp"

namespace flopcast {

// Each is defined in the file of its name.
Command array_command();
Command calibrate_command();
Command kernel_command();
Command predict_command();
Command validate_command();
Command chips_command();
Command prices_command();
Command inspect_command();
Command models_command();
Command import_command();
Command measure_command();
Command train_command();
Command run_program_command();
Command decide_command();
Command serve_command();
Command profile_command();

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      train_command(),       decide_command(),   serve_command(),  profile_command(),
      run_program_command(), kernel_command(),   array_command(),  predict_command(),
      calibrate_command(),   validate_command(), chips_command(),  prices_command(),
      inspect_command(),     models_command(),   import_command(), measure_command(),
  };
  return all;
}

}  // namespace flopcast
