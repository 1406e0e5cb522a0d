// Ctrl-C and its kin end the program at once, leaving neither a progress line nor part of a file.
#pragma once

#include <csignal>
#include <initializer_list>

#include "flopcast/core/draft.hpp"
#include "progress.hpp"

namespace flopcast {

inline void stop_cleanly_on_signals() {
  const auto stop = [](int signal) {
    remove_draft();
    erase_progress_text();
    std::signal(signal, SIG_DFL);
    std::raise(signal);  // So that a calling script sees the signal, and stops too.
  };
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, stop) == SIG_IGN) std::signal(signal, SIG_IGN);  // As under nohup.
  }
  std::signal(SIGXFSZ, SIG_IGN);  // The write then fails, and is refused like any other.
}

}  // namespace flopcast
