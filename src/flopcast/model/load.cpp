#include "flopcast/model/load.hpp"

#include <algorithm>
#include <filesystem>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/family.hpp"
#include "flopcast/model/config/read.hpp"
#include "flopcast/model/memory.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view presets_folder = "models/";
constexpr std::string_view described_family = "transformer";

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
    const Value value = parse_setting(trim(assignment.substr(equals + 1)));
    if (key == "model_type") config.set("architectures", Value());
    (key == "model_type" || key == "quantization_config" ? config : settings).set(key, value);
  }
  return settings;
}

Value family_of(const std::string& name, const Fields& config) {
  std::optional<Value> family = find_family(name);
  if (!family || family->at("keys").find("vocabulary") == nullptr) {
    config.refuse_field("model_type", "is not a language model; capture it with `flopcast import`");
  }
  return *family;
}

// A model with towers ties its embeddings in the outer config; some also heed the inner one.
void tie_as_outer_config_says(const Fields& config, const Value& family, Settings& text) {
  const Settings outer(config, family);
  text.fix("tied", outer.flag("tied") || (outer.flag("ties_with_text") && text.flag("tied")));
}

void note_defaults(const Settings& settings, Architecture& model) {
  const std::vector<std::string> assumed =
      settings.defaulted({"layers", "hidden", "heads", "kv_heads", "mlp", "vocabulary", "experts",
                          "top_k", "expert_mlp"});
  if (assumed.empty()) return;
  model.notes.push_back(fmt::format(
      "Not given, so {}: {}.",
      model.family == described_family ? "assumed" : "taken from the defaults of " + model.family,
      join(assumed)));
}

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

  Architecture model = read_decoder(settings);
  settings.refuse_unread_overrides();
  model.name = origin;
  model.family = name;
  if (const std::string type = config.text("model_type", name); lower(type) != name) {
    model.notes.push_back(
        fmt::format("model_type '{:.60}' is read as {}, which its architectures "
                    "entry names.",
                    printable(type), name));
  }
  note_defaults(settings, model);
  if (const Value* vision = family.find("vision")) {
    model.vision = read_vision_tower(config, *vision, model.hidden);
  }
  if (const Value* audio = family.find("audio")) {
    model.audio_parameters = read_audio_parameters(config, *audio, model.hidden);
  }
  count_parameters(model);  // Refuses sizes that overflow, before anything is planned.
  return model;
}

// "Llama 3.1 70B" is llama-3.1-70b, but llama-3-1b is not llama-31b: digits stay apart.
std::string comparable(std::string_view name) {
  std::string result;
  for (const std::string& word : split(lower(name), " -_.")) {
    const bool joins_digits =
        !result.empty() && std::isdigit(result.back()) != 0 && std::isdigit(word.front()) != 0;
    result += joins_digits ? "-" + word : word;
  }
  return result;
}

std::optional<BuiltinFile> find_preset(std::string_view name) {
  for (const BuiltinFile& file : builtin_files(presets_folder)) {
    if (comparable(file.stem()) == comparable(name)) return file;
  }
  return std::nullopt;
}

Architecture load_file(const fs::path& given, const Overrides& overrides) {
  const bool folder = fs::is_directory(given);
  const fs::path path = folder ? given / "config.json" : given;
  if (folder && !fs::exists(path)) {
    refuse("the folder {} has no config.json; give the folder that holds it",
           printable(given.string()));
  }
  Architecture model = parse_model(read_text(path, settings_size_limit), path, overrides);
  const fs::path whole = fs::absolute(path).lexically_normal();
  model.name = printable(
      (whole.filename() == "config.json" ? whole.parent_path().filename() : whole.stem()).string());
  return model;
}

Architecture load_named(const std::string& model, const Overrides& overrides) {
  std::error_code no_such_path;
  const bool exists = fs::exists(model, no_such_path);
  const std::optional<BuiltinFile> preset = find_preset(model);
  if (exists && (!preset || fs::exists(fs::path(model) / "config.json", no_such_path))) {
    return load_file(model, overrides);
  }
  if (preset) return parse_model(preset->text, std::string(preset->stem()), overrides);
  if (model.ends_with(".json") || model.find('/') != std::string::npos) {
    refuse("there is no file or folder {:.200}", printable(model));
  }
  refuse_unknown("model", model, preset_names());
}

}  // namespace

Architecture parse_model(std::string_view config_json, const std::string& origin,
                         const Overrides& overrides) {
  return read_model(parse_json(config_json, origin), origin, overrides);
}

Architecture load_model(const std::string& model, const Overrides& overrides) {
  std::error_code no_such_path;
  if (model.find('=') != std::string::npos && !fs::exists(model, no_such_path)) {
    Overrides all{model};
    all.insert(all.end(), overrides.begin(), overrides.end());
    return read_model(Value::object({{"model_type", described_family}}), "the described model",
                      all);
  }
  Architecture loaded = load_named(model, overrides);
  if (!overrides.empty()) loaded.name += fmt::format(" ({})", printable(join(overrides)));
  return loaded;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const BuiltinFile& file : builtin_files(presets_folder)) names.emplace_back(file.stem());
  return names;
}

}  // namespace flopcast
