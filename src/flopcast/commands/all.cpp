#include "flopcast/commands/command.hpp"

namespace flopcast {

// Each is defined in the file of its name.

const std::vector<Command>& commands() {
  static const std::vector<Command> all{};
  return all;
}

}  // namespace flopcast
