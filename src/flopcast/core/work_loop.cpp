#include "flopcast/core/work_loop.hpp"

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <vector>

#include "flopcast/core/parse.hpp"

namespace flopcast {
namespace {

std::mutex listener_mutex;
ProgressListener current_listener;

int thread_count() {
  const char* limit = std::getenv("FLOPCAST_THREADS");
  if (limit == nullptr || *limit == 0) return tbb::info::default_concurrency();
  return static_cast<int>(std::min<Count>(parse_count(limit, "FLOPCAST_THREADS"), 1024));
}

#ifdef FLOPCAST_SANITIZED_THREADS
// The sanitizer cannot see how an uninstrumented TBB hands work over, so it gets plain threads.
void spread(std::size_t n, const std::function<void(std::size_t)>& body) {
  thread_local bool nested = false;
  std::atomic<std::size_t> next = 0;
  const auto work = [&] {
    nested = true;
    for (std::size_t i = next++; i < n; i = next++) body(i);
  };
  if (nested) return work();
  std::vector<std::jthread> threads;
  for (int i = 0; i < thread_count(); ++i) threads.emplace_back(work);
}
#else
void spread(std::size_t n, const std::function<void(std::size_t)>& body) {
  // Without this, TBB would warn about more threads than cores, and not start them.
  static const tbb::global_control allowed(
      tbb::global_control::max_allowed_parallelism,
      static_cast<std::size_t>(std::max(thread_count(), tbb::info::default_concurrency())));
  static tbb::task_arena arena(thread_count());
  arena.execute([&] { tbb::parallel_for(std::size_t{0}, n, body); });
}
#endif

}  // namespace

void parallel_for(std::size_t n, const std::function<void(std::size_t)>& body) {
  if (n == 1) return body(0);
  std::mutex mutex;
  std::exception_ptr failure;
  std::atomic<std::size_t> wanted = n;  // Nothing from this index on can change the outcome.
  const auto fail_from = [&](std::size_t index) {
    const std::lock_guard lock(mutex);
    if (index >= wanted) return;
    wanted = index;
    failure = std::current_exception();
  };
  spread(n, [&](std::size_t i) {
    if (i >= wanted) return;
    try {
      body(i);
    } catch (const Interrupted&) {
      fail_from(0);
    } catch (...) {
      fail_from(i);
    }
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
  // Only after a call that returned, so that an interrupt reaches every thread.
  last = Clock::now();
}

}  // namespace flopcast
