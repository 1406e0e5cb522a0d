#include "progress.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <atomic>
#include <cctype>
#include <chrono>

#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view clear_line = "\r\033[K";
std::atomic<bool> on_screen = false;

void to_stderr(std::string_view text) noexcept {
  [[maybe_unused]] const auto written = write(STDERR_FILENO, text.data(), text.size());
}

std::string described(std::string_view task, double share_done) {
  std::string text = fmt::format("{:.50}", printable(task.substr(0, task.find('\n'))));
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  return share_done > 0 ? fmt::format("{} {:.0f}%", text, 100 * share_done) : text;
}

}  // namespace

ProgressLine::ProgressLine(bool wanted) {
  if (!wanted || isatty(STDERR_FILENO) == 0) return;
  listen_to_progress([this](std::string_view task, double share_done) {
    const std::lock_guard lock(mutex_);
    task_ = described(task, share_done);
  });
  drawer_ = std::jthread([this](const std::stop_token& stop) { redraw_until(stop); });
}

void ProgressLine::redraw_until(const std::stop_token& stop) {
  const auto start = std::chrono::steady_clock::now();
  std::condition_variable_any sleeper;
  std::unique_lock lock(mutex_);
  const auto stopped = [&] { return stop.stop_requested(); };
  for (auto pause = 1000ms; !sleeper.wait_for(lock, stop, pause, stopped); pause = 200ms) {
    on_screen = true;
    to_stderr(fmt::format("{}{} ({} s; Ctrl-C stops)", clear_line, task_,
                          (std::chrono::steady_clock::now() - start) / 1s));
  }
}

void ProgressLine::erase() {
  if (!drawer_.joinable()) return;
  listen_to_progress(nullptr);
  drawer_ = {};
  erase_progress_text();
}

void erase_progress_text() noexcept {
  if (on_screen.exchange(false)) to_stderr(clear_line);
}

}  // namespace flopcast
