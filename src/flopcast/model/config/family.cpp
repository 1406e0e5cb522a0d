#include "flopcast/model/config/family.hpp"

#include <algorithm>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr std::string_view folder = "families/";
constexpr Count family_format_version = 1;

Value parse_description(const BuiltinFile& file) {
  Value description = parse_toml(file.text, file.path);
  const Fields fields(description, std::string(file.path));
  fields.format_version(family_format_version);
  fields.allow_only({"format_version", "like", "abstract", "keys", "defaults", "rules", "text",
                     "any_text", "vision", "audio"});
  return description;
}

std::vector<std::string> model_types() {
  std::vector<std::string> names;
  for (const BuiltinFile& file : builtin_files(folder)) {
    if (parse_description(file).find("abstract") == nullptr) names.emplace_back(file.stem());
  }
  return names;
}

// transformers names a class after its type: deepseek_v3 has DeepseekV3ForCausalLM.
std::optional<std::string> family_of_class(const std::string& class_name) {
  for (const BuiltinFile& file : builtin_files(folder)) {
    for (const char* task : {"forcausallm", "forconditionalgeneration", "lmheadmodel"}) {
      if (folded(class_name) == folded(file.stem()) + task) return std::string(file.stem());
    }
  }
  return std::nullopt;
}

bool is_decoder_class(const std::string& class_name) {
  return class_name.ends_with("ForCausalLM") || class_name.ends_with("LMHeadModel");
}

[[noreturn]] void refuse_family(const Fields& config) {
  const std::string advice =
      "Any model can be captured with `flopcast import` and costed with `flopcast profile`";
  if (config.has("_class_name")) {
    refuse(
        "{}: {:.60} is a diffusers model, and only decoder language models are read from a "
        "config. {}",
        config.origin(), printable(config.text("_class_name")), advice);
  }
  if (!config.has("model_type")) {
    refuse(
        "{}: model_type is missing; give the model's config.json, or name its family with "
        "--set model_type=llama",
        config.origin());
  }
  const std::string type = printable(config.text("model_type"));
  const std::vector<std::string> classes = config.texts("architectures");
  if (!classes.empty() && !config.has("text_config") &&
      std::none_of(classes.begin(), classes.end(), is_decoder_class)) {
    refuse(
        "{}: model_type '{:.60}' ({:.60}) is not a decoder language model that Flopcast reads "
        "from a config. {}",
        config.origin(), type, printable(classes.front()), advice);
  }
  refuse(
      "{}: unknown model_type '{:.60}'. If it is built like a known type, say so with "
      "--set model_type=NAME. {}. Known types: {}",
      config.origin(), type, advice, join(model_types()));
}

}  // namespace

void merge_into(Value& object, const Value& changes) {
  for (const std::string& key : changes.keys()) {
    const Value& change = changes.at(key);
    const Value* old = object.find(key);
    if (old == nullptr || old->kind() != Value::Kind::object) {
      object.set(key, change);
      continue;
    }
    Value merged = *old;
    merge_into(merged, change);
    object.set(key, std::move(merged));
  }
}

std::optional<Value> find_family(std::string_view model_type) {
  for (const BuiltinFile& file : builtin_files(folder)) {
    if (file.stem() != model_type) continue;
    const Value description = parse_description(file);
    const Value* parent = description.find("like");
    if (parent == nullptr) return description;
    std::optional<Value> family = find_family(parent->text());
    if (!family) throw InternalError("a family is like one that does not exist");
    merge_into(*family, description);
    return family;
  }
  return std::nullopt;
}

std::string family_name(const Fields& config) {
  const std::string type = lower(trim(config.text("model_type", "")));
  for (const BuiltinFile& file : builtin_files(folder)) {
    if (file.stem() == type) return type;
  }
  for (const std::string& class_name : config.texts("architectures")) {
    if (auto name = family_of_class(class_name)) return *name;
  }
  refuse_family(config);
}

}  // namespace flopcast
