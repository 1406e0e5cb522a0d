// Commands that a user will paste into a shell.
#pragma once

#include <string>
#include <string_view>

namespace flopcast {

// `text` as one word of a POSIX shell, quoted only where it must be.
std::string shell_word(std::string_view text);

}  // namespace flopcast
