// Options whose values have a stated limit.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {

inline std::optional<Count> count_up_to(const Arguments& arguments, std::string_view option,
                                        Count most) {
  const std::optional<Count> count = arguments.count(option);
  if (count > most) {
    refuse("--{}: {} is past the limit of {}", option, show_count(*count), show_count(most));
  }
  return count;
}

}  // namespace flopcast
