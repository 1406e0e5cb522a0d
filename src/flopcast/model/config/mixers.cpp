// The sizes of each kind of attention and recurrence.
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/read.hpp"

namespace flopcast {
namespace {

// The width and cache heads of full layers, where a family sets them apart.
std::string_view own_or(const Settings& settings, bool full, std::string_view own,
                        std::string_view usual) {
  return full && settings.has(own) ? own : usual;
}

Count head_size(const Settings& settings, std::string_view name) {
  // A family that has its own head size never takes it from the hidden size.
  if (settings.has(name) || settings.has_default(name)) return settings.size(name);
  const Count hidden = settings.size("hidden"), heads = settings.size("heads");
  if (hidden % heads != 0) {
    settings.refuse_setting(
        "heads",
        fmt::format("does not divide the hidden size, {}; mend either, or give head_dim", hidden));
  }
  return hidden / heads;
}

Count rotated(const Settings& settings, std::string_view name, Count head_dim) {
  const double share = settings.number(name, 1);
  if (share > 1) settings.refuse_setting(name, "must be between 0 and 1");
  return static_cast<Count>(share * static_cast<double>(head_dim));
}

QkNorm qk_norm(const Settings& settings) {
  if (!settings.flag("qk_norm")) return QkNorm::none;
  return static_cast<QkNorm>(choose("qk_norm_kind", settings.text("qk_norm_kind", "shared"),
                                    {"none", "weightless", "shared", "per_head"}));
}

// A window that the context never fills is no window.
Count span(const Settings& settings, std::string_view name) {
  const Count length = settings.count(name), context = settings.count("context", Scales::whole);
  return context > 0 && length >= context ? 0 : length;
}

GroupedAttention grouped(const Settings& settings, const LayerPlan& plan) {
  const bool full = plan.kind == LayerKind::full_attention;
  const Count heads = settings.size("heads");
  const std::string_view kv_name = own_or(settings, full, "full_kv_heads", "kv_heads");
  const Count kv_heads = settings.size_or(kv_name, heads);
  if (heads % kv_heads != 0) {
    settings.refuse_setting(kv_name, fmt::format("must divide the {} attention heads", heads));
  }
  const Count head_dim = head_size(settings, own_or(settings, full, "full_head_dim", "head_dim"));
  return {.heads = heads,
          .kv_heads = kv_heads,
          .head_dim = head_dim,
          .window = plan.kind == LayerKind::sliding_attention ? span(settings, "window") : 0,
          .chunk = plan.kind == LayerKind::chunked_attention ? span(settings, "chunk") : 0,
          .rotary_dim = rotated(
              settings, own_or(settings, full, "full_rotary_share", "rotary_share"), head_dim),
          .qkv_bias = settings.flag("qkv_bias"),
          .out_bias = settings.flag("out_bias"),
          .output_gate = settings.flag("output_gate"),
          .keys_are_values = full && settings.flag("full_keys_are_values"),
          .borrows_cache = plan.borrows_cache,
          .sinks = settings.flag("sinks"),
          .qk_norm = qk_norm(settings)};
}

Indexer indexer(const Settings& settings, const LayerPlan& plan) {
  if (!settings.has("index_top_k")) return {};
  if (plan.reuses_selection) return {.top_k = settings.size("index_top_k")};
  return {settings.size("index_heads"), settings.size("index_head_dim"),
          settings.size("index_top_k")};
}

LatentAttention latent(const Settings& settings, const LayerPlan& plan) {
  const LatentAttention attention{.heads = settings.size("heads"),
                                  .q_rank = settings.count("q_rank"),
                                  .kv_rank = settings.size("kv_rank"),
                                  .plain_dim = settings.size("plain_dim"),
                                  .rotary_dim = settings.count("rotary_dim"),
                                  .v_dim = settings.size("v_dim"),
                                  .bias = settings.flag("qkv_bias"),
                                  .indexer = indexer(settings, plan)};
  if (attention.indexer.heads > 0 && attention.q_rank == 0) {
    settings.refuse_setting("q_rank", "must be given, as the indexer reads compressed queries");
  }
  return attention;
}

CompressedAttention compressed(const Settings& settings, const LayerPlan& plan) {
  CompressedAttention attention{.heads = settings.size("heads"),
                                .head_dim = settings.size("head_dim"),
                                .rotary_dim = settings.count("rotary_dim"),
                                .q_rank = settings.size("q_rank"),
                                .out_groups = settings.size("out_groups"),
                                .out_rank = settings.size("out_rank"),
                                .window = settings.size("window")};
  if (plan.kind == LayerKind::heavily_compressed_attention) {
    attention.ratio = settings.size("heavy_ratio");
  } else if (plan.kind == LayerKind::compressed_sparse_attention) {
    attention.ratio = settings.size("sparse_ratio");
    attention.indexer = indexer(settings, plan);
  }
  return attention;
}

Recurrence recurrence(const Settings& settings) {
  if (!settings.has("recurrence")) {
    settings.refuse_setting("layer_types", "has linear layers, which this model type lacks");
  }
  return {.kind = static_cast<Recurrence::Kind>(choose("recurrence", settings.text("recurrence"),
                                                       {"mamba", "mamba2", "gated_delta"})),
          .heads = settings.size("state_heads"),
          .key_dim = settings.size("state_key_dim"),
          .value_dim = settings.size("state_value_dim"),
          .groups = settings.size_or("state_groups", 1),
          .convolution = settings.size("convolution"),
          .chunk = settings.size_or("state_chunk", 1),
          .step_rank = settings.text("step_rank") == "auto" ? ceil_div(settings.size("hidden"), 16)
                                                            : settings.count("step_rank"),
          .bias = settings.flag("state_bias"),
          .convolution_bias = settings.flag("convolution_bias")};
}

}  // namespace

Mixer read_mixer(const Settings& settings, const LayerPlan& plan) {
  if (plan.kind == LayerKind::mlp || plan.kind == LayerKind::moe) return {};
  if (plan.kind == LayerKind::linear_attention) return recurrence(settings);
  if (settings.has("out_rank")) return compressed(settings, plan);
  if (plan.kind >= LayerKind::compressed_sparse_attention) {
    settings.refuse_setting("layer_types", "has compressed layers, which this model type lacks");
  }
  if (settings.has("kv_rank")) return latent(settings, plan);
  return grouped(settings, plan);
}

}  // namespace flopcast
