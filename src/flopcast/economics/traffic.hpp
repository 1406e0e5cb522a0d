// Requests that rise and fall through the day and grow by the month, and the replicas that follow
// them. Weekends and bursts shorter than an hour are left to the headroom.
#pragma once

#include <array>

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

template <class T>
using Hourly = std::array<T, 24>;

// Each hour's rate over the day's mean: one smooth peak, which may be 1 to 24 times the mean.
Hourly<double> daily_shape(double peak_to_mean);

struct Traffic {
  Hertz mean;  // Of the first month.
  Hourly<double> shape = daily_shape(1);
  double monthly_growth = 0;

  Hertz mean_after(Count months) const;
  double peak_to_mean() const;
};

struct ReplicaPolicy {
  bool autoscale = true;  // By the hour; otherwise the day's peak is held all day.
  Count least = 1;
  double headroom = 0.1;  // Capacity beyond the hour's rate, as a share of it.
};

// `capacity` is the rate that one replica holds.
Hourly<Count> replicas_needed(Hertz mean, const Hourly<double>& shape, Hertz capacity,
                              const ReplicaPolicy& policy);

}  // namespace flopcast
