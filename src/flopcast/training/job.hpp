// What is trained, and how: everything that is the same on every chip in a fair comparison.
#pragma once

#include <string_view>

#include "flopcast/catalog/chip.hpp"
#include "flopcast/model/architecture.hpp"

namespace flopcast::training {

// LoRA trains low-rank adapters beside every projection of the frozen layers. QLoRA also stores
// those layers in four bits.
enum class Method : std::uint8_t { full, lora, qlora };

// Choices that published runs make and a plan leaves at their defaults.
struct Recipe {
  bool fused_attention = true;
  bool fp8_attention = false;
  bool sequence_parallel = true;
  bool balanced_routing = false;  // Forced, as benchmarks do; a real router is uneven.
  double capacity_factor = 0;     // 0 is dropless.
  bool bf16_state = false;        // Weights, gradients and moments all in 16 bits.
  bool keeps_gathered = false;    // Sharded weights stay whole between passes (ZeRO-2).
  bool tiled_loss = false;        // The logits never exist whole.
  bool muon = false;
};

struct Job {
  const Architecture* model = nullptr;
  Count sequence_length = 1;
  Count global_batch = 1;           // Sequences a step.
  Format precision = Format::bf16;  // Of the layers' matmuls.
  Method method = Method::full;
  Count adapter_rank = 16;
  Recipe recipe;

  Count tokens_per_step() const { return product(sequence_length, global_batch); }
};

std::string_view name(Method method);
Method parse_method(std::string_view text);

// Refuses a format that nobody trains in.
Format parse_training_precision(std::string_view text);

// The narrowest format, no narrower than `wanted`, that the chip's matrix units have.
std::optional<Format> precision_on(const Chip& chip, Format wanted);

// The work that counts towards utilisation: no recomputation, no masked pairs.
Flops useful_flops_per_step(const Job& job);

}  // namespace flopcast::training
