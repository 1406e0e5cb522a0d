#include "flopcast/kernel/experts.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace flopcast {
namespace {

constexpr Count gate_operations = 6;  // A sigmoid, its argument and the gate's product.

// Experts in bands of similar popularity, so that sums over them take a fixed time.
struct Popularity {
  struct Band {
    double experts = 0;
    double chance = 0;    // That one token chooses a given expert of the band.
    double log_miss = 0;  // log(1 - chance)
  };
  Count experts = 0, top_k = 0;
  double skew = 0;
  std::array<Band, 8> bands{};
};

Popularity popularity(Count experts, Count top_k, double skew) {
  Popularity result{experts, top_k, skew};
  const auto all = static_cast<double>(experts);
  double first = 1, band_number = 0, weight_left = 0;
  for (auto& band : result.bands) {
    const double edge = std::round(std::pow(all, ++band_number / result.bands.size()));
    const double last = std::min(all, std::max(first, edge));
    band.experts = last - first + 1;
    band.chance = std::pow(first * last, -skew / 2);
    weight_left += band.experts * band.chance;
    first = last + 1;
  }
  // A token chooses an expert at most once; what the most popular cannot take goes to the rest.
  double choices_left = std::min(all, static_cast<double>(top_k));
  for (auto& band : result.bands) {
    if (band.experts == 0) continue;
    const double weight = band.chance;
    band.chance = std::clamp(choices_left * weight / weight_left, 0.0, 1 - 1e-12);
    band.log_miss = std::log1p(-band.chance);
    choices_left -= band.experts * band.chance;
    weight_left -= band.experts * weight;
  }
  return result;
}

// A simulation asks about one model's router millions of times in a row.
const Popularity& popularity_of(const ExpertLayer& layer) {
  thread_local Popularity last;
  if (last.experts != layer.experts || last.top_k != layer.top_k || last.skew != layer.skew) {
    last = popularity(layer.experts, layer.top_k, layer.skew);
  }
  return last;
}

// The largest of n standard normal draws; within 0.07 of its expectation from n = 2 to 1,024.
double expected_maximum(double n) {
  return std::sqrt(2 * std::log(n) + 1.0) - 0.95 * std::pow(n, -0.05);
}

Count experts_held(const ExpertLayer& layer) { return ceil_div(layer.experts, layer.expert_ranks); }

}  // namespace

ExpertLoad busiest_load(const ExpertLayer& layer) {
  const Count held = experts_held(layer);
  const auto tokens = static_cast<double>(layer.tokens);
  const double per_expert = tokens * ratio(layer.top_k, layer.experts);
  if (layer.capacity_factor > 0) {
    return {product(held, static_cast<Count>(std::ceil(layer.capacity_factor * per_expert))), held};
  }
  double touched = 0, mean_square = 0;  // Of one expert, taken at random.
  for (const auto& band : popularity_of(layer).bands) {
    if (band.experts == 0) continue;
    const double share = band.experts / static_cast<double>(layer.experts);
    const double rows = tokens * band.chance;
    touched += share * (1 - std::exp(tokens * band.log_miss));
    mean_square += share * (rows * rows + rows * (1 - band.chance));
  }
  return busiest_load(layer, {touched, mean_square});
}

ExpertLoad busiest_load(const ExpertLayer& layer, ExpertRows one_expert) {
  const auto [touched, mean_square] = one_expert;
  const Count held = experts_held(layer);
  const double per_expert = static_cast<double>(layer.tokens) * ratio(layer.top_k, layer.experts);
  const auto local = static_cast<double>(held);
  double rows = local * per_expert, experts = local * touched;
  if (layer.expert_ranks > 1) {
    const auto ranks = static_cast<double>(layer.expert_ranks);
    const double excess = expected_maximum(ranks) * std::sqrt(local);
    rows += excess * std::sqrt(std::max(0.0, mean_square - per_expert * per_expert));
    experts += excess * std::sqrt(std::max(0.0, touched * (1 - touched)));
  }
  const Count most_rows = std::max<Count>(1, product(layer.tokens, std::min(layer.top_k, held)));
  const Count whole_rows = std::clamp<Count>(std::llround(rows), 1, most_rows);
  return {whole_rows, std::clamp<Count>(std::llround(experts), 1, std::min(held, whole_rows))};
}

ExpertKernels expand(const ExpertLayer& layer) { return expand(layer, busiest_load(layer)); }

ExpertKernels expand(const ExpertLayer& layer, ExpertLoad load) {
  const Format wide = bits(layer.activations) < 16 ? Format::bf16 : layer.activations;
  const Count up_width = product(layer.gated ? 2 : 1, layer.width);
  const Count inner = product(load.rows, layer.width);
  const auto grouped = [&](Count n, Count k) {
    return Matmul{.m = load.rows,
                  .n = n,
                  .k = k,
                  .activations = layer.activations,
                  .weights = layer.weights,
                  .output = wide,
                  .scaling = layer.scaling,
                  .groups = load.touched,
                  .routed = true};
  };
  return {.dispatch = {load.rows, bytes_of(layer.hidden, layer.activations)},
          .up = grouped(up_width, layer.hidden),
          .activation = {bytes_of(product(load.rows, up_width), wide),
                         bytes_of(inner, layer.activations), product(inner, gate_operations)},
          .down = grouped(layer.hidden, layer.width),
          .combine = {load.rows, bytes_of(layer.hidden, wide), true}};
}

}  // namespace flopcast
