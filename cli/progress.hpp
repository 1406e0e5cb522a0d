// One line on the terminal that shows a job alive, once it has taken a second: its task, the share
// done where the job reports one, and the time so far.
#pragma once

#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>

namespace flopcast {

class ProgressLine {
 public:
  // Shows nothing unless standard error is a terminal.
  explicit ProgressLine(bool wanted);
  ~ProgressLine() { erase(); }

  void erase();

 private:
  void redraw_until(const std::stop_token& stop);

  std::mutex mutex_;
  std::string task_ = "Working";
  std::jthread drawer_;
};

// Safe in a signal handler.
void erase_progress_text() noexcept;

}  // namespace flopcast
