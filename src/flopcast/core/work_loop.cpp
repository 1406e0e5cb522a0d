#include "flopcast/core/work_loop.hpp"

#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>

#include "flopcast/core/parse.hpp"

namespace flopcast {
namespace {

std::mutex listener_mutex;
ProgressListener current_listener;

tbb::task_arena& arena() {
  static tbb::task_arena limited([] {
    const char* limit = std::getenv("FLOPCAST_THREADS");
    if (limit == nullptr) return +tbb::task_arena::automatic;
    return static_cast<int>(std::min<Count>(parse_count(limit, "FLOPCAST_THREADS"), 1024));
  }());
  return limited;
}

}  // namespace

void parallel_for(std::size_t n, const std::function<void(std::size_t)>& body) {
  if (n == 1) return body(0);
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<std::size_t> first_failed = n;
  arena().execute([&] {
    tbb::parallel_for(std::size_t{0}, n, [&](std::size_t i) {
      if (i > first_failed) return;
      try {
        body(i);
      } catch (const Interrupted&) {
        throw;
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (i > first_failed) return;
        first_failed = i;
        failure = std::current_exception();
      }
    });
  });
  if (failure) std::rethrow_exception(failure);
}

void listen_to_progress(ProgressListener listener) {
  const std::lock_guard lock(listener_mutex);
  current_listener = std::move(listener);
}

void report_progress(std::string_view task, double share_done) {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point last;
  const std::unique_lock lock(listener_mutex, std::try_to_lock);
  if (!lock || !current_listener || Clock::now() - last < std::chrono::milliseconds(100)) return;
  current_listener(task, share_done);
  last =
      Clock::now();  // Only after a call that returned, so that an interrupt reaches every thread.
}

}  // namespace flopcast
