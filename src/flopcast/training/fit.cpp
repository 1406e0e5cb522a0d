#include "flopcast/training/fit.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace flopcast::training {
namespace {

// A chip under a long, mixed load, against its kernels timed alone.
struct ChipFit {
  double matmul, fp8, fp4, attention, attention_backward, experts;
};

constexpr Fitted<ChipFit> chip_parameters[] = {
    {&ChipFit::matmul, {"matmul_slowdown", 1.03, 0.9, 1.6, 0.03, "Matmuls under sustained load"}},
    {&ChipFit::fp8, {"fp8_slowdown", 1.03, 0.85, 1.8, 0.04, "The same, further, in fp8"}},
    {&ChipFit::fp4, {"fp4_slowdown", 1.1, 0.8, 2.5, 0.06, "The same, further, in fp4"}},
    {&ChipFit::attention,
     {"attention_slowdown", 1, 0.5, 3, 0.1, "Training's attention against the measured kernels"}},
    {&ChipFit::attention_backward,
     {"backward_slowdown", 1, 0.6, 2, 0.08, "Its backward kernel, further"}},
    {&ChipFit::experts, {"expert_slowdown", 1.1, 0.8, 3, 0.08, "Grouped matmuls of experts"}},
};

// How a stack is built, which its releases share.
struct StackFit {
  double streaming, casts, routing, optimizer;
  double tensor_exposed, weights_exposed, gradients_exposed, offload_exposed;
  double network, jitter, step_ms, kernel_us;
};

constexpr Fitted<StackFit> stack_parameters[] = {
    {&StackFit::streaming,
     {"streaming_passes", 1, 0.2, 6, 0.3, "Passes over memory for each elementwise step"}},
    {&StackFit::casts,
     {"cast_passes", 0.8, 0.1, 4, 0.3, "Passes for each cast to a narrow format"}},
    {&StackFit::routing,
     {"routing_passes", 2, 0.5, 12, 0.3, "Passes for each routing or permuting step"}},
    {&StackFit::optimizer,
     {"optimizer_passes", 1.3, 1, 6, 0.2, "Passes over the state for one update"}},
    {&StackFit::tensor_exposed,
     {"tensor_exposed", 0.5, 0.15, 1, 0.25, "Share of tensor and context exchanges not hidden"}},
    {&StackFit::weights_exposed,
     {"weights_exposed", 0.2, 0.05, 1, 0.3, "Share of sharded weights' traffic not hidden"}},
    {&StackFit::gradients_exposed,
     {"gradients_exposed", 0.4, 0.1, 1, 0.3, "Share of the replicas' reduction not hidden"}},
    {&StackFit::offload_exposed,
     {"offload_exposed", 0.15, 0.02, 1, 0.3, "Share of copies to the host not hidden"}},
    {&StackFit::network,
     {"network_contention", 0.1, 0.01, 1, 0.4, "Slowing of the network with each doubling"}},
    {&StackFit::jitter,
     {"jitter", 0.01, 0.002, 0.05, 0.3, "Spread of devices' speeds; all wait for the slowest"}},
    {&StackFit::step_ms, {"step_ms", 10, 1, 200, 0.5, "Host work between steps"}},
    {&StackFit::kernel_us, {"kernel_us", 15, 0.5, 200, 0.5, "Host time to issue one kernel"}},
};

// The kernels and schedules that one release has for one family of chips.
struct ReleaseFit {
  double matmul, attention, streaming, experts, expert_exchange, expert_us;
};

constexpr Fitted<ReleaseFit> release_parameters[] = {
    {&ReleaseFit::matmul, {"matmul_slowdown", 1, 0.9, 1.4, 0.015, "Its choice of matmul kernels"}},
    {&ReleaseFit::attention, {"attention_slowdown", 1, 0.5, 4, 0.12, "Its attention kernels"}},
    {&ReleaseFit::streaming, {"streaming_slowdown", 1, 0.4, 3, 0.1, "Its fusion"}},
    {&ReleaseFit::experts,
     {"expert_slowdown", 1, 0.6, 4, 0.12, "Its grouped matmuls and permutations"}},
    {&ReleaseFit::expert_exchange,
     {"expert_exchange", 0.8, 0.15, 4, 0.25, "Exposed time of experts' exchanges over their own"}},
    {&ReleaseFit::expert_us,
     {"expert_us", 200, 2, 5000, 0.4, "Host time around one grouped matmul, waits included"}},
};

// What a way of running changes, as factors.
struct ModeFit {
  double matmul, streaming, host, exposed;
};

constexpr Fitted<ModeFit> mode_parameters[] = {
    {&ModeFit::matmul, {"matmul_factor", 1, 0.85, 1.3, 0.04, "On matmul and attention time"}},
    {&ModeFit::streaming, {"streaming_factor", 1, 0.2, 2, 0.4, "On elementwise passes and casts"}},
    {&ModeFit::host, {"host_factor", 1, 0.02, 2, 0.8, "On host time"}},
    {&ModeFit::exposed, {"exposed_factor", 1, 0.3, 1.5, 0.3, "On the exposed share of transfers"}},
};

std::string chip_root(const Chip& chip) { return fmt::format("training/chip/{}", name(chip.kind)); }
std::string chip_scope(const Chip& chip) { return "training/chip/" + chip.lineage(); }

// XLA compiles a whole step for a TPU, so nothing about it there says anything about a GPU.
std::string software_root(std::string_view level, const Chip& chip) {
  return fmt::format("training/{}/{}", level, chip.kind == ChipKind::tpu ? "tpu" : "gpu");
}

std::string stack_scope(const Chip& chip, const Stack& stack) {
  const std::string family = software_root("stack", chip) + "/" + stack.family;
  return stack.family == stack.id ? family : family + "/" + stack.id;
}

std::string release_scope(const Chip& chip, const Software& software) {
  return fmt::format("{}/{}/{}/{}-{}", software_root("release", chip), software.stack->family,
                     chip.family, software.stack->id, software.release);
}

std::string mode_scope(const std::string& mode) { return "training/mode/" + mode; }

template <class Fit, std::size_t size>
Fit resolve(const Calibration& calibration, const std::string& scope,
            const Fitted<Fit> (&table)[size]) {
  return calibration.resolve(scope, std::span<const Fitted<Fit>>(table));
}

Owner owner(std::string root, std::string scope, const auto& table) {
  Owner made{std::move(root), std::move(scope), {}};
  for (const auto& fitted : table) made.parameters.push_back(fitted.parameter);
  return made;
}

}  // namespace

