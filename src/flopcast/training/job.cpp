#include "flopcast/training/job.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/model/memory.hpp"

namespace flopcast::training {
namespace {

const std::vector<std::string> method_names{"full", "lora", "qlora"};
constexpr std::array widening{Format::fp4, Format::fp8, Format::bf16, Format::fp16, Format::fp32};

}  // namespace

std::string_view name(Method method) { return method_names[static_cast<std::size_t>(method)]; }

Method parse_method(std::string_view text) {
  return static_cast<Method>(choose("fine-tuning method", text, method_names));
}

Format parse_training_precision(std::string_view text) {
  const Format format = parse_format(text);
  if (std::ranges::find(widening, format) == widening.end()) {
    refuse("training in {} is not modelled; use bf16, fp16, fp8, fp4 or fp32", name(format));
  }
  return format;
}

std::optional<Format> precision_on(const Chip& chip, Format wanted) {
  if (chip.has(wanted)) return wanted;
  for (const Format format : widening) {
    if (bits(format) >= bits(wanted) && chip.has(format)) return format;
  }
  // A TPU has no fp32 rate of its own: it makes several passes in bf16.
  if (wanted == Format::fp32 && chip.has(Format::bf16)) return wanted;
  return std::nullopt;
}

Flops useful_flops_per_step(const Job& job) {
  const TokenFlops forward = flops_per_token(*job.model, job.sequence_length);
  const double weight_passes = job.method == Method::full ? 3 : 2;  // Frozen: no weight gradient.
  return Flops(job.tokens_per_step()) * (weight_passes * forward.weights + 3 * forward.mixing);
}

}  // namespace flopcast::training
