#include "flopcast/model/config/schemes.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

using enum Format;

constexpr Count whole = Scales::whole;
constexpr std::size_t scheme_limit = 64;
constexpr Scales tensor_scale{whole, whole, 32}, channel_scales{whole, 1, 32};
constexpr Scales nvfp4_scales{16, 1, 8}, microscales{32, 1, 8}, tile_scales{128, 128, 32};
constexpr const char* unquantised_remedy =
    "To plan the model in 16 bits, add --set quantization_config=none";

[[noreturn]] void refuse_setting(const Fields& fields, std::string_view key) {
  fields.refuse_field(key,
                      fmt::format("is a quantisation that Flopcast lacks. {}", unquantised_remedy));
}

Scheme aimed(Scheme scheme, const std::string& target = "*") {
  scheme.targets.add({target}, "");
  return scheme;
}

Format narrow_format(const Fields& fields, std::string_view bits_key, bool floating) {
  const Count width = fields.count(bits_key);
  if (width == 4) return floating ? fp4 : int4;
  if (width == 8) return floating ? fp8 : int8;
  if (width != 16) refuse_setting(fields, bits_key);
  return bf16;
}

// -1 is one group for all of a channel.
Count group_size(const Fields& fields, Count usual) {
  return fields.text("group_size", "") == "-1" ? whole : fields.count("group_size", usual);
}

Scales block_scales(const Fields& fields, std::string_view key, Count bits) {
  const std::vector<Count> block = fields.counts(key);
  if (block.size() != 2 || block[0] == 0 || block[1] == 0) {
    fields.refuse_field(key, "must be two sizes, such as [128, 128]");
  }
  return {block[1], block[0], bits};
}

// AWQ and GPTQ keep an fp16 scale and a packed zero point for each group.
Scheme grouped_integers(const Fields& fields) {
  const Format format = narrow_format(fields, fields.has("w_bit") ? "w_bit" : "bits", false);
  const Count zero_point = fields.flag("zero_point", true) ? bits(format) : 0;
  return {
      format, bf16, {group_size(fields, fields.count("q_group_size", 128)), 1, 16 + zero_point}};
}

// Blocks of 64 have an fp32 scale, or an 8-bit one where scales are quantised too.
Scheme bits_and_bytes(const Fields& fields) {
  if (!fields.flag("load_in_4bit", false)) return {int8, int8, channel_scales};
  return {int4, bf16, {64, 1, fields.flag("bnb_4bit_use_double_quant", false) ? 8 : 32}};
}

Scheme algorithm(const Fields& fields) {
  const std::string name = lower(fields.text("quant_algo"));
  const Scales groups{group_size(fields, 128), 1, 16};
  if (name == "fp8") return {fp8, fp8, tensor_scale};
  if (name == "fp8_per_channel_per_token") return {fp8, fp8, channel_scales};
  if (name.starts_with("fp8_pb") || name == "fp8_block_scales") return {fp8, fp8, tile_scales};
  if (name == "mxfp8") return {fp8, fp8, microscales};
  if (name.starts_with("nvfp4")) return {fp4, fp4, nvfp4_scales};
  if (name == "w4a16_nvfp4") return {fp4, bf16, nvfp4_scales};
  if (name == "w4a16_awq") return {int4, bf16, groups};
  if (name == "w4a8_awq") return {int4, fp8, groups};
  refuse_setting(fields, "quant_algo");
}

// A mixed checkpoint names an algorithm for each matrix.
std::vector<Scheme> listed_algorithms(const Fields& listed) {
  std::map<std::string, Scheme> by_algorithm;
  for (std::size_t index = 0; index < listed.value().keys().size(); ++index) {
    const std::string& matrix = listed.value().keys()[index];
    const Fields entry(listed.value().items()[index], listed.where(matrix));
    by_algorithm.try_emplace(lower(entry.text("quant_algo")), algorithm(entry))
        .first->second.targets.add({matrix}, listed.where(""));
    if (by_algorithm.size() > scheme_limit) refuse_setting(entry, "quant_algo");
  }
  std::vector<Scheme> schemes;
  for (const auto& [name, scheme] : by_algorithm) schemes.push_back(scheme);
  return schemes;
}

Format tensor_format(const Fields& tensor) {
  if (!tensor.has("num_bits")) return bf16;
  return narrow_format(tensor, "num_bits", tensor.choice("type", {"int", "float"}, 0) == 1);
}

