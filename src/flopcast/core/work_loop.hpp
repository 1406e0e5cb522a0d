// Long jobs: spreading them over cores, telling the user how far they are, and stopping them.
#pragma once

#include <cstddef>
#include <functional>
#include <stdexcept>
#include <string_view>

namespace flopcast {

// Calls body(0) .. body(n - 1) on all cores (FLOPCAST_THREADS limits them). Write results by index,
// so that they never depend on the thread count; of several exceptions the lowest index's is
// thrown.
void parallel_for(std::size_t n, const std::function<void(std::size_t)>& body);

struct Interrupted : std::runtime_error {
  Interrupted() : std::runtime_error("interrupted") {}
};

// The host program's view of long jobs. It is called from any thread, at most ten times a second,
// and stops the job by throwing Interrupted.
using ProgressListener = std::function<void(std::string_view task, double share_done)>;
void listen_to_progress(ProgressListener listener);

// Cheap enough to call every millisecond.
void report_progress(std::string_view task, double share_done);

}  // namespace flopcast
