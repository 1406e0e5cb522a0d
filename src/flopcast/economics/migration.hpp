// The work of moving from what a team runs today. Nothing here is measured: every figure is an
// assumption that the scenario can change.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/chip.hpp"

namespace flopcast {

inline constexpr std::string_view own_premises = "own";  // Stands where a provider's name would.
inline constexpr std::string_view cuda_vendor = "nvidia";

// What is not said costs nothing to leave.
struct Team {
  std::string framework, provider;
  const Chip* chip = nullptr;
  Count cuda_kernels = 0;
  double engineers = 2;  // Who would work on a move.
  double usd_per_engineer_year = 250'000;

  DollarRate engineer_rate() const { return Dollars(usd_per_engineer_year) / unit::year; }
};

// In engineer-weeks.
struct Effort {
  double vendor = 6, port = 12, engine = 3, retune = 1;
  double tpu_kernel = 3, gpu_kernel = 0.5;
  double provider = 3, own_cluster = 8, api = 2;
  double second_vendor_engineers = 0.25;  // For as long as two vendors' chips are in use.
};

// Where one workload would run.
struct Destination {
  std::string_view model;
  const Chip* chip = nullptr;  // None: a hosted API.
  std::string_view provider;
  std::string_view framework;  // Of training; empty for serving.
};

struct Migration {
  struct Task {
    std::string what;
    double weeks = 0;
  };

  std::vector<Task> tasks;
  double lasting_engineers = 0;

  double weeks() const;
  Seconds engineer_time() const { return 7 * unit::day * weeks(); }
};

Migration migration(const Team& team, const std::vector<Destination>& destinations,
                    const Effort& effort);

}  // namespace flopcast
