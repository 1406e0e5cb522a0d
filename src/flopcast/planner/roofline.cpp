#include "flopcast/planner/roofline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/planner/training_plan.hpp"

namespace flopcast {
namespace {

std::string name_of(const Op& op) {
  const bool multiplies = std::holds_alternative<Matmul>(op.kernel);
  if (std::holds_alternative<Scan>(op.kernel)) return "recurrence";
  if (op.role == Role::attention && !std::holds_alternative<Stream>(op.kernel)) return "attention";
  if (!multiplies) return "norms and elementwise";
  switch (op.role) {
    case Role::mlp_in:
    case Role::mlp_out: return op.routed ? "experts" : "MLP";
    case Role::router: return "router";
    case Role::head: return "output head";
    default: return "projections";
  }
}

// `tokens` are those of the tensor group, and `predicted` those that reach the head.
Roofline::Phase phase_of(std::string name, const Architecture& model, const Pass& pass,
                         const Device& device, Sequences sequences, Count tokens, Count predicted) {
  std::vector<RooflineKernel> kernels;
  const auto add = [&](const Ops& ops, Count copies) {
    for (const Op& op : ops) {
      if (std::holds_alternative<Collective>(op.kernel)) continue;
      auto kernel = std::ranges::find(kernels, name_of(op), &RooflineKernel::name);
      if (kernel == kernels.end()) kernel = kernels.insert(kernel, {name_of(op)});
      const Work done = work(op.kernel);
      for (const auto part : {&Work::matrix_flops, &Work::vector_operations, &Work::bytes_read,
                              &Work::bytes_written}) {
        kernel->work.*part = sum(kernel->work.*part, product(copies, done.*part));
      }
      kernel->time += static_cast<double>(copies) * device.cost(op.kernel).time;
    }
  };
  for (const Layer& layer : model.layers) {
    add(token_ops(model, layer, pass, tokens), layer.count);
    add(mixing_ops(model, layer, pass, sequences), layer.count);
  }
  add(head_ops(model, pass, predicted), 1);
  std::ranges::stable_sort(kernels, std::greater{}, &RooflineKernel::time);
  return {std::move(name), std::move(kernels)};
}

// Attention and the layers that a checkpoint leaves wide can only lie further below this roof.
FlopRate peak_of(const Device& device, const Precision& precision) {
  const Chip& chip = device.chip();
  return std::max(chip.peak(device.arithmetic(precision.activations)),
                  chip.peak(device.arithmetic(precision.expert_activations))) /
         static_cast<double>(chip.devices);
}

Count whole(double count) { return std::max<Count>(1, std::llround(count)); }

}  // namespace

Roofline training_roofline(const TrainingPlan& plan, const TrainingRequest& request,
                           const Calibration& calibration) {
  const training::Job& job = request.job;
  const Device device(*plan.chip, calibration);
  const Pass pass = training::pass_of(job, plan.layout, plan.precision);
  const Count batch = plan.layout.micro_batch, length = job.sequence_length;
  const Count tokens = product(batch, ceil_div(length, plan.layout.cp));
  return {plan.chip,
          peak_of(device, pass.precision),
          {phase_of("forward pass", *job.model, pass, device, {batch, length, length}, tokens,
                    tokens)}};
}

Roofline serving_roofline(const ServingPlan& plan, const ServingRequest& request,
                          const Calibration& calibration) {
  const Device device(*plan.chip, calibration);
  const Load& load = request.load;
  const Replica &decoding = plan.pools.back().replica, &prefilling = plan.pools.front().replica;
  const Count batch = whole(plan.pools.back().outcome.mean_batch /
                            static_cast<double>(decoding.layout.dp * decoding.layout.pp));
  const Count verified = decoding.speculation.draft_tokens + 1;
  const Count context = whole(load.input.mean + load.output.mean / 2) + verified;
  const Count prompt = whole(load.input.mean);
  const Count chunk = std::min(prompt - load.shared_prefix, prefilling.step_tokens);
  const Count reach = prompt - (prompt - load.shared_prefix - chunk) / 2;
  return {plan.chip,
          peak_of(device, decoding.precision),
          {phase_of(fmt::format("decoding {} at once", show_count(batch)), request.model,
                    {Phase::decode, sharding_of(decoding.layout), decoding.precision}, device,
                    {batch, verified, context}, batch * verified, batch * verified),
           phase_of(fmt::format("reading {} prompt tokens", show_count(chunk)), request.model,
                    {Phase::prefill, sharding_of(prefilling.layout), prefilling.precision}, device,
                    {1, chunk, reach}, chunk, 1)}};
}

}  // namespace flopcast