Scheme config_group(const Fields& group) {
  const Fields weights = group.object("weights");
  Scheme scheme{tensor_format(weights), tensor_format(group.object("input_activations")),
                tensor_scale};
  const bool floating = scheme.weights == fp4 || scheme.weights == fp8;
  const Count stored = 16 + (weights.flag("symmetric", true) ? 0 : bits(scheme.weights));
  if (weights.has("block_structure")) {
    scheme.scales = block_scales(weights, "block_structure", stored);
  } else if (weights.has("group_size")) {
    const Count size = group_size(weights, whole);
    scheme.scales = {size, 1, floating && size <= microscales.inputs ? 8 : stored};
  } else if (weights.text("strategy", "tensor") == "channel") {
    scheme.scales = {whole, 1, stored};
  }
  if (!group.has("targets")) return aimed(scheme);
  scheme.targets.add(group.texts("targets"), group.where("targets"));
  return scheme;
}

std::vector<Scheme> config_groups(const Fields& fields) {
  const Fields groups = fields.object("config_groups");
  const std::vector<std::string>& names = groups.value().keys();
  if (names.empty() || names.size() > scheme_limit) {
    fields.refuse_field("config_groups", fmt::format("must hold 1 to {} groups", scheme_limit));
  }
  std::vector<Scheme> schemes;
  for (const std::string& name : names) schemes.push_back(config_group(groups.object(name)));
  return schemes;
}

std::vector<Scheme> fine_grained_fp8(const Fields& fields, const Fields& config) {
  const bool blocked = fields.has("weight_block_size");
  std::vector<Scheme> schemes{
      aimed({fp8, fp8, blocked ? block_scales(fields, "weight_block_size", 32) : tensor_scale})};
  if (fields.text("expert_dtype", config.text("expert_dtype", "")) == "fp4") {
    schemes.push_back(aimed({fp4, fp8, microscales}, "experts"));
  }
  return schemes;
}

std::vector<Scheme> schemes_of(const std::string& method, const Fields& fields,
                               const Fields& config) {
  if (method == "fp8") return fine_grained_fp8(fields, config);
  if (method == "fbgemm_fp8") return {aimed({fp8, fp8, channel_scales})};
  if (method == "mxfp4") return {aimed({fp4, bf16, microscales}, "experts")};
  if (method == "awq" || method == "gptq" || method == "auto-round") {
    return {aimed(grouped_integers(fields))};
  }
  if (method == "bitsandbytes") return {aimed(bits_and_bytes(fields))};
  if (method == "compressed-tensors") return config_groups(fields);
  if (!method.starts_with("modelopt")) refuse_setting(fields, "quant_method");
  if (fields.has("quantized_layers")) return listed_algorithms(fields.object("quantized_layers"));
  if (fields.has("config_groups")) return config_groups(fields);
  return {aimed(algorithm(fields))};
}

// Tools that write several formats are known to users by the format.
std::string common_name(const std::string& method, const std::vector<Scheme>& schemes) {
  if (method == "fbgemm_fp8") return "fp8";
  if (schemes.empty() || (method != "compressed-tensors" && !method.starts_with("modelopt"))) {
    return method;
  }
  const Scheme& narrowest =
      *std::ranges::min_element(schemes, {}, [](const Scheme& each) { return bits(each.weights); });
  if (narrowest.weights != fp4) return std::string(name(narrowest.weights));
  return narrowest.scales.inputs == microscales.inputs ? "mxfp4" : "nvfp4";
}

}  // namespace

Schemes read_schemes(const Fields& config) {
  // The Model Optimizer's own file nests its settings, and names no method.
  const Fields outer = config.object("quantization_config");
  const Fields fields = outer.has("quantization") ? outer.object("quantization") : outer;
  const bool optimizer = fields.has("quant_algo") && !fields.has("quant_method");
  if (!optimizer && !fields.has("quant_method")) {
    fields.refuse_field("quant_method", fmt::format("is missing. {}", unquantised_remedy));
  }
  const std::string method = optimizer ? "modelopt" : lower(fields.text("quant_method"));

  Schemes found{.schemes = schemes_of(method, fields, config)};
  found.name = common_name(method, found.schemes);
  for (const char* key : {"modules_to_not_convert", "ignore", "ignored_layers", "exclude_modules",
                          "llm_int8_skip_modules"}) {
    found.excluded.add(fields.texts(key), fields.where(key));
  }
  const Value* cache = fields.value().find("kv_cache_scheme");
  if (cache != nullptr && cache->kind() == Value::Kind::object) {
    found.cache = tensor_format(fields.object("kv_cache_scheme"));
  } else if (lower(fields.text("kv_cache_quant_algo", fields.text("kv_cache_scheme", ""))) ==
             "fp8") {
    found.cache = fp8;
  }
  return found;
}

}  // namespace flopcast
