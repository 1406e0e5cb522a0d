#include "flopcast/serving/serving_parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "flopcast/device/power.hpp"

namespace flopcast {
namespace {

using F = ServingFit;
using Table = std::span<const Fitted<F>>;

// Of an engine on a kind of chip.
constexpr Fitted<F> engine_kernels[] = {
    {&F::weight_slowdown, {"weight_slowdown", 1, 0.8, 2, 0.06, "Of matmuls that stream weights"}},
    {&F::matmul_slowdown,
     {"matmul_slowdown", 1.05, 0.9, 2, 0.04, "Of large matmuls, run without a pause"}},
    {&F::cache_slowdown, {"cache_slowdown", 1, 0.8, 3, 0.08, "Of attention over the cache"}},
    {&F::cache_overhead,
     {"cache_overhead", 0.7, 0.1, 8, 0.3, "Its time beyond the reading, against alone"}},
    {&F::prompt_attention_slowdown,
     {"prompt_attention_slowdown", 1.1, 0.6, 4, 0.2, "Of attention over prompts"}},
    {&F::pass_slowdown,
     {"pass_slowdown", 1, 0.2, 4, 0.25, "Of norms and activations, after fusion"}},
};
constexpr Fitted<F> engine_host[] = {
    {&F::step_us,
     {"step_us", 500, 20, 10000, 0.45, "The host's work on a step that the device waits for"}},
    {&F::sequence_us,
     {"sequence_us", 6, 0.3, 100, 0.4, "The same for each sequence that is sampled"}},
    {&F::request_ms,
     {"request_ms", 6, 1, 200, 0.5, "Taking a request in and sending its first token"}},
    {&F::delivery_block_us,
     {"delivery_block_us", 150, 5, 2000, 0.6, "A first token's wait for the host, for each block"}},
    {&F::delivery_steps,
     {"delivery_steps", 0.4, 0.02, 2, 0.5, "Share of the next step that a first token waits"}},
};
constexpr Fitted<F> engine_experts[] = {
    {&F::expert_read_slowdown,
     {"expert_read_slowdown", 1, 0.6, 3, 0.06, "Of experts with few tokens each"}},
    {&F::expert_overhead,
     {"expert_overhead", 1, 0.3, 3, 0.15, "Their time beyond the reading, against alone"}},
    {&F::expert_matmul_slowdown,
     {"expert_matmul_slowdown", 1.15, 0.6, 5, 0.2, "Of experts with many tokens each"}},
    {&F::permute_slowdown,
     {"permute_slowdown", 1.5, 0.5, 6, 0.15, "Of moving tokens to and from experts"}},
};
constexpr Fitted<F> engine_exchanges[] = {
    {&F::exchange_start_slowdown,
     {"exchange_start_slowdown", 1, 0.5, 3, 0.12,
      "Of a collective's latency, with ranks out of step"}},
    {&F::exchange_slowdown,
     {"exchange_slowdown", 1, 0.5, 3, 0.16, "Of its transfer, less what compute hides"}},
};
constexpr Fitted<F> engine_ranks[] = {
    {&F::rank_wait_slowdown,
     {"rank_wait_slowdown", 1.05, 0.8, 3, 0.05, "Of exchanges between attention ranks"}},
};
constexpr Fitted<F> engine_eager[] = {
    {&F::eager_kernel_us,
     {"eager_kernel_us", 30, 3, 150, 0.3, "The host's time to issue a kernel outside a graph"}},

};
constexpr Fitted<F> engine_eager_latent[] = {
    {&F::eager_latent_us,
     {"eager_latent_us", 300, 20, 3000, 0.4, "Its further work for a layer of latent attention"}},
};
constexpr Fitted<F> engine_eager_experts[] = {
    {&F::eager_experts_us,
     {"eager_experts_us", 250, 20, 3000, 0.5, "Its further work for a layer of experts"}},
};
constexpr Fitted<F> engine_prefetch[] = {
    {&F::prefetch,
     {"prefetch", 0.4, 0.02, 1, 0.4, "Share of waits in which weights are fetched ahead"}},
};
constexpr Fitted<F> engine_routing[] = {
    {&F::routing_us,
     {"routing_us", 20, 1, 200, 0.25, "Choosing and sorting a layer's experts on a TPU"}},
};

// Of all software on a kind of chip.
constexpr Fitted<F> software[] = {
    {&F::input_token_us, {"input_token_us", 1.5, 0.2, 10, 0.4, "Tokenising one token of a prompt"}},
    {&F::yearly_kernel_gain,
     {"yearly_kernel_gain", 1.15, 1, 2, 0.08, "Of small kernels and attention's overhead"}},
    {&F::yearly_expert_gain,
     {"yearly_expert_gain", 1.2, 1, 3, 0.1, "Of expert kernels, with each year of releases"}},
    {&F::yearly_exchange_gain,
     {"yearly_exchange_gain", 1.1, 1, 2, 0.08, "Of collectives, likewise"}},
    {&F::waste_power,
     {"waste_power", 0.8, 0.05, 2.5, 0.4, "Of kernels' time beyond their work, against reading"}},
    {&F::cache_power,
     {"cache_power", 0.2, 0.01, 1.5, 0.6, "Added to a byte's power when attention reads it"}},
};
constexpr Fitted<F> software_pipelines[] = {
    {&F::pipeline_slowdown,
     {"pipeline_slowdown", 1.05, 1, 2, 0.05, "Of stages that wait for each other"}},
};
constexpr Fitted<F> software_recurrence[] = {
    {&F::recurrence_slowdown,
     {"recurrence_slowdown", 1, 0.5, 6, 0.3, "Of scans, against their estimate"}},
};
constexpr Fitted<F> software_padding[] = {
    {&F::padded_expert_reads,
     {"padded_expert_reads", 0.8, 0.02, 2, 0.3, "Padded experts' time, in readings of them all"}},
    {&F::padding_power, {"padding_power", 0.5, 0.05, 2, 0.4, "Their power, against reading"}},
};
constexpr Fitted<F> routing[] = {
    {&F::routing_skew, {"routing_skew", 0.7, 0.1, 1.5, 0.2, "The exponent of experts' popularity"}},
};

// Of a chip under a server's sustained load, and of the kernels written for its family.
constexpr Fitted<F> sustained[] = {
    {&F::memory_slowdown,
     {"memory_slowdown", 1, 0.85, 1.5, 0.025, "Of all that streams from memory"}},
    {&F::arithmetic_slowdown,
     {"arithmetic_slowdown", 1, 0.85, 1.6, 0.05, "Of all arithmetic, as the chip warms"}},
};
constexpr Fitted<F> starts[] = {
    {&F::start_slowdown, {"start_slowdown", 1, 0.3, 4, 0.15, "Of the many small kernels' starts"}},
};
constexpr Fitted<F> block_starts[] = {
    {&F::block_scale_us,
     {"block_scale_us", 15, 1, 150, 0.4, "Laying out block scales, for each layer"}},
};
constexpr Fitted<F> family_experts[] = {
    {&F::family_expert_slowdown,
     {"family_expert_slowdown", 1, 0.5, 3, 0.06, "Of its expert kernels in every format"}},
};
constexpr Fitted<F> host[] = {
    {&F::host_slowdown,
     {"host_slowdown", 1, 0.3, 4, 0.25, "Of issuing kernels, on this family's hosts"}},
};
constexpr Fitted<F> weight_format[] = {
    {&F::weight_overhead,
     {"weight_overhead", 0.8, 0.1, 4, 0.15,
      "Streaming matmuls' time beyond the reading, against alone"}},
};
constexpr Fitted<F> expert_format[] = {
    {&F::expert_kernel_slowdown,
     {"expert_kernel_slowdown", 1, 0.4, 4, 0.15, "Of the expert kernels for a format"}},
};

bool scales_blocks(const Replica& replica) {
  const Precision& precision = replica.precision;
  return replica.engine->block_scales && precision.scaling == Scaling::block &&
         precision.expert_activations == Format::fp8 && precision.expert_weights == Format::fp8;
}

// The root, and the engine's place below it. Retired back ends say nothing about current ones.
std::pair<std::string, std::string> engine_scope(const Replica& replica) {
  const Engine& engine = *replica.engine;
  const bool retired = !engine.backend.empty();
  return {fmt::format("serving/engine/{}{}", name(replica.chip->kind), retired ? "-retired" : ""),
          "/" + engine.family + (retired ? "-" + engine.backend : "")};
}

std::string expert_format_scope(const Replica& replica) {
  return fmt::format("serving/experts/{}-{}-w{}a{}{}", replica.chip->vendor, replica.chip->family,
                     bits(replica.precision.expert_weights),
                     bits(replica.precision.expert_activations),
                     scales_blocks(replica) ? "-blocks" : "");
}

}  // namespace

bool has_unfitted_experts(const Architecture& model, const Replica& replica,
                          const Calibration& calibration) {
  return routed_experts(model) > 0 && !calibration.scopes().contains(expert_format_scope(replica));
}

bool has_unfitted_ranks(const Replica& replica, const Calibration& calibration) {
  if (replica.layout.dp == 1) return false;
  const auto [engines, own] = engine_scope(replica);
  const auto values = calibration.scopes().find(engines + own);
  return values == calibration.scopes().end() ||
         !values->second.contains(engine_ranks[0].parameter.name);
}

bool pads_experts(const Architecture& model, const Replica& replica) {
  return replica.engine->pads_experts && routed_experts(model) > 0 && scales_blocks(replica);
}

ServingFit serving_fit(const Architecture& model, const Replica& replica,
                       const Calibration& calibration, std::vector<FitScope>* read) {
  ServingFit fit;
  const auto take = [&](Table table, const std::string& root, const std::string& below = "") {
    const std::string scope = root + below;
    if (read != nullptr) read->push_back({root, scope, {}});
    for (const auto& [member, parameter] : table) {
      fit.*member = calibration.value(scope, parameter);
      if (read != nullptr) read->back().parameters.push_back(parameter);
    }
  };
  const Chip& chip = *replica.chip;
  const Engine& engine = *replica.engine;
  const Precision& precision = replica.precision;
  const std::string kind(name(chip.kind)), family = fmt::format("/{}-{}", chip.vendor, chip.family);
  const bool experts = routed_experts(model) > 0, eager = engine.graph_tokens > 0,
             tpu = chip.kind == ChipKind::tpu;

  const bool blocks = scales_blocks(replica);

  const auto [engines, own] = engine_scope(replica);
  take(engine_kernels, engines, own);
  take(engine_host, engines, own);
  if (experts) take(engine_experts, engines, own);
  if (replica.layout.devices() > 1) take(engine_exchanges, engines, own);
  if (replica.layout.dp > 1) take(engine_ranks, engines, own);
  if (eager) take(engine_eager, engines, own);
  if (eager && experts) take(engine_eager_experts, engines, own);
  if (eager && layers_with<LatentAttention>(model) > 0) take(engine_eager_latent, engines, own);
  if (tpu) take(engine_prefetch, engines, own);
  if (tpu && experts) take(engine_routing, engines, own);

  const std::string all = "serving/software/" + kind;

  take(software, all);
  if (replica.layout.pp > 1) take(software_pipelines, all);
  if (layers_with<Recurrence>(model) > 0) take(software_recurrence, all);
  if (pads_experts(model, replica)) take(software_padding, all);
  if (experts) take(routing, "serving/routing");

  take(sustained, "serving/chip/" + kind, family + "/" + chip.id);
  take(starts, "serving/starts/" + kind, family);
  if (blocks) take(block_starts, "serving/starts/" + kind, family);
  if (experts) take(family_experts, "serving/families" + family);
  if (eager) take(host, "serving/host/" + kind, family);
  const int width = bits(precision.weights);
  take(weight_format, fmt::format("serving/weights/{}-{}-bit", kind, width));
  if (experts) take(expert_format, expert_format_scope(replica));
  if (read != nullptr) {
    read->push_back({"power/" + kind, power_scope(chip), {}});
    for (const auto& fitted : power_parameters())
      read->back().parameters.push_back(fitted.parameter);
  }
  return fit;
}

}  // namespace flopcast
