#include "flopcast/serving/engine_fit.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/parse.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/timeline/overlap.hpp"

namespace flopcast {
namespace {

// Engines fuse about a quarter of the small kernels away, or start them early.
constexpr double started_share = 0.75;

// Older releases are extrapolated no further than the measurements reach.
constexpr double most_years = 1.5;

double year_of(std::string_view month) {
  const auto number = [&](std::size_t from, std::size_t digits) {
    return to_number(month.substr(std::min(from, month.size()), digits)).value_or(0);
  };
  return number(0, 4) + number(5, 2) / 12;
}

// A retired back end has a fit of its own, whatever its date.
double years_behind(const Replica& replica) {
  const Engine& engine = *replica.engine;
  if (replica.date.empty() || !engine.backend.empty()) return 0;
  return std::clamp(year_of(engine.date) - year_of(replica.date), 0.0, most_years);
}

}  // namespace

EngineFit::EngineFit(const Architecture& model, const Replica& replica,
                     const Calibration& calibration, std::vector<FitScope>* read)
    : engine_(replica.engine.get()),
      fit_(serving_fit(model, replica, calibration, read)),
      power_(*replica.chip, calibration),
      stages_(static_cast<double>(replica.layout.pp)) {
  const double years = years_behind(replica);
  older_kernels_ = std::pow(fit_.yearly_kernel_gain, years);
  older_experts_ = std::pow(fit_.yearly_expert_gain, years);
  older_exchanges_ = std::pow(fit_.yearly_exchange_gain, years);
  const auto layers = static_cast<double>(depth(model)),
             latent = static_cast<double>(layers_with<LatentAttention>(model));
  double routed = 0;
  for (const Layer& layer : model.layers)
    routed += layer.experts.count > 0 ? static_cast<double>(layer.count) : 0;
  layer_starts_ = (routed * fit_.routing_us + layers * fit_.block_scale_us) * unit::us;
  eager_layers_ = (routed * fit_.eager_experts_us + latent * fit_.eager_latent_us) * unit::us;
  request_ =
      fit_.request_ms * unit::ms + (layers + routed + latent) * fit_.delivery_block_us * unit::us;
  if (pads_experts(model, replica)) {
    const Bytes all(bytes_of(count_parameters(model).routed, replica.precision.expert_weights));
    const double chips = ratio(replica.layout.tp * replica.layout.dp, replica.chip->devices);
    padded_experts_ = fit_.padded_expert_reads * all / (chips * replica.chip->memory_bandwidth);
  }
}

StepTime EngineFit::time(const EngineStep& step, const StepWork& work) const {
  using enum Part;
  const ServingFit& f = fit_;
  const auto part = [&](Part which) { return Seconds(work[which]); };
  // Reading never takes less than it would at the datasheet's bandwidth.
  const auto reading = [&](Part all, Part floor, double slowdown, double overhead) {
    const Seconds kernel = part(floor) + overhead * (part(all) - part(floor));
    return std::max(part(floor), f.memory_slowdown * slowdown * kernel);
  };
  const double expert_kernels =
      f.family_expert_slowdown * f.expert_kernel_slowdown * older_experts_;

  StepTime t;
  t.weights = reading(weight_reads, weight_floor, f.weight_slowdown, f.weight_overhead);
  t.matmuls = f.arithmetic_slowdown * f.matmul_slowdown * part(matmuls);
  t.experts =
      reading(expert_reads, expert_floor, f.expert_read_slowdown * expert_kernels,
              f.expert_overhead) +
      f.arithmetic_slowdown * f.expert_matmul_slowdown * expert_kernels * part(expert_matmuls) +
      f.permute_slowdown * part(permutes) + padded_experts_;
  t.attention =
      reading(decode_attention, cache_floor, f.cache_slowdown, f.cache_overhead * older_kernels_) +
      f.arithmetic_slowdown * f.prompt_attention_slowdown * part(prompt_attention) +
      f.recurrence_slowdown * part(recurrence) + older_kernels_ * part(attention_starts);
  t.passes = f.pass_slowdown * part(passes) + part(sampling);
  t.exchanges =
      older_exchanges_ * f.rank_wait_slowdown *
      (f.exchange_start_slowdown * part(exchange_starts) + f.exchange_slowdown * part(exchanges));
  t.starts = f.start_slowdown * older_kernels_ * (started_share * part(starts) + layer_starts_);

  // A compiler that owns the scratchpad fetches the next weights while the device waits.
  if (f.prefetch > 0) {
    const double waiting = (t.exchanges + t.starts).value(), fetching = t.weights.value();
    const double exposed =
        1 - f.prefetch * fetching / std::sqrt(waiting * waiting + fetching * fetching);
    t.exchanges *= exposed;
    t.starts *= exposed;
  }
  const Seconds kernels_alone =
      t.weights + t.matmuls + t.experts + t.attention + t.passes + t.exchanges + t.starts;
  t.device = f.pipeline_slowdown * kernels_alone;
  t.exchanges += t.device - kernels_alone;

  Seconds issued = t.device;
  if (!is_graph(*engine_, step)) {
    const Seconds issuing = work[kernels] * f.eager_kernel_us * unit::us + eager_layers_;
    issued = paced_by_host(t.device, f.host_slowdown * issuing / stages_);
  }
  t.total = issued + (f.step_us + step.samples * f.sequence_us) * unit::us;
  return t;
}

// A kernel that takes longer than its work needs is moving padding and unpacking weights, not idle.
Joules EngineFit::energy(const EngineStep& step, const StepWork& work, const StepTime& time) const {
  using enum Part;
  const Seconds needed(work[expert_floor] + work[cache_floor] + work[arithmetic_floor]);
  const Seconds wasted =
      std::max(Seconds{}, time.experts + time.attention - padded_experts_ - needed);
  const Seconds memory = Seconds(work[memory_busy] + fit_.cache_power * work[cache_floor]) +
                         fit_.waste_power * wasted + fit_.padding_power * padded_experts_;
  const Joules working =
      power_.energy(time.device, {Seconds(work[matrix_busy]), Seconds(work[vector_busy]), memory});
  // Each batch in flight keeps one stage of a pipeline busy.
  const double busy =
      stages_ > 1 ? std::clamp(step.group_tokens / (stages_ * step.tokens), 0.0, 1.0) : 1;
  return busy * (working - power_.idle() * time.device) + power_.idle() * time.total;
}

Seconds EngineFit::first_token_lag(double input, Seconds next_step) const {
  return request_ + input * fit_.input_token_us * unit::us + fit_.delivery_steps * next_step;
}

}  // namespace flopcast
