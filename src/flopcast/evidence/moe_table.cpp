// One rank's gated experts, timed alone and without communication.
#include <numeric>

#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/evidence/kernel_bench.hpp"
#include "flopcast/kernel/experts.hpp"

namespace flopcast {
namespace {

// With no all-to-all before it, the rank is given every token and picks its own out.
struct SortFit {
  double copy_ns, token_passes, expert_ns;
};

constexpr Fitted<SortFit> sort_parameters[] = {
    {&SortFit::copy_ns, {"copy_ns", 0.5, 0.02, 80, 0.6, "Sorting one token's choice of an expert"}},
    {&SortFit::token_passes,
     {"token_passes", 1.3, 0.3, 6, 0.3, "Passes over every token, the rank's own or not"}},
    {&SortFit::expert_ns, {"expert_ns", 40, 2, 500, 0.6, "Setting up one expert, used or not"}},
};

ExpertLoad balanced_load(const ExpertLayer& layer) {
  const Count rows = ceil_div(product(layer.tokens, layer.top_k), layer.expert_ranks);
  return {rows, std::min(rows, ceil_div(layer.experts, layer.expert_ranks))};
}

// The benchmark's skewed router gives each expert a weight with a density that falls as
// x^-exponent, shares the rows out by weight in whole numbers, and times the rank that gets the
// most.
ExpertLoad power_law_load(const ExpertLayer& layer, double exponent) {
  constexpr int strata = 64;
  const double tokens = real(layer.tokens), per_expert = tokens * ratio(layer.top_k, layer.experts);
  const double low = per_expert > 1 ? 1 : 0.01, high = per_expert > 1 ? 0.8 * tokens : 2;
  const double power = std::abs(1 - exponent) < 1e-6 ? 1e-6 : 1 - exponent;
  const double span = std::pow(high / low, power);
  std::array<double, strata> weights{};
  for (int i = 0; i < strata; ++i) {
    weights[i] = std::pow(std::lerp(1.0, span, (i + 0.5) / strata), 1 / power);
  }
  const double mean_weight = std::reduce(weights.begin(), weights.end()) / strata;
  double rounded = 0, mean_square = 0, touched = 0;
  for (const double weight : weights) {
    const double rows = std::min(tokens, std::round(per_expert * weight / mean_weight));
    rounded += rows / strata;
    mean_square += rows * rows / strata;
    touched += rows > 0 ? 1.0 / strata : 0;
  }
  const double left_over = std::max(0.0, per_expert - rounded);  // Goes to the idle experts first.
  return busiest_load(layer, {std::min(1.0, touched + left_over), mean_square + left_over});
}

ExpertLoad load_of(const Row& cells, const ExpertLayer& layer) {
  constexpr std::string_view power_law = "power-";
  const std::string routing = cells.word("routing");
  if (routing.empty() || routing == "uniform") return busiest_load(layer);
  if (routing == "balanced") return balanced_load(layer);
  const std::optional<double> exponent =
      routing.starts_with(power_law) ? to_number(routing.substr(power_law.size())) : std::nullopt;
  if (!exponent || *exponent < 0 || *exponent > 10) {
    cells.refuse_cell("routing", "must be balanced, uniform or power-X, with X from 0 to 10");
  }
  return power_law_load(layer, *exponent);
}

ExpertLayer layer_of(const Row& cells, const KernelRow& row) {
  const auto [activations, weights] = operand_formats(cells);
  const ExpertLayer layer{
      .tokens = cells.required_count("tokens"),
      .hidden = cells.required_count("hidden"),
      .width = ceil_div(cells.required_count("expert_ffn"), cells.count("tp").value_or(1)),
      .experts = cells.required_count("experts"),
      .top_k = cells.required_count("top_k"),
      .expert_ranks = cells.count("ep").value_or(1),
      .activations = activations,
      .weights = weights,
      .scaling = row.has("block-scaled") ? Scaling::block : Scaling::tensor};
  if (layer.top_k > layer.experts) cells.refuse_cell("top_k", "is more than experts");
  return layer;
}

Seconds sort_time(const SortFit& fit, const Bench& bench, const ExpertLayer& layer) {
  const double tokens = real(layer.tokens);
  const Bytes passes(fit.token_passes * tokens * real(layer.hidden) * width(Format::bf16));
  return passes / bench.model->resources.bandwidth +
         Seconds(1e-9 * (fit.copy_ns * tokens * real(layer.top_k) +
                         fit.expert_ns * ratio(layer.experts, layer.expert_ranks)));
}

Case prepare(const Row& cells, const Setting& setting) {
  const KernelRow row(cells, setting);
  const ExpertLayer layer = layer_of(cells, row);
  const ExpertKernels kernels = expand(layer, load_of(cells, layer));
  const Bytes footprint = traffic(work(kernels.up)) + traffic(work(kernels.down));
  const std::string scope = fmt::format("loop/sort/{}{}/{}/{}", name(layer.activations),
                                        layer.scaling == Scaling::block ? "-blocks" : "",
                                        row.chip().family, row.chip().id);
  Case result =
      row.timed(kernels.up, [=](const KernelRow& timed, const Bench& bench, Trial& trial) {
        const double share = timed.from_memory(bench, footprint);
        const SortFit& fit = trial.once(
            scope, [&] { return trial.calibration().resolve<SortFit>(scope, sort_parameters); });
        return timed.replay(bench) + sort_time(fit, bench, layer) +
               bench.time(kernels.dispatch, share) + bench.time(kernels.up, share) +
               bench.time(kernels.activation, share) + bench.time(kernels.down, share) +
               bench.time(kernels.combine, share);
      });
  result.scopes.push_back(fit_scope("loop/sort", scope, sort_parameters));
  return result;
}

}  // namespace

TableKind moe_table() {
  return {.name = "moe",
          .family = "kernels",
          .columns = {"chip", "tokens", "hidden", "expert_ffn", "experts", "top_k"},
          .figures = {{"time_us", 0.08}},
          .prepare = prepare};
}

}  // namespace flopcast
