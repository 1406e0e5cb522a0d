// Settings to a stack of layers between an embedding and a head.
#include <cmath>
#include <map>

#include "flopcast/core/error.hpp"
#include "flopcast/model/config/read.hpp"

namespace flopcast {
namespace {

constexpr Count prediction_module_limit = 64;

Mlp mlp_of(const Settings& settings, Count width, std::string_view bias = "mlp_bias") {
  return {width, settings.flag("gated", true), settings.flag(bias)};
}

Experts read_experts(const Settings& settings) {
  const Experts experts{.count = settings.size("experts"),
                        .top_k = settings.size("top_k"),
                        .each = mlp_of(settings, settings.size("expert_mlp"), "expert_bias"),
                        .latent = settings.count("expert_latent"),
                        .router_extras = settings.count("router_extras"),
                        .gates_shared = settings.flag("gates_shared")};
  if (experts.top_k > experts.count) {
    settings.refuse_setting("top_k", fmt::format("is more than the {} experts", experts.count));
  }
  return experts;
}

void read_feed_forward(const Settings& settings, const LayerPlan& plan, Layer& layer) {
  const bool alone = plan.kind == LayerKind::mlp || plan.kind == LayerKind::moe;
  if (!alone && settings.flag("one_block")) return;
  if (alone ? plan.kind == LayerKind::moe : plan.routed) {
    layer.experts = read_experts(settings);
    layer.mlp = mlp_of(settings, settings.count("shared_mlp"));
    layer.extra_norms = settings.count("expert_norms", layer_limit);
  } else {
    layer.mlp = mlp_of(settings, settings.size("mlp"));
  }
  if (plan.borrows_cache && settings.flag("borrowers_double_mlp")) layer.mlp.width *= 2;
}

Layer read_layer(const Settings& settings, const LayerPlan& plan) {
  const bool parallel = settings.flag("parallel"), norms_after = settings.flag("norms_after");
  Layer layer{.mixer = read_mixer(settings, plan),
              .parallel = parallel,
              .one_norm = parallel && settings.count("parallel_norms") == 1,
              .norm_after_mixer = norms_after,
              .norm_after_mlp = norms_after,
              .norms_before = settings.flag("norms_before", true),
              .side_input = settings.count("side_input")};
  read_feed_forward(settings, plan, layer);
  return layer;
}

// An architecture search gave each layer its own grouping and MLP width, and removed some blocks.
Layer read_searched_layer(const Settings& settings, const Fields& block) {
  constexpr Count width_multiple = 256;
  const Fields attention = block.object("attention"), mlp = block.object("ffn");
  for (const Fields& part : {attention, mlp}) {
    if (part.flag("replace_with_linear", false)) {
      part.refuse_field("replace_with_linear", "is a kind of block that Flopcast lacks");
    }
  }
  Layer layer;
  if (!attention.flag("no_op", false)) {
    auto mixer = std::get<GroupedAttention>(read_mixer(settings, {}));
    const Count group = attention.count("n_heads_in_group");
    if (mixer.heads % group != 0)
      attention.refuse_field("n_heads_in_group", "must divide the heads");
    mixer.kv_heads = mixer.heads / group;
    mixer.window = attention.count("window_length", 0);
    layer.mixer = mixer;
  }
  if (!mlp.flag("no_op", false)) {
    const double width =
        2 * mlp.positive("ffn_mult") * static_cast<double>(settings.size("hidden")) / 3;
    if (width > dimension_limit) mlp.refuse_field("ffn_mult", "is too large");
    layer.mlp = mlp_of(settings, round_up(static_cast<Count>(width), width_multiple));
  }
  return layer;
}

void read_searched_layers(const Settings& settings, Architecture& model) {
  const std::vector<Fields> blocks = settings.objects("blocks");
  const Count depth = settings.size("layers", layer_limit);
  if (std::ssize(blocks) < depth) {
    settings.refuse_setting("blocks", fmt::format("must describe all {} layers", depth));
  }
  for (Count index = 0; index < depth; ++index) {
    append_layer(model, read_searched_layer(settings, blocks[static_cast<std::size_t>(index)]));
  }
}

void read_layers(const Settings& settings, Architecture& model) {
  const std::vector<LayerPlan> plans = plan_layers(settings);
  std::map<LayerPlan, Layer> distinct;
  for (const LayerPlan& plan : plans) {
    if (!distinct.contains(plan)) distinct.emplace(plan, read_layer(settings, plan));
    append_layer(model, distinct.at(plan));
  }

  const Count modules = settings.count("prediction_layers", prediction_module_limit);
  if (modules == 0) return;
  for (const LayerPlan& plan : plan_prediction_layers(settings, plans.back())) {
    model.prediction_layers.push_back(read_layer(settings, plan));
    model.prediction_layers.back().count = modules;
  }
  model.prediction_layers.front().merged_inputs = 2;
}

// YaRN stretches the trained context, which some configs state in place of the stretched one.
Count read_context_limit(const Settings& settings) {
  const Count stated = settings.count("context", Scales::whole);
  if (settings.overridden("context") || settings.text("rope_kind") != "yarn") return stated;
  const double stretched = settings.number("rope_factor", 1) *
                           static_cast<double>(settings.count("rope_context", Scales::whole));
  if (stretched > static_cast<double>(Scales::whole)) {
    settings.refuse_setting("rope_factor", "is too large");
  }
  return std::max(stated, static_cast<Count>(std::llround(stretched)));
}

}  // namespace

Architecture read_decoder(const Settings& settings) {
  Architecture model{.hidden = settings.size("hidden"),
                     .vocabulary = settings.size("vocabulary"),
                     .context_limit = read_context_limit(settings),
                     .tied_embeddings = settings.flag("tied"),
                     .head_bias = settings.flag("head_bias"),
                     .norm_vectors = settings.count("norm_vectors", 2),
                     .final_norm = settings.flag("final_norm", true),
                     .learned_positions = settings.count("positions"),
                     .embedding_width = settings.count("embedding_width"),
                     .residual_streams = settings.size("streams", prediction_module_limit)};
  if (model.embedding_width == model.hidden) model.embedding_width = 0;
  if (settings.count("side_input") > 0) model.side_vocabulary = settings.size("side_vocabulary");
  if (settings.flag("cross_attention")) {
    settings.refuse_setting("cross_attention",
                            "needs an encoder; capture it with `flopcast import`");
  }
  if (settings.flag("searched")) {
    read_searched_layers(settings, model);
  } else {
    read_layers(settings, model);
  }
  return model;
}

}  // namespace flopcast
