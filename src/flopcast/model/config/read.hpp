// The steps from a config's settings to an architecture. Internal to this module.
#pragma once

#include "flopcast/model/config/settings.hpp"

#include "flopcast/model/load.hpp"

namespace flopcast {

// The family of a model that is given by its dimensions alone.
inline constexpr std::string_view described_family = "transformer";

Architecture read_model(Value root, const std::string& origin, const Overrides& overrides);

// The names are those of transformers' `layer_types`.
enum class LayerKind : std::uint8_t {
  full_attention,
  sliding_attention,
  chunked_attention,
  linear_attention,
  compressed_sparse_attention,
  heavily_compressed_attention,
  mlp,
  moe,
};

// What stands at each depth.
struct LayerPlan {
  LayerKind kind = LayerKind::full_attention;
  bool routed = false;            // It has experts in place of a dense MLP.
  bool borrows_cache = false;     // See GroupedAttention.
  bool reuses_selection = false;  // See Indexer.

  auto operator<=>(const LayerPlan&) const = default;
};

std::vector<LayerPlan> plan_layers(const Settings& settings);
std::vector<LayerPlan> plan_prediction_layers(const Settings& settings, const LayerPlan& last);

Mixer read_mixer(const Settings& settings, const LayerPlan& plan);

// Everything but towers and quantisation.
Architecture read_decoder(const Settings& settings);

// `description` is the family's vision or audio table, and `config` the whole config.
std::optional<Tower> read_vision_tower(const Fields& config, const Value& description,
                                       Count hidden);
Count read_audio_parameters(const Fields& config, const Value& description, Count hidden);

// Sets the checkpoint's formats, and marks the parts that it leaves unquantised.
void read_quantisation(const Fields& config, Architecture& model);

}  // namespace flopcast
