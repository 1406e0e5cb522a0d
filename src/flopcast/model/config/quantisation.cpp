// Applies a checkpoint's quantisation to each part of each layer. A part goes by its largest
// matrix, under any of the names that families give it.
#include <algorithm>
#include <utility>

#include "flopcast/model/config/read.hpp"
#include "flopcast/model/config/schemes.hpp"

namespace flopcast {
namespace {

using Names = std::vector<std::string>;

Names mixer_inputs(const Layer& layer) {
  if (std::holds_alternative<Recurrence>(layer.mixer)) {
    return {"linear_attn.in_proj_qkv", "linear_attn.in_proj_qkvz", "mixer.in_proj"};
  }
  return {"self_attn.q_proj", "self_attn.q_b_proj", "self_attn.qkv_proj", "mixer.q_proj"};
}

Names mixer_outputs(const Layer& layer) {
  if (std::holds_alternative<Recurrence>(layer.mixer)) {
    return {"linear_attn.out_proj", "mixer.out_proj"};
  }
  return {"self_attn.o_proj", "mixer.o_proj"};
}

// Experts with norms of their own stand beside the MLP; others stand inside it.
bool experts_inside_mlp(const Layer& layer) {
  return layer.experts.count > 0 && layer.extra_norms == 0;
}

Names mlp_matrices(const Layer& layer) {
  if (experts_inside_mlp(layer)) {
    return {"mlp.shared_expert.up_proj", "mlp.shared_experts.up_proj",
            "feed_forward.shared_expert.up_proj", "mixer.shared_experts.up_proj"};
  }
  return {"mlp.up_proj", "mlp.gate_up_proj", "feed_forward.up_proj", "mixer.up_proj"};
}

Names expert_matrices(const Layer& layer) {
  if (!experts_inside_mlp(layer)) return {"experts.0.up_proj", "moe.experts.0.up_proj"};
  return {"mlp.experts.0.up_proj", "mlp.experts.gate_up_proj", "block_sparse_moe.experts.0.w1",
          "feed_forward.experts.0.up_proj", "mixer.experts.0.up_proj"};
}

// The one scheme that stands for all dense matrices, or for all experts.
class Choice {
 public:
  explicit Choice(const Schemes& schemes) : schemes_(schemes) {}

  // Whether the part stays unquantised.
  bool leaves_wide(Count layer, const Names& names) {
    const auto named = [&](const ModulePatterns& patterns) {
      return std::ranges::any_of(
          names, [&](const std::string& name) { return patterns.match(layer, name); });
    };
    const auto found = std::find_if(schemes_.schemes.rbegin(), schemes_.schemes.rend(),
                                    [&](const Scheme& scheme) { return named(scheme.targets); });
    if (found == schemes_.schemes.rend() || named(schemes_.excluded)) return true;
    if (bits(found->weights) >= 16) return true;
    mixed |= widest != nullptr && widest->weights != found->weights;
    if (widest == nullptr || bits(found->weights) > bits(widest->weights)) widest = &*found;
    return false;
  }

  const Scheme* widest = nullptr;
  bool mixed = false;

 private:
  const Schemes& schemes_;
};

bool scales_by_block(const Scheme& scheme) {
  return scheme.weights == Format::fp8 && scheme.scales.inputs < Scales::whole;
}

Precision precision_of(const Scheme& dense, const Scheme& experts, Format cache) {
  const bool blocks = scales_by_block(dense) || scales_by_block(experts);
  return {.activations = dense.activations,
          .weights = dense.weights,
          .expert_activations = experts.activations,
          .expert_weights = experts.weights,
          .cache = cache,
          .scaling = blocks ? Scaling::block : Scaling::tensor,
          .scales = dense.scales,
          .expert_scales = experts.scales,
          .as_published = true};
}

}  // namespace

void read_quantisation(const Fields& config, Architecture& model) {
  const Fields holder = config.has("quantization_config") ? config : config.object("text_config");
  if (holder.object("quantization_config").value().keys().empty()) return;
  const Schemes schemes = read_schemes(holder);

  Choice dense(schemes), experts(schemes);
  const std::vector<Layer> layers = std::exchange(model.layers, {});
  Count index = 0;
  for (const std::size_t distinct : std::exchange(model.order, {})) {
    Layer layer = layers[distinct];
    const bool mixes = !std::holds_alternative<std::monostate>(layer.mixer);
    layer.wide = {
        .mixer_in = mixes && dense.leaves_wide(index, mixer_inputs(layer)),
        .mixer_out = mixes && dense.leaves_wide(index, mixer_outputs(layer)),
        .mlp = layer.mlp.width > 0 && dense.leaves_wide(index, mlp_matrices(layer)),
        .experts = layer.experts.count > 0 && experts.leaves_wide(index, expert_matrices(layer))};
    append_layer(model, layer);
    ++index;
  }

  const Scheme unquantised;
  const Scheme& dense_scheme = dense.widest != nullptr ? *dense.widest : unquantised;
  model.checkpoint = precision_of(
      dense_scheme, experts.widest != nullptr ? *experts.widest : dense_scheme, schemes.cache);
  model.quantisation = schemes.name;
  if (dense.mixed || experts.mixed) {
    model.notes.emplace_back(
        "The checkpoint mixes narrow formats among its layers; they are all sized as the widest.");
  }
  if (dense.widest == nullptr && experts.widest == nullptr) {
    model.notes.emplace_back(
        "The quantisation settings name none of the layers' matrices, so all are sized in 16 "
        "bits.");
  }
}

}  // namespace flopcast
