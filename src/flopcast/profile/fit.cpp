#include "flopcast/profile/fit.hpp"

#include <fmt/core.h>

#include <cmath>

#include "flopcast/timeline/overlap.hpp"

namespace flopcast {
namespace {

using S = StackFit;
using C = ProgramChipFit;

constexpr Fitted<S> of_stacks[] = {
    {&S::convolution,
     {"convolution", 1.05, 0.8, 2.5, 0.08, "A convolution's arithmetic time, over its matmul's"}},
    {&S::convolution_traffic,
     {"convolution_traffic", 1.1, 0.98, 3, 0.1, "The same for its transfers"}},
    {&S::grouped_convolution,
     {"grouped_convolution", 1, 0.3, 8, 0.3,
      "A grouped convolution's arithmetic, over its matmuls'"}},
    {&S::grouped_traffic,
     {"grouped_traffic", 1.3, 0.98, 6, 0.2, "Its transfers' time, over a plain convolution's"}},
    {&S::depthwise,
     {"depthwise", 1.5, 1, 6, 0.25, "A depthwise convolution's time, over a copy's"}},
    {&S::depthwise_operations,
     {"depthwise_operations", 4, 1, 20, 0.3, "Vector operations for each of its taps"}},
    {&S::attention,
     {"attention", 1.15, 0.8, 3, 0.15, "Attention's time, over the best library kernel's"}},
    {&S::early_attention,
     {"early_attention", 2, 1, 5, 0.15,
      "The same, further, on GPUs too old for bf16 and flash attention"}},
    {&S::pointwise, {"pointwise", 1.05, 0.98, 2.5, 0.08, "Elementwise work's time, over a copy's"}},
    {&S::shuffle, {"shuffle", 1.3, 0.98, 4, 0.2, "The same where it transposes, joins or pads"}},
    {&S::norm, {"norm", 1.2, 0.98, 4, 0.2, "The same for norms and softmax"}},
    {&S::reduction, {"reduction", 1.3, 0.98, 5, 0.2, "The same for other reductions"}},
    {&S::pooling, {"pooling", 1.6, 0.98, 6, 0.25, "The same for pooling"}},
    {&S::relayout,
     {"relayout", 1, 0.3, 2, 0.15, "The same for a convolution's transposes; some need none"}},
    {&S::addressing,
     {"addressing", 1, 0.3, 3, 0.2, "Vector time of all but plain passes, over the count's"}},
    {&S::cached_time,
     {"cached_time", 0.4, 0.1, 1, 0.2, "Time of traffic that stays on the chip, over memory's"}},
    {&S::convolution_host,
     {"convolution_host", 2, 1, 8, 0.3,
      "The host's time for a convolution, over another kernel's"}},
    {&S::host, {"host", 1, 0.3, 4, 0.3, "The host's time a kernel, over the stack's usual"}},
    {&S::overlap, {"overlap", 0.7, 0.05, 1, 0.2, "Share of a transfer that compute can hide"}},
};

constexpr Fitted<C> of_chips[] = {
    {&C::matrix, {"matrix", 1.05, 0.97, 1.6, 0.04, "Matmuls' time under sustained load"}},
    {&C::wide_matrix, {"wide_matrix", 1, 0.85, 2.5, 0.12, "The same in fp32"}},
    {&C::convolution, {"convolution", 1, 0.6, 2, 0.06, "Convolutions' time, against other chips'"}},
    {&C::attention, {"attention", 1, 0.6, 3, 0.1, "Attention's time, against other chips'"}},
    {&C::memory, {"memory", 1, 0.95, 1.6, 0.04, "Transfers' time in a whole program"}},
    {&C::host, {"host", 1, 0.4, 3, 0.15, "Its usual host's time, against other hosts'"}},
};

// Estimates: calling a program and waiting for it, and the backward pass's share of a step.
constexpr Seconds call_time = 15 * unit::us;
constexpr double backward_share = 0.6;

}  // namespace

std::span<const Fitted<StackFit>> stack_parameters() { return of_stacks; }
std::span<const Fitted<ProgramChipFit>> program_chip_parameters() { return of_chips; }

std::string stack_root(const Chip& chip) {
  return fmt::format("programs/stack/{}", name(chip.kind));
}

std::string stack_scope(const Chip& chip, const CompilerStack& stack) {
  return fmt::format("{}/{}/{}", stack_root(chip), stack.fuses ? "fused" : "eager", stack.name);
}

std::string program_chip_root(const Chip& chip) {
  return fmt::format("programs/chip/{}", name(chip.kind));
}

std::string program_chip_scope(const Chip& chip, const CompilerStack& stack) {
  return fmt::format("programs/chip/{}/{}", chip.lineage(), stack.name);
}

ProgramFit::ProgramFit(const Calibration& calibration, const Chip& chip, const CompilerStack& stack)
    : stack_(calibration.resolve(stack_scope(chip, stack), stack_parameters())),
      chip_(calibration.resolve(program_chip_scope(chip, stack), program_chip_parameters())),
      issue_(chip.kind == ChipKind::cpu || (chip.kind == ChipKind::tpu && stack.fuses)
                 ? Seconds{}
                 : stack.launch * stack_.host * chip_.host) {
  if (chip.kind == ChipKind::gpu && !chip.has(Format::bf16))
    chip_.attention *= stack_.early_attention;
}

KernelCost ProgramFit::cost(const PricedLaunch& launch) const {
  const double matrix = launch.wide ? chip_.wide_matrix : chip_.matrix;
  const double convolution = matrix * stack_.convolution * (launch.wide ? 1 : chip_.convolution);
  const auto both = [](double factor) { return std::pair(factor, factor); };
  const auto [arithmetic, transfers] = [&]() -> std::pair<double, double> {
    switch (launch.routine) {
      case Routine::matmul: return {matrix, 1};
      case Routine::convolution: return {convolution, stack_.convolution_traffic};
      case Routine::grouped_convolution:
        return {convolution * stack_.grouped_convolution,
                stack_.convolution_traffic * stack_.grouped_traffic};
      case Routine::depthwise_convolution: return {stack_.depthwise_operations, stack_.depthwise};
      case Routine::attention:
        return {matrix * stack_.attention * chip_.attention, stack_.attention};
      case Routine::pointwise: return both(stack_.pointwise);
      case Routine::shuffle: return {stack_.addressing, stack_.shuffle};
      case Routine::norm: return {stack_.addressing, stack_.norm};
      case Routine::reduction: return {stack_.addressing, stack_.reduction};
      case Routine::pooling: return {stack_.addressing, stack_.pooling};
      case Routine::relayout: return both(stack_.relayout);
      default: return both(1);
    }
  }();
  KernelCost cost = launch.cost;
  const Seconds longer = std::max(cost.compute, cost.memory);
  if (longer <= Seconds{}) return cost;
  cost.compute *= arithmetic;
  cost.memory *= transfers * chip_.memory * std::lerp(1.0, stack_.cached_time, launch.cached_share);
  cost.time =
      cost.latency + (cost.time - cost.latency) * (std::max(cost.compute, cost.memory) / longer);
  cost.energy *= cost.time / launch.cost.time;
  if (cost.bound == Bound::latency) return cost;
  const Bound unit =
      launch.routine <= Routine::grouped_convolution || launch.routine == Routine::attention
          ? Bound::matrix
          : Bound::vector;
  cost.bound = cost.memory > cost.compute ? Bound::memory
                                          : (cost.bound == Bound::memory ? unit : cost.bound);
  return cost;
}

// A convolution's launch also describes its tensors and looks up an algorithm; its transposes are
// part of the same call.
Seconds ProgramFit::issue(Routine routine) const {
  if (routine == Routine::relayout) return {};
  const bool convolves = routine == Routine::convolution || routine == Routine::grouped_convolution;
  return (convolves ? stack_.convolution_host : 1) * issue_;
}

Seconds ProgramFit::paced(Seconds device, Seconds issuing) {
  return call_time + paced_by_host(device, issuing);
}

Seconds ProgramFit::with_all_reduce(Seconds step, Seconds all_reduce) const {
  return step + exposed(all_reduce, backward_share * step, stack_.overlap);
}

}  // namespace flopcast
