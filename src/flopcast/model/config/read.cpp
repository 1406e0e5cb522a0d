#include "flopcast/model/config/read.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/family.hpp"
#include "flopcast/model/memory.hpp"

namespace flopcast {
namespace {

Value parse_setting(std::string_view text) {
  if (text.starts_with('[')) return parse_json(text, "--set");
  return lower(text) == "null" || lower(text) == "none" ? Value() : Value(text);
}

// A comma starts another setting only where a key follows, so lists and 128,256 stay whole.
std::vector<std::string> assignments(const Overrides& overrides) {
  std::vector<std::string> found;
  for (const std::string& text : overrides) {
    const std::size_t first = found.size();
    for (const std::string& piece : split(text, ",")) {
      if (found.size() == first || piece.find('=') != std::string::npos) {
        found.push_back(piece);
      } else {
        found.back() += "," + piece;
      }
    }
  }
  return found;
}

// The family is chosen before any other setting is read, so its override goes into the config.
Value apply_overrides(const Overrides& overrides, Value& config) {
  Value settings = Value::object();
  for (const std::string_view assignment : assignments(overrides)) {
    const std::size_t equals = assignment.find('=');
    if (equals == 0 || equals == std::string_view::npos || equals + 1 == assignment.size()) {
      refuse("'{:.60}' is not a setting; write KEY=VALUE, such as layers=40",
             printable(assignment));
    }
    std::string key = lower(trim(assignment.substr(0, equals)));
    std::replace(key.begin(), key.end(), '-', '_');
    if (key == "vocab") key = "vocabulary";
    Value value = parse_setting(trim(assignment.substr(equals + 1)));
    if (key == "model_type") config.set("architectures", Value());
    if (key == "quantization_config") {
      if (!value.is_null()) refuse("--set quantization_config takes only none");
      value = Value::object();  // Unlike null, this also hides the text config's.
    }
    (key == "model_type" || key == "quantization_config" ? config : settings).set(key, value);
  }
  return settings;
}

Value family_of(const std::string& name, const Fields& config) {
  std::optional<Value> family = find_family(name);
  if (!family ||
      (family->find("text") == nullptr && family->at("keys").find("vocabulary") == nullptr)) {
    config.refuse_field("model_type", "is not a language model; capture it with `flopcast import`");
  }
  return *family;
}

// A model with towers ties its embeddings in the outer config; some also heed the inner one.
void tie_as_outer_config_says(const Fields& config, const Value& family, Settings& text) {
  const Settings outer(config, family);
  text.fix("tied", outer.flag("tied") || (outer.flag("ties_with_text") && text.flag("tied")));
}

// Recent releases of transformers save the sizes of full layers once for each of them.
void apply_layer_changes(Settings& settings) {
  if (!settings.has("layer_changes")) return;
  const Fields changes = settings.object("layer_changes");
  const std::vector<std::string>& layers = changes.value().keys();
  const bool alike = std::ranges::all_of(changes.value().items(), [&](const Value& change) {
    return to_json(change) == to_json(changes.value().items().front());
  });
  if (!alike || (!layers.empty() && !settings.has("full_head_dim"))) {
    settings.refuse_setting("layer_changes", "changes single layers, which Flopcast cannot read");
  }
  const Fields full = changes.object(layers.empty() ? "" : layers.front());
  full.allow_only({"head_dim", "num_key_value_heads"});
  const auto take = [&](const char* name, const char* key) {
    settings.fix(name, full.has(key) ? Value(full.count(key)) : Value());
  };
  take("full_head_dim", "head_dim");
  take("full_kv_heads", "num_key_value_heads");
}

void note_defaults(const Settings& settings, Architecture& model) {
  const bool described = model.family == described_family;
  std::vector<std::string> names{"layers", "hidden", "heads", "kv_heads", "mlp", "vocabulary"};
  if (routed_experts(model) > 0) names.insert(names.end(), {"experts", "top_k", "expert_mlp"});
  const std::vector<std::string> assumed = settings.defaulted(names, described);
  if (assumed.empty()) return;
  model.notes.push_back(fmt::format(
      "Not given, so {}: {}.", described ? "assumed" : "taken from the defaults of " + model.family,
      join(assumed)));
}

void note_class(const Fields& config, Architecture& model) {
  if (const std::string type = config.text("model_type", model.family);
      lower(trim(type)) != model.family) {
    model.notes.push_back(
        fmt::format("model_type '{:.60}' is read as {}, which its architectures entry names.",
                    printable(type), model.family));
  }
  const std::vector<std::string> classes = config.texts("architectures");
  if (!classes.empty() && classes.front().ends_with("Classification")) {
    model.notes.emplace_back(
        "This classifier is counted with a language model's head, not its own.");
  }
}

}  // namespace

Architecture read_model(Value root, const std::string& origin, const Overrides& overrides) {
  const Fields config(root, origin);
  const Value changes = apply_overrides(overrides, root);
  const std::string name = family_name(config);
  const Value family = family_of(name, config);

  const Value* inner = family.find("text");
  const Fields text =
      inner != nullptr && config.has("text_config") ? config.object("text_config") : config;
  const bool names_own =
      family.find("any_text") != nullptr && &text.value() != &root && text.has("model_type");
  Settings settings(
      text,
      inner == nullptr ? family : family_of(names_own ? family_name(text) : inner->text(), text),
      changes);
  if (inner != nullptr) tie_as_outer_config_says(config, family, settings);

  apply_layer_changes(settings);
  Architecture model = read_decoder(settings);
  settings.refuse_unread_overrides();
  model.name = origin;
  model.family = name;
  note_class(config, model);
  note_defaults(settings, model);
  if (const Value* vision = family.find("vision")) {
    model.vision = read_vision_tower(config, *vision, model.hidden);
  }
  if (const Value* audio = family.find("audio")) {
    model.audio_parameters = read_audio_parameters(config, *audio, model.hidden);
  }
  read_quantisation(config, model);
  count_parameters(model);  // Refuses sizes that overflow, before anything is planned.
  return model;
}

}  // namespace flopcast
