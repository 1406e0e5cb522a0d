// Image and audio encoders. Their families give the sizes outside the layers as formulas.
#include "flopcast/model/config/family.hpp"
#include "flopcast/model/config/read.hpp"

namespace flopcast {
namespace {

// Some of a tower's settings stand in the outer config; its description names those under `outer`.
Settings tower_settings(const Fields& config, std::string_view key, const Value& description,
                        Count text_hidden) {
  Value family = Value::object();
  const Fields own(description, "a family");
  std::optional<Value> encoder = find_family(own.text("like", ""));
  if (own.flag("any_encoder", false) && config.object(key).has("model_type")) {
    encoder = find_family(config.object(key).text("model_type"));
    if (!encoder || !Fields(*encoder, "").object("defaults").has("encoder_vectors")) {
      config.object(key).refuse_field("model_type", "is an image encoder that Flopcast lacks");
    }
  }
  if (encoder) family = *encoder;
  merge_into(family, description);
  if (!config.has(key) && own.has("without_config")) {
    merge_into(family, Value::object({{"defaults", description.at("without_config")}}));
  }

  Settings settings(config.object(key), family);
  settings.fix("text_hidden", text_hidden);
  const Fields outer = own.object("outer");
  for (const std::string& name : outer.value().keys()) {
    if (!config.has(outer.text(name))) continue;
    const Value& value = config.value().at(outer.text(name));
    if (value.kind() == Value::Kind::text)
      config.refuse_field(outer.text(name), "must not be text");
    settings.fix(name, value);
  }
  return settings;
}

Layer encoder_layer(const Settings& settings) {
  Layer layer{.count = settings.size("layers", layer_limit),
              .mixer = read_mixer(settings, {LayerKind::chunked_attention}),
              .mlp = {settings.size("mlp"), settings.flag("gated"), settings.flag("mlp_bias")},
              .norm_after_mixer = settings.flag("norms_after"),
              .norm_after_mlp = settings.flag("norms_after")};
  std::get<GroupedAttention>(layer.mixer).causal = false;
  return layer;
}

}  // namespace

std::optional<Tower> read_vision_tower(const Fields& config, const Value& description,
                                       Count hidden) {
  const Fields own(description, "a family");
  if (!config.has("vision_config") && own.flag("optional", false)) return std::nullopt;
  const Settings settings = tower_settings(config, "vision_config", description, hidden);
  Tower tower{.hidden = settings.size("hidden"),
              .norm_vectors = settings.size("norm_vectors"),
              .layer = encoder_layer(settings),
              .other_parameters = sum(settings.evaluate(settings.text("encoder_vectors")),
                                      settings.evaluate(own.text("vectors", ""))),
              .patches = settings.size("patches")};
  tower.projections.push_back(
      {settings.size("patch_inputs"), tower.hidden, settings.flag("patch_bias")});
  for (const Fields& step : own.objects("projections")) {
    const Count copies = settings.evaluate(step.text("copies", "1"));
    if (copies > layer_limit) config.refuse_field("vision_config", "has too many projections");
    tower.projections.insert(
        tower.projections.end(), static_cast<std::size_t>(copies),
        {settings.evaluate(step.text("inputs")), settings.evaluate(step.text("outputs")),
         settings.evaluate(step.text("bias", "1")) > 0,
         std::max<Count>(settings.evaluate(step.text("pooled", "1")), 1)});
  }
  return tower;
}

Count read_audio_parameters(const Fields& config, const Value& description, Count hidden) {
  if (!config.has("audio_config")) return 0;
  return tower_settings(config, "audio_config", description, hidden)
      .evaluate(description.at("parameters").text());
}

}  // namespace flopcast
