#include "flopcast/economics/failures.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

// The x that maximises x / (exp(x + stall) - 1), both in mean times between interruptions. It
// solves 1 - x = exp(-x - stall); Young's sqrt(2 stall) lies above it, so Newton's steps converge.
double best_interval(double stall) {
  double x = std::min(std::sqrt(2 * stall), 1.0);
  for (int step = 0; step < 4; ++step) {
    const double drop = std::expm1(-x - stall);
    x += (x + drop) / drop;
  }
  return x;
}

}  // namespace

Interruptions interruptions(const Chip& chip, Count chips, Term term, Bytes checkpoint,
                            const Reliability& reliability) {
  const auto n = static_cast<double>(chips);
  const Hertz failures(n / reliability.chip_time_between_failures.value());
  Hertz evictions;
  if (term == Term::spot) evictions = Hertz(n / reliability.chip_time_between_preemptions.value());
  if (term == Term::flex) evictions = Hertz(1 / reliability.flex_run_limit.value());
  const Hertz rate = failures + evictions;
  const Seconds between(1 / rate.value());

  const Seconds stall = reliability.checkpoint_barrier + checkpoint / (n * chip.host_link);
  const Seconds transfer =
      checkpoint / std::min(n * reliability.storage_per_chip, reliability.storage_limit);
  const Seconds restart =
      reliability.restart + transfer + reliability.capacity_wait * (evictions / rate);

  // A checkpoint cannot start before the last one is written.
  const Seconds interval = std::max(best_interval(stall / between) * between, transfer);
  constexpr double hopeless = 30;  // Keeps the exponentials finite.
  const Seconds running = between * std::expm1(std::min((interval + stall) / between, hopeless));
  const Seconds wall = running * std::exp(std::min(restart / between, hopeless));
  return {.goodput = interval / wall,
          .checkpoint_share = stall / wall,
          .lost_work_share = (running - interval - stall) / wall,
          .restart_share = (wall - running) / wall,
          .checkpoint_interval = interval,
          .time_between = between};
}

std::string failure_basis(Term term, const Reliability& reliability) {
  const auto chip_hours = [](Seconds time) { return show_figure(time / unit::hour); };
  std::string text = fmt::format(
      "Any chip fails once in {} hours and a restart takes {}; checkpoints are at the best "
      "interval.",
      chip_hours(reliability.chip_time_between_failures), show(reliability.restart));
  if (term == Term::spot) {
    text += fmt::format(
        " Spot capacity is taken back once in {} chip-hours and replaced in {}; busy regions are "
        "far worse.",
        chip_hours(reliability.chip_time_between_preemptions), show(reliability.capacity_wait));
  }
  if (term == Term::flex) {
    text += fmt::format(" Flex capacity is requested again every {}, with a wait of {}.",
                        show(reliability.flex_run_limit), show(reliability.capacity_wait));
  }
  return text;
}

}  // namespace flopcast
