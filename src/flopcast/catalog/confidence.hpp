// How far a kind of forecast has missed measurements that it was not fitted to.
#pragma once

#include <string>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"

namespace flopcast {

struct Confidence {
  double log_spread = 0;   // 80% of measurements lie within exp(+-log_spread) of the forecast.
  Count measurements = 0;  // End to end, on this chip and stack.
  std::string basis;       // In words: "41 runs on this chip and stack".

  Ranged<double> range(double forecast) const;

  template <class T>
  Ranged<T> range(T forecast) const {
    const Ranged<double> plain = range(forecast.value());
    return {forecast, T(plain.low), T(plain.high)};
  }

  // With an independent error added, for a feature that no measurement backs.
  Confidence widened(double extra_log_spread) const;
};

// `figure` is a table and its measured column: "training/step_time_s", "serving/ttft_ms".
Confidence confidence(const Calibration& calibration, std::string_view figure, const Chip& chip,
                      std::string_view stack);

// Where `flopcast calibrate` leaves what `confidence` reads: "range/<figure>/<kind of chip>", and
// below it the chip, the stack, or both. An empty chip or stack stands for any.
std::string range_scope(std::string_view figure, ChipKind kind, std::string_view chip,
                        std::string_view stack);

std::string family_range_scope(std::string_view figure, ChipKind kind, std::string_view family);

namespace range_key {
inline constexpr std::string_view spread = "log_spread";  // Of cases like those measured.
inline constexpr std::string_view unfamiliar_spread = "unfamiliar_log_spread";
inline constexpr std::string_view new_chip_spread = "new_chip_log_spread";
inline constexpr std::string_view measurements = "measurements";
}  // namespace range_key

}  // namespace flopcast
