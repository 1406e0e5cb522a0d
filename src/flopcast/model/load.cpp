#include "flopcast/model/load.hpp"

#include <algorithm>
#include <filesystem>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/handed_files.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/config/read.hpp"
#include "flopcast/model/hub/hub.hpp"

namespace flopcast {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view presets_folder = "models/";
constexpr const char* config_file = "config.json";
constexpr const char* quantisation_file = "hf_quant_config.json";  // NVIDIA's older checkpoints.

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

// A tuned model has the shape of its base.
std::optional<BuiltinFile> find_preset(std::string_view name) {
  const std::string wanted = comparable(name);
  for (const BuiltinFile& file : builtin_files(presets_folder)) {
    const std::string preset = comparable(file.stem());
    for (const char* tuning : {"", "instruct", "it", "chat", "base"}) {
      if (preset + tuning == wanted) return file;
    }
  }
  return std::nullopt;
}

bool states_quantisation(const Value& config) {
  const Value* text = config.find("text_config");
  return config.find("quantization_config") != nullptr ||
         (text != nullptr && states_quantisation(*text));
}

void add_quantisation(Value& config, std::string_view text, const std::string& origin) {
  if (config.kind() != Value::Kind::object) return;
  config.set("quantization_config", parse_json(text, origin));
}

Architecture load_file(const fs::path& given, const Overrides& overrides) {
  const bool folder = fs::is_directory(given);
  const fs::path path = folder ? given / config_file : given;
  if (folder && !fs::exists(path)) {
    refuse("the folder {} has no config.json; give the folder that holds it",
           printable(given.string()));
  }
  Value config = parse_json(read_text(path, settings_size_limit), path.string());
  const bool in_checkpoint = path.filename() == config_file;
  const fs::path beside = path.parent_path() / quantisation_file;
  if (in_checkpoint && !states_quantisation(config) && fs::exists(beside)) {
    add_quantisation(config, read_text(beside, settings_size_limit), beside);
  }
  Architecture model = read_model(std::move(config), path, overrides);
  const fs::path whole = fs::absolute(path).lexically_normal();
  model.name = printable((in_checkpoint ? whole.parent_path().filename() : whole.stem()).string());
  return model;
}

// The preset with the longest name that the repository's holds.
std::string preset_hint(const HubId& id) {
  std::string found;
  for (const std::string& name : preset_names()) {
    const bool within = comparable(id.name).find(comparable(name)) != std::string::npos;
    if (within && name.size() > found.size()) found = name;
  }
  return found.empty() ? "" : fmt::format(". The preset {} needs no network", found);
}

Architecture load_from_hub(const HubId& id, const Overrides& overrides) {
  std::optional<std::string> text;
  try {
    text = hub_file(id, config_file);
  } catch (const UserError& error) {
    refuse("{}{}", error.what(), preset_hint(id));
  }
  if (!text) {
    refuse(
        "{} has no config.json. For a GGUF file or an adapter, name its base model; capture "
        "other kinds of model with `flopcast import`",
        id.repository());
  }
  Value config = parse_json(*text, id.repository());
  const std::string name = lower(id.name);
  const bool named_narrow = name.find("fp8") != name.npos || name.find("fp4") != name.npos;
  if (named_narrow && !states_quantisation(config)) {
    if (const auto beside = hub_file(id, quantisation_file)) {
      add_quantisation(config, *beside, id.repository());
    }
  }
  return read_model(std::move(config), id.repository(), overrides);
}

bool is_path(const std::string& model) {
  if (const HandedFiles* handed = HandedFiles::current()) return handed->holds(model);
  std::error_code no_such_path;
  return fs::exists(model, no_such_path);
}

Architecture load_handed(const std::string& model, const Overrides& overrides) {
  if (is_path(model)) return parse_model(read_text(model, settings_size_limit), model, overrides);
  const std::optional<BuiltinFile> preset = find_preset(model);
  if (!preset) refuse("{:.200} is neither a preset nor a config dropped on the page", model);
  return parse_model(preset->text, std::string(preset->stem()), overrides);
}

Architecture load_named(const std::string& model, const Overrides& overrides) {
  if (HandedFiles::current() != nullptr) return load_handed(model, overrides);
  const bool exists = is_path(model);
  const std::optional<BuiltinFile> preset = find_preset(model);
  if (exists && (!preset || is_path(fs::path(model) / config_file))) {
    return load_file(model, overrides);
  }
  if (preset) return parse_model(preset->text, std::string(preset->stem()), overrides);
  const bool file_name = model.ends_with(".json") && model.find("://") == std::string::npos;
  if (const auto id = parse_hub_id(model); id && !file_name) return load_from_hub(*id, overrides);
  if (file_name || model.find('/') != std::string::npos) {
    refuse("there is no file or folder {:.200}", printable(model));
  }
  try {
    refuse_unknown("model", model, preset_names());
  } catch (const UserError& error) {
    refuse("{} (`flopcast models` lists the presets; a Hugging Face id is OWNER/NAME)",
           error.what());
  }
}

}  // namespace

Architecture parse_model(std::string_view config_json, const std::string& origin,
                         const Overrides& overrides) {
  return read_model(parse_json(config_json, origin), origin, overrides);
}

Architecture load_model(const std::string& model, const Overrides& overrides) {
  if (model.find('=') != std::string::npos && !is_path(model)) {
    Overrides all{model};
    all.insert(all.end(), overrides.begin(), overrides.end());
    return read_model(Value::object({{"model_type", described_family}}), "custom-model", all);
  }
  Architecture loaded = load_named(model, overrides);
  if (!overrides.empty()) loaded.name += fmt::format(" ({})", printable(join(overrides)));
  return loaded;
}

std::vector<std::string> preset_names() {
  std::vector<std::string> names;
  for (const BuiltinFile& file : builtin_files(presets_folder)) names.emplace_back(file.stem());
  std::ranges::sort(names);
  return names;
}

}  // namespace flopcast
