#include "flopcast/serving/replica.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace flopcast {
namespace {

constexpr Count most_stages = 16;
constexpr Count widest_attention = 8;  // Tensor ranks inside one data-parallel attention rank.

Format computed_in(const Chip& chip, Format wanted, Format base) {
  return bits(wanted) >= 16 || chip.has(wanted) ? wanted : base;
}

Format usual_activations(Format weights, Format base) {
  return weights == Format::fp8 || weights == Format::fp4 ? weights : base;
}

void add_stage_layouts(const Architecture& model, const Engine& engine, Count stage, Count pp,
                       std::vector<ReplicaLayout>& layouts) {
  layouts.push_back({stage, pp});
  const Count experts = routed_experts(model), ep = std::gcd(experts, stage);
  if (experts == 0 || ep == 1) return;
  layouts.push_back({stage, pp, 1, ep});
  if (!engine.splits_attention) return;
  for (Count tp = 1; tp < stage && tp <= widest_attention; tp *= 2) {
    if (stage % tp == 0) layouts.push_back({tp, pp, stage / tp, ep});
  }
}

}  // namespace

std::string describe(const ReplicaLayout& layout) {
  std::string text = fmt::format("tp{}", layout.tp);
  for (const auto& [axis, size] :
       {std::pair{"pp", layout.pp}, std::pair{"dp", layout.dp}, std::pair{"ep", layout.ep}}) {
    if (size > 1) text += fmt::format(" {}{}", axis, size);
  }
  return text;
}

Sharding sharding_of(const ReplicaLayout& layout) {
  const Count by_width = layout.tp * layout.dp / layout.ep;
  return {.tensor = {layout.tp},
          .expert = {layout.ep, by_width},
          .expert_tensor = {by_width},
          .exchanges_tokens = layout.dp > 1};
}

bool can_serve(const Architecture& model, const ReplicaLayout& layout) {
  const bool needs_experts = layout.ep > 1 || layout.dp > 1;
  return (layout.tp * layout.dp) % layout.ep == 0 && layout.pp <= depth(model) &&
         (!needs_experts || routed_experts(model) > 0) && can_shard(model, sharding_of(layout));
}

// Stages pay only where they save a slow link: PCIe, or the network between hosts.
std::vector<ReplicaLayout> layouts_of(const Architecture& model, const Chip& chip,
                                      const Engine& engine, Count devices) {
  const Topology topology = chip.interconnect.topology;
  const bool linked = topology != Topology::pcie && topology != Topology::none;
  const Count domain = linked ? chip.interconnect.domain_chips * chip.devices : 1;
  std::vector<ReplicaLayout> layouts;
  for (Count pp = 1; devices % pp == 0 && pp <= most_stages; pp *= 2) {
    if (pp > 1 && (!engine.pipelines || devices / pp < domain)) break;
    add_stage_layouts(model, engine, devices / pp, pp, layouts);
  }
  std::erase_if(layouts, [&](const ReplicaLayout& layout) { return !can_serve(model, layout); });
  return layouts;
}

Precision serving_precision(const Architecture& model, const Chip& chip,
                            const Quantisation& quantisation) {
  Precision precision = model.checkpoint;
  if (bits(precision.base) > 16) precision = {};  // Engines load fp32 checkpoints in 16 bits.
  const Format base = precision.base;
  const bool experts_only = quantisation.experts_only && routed_experts(model) > 0;
  if (const auto weights = quantisation.weights; weights && *weights != precision.expert_weights) {
    precision = {base, base, base, base, base, base, base};
    precision.expert_weights = *weights;
    precision.expert_activations = usual_activations(*weights, base);
    if (!experts_only) {
      precision.weights = *weights;
      precision.activations = precision.expert_activations;
    }
  }
  if (const auto activations = quantisation.activations) {
    precision.expert_activations = *activations;
    if (precision.weights == precision.expert_weights) precision.activations = *activations;
  }
  precision.activations = computed_in(chip, precision.activations, base);
  precision.expert_activations = computed_in(chip, precision.expert_activations, base);
  precision.cache = quantisation.cache.value_or(precision.cache);
  // FlashAttention 3 and TensorRT-LLM compute on an fp8 cache as it is; Pallas kernels widen it.
  const bool narrow = precision.cache == Format::fp8 && chip.kind == ChipKind::gpu;
  precision.attention = narrow ? computed_in(chip, Format::fp8, base) : base;
  return precision;
}

double Speculation::tokens_per_step() const {
  double tokens = 1;
  for (Count draft = 1; draft <= draft_tokens; ++draft) {
    tokens += std::pow(acceptance, static_cast<double>(draft));
  }
  return tokens;
}

Architecture drafter(const Architecture& model, const Speculation& speculation) {
  if (speculation.draft) return *speculation.draft;
  Layer layer = model.prediction_layers.empty() ? model.layers[model.order.back()]
                                                : model.prediction_layers.front();
  layer.count = 1;
  return {.name = model.name,
          .hidden = model.hidden,
          .vocabulary = model.vocabulary,
          .layers = {layer},
          .order = {0}};
}

std::string_view name(Pool pool) {
  constexpr std::array names{"both", "prefill", "decode"};
  return names[static_cast<std::size_t>(pool)];
}

Replica usual_replica(const Chip& chip, const std::shared_ptr<const Engine>& engine,
                      ReplicaLayout layout, const Precision& precision, bool offline) {
  const Engine::Limits limits = engine->limits_on(chip);
  return {.chip = &chip,
          .engine = engine,
          .layout = layout,
          .precision = precision,
          .step_tokens = offline ? limits.offline_step_tokens : limits.step_tokens,
          .sequences = limits.sequences,
          .poll_steps = engine->poll_steps,
          .memory_fraction = engine->memory_fraction};
}

Count one_prompt_tokens(double prompt, Count decodes) {
  constexpr Count granule = 64;
  return round_up(static_cast<Count>(std::ceil(prompt)) + decodes, granule);
}

Rules rules_of(const Architecture& model, const Replica& replica, const ServingMemory& memory) {
  const Engine& engine = *replica.engine;
  const Speculation speculation =
      replica.pool == Pool::prefill ? Speculation{} : replica.speculation;
  return {
      .step_tokens = replica.step_tokens,
      .sequences = ceil_div(replica.sequences, replica.layout.pp),
      .ranks = replica.layout.dp * replica.layout.pp,
      .continuous = engine.continuous,
      .mixes_phases = engine.mixes_phases,
      .chunks_prompts = engine.chunks_prompts,
      .output_reserve = engine.output_reserve,
      .admission_steps = engine.admission_steps,
      .poll_steps = replica.poll_steps,
      .align_steps = replica.layout.dp > 1 && replica.pool == Pool::both ? engine.align_steps : 0,
      .context_limit = model.context_limit,
      .draft_tokens = speculation.draft_tokens,
      .tokens_per_step = speculation.tokens_per_step(),
      .prefilled = replica.pool == Pool::decode,
      .cache = memory.room};
}

}  // namespace flopcast
