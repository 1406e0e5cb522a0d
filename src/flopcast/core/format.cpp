#include "flopcast/core/format.hpp"

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr std::array<std::string_view, all_formats.size()> names{
    "fp64", "fp32", "tf32", "bf16", "fp16", "fp8", "fp4", "int8", "int4"};

constexpr std::pair<std::string_view, Format> other_spellings[] = {
    {"float64", Format::fp64}, {"f64", Format::fp64},    {"double", Format::fp64},
    {"float32", Format::fp32}, {"f32", Format::fp32},    {"bfloat16", Format::bf16},
    {"float16", Format::fp16}, {"f16", Format::fp16},    {"half", Format::fp16},
    {"float8", Format::fp8},   {"e4m3", Format::fp8},    {"e5m2", Format::fp8},
    {"fp8e4m3", Format::fp8},  {"fp8e5m2", Format::fp8}, {"mxfp8", Format::fp8},
    {"nvfp4", Format::fp4},    {"mxfp4", Format::fp4},   {"s8", Format::int8}};

}  // namespace

std::string_view name(Format format) { return names[static_cast<std::size_t>(format)]; }

Format parse_format(std::string_view text) {
  const std::string key = folded(text);
  for (const auto& [spelling, format] : other_spellings) {
    if (key == spelling) return format;
  }
  return all_formats[choose("number format", text, {names.begin(), names.end()})];
}

}  // namespace flopcast
