// The parameters that are fitted to whole serving runs, and whom each belongs to: an engine, a
// chip, or the kernels for a number format. A slowdown is against the same kernel timed alone.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/fit_scope.hpp"
#include "flopcast/serving/replica.hpp"

namespace flopcast {

// Those that a replica has no use for keep these values.
struct ServingFit {
  double weight_slowdown = 1, weight_overhead = 1, matmul_slowdown = 1;
  double cache_slowdown = 1, cache_overhead = 1, prompt_attention_slowdown = 1;
  double recurrence_slowdown = 1, pass_slowdown = 1, start_slowdown = 1, block_scale_us = 0;
  double memory_slowdown = 1, arithmetic_slowdown = 1;

  double expert_read_slowdown = 1, expert_overhead = 1, expert_matmul_slowdown = 1;
  double expert_kernel_slowdown = 1, family_expert_slowdown = 1, permute_slowdown = 1;
  double routing_us = 0, routing_skew = 0, padded_expert_reads = 0;

  double exchange_start_slowdown = 1, exchange_slowdown = 1, pipeline_slowdown = 1,
         rank_wait_slowdown = 1, prefetch = 0;

  double step_us = 0, sequence_us = 0;
  double eager_kernel_us = 0, eager_experts_us = 0, eager_latent_us = 0, host_slowdown = 1;
  double request_ms = 0, input_token_us = 0, delivery_steps = 0, delivery_block_us = 0;

  double yearly_kernel_gain = 1, yearly_expert_gain = 1, yearly_exchange_gain = 1;
  double waste_power = 0, cache_power = 0, padding_power = 0;
};

ServingFit serving_fit(const Architecture& model, const Replica& replica,
                       const Calibration& calibration, std::vector<FitScope>* read = nullptr);

// Whether no run has had experts in this format on a chip of this design.
bool has_unfitted_experts(const Architecture& model, const Replica& replica,
                          const Calibration& calibration);

// Whether no run has had attention ranks on this engine.
bool has_unfitted_ranks(const Replica& replica, const Calibration& calibration);

bool pads_experts(const Architecture& model, const Replica& replica);

}  // namespace flopcast
