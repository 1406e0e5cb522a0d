#include "flopcast/execute/arithmetic.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

constexpr Multiplier exact{}, one_pass{encoding::bf16}, three_passes{encoding::bf16, 2},
    six_passes{encoding::bf16, 3}, tensor_float{encoding::tf32}, half{encoding::fp16};

struct NarrowFormat {
  std::string_view name, label;
  Format format;
  Multiplier usual;
};

// Blocks of 128 with fp32 scales are DeepSeek-V3's; the MX and NVFP4 ones are their
// specifications'.
constexpr std::array<NarrowFormat, 7> narrow_formats{{
    {"fp8", "E4M3", Format::fp8, {encoding::e4m3fn, 1, ScaleSpan::tensor, 128}},
    {"e5m2", "E5M2", Format::fp8, {encoding::e5m2, 1, ScaleSpan::tensor, 128}},
    {"e4m3fnuz", "E4M3 FNUZ", Format::fp8, {encoding::e4m3fnuz, 1, ScaleSpan::tensor, 128}},
    {"mxfp8",
     "E4M3",
     Format::fp8,
     {encoding::e4m3fn, 1, ScaleSpan::block, 32, ScaleFormat::power_of_two}},
    {"int8", "int8", Format::int8, {encoding::int8, 1, ScaleSpan::channel, 32}},
    {"fp4", "E2M1", Format::fp4, {encoding::e2m1, 1, ScaleSpan::block, 16, ScaleFormat::e4m3}},
    {"mxfp4",
     "E2M1",
     Format::fp4,
     {encoding::e2m1, 1, ScaleSpan::block, 32, ScaleFormat::power_of_two}},
}};

constexpr std::pair<std::string_view, std::string_view> other_spellings[] = {
    {"float64", "fp64"}, {"f64", "fp64"},     {"float32", "fp32"}, {"f32", "fp32"},
    {"highest", "fp32"}, {"bf16x6", "fp32"},  {"high", "tf32"},    {"bfloat16", "bf16"},
    {"float16", "fp16"}, {"f16", "fp16"},     {"half", "fp16"},    {"e4m3", "fp8"},
    {"fp8e4m3", "fp8"},  {"fp8e5m2", "e5m2"}, {"nvfp4", "fp4"},    {"s8", "int8"}};

const std::vector<std::string> scale_names{"none", "tensor", "channel", "block"};

// Such a chip builds wider products from several passes.
bool multiplies_in_bf16(const Chip& chip) { return !chip.has(Format::fp32); }

std::string_view describe(const Multiplier& multiplier) {
  if (multiplier.pieces > 1) return multiplier.pieces == 2 ? "3 bf16 passes" : "6 bf16 passes";
  if (multiplier.encoding == encoding::bf16) return "bf16";
  if (multiplier.encoding == encoding::fp16) return "fp16";
  return multiplier.encoding == encoding::tf32 ? "tf32" : "fp32";
}

std::string describe_scales(const Multiplier& multiplier) {
  constexpr std::array formats{"an fp32", "a power-of-two", "an E4M3"};
  switch (multiplier.scales) {
    case ScaleSpan::none: return "unscaled";
    case ScaleSpan::tensor: return "one scale a tensor";
    case ScaleSpan::channel: return "a scale a row and a column";
    case ScaleSpan::block: break;
  }
  return fmt::format("{} scale every {}",
                     formats[static_cast<std::size_t>(multiplier.scale_format)], multiplier.block);
}

std::array<Multiplier, 3> native_multipliers(const Chip& chip) {
  if (multiplies_in_bf16(chip)) return {one_pass, three_passes, six_passes};
  if (chip.has(Format::tf32)) return {tensor_float, tensor_float, exact};
  return {exact, exact, exact};
}

Arithmetic uniform(std::string name, Format format, ElementType memory, const Multiplier& all) {
  return {.name = std::move(name),
          .description = fmt::format("matmuls in {}, {} in memory", describe(all),
                                     memory == ElementType::f32 ? "fp32" : flopcast::name(format)),
          .priced_as = format,
          .memory_type = memory,
          .multipliers = {all, all, all}};
}

Arithmetic sixteen_bits(const Platform& platform, bool brain_float) {
  const Chip& chip = platform.chip;
  const bool widened =
      !chip.has(Format::fp16) && chip.has(Format::bf16) && multiplies_in_bf16(chip);
  Arithmetic result =
      brain_float ? uniform("bf16", Format::bf16, ElementType::bf16, one_pass)
                  : uniform("fp16", Format::fp16, ElementType::f16, widened ? one_pass : half);
  result.mixed = platform.trains || platform.stack.autocasts;
  if (result.mixed)
    result.description =
        fmt::format("matmuls in {}, mixed precision", describe(result.multipliers[0]));
  return result;
}

Arithmetic quantised(const NarrowFormat& narrow, std::string_view scales,
                     const Platform& platform) {
  const Chip& chip = platform.chip;
  Multiplier multiplier = narrow.usual;
  if (!scales.empty())
    multiplier.scales = static_cast<ScaleSpan>(choose("scaling", scales, scale_names));
  if (multiplier.scales != ScaleSpan::block) multiplier.scale_format = ScaleFormat::fp32;
  Arithmetic result = sixteen_bits(platform, chip.has(Format::bf16) || !chip.has(Format::fp16));
  result.description = fmt::format("matmuls in {}, {}", narrow.label, describe_scales(multiplier));
  result.name = narrow.name;
  if (multiplier.scales != narrow.usual.scales) {
    result.name += ":" + scale_names[static_cast<std::size_t>(multiplier.scales)];
  }
  result.priced_as = narrow.format;
  result.attention = result.multipliers[0];
  result.multipliers = {multiplier, multiplier, multiplier};
  return result;
}

