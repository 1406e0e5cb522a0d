// A training framework as the mechanisms that it has, from data/training/. How well it uses them is
// fitted apart: see fit.hpp.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/chip.hpp"
#include "flopcast/training/job.hpp"
#include "flopcast/training/layout.hpp"

namespace flopcast::training {

// How elementwise work runs: an operator at a time, in hand-fused kernels, or inside the matmuls.
enum class Fusion : std::uint8_t { eager, kernels, compiler };

struct Stack {
  std::string id, name;
  std::vector<std::string> aliases;
  std::string framework;  // "jax" or "pytorch"
  std::string family;     // Stacks on one library share their evidence: NeMo's is "megatron".
  std::vector<std::string> releases;     // Months, rising, from which a release was measured.
  std::vector<std::string> planned_for;  // Vendors, or "cpu". Empty: it only explains old runs.
  std::vector<Method> methods;
  std::string fused_attention_from;  // The first release whose attention is fused by default.

  // Bytes a trained parameter.
  double weight_bytes = 4, gradient_bytes = 4, optimizer_bytes = 8;
  double reduced_bytes = 2;  // Of a gradient on the wire.
  double logit_bytes = 4;    // Held for each logit at the loss.

  Fusion fusion = Fusion::kernels;
  bool shards_optimizer = false;        // Over replicas too.
  bool skips_unused_recompute = false;  // It does not remake a result that no gradient needs.
  bool deduplicates_tokens = false;  // A token goes once to a rank or host, for all experts there.
  bool pipelines = false, splits_context = false;
  bool compiles_by_choice = false;   // Eager unless torch.compile is on, as it is in a plan.
  std::vector<Recompute> recompute;  // Those that it offers, from the quickest.
  Seconds compile_time;              // Assumed, at the start of every job.

  bool planned_on(const Chip& chip) const;

  // The release in use in a month, "2025-04"; without one, the newest.
  std::string release(std::string_view month = {}) const;
};

const std::vector<Stack>& stacks();
const Stack& stack_named(std::string_view name);

}  // namespace flopcast::training
