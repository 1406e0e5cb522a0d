#include "flopcast/planner/verdict.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

struct LogNormal {
  double mean, deviation;

  double above(double x) const {
    return std::erfc((x - mean) / (deviation * std::numbers::sqrt2)) / 2;
  }
};

LogNormal distribution(const Ranged<Dollars>& cost) {
  constexpr double deviations_in_80_percent = 2 * 1.2816;
  return {std::log(cost.value.value()),
          std::max(1e-3, std::log(cost.high / cost.low) / deviations_in_80_percent)};
}

// P(i is cheapest) is the mean, over i's distribution, of the chance that all others lie above.
std::vector<double> chances_of_being_cheapest(const std::vector<Contender>& contenders) {
  constexpr int steps = 100;
  constexpr double reach = 5;
  std::vector<LogNormal> costs;
  for (const Contender& contender : contenders) costs.push_back(distribution(contender.cost));
  std::vector<double> chances;
  double total = 0;
  for (const LogNormal& own : costs) {
    double chance = 0;
    for (int step = -steps; step <= steps; ++step) {
      const double z = reach * step / steps;
      double weight = std::exp(-z * z / 2);
      for (const LogNormal& other : costs) {
        if (&other != &own) weight *= other.above(own.mean + z * own.deviation);
      }
      chance += weight;
    }
    chances.push_back(chance);
    total += chance;
  }
  for (double& chance : chances) chance /= total;
  return chances;
}

bool preferred(const Contender& a, const Contender& b) {
  return a.measured != b.measured ? a.measured : a.cost.value < b.cost.value;
}

std::optional<Duel> duel(const std::vector<Contender>& contenders) {
  const auto best = [&](ChipKind kind) {
    const Contender* found = nullptr;
    for (const Contender& contender : contenders) {
      if (contender.chip->kind != kind) continue;
      if (found == nullptr || preferred(contender, *found)) found = &contender;
    }
    return found;
  };
  const Contender *tpu = best(ChipKind::tpu), *gpu = best(ChipKind::gpu);
  if (tpu == nullptr || gpu == nullptr) return std::nullopt;
  return Duel{*tpu, *gpu};
}

}  // namespace

DollarRate Duel::break_even_price() const {
  return dearer().offer.price * (cheaper().cost.value / dearer().cost.value);
}

Verdict judge(std::vector<Contender> contenders, const std::vector<Contender>& at_google) {
  ensure(!contenders.empty(), "a verdict needs a contender");
  Verdict verdict{.probabilities = chances_of_being_cheapest(contenders),
                  .anywhere = duel(contenders),
                  .within_google = duel(at_google)};
  verdict.winner = static_cast<std::size_t>(
      std::min_element(contenders.begin(), contenders.end(), preferred) - contenders.begin());
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    if (i == verdict.winner) continue;
    if (!verdict.rival || verdict.probabilities[i] > verdict.probabilities[*verdict.rival]) {
      verdict.rival = i;
    }
  }
  verdict.contenders = std::move(contenders);
  return verdict;
}

}  // namespace flopcast
