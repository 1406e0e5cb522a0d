// The three ways a request fails. Each has its own exit status and Python exception.
#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <utility>

namespace flopcast {

// Bad input. The message names the file or option, the value and the remedy.
struct UserError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Good input that nothing can meet, such as an impossible deadline.
struct NoAnswer : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// A broken invariant: our fault, never the user's.
struct InternalError : std::logic_error {
  using std::logic_error::logic_error;
};

template <class... Args>
[[noreturn]] void refuse(fmt::format_string<Args...> message, Args&&... args) {
  throw UserError(fmt::format(message, std::forward<Args>(args)...));
}

inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw InternalError(invariant);
}

}  // namespace flopcast