const std::vector<std::string>& known_modes() {
  static const std::vector<std::string> modes{"compiled", "mxfp8", "record-tuned"};
  return modes;
}

Software current(const Stack& stack) {
  Software software{&stack, stack.release(), {}};
  if (stack.compiles_by_choice) software.modes.emplace_back("compiled");
  return software;
}

StepFit step_fit(const Calibration& calibration, const Chip& chip, const Software& software,
                 Format precision) {
  const ChipFit silicon = resolve(calibration, chip_scope(chip), chip_parameters);
  const StackFit stack = resolve(calibration, stack_scope(chip, *software.stack), stack_parameters);
  const ReleaseFit release =
      resolve(calibration, release_scope(chip, software), release_parameters);
  ModeFit mode{1, 1, 1, 1};
  for (const std::string& name : software.modes) {
    const ModeFit one = resolve(calibration, mode_scope(name), mode_parameters);
    for (const auto& [member, parameter] : mode_parameters) mode.*member *= one.*member;
  }

  const double matmul = silicon.matmul * release.matmul * mode.matmul;
  const double narrow = precision == Format::fp4 ? silicon.fp4 : silicon.fp8;
  const double attention = silicon.attention * release.attention * mode.matmul;
  const double streaming = release.streaming * mode.streaming;
  const auto exposed = [&](double share) { return std::min(1.0, share * mode.exposed); };
  // A compiled TPU program needs no host between its kernels.
  const double host = chip.kind == ChipKind::tpu ? 0 : mode.host;

  StepFit fit{.tensor_exposed = exposed(stack.tensor_exposed),
              .expert_exposed = exposed(release.expert_exchange),
              .weights_exposed = exposed(stack.weights_exposed),
              .gradients_exposed = exposed(stack.gradients_exposed),
              .offload_exposed = stack.offload_exposed,
              .optimizer_slowdown = stack.optimizer,
              .network_slowdown = stack.network,
              .jitter = stack.jitter,
              .kernel_issue = host * stack.kernel_us * unit::us,
              .expert_issue = host * release.expert_us * unit::us,
              .step_overhead = mode.host * stack.step_ms * unit::ms};
  fit.slowdown.fill(1);
  fit.slowdown[Effort::matmul] = matmul;
  fit.slowdown[Effort::narrow_matmul] = matmul * narrow;
  fit.slowdown[Effort::experts] = matmul * silicon.experts * release.experts;
  fit.slowdown[Effort::attention] = attention;
  fit.slowdown[Effort::attention_backward] = attention * silicon.attention_backward;
  fit.slowdown[Effort::streaming] = stack.streaming * streaming;
  fit.slowdown[Effort::casts] = stack.casts * streaming;
  fit.slowdown[Effort::routing] = stack.routing * release.experts;
  fit.slowdown[Effort::expert_exchange] = std::max(1.0, release.expert_exchange);
  return fit;
}

std::vector<Owner> fit_owners(const Chip& chip, const Software& software) {
  std::vector<Owner> owners{
      owner(chip_root(chip), chip_scope(chip), chip_parameters),
      owner(software_root("stack", chip), stack_scope(chip, *software.stack), stack_parameters),
      owner(software_root("release", chip), release_scope(chip, software), release_parameters)};
  for (const std::string& mode : software.modes) {
    owners.push_back(owner(mode_scope(mode), mode_scope(mode), mode_parameters));
  }
  return owners;
}

}  // namespace flopcast::training
