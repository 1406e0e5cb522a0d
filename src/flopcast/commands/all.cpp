#include "flopcast/commands/command.hpp"
#include "flopcast/commands/page_option.hpp"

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
Command ui_command();

const std::vector<Command>& commands() {
  static const std::vector<Command> all{
      with_page(train_command()),
      with_page(decide_command()),
      with_page(serve_command()),
      with_page(profile_command()),
      run_program_command(),
      with_page(kernel_command()),
      array_command(),
      predict_command(),
      calibrate_command(),
      validate_command(),
      chips_command(),
      prices_command(),
      inspect_command(),
      models_command(),
      import_command(),
      measure_command(),
      ui_command(),
  };
  return all;
}

}  // namespace flopcast