Arithmetic as_written(const Platform& platform) {
  const Chip& chip = platform.chip;
  if (multiplies_in_bf16(chip) && !chip.has(Format::bf16) && chip.has(Format::int8)) {
    Arithmetic integers = find_arithmetic("int8", platform);
    integers.name = "default";
    return integers;
  }
  Arithmetic result{.name = "default", .multipliers = native_multipliers(chip)};
  const auto usual = [&](Format wanted) {
    return chip.has(Format::tf32) && wanted == Format::fp32 ? exact : native_multipliers(chip)[0];
  };
  result.multipliers[0] = usual(platform.stack.matmul);
  result.convolution = usual(platform.stack.convolution);
  result.description =
      fmt::format("as written; fp32 matmuls in {}", describe(result.multipliers[0]));
  if (result.convolution->encoding != result.multipliers[0].encoding) {
    result.description += fmt::format(", convolutions in {}", describe(*result.convolution));
  }
  return result;
}

Arithmetic unscaled(const std::string& name, const Platform& platform) {
  const Chip& chip = platform.chip;
  if (name == "default") return as_written(platform);
  if (name == "fp64") return reference_arithmetic();
  if (name == "bf16" || name == "fp16") return sixteen_bits(platform, name == "bf16");
  const auto native = native_multipliers(chip);
  if (name == "fp32") return uniform(name, Format::fp32, ElementType::f32, native[2]);
  if (name == "tf32" && !multiplies_in_bf16(chip)) {
    return uniform(name, Format::tf32, ElementType::f32, native[1]);
  }
  if (!multiplies_in_bf16(chip)) {
    refuse("bf16x3 is how a TPU computes precision 'high'; {} has tf32 or fp32 instead", chip.id);
  }
  return uniform("bf16x3", Format::tf32, ElementType::f32, three_passes);
}

// XLA's names, such as dot_bf16_bf16_f32_x3.
std::optional<Multiplier> named_algorithm(std::string_view algorithm) {
  if (algorithm.starts_with("dot_f32_f32") || algorithm.ends_with("_x9")) return exact;
  const int pieces = algorithm.ends_with("_x6") ? 3 : algorithm.ends_with("_x3") ? 2 : 1;
  if (algorithm.starts_with("dot_bf16")) return Multiplier{encoding::bf16, pieces};
  if (algorithm.starts_with("dot_tf32")) return Multiplier{encoding::tf32, pieces};
  if (algorithm.starts_with("dot_f16")) return half;
  return std::nullopt;
}

}  // namespace

ElementType Arithmetic::held(ElementType written) const {
  using enum ElementType;
  if (memory_type == f64) return is_float(written) ? f64 : written == c64 ? c128 : written;
  return memory_type && written >= f16 && written <= f64 ? f32 : written;
}

Multiplier Arithmetic::multiplier(const Instruction& matmul, bool in_attention) const {
  if (in_attention && attention) return *attention;
  if (const auto named = named_algorithm(word(matmul, "algorithm")); named && !priced_as) {
    return *named;
  }
  const std::string precision = lower(word(matmul, "operand_precision"));
  const auto asks = [&](const char* level) { return precision.find(level) != std::string::npos; };
  if (asks("high")) return multipliers[asks("highest") ? 2 : 1];
  return matmul.opcode == Opcode::convolution ? convolution.value_or(multipliers[0])
                                              : multipliers[0];
}

Arithmetic find_arithmetic(std::string_view text, const Platform& platform) {
  const Chip& chip = platform.chip;
  const std::size_t colon = std::min(text.find(':'), text.size());
  const std::string_view scales = text.substr(std::min(colon + 1, text.size()));
  std::string name = folded(text.substr(0, colon));
  for (const auto& [spelling, usual] : other_spellings) {
    if (name == spelling) name = usual;
  }
  std::vector<std::string> known{"default", "fp64", "fp32", "tf32", "bf16x3", "bf16", "fp16"};
  for (const NarrowFormat& narrow : narrow_formats) known.emplace_back(narrow.name);
  if (std::ranges::find(known, name) == known.end()) {
    refuse("unknown precision '{}'. Choose from {}", printable(text), join(known));
  }
  const auto* narrow = std::ranges::find(narrow_formats, name, &NarrowFormat::name);
  if (narrow == narrow_formats.end() && !scales.empty()) {
    refuse("{} has no scales, so leave out ':{}'", name, printable(scales));
  }
  Arithmetic result = narrow == narrow_formats.end() ? unscaled(name, platform)
                                                     : quantised(*narrow, scales, platform);
  if (chip.kind == ChipKind::tpu && name != "fp64") result.array_depth = chip.array_size;
  return result;
}

std::vector<Arithmetic> arithmetics_of(const Platform& platform) {
  const Chip& chip = platform.chip;
  std::vector<Arithmetic> all;
  const auto offer = [&](bool native, std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (native) all.push_back(find_arithmetic(name, platform));
    }
  };
  const bool passes = multiplies_in_bf16(chip) && chip.has(Format::bf16);
  offer(true, {"default"});
  offer(passes || chip.has(Format::fp32), {"fp32"});
  offer(passes || chip.has(Format::tf32), {"tf32"});
  offer(chip.has(Format::bf16), {"bf16"});
  offer(chip.has(Format::fp16), {"fp16"});
  offer(chip.has(Format::int8), {"int8", "int8:tensor"});
  offer(chip.has(Format::fp8), {"fp8", "fp8:block", "e5m2"});
  offer(chip.has(Format::fp4), {"fp4", "mxfp4"});
  return all;
}

Arithmetic reference_arithmetic() {
  return {.name = "fp64",
          .description = "everything in fp64",
          .priced_as = Format::fp64,
          .memory_type = ElementType::f64};
}

}  // namespace flopcast
