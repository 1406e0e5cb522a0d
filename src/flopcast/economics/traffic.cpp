#include "flopcast/economics/traffic.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace flopcast {
namespace {

// exp(sharpness x cos), which stays positive however high its peak is.
Hourly<double> bell(double sharpness) {
  constexpr double busiest_hour = 15;
  Hourly<double> shape{};
  double total = 0;
  for (std::size_t hour = 0; hour < shape.size(); ++hour) {
    const double angle = (static_cast<double>(hour) - busiest_hour) * std::numbers::pi / 12;
    total += shape[hour] = std::exp(sharpness * (std::cos(angle) - 1));
  }
  for (double& share : shape) share *= 24 / total;
  return shape;
}

}  // namespace

Hourly<double> daily_shape(double peak_to_mean) {
  double low = 0, high = 1000;
  for (int step = 0; step < 50 && peak_to_mean > 1; ++step) {
    const double middle = (low + high) / 2;
    (std::ranges::max(bell(middle)) < peak_to_mean ? low : high) = middle;
  }
  return bell(low);
}

Hertz Traffic::mean_after(Count months) const {
  return mean * std::pow(1 + monthly_growth, static_cast<double>(months));
}

double Traffic::peak_to_mean() const { return std::ranges::max(shape); }

Hourly<Count> replicas_needed(Hertz mean, const Hourly<double>& shape, Hertz capacity,
                              const ReplicaPolicy& policy) {
  constexpr double most = 1e9, rounding_error = 1e-9;
  const double at_mean = mean / capacity * (1 + policy.headroom);
  Hourly<Count> replicas{};
  for (std::size_t hour = 0; hour < shape.size(); ++hour) {
    const double needed = std::ceil(std::min(at_mean * shape[hour], most) - rounding_error);
    replicas[hour] = std::max(policy.least, static_cast<Count>(needed));
  }
  if (!policy.autoscale) replicas.fill(std::ranges::max(replicas));
  return replicas;
}

}  // namespace flopcast
