#include "flopcast/device/resources.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

// A wide product put together from bf16 ones. JAX's precisions "high" and "highest" take 3 and 6
// passes; fp64 is estimated as pairs of fp32 numbers, which take 10 products each.
constexpr double tf32_passes = 3, fp32_passes = 6, fp64_passes = 60;

// A GPU whose datasheet gives no fp64 rate keeps a token unit, with 1/64 of the fp32 rate.
constexpr double token_fp64_passes = 64;

// Where a chip lacks a format, the first of these that it has stands in.
std::vector<Format> stand_ins(Format wanted) {
  using enum Format;
  switch (wanted) {
    case fp64: return {fp64, fp32, bf16, fp16};
    case fp32: return {fp32, bf16, fp16};
    case tf32: return {tf32, fp32, bf16, fp16};
    case bf16: return {bf16, fp16, fp32};
    case fp16: return {fp16, bf16, fp32};
    case fp8: return {fp8, bf16, fp16, fp32};
    case fp4: return {fp4, fp8, bf16, fp16, fp32};
    case int8: return {int8, bf16, fp16, fp32};
    case int4: return {int4, int8, bf16, fp16, fp32};
  }
  return {};
}

double passes(Format wanted, Format used) {
  if (bits(used) >= bits(wanted)) return 1;
  if (wanted == Format::fp64) return used == Format::fp32 ? token_fp64_passes : fp64_passes;
  return wanted == Format::tf32 ? tf32_passes : fp32_passes;
}

}  // namespace

Resources::Resources(const Chip& chip) {
  const auto devices = static_cast<double>(chip.devices);
  cores = std::max(1.0, static_cast<double>(chip.cores) / devices);
  clock = chip.clock;
  vector_rate = chip.vector_peak / (chip.kind == ChipKind::tpu ? 1 : 2) / devices;
  bandwidth = chip.memory_bandwidth / devices;
  core_memory = chip.core_memory;
  shared_cache = chip.shared_cache / devices;
  // An integer-only chip runs everything quantised.
  const auto fastest = std::ranges::max(all_formats, {}, [&](Format f) { return chip.peak(f); });
  if (!chip.has(fastest) || bandwidth <= Bandwidth{}) {
    refuse(
        "{} has no peak rate or no memory bandwidth, so its kernels cannot be timed; give both in "
        "a chip file",
        chip.id);
  }
  for (const Format wanted : all_formats) {
    const std::vector<Format> choices = stand_ins(wanted);
    const auto native = std::ranges::find_if(choices, [&](Format f) { return chip.has(f); });
    const Format used = native == choices.end() ? fastest : *native;
    const double repeats = bits(wanted) > 16 ? passes(wanted, used) : 1;
    formats[static_cast<std::size_t>(wanted)] = used;
    peaks[static_cast<std::size_t>(wanted)] = chip.peak(used) / devices / repeats;
  }
  // Where unpublished: the clock and the ratio of matrix to vector rate of a typical accelerator.
  if (clock <= Hertz{}) clock = Hertz(1.5e9);
  if (vector_rate <= FlopRate{}) vector_rate = peak(Format::bf16) / 64;
}

}  // namespace flopcast
