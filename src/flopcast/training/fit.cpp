#include "flopcast/training/fit.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace flopcast::training {
namespace {

// A chip under a long, mixed load, against its kernels timed alone.
struct ChipFit {
  double matmul, fp8, fp4, attention, experts, narrow_experts;
};

constexpr Fitted<ChipFit> chip_parameters[] = {
    {&ChipFit::matmul, {"matmul_slowdown", 1.08, 0.95, 1.6, 0.03, "Matmuls under sustained load"}},
    {&ChipFit::fp8, {"fp8_slowdown", 1.03, 0.85, 1.8, 0.04, "The same, further, in fp8"}},
    {&ChipFit::fp4, {"fp4_slowdown", 1.1, 0.8, 2.5, 0.06, "The same, further, in fp4"}},
    {&ChipFit::attention,
     {"attention_slowdown", 1, 0.5, 3, 0.1, "Training's attention against the measured kernels"}},

    {&ChipFit::experts, {"expert_slowdown", 1.1, 0.8, 3, 0.08, "Grouped matmuls of experts"}},
    {&ChipFit::narrow_experts,
     {"narrow_expert_slowdown", 1, 0.6, 2, 0.1, "The same, further, in fp8 or fp4"}},
};

// How a stack is built, which its releases share.
struct StackFit {
  double streaming, casts, weights, routing, optimizer;
  double tensor_exposed, context_exposed, weights_exposed, gradients_exposed, offload_exposed,
      sends_exposed;
  double network, jitter, step_ms, kernel_us;
};

constexpr Fitted<StackFit> stack_parameters[] = {
    {&StackFit::streaming,
     {"streaming_passes", 1.3, 0.2, 6, 0.3, "Passes over memory for each elementwise step"}},
    {&StackFit::casts,
     {"cast_passes", 0.8, 0.1, 4, 0.3, "Passes for each cast to a narrow format"}},
    {&StackFit::weights,
     {"weight_passes", 2.5, 0.1, 8, 0.4, "Passes over the weights for each micro-batch"}},
    {&StackFit::routing,
     {"routing_passes", 2, 0.5, 12, 0.3, "Passes for each step around the experts' matmuls"}},
    {&StackFit::optimizer,
     {"optimizer_passes", 1.3, 1, 6, 0.2, "Passes over the state for one update"}},
    {&StackFit::tensor_exposed,
     {"tensor_exposed", 0.5, 0.15, 1, 0.25, "Share of tensor exchanges not hidden"}},
    {&StackFit::context_exposed,
     {"context_exposed", 0.3, 0.05, 1, 0.3, "Share of context exchanges not hidden"}},
    {&StackFit::weights_exposed,
     {"weights_exposed", 0.3, 0.05, 1, 0.3, "Share of sharded weights' traffic not hidden"}},
    {&StackFit::gradients_exposed,
     {"gradients_exposed", 0.3, 0.1, 1, 0.3, "Share of the replicas' reduction not hidden"}},
    {&StackFit::offload_exposed,
     {"offload_exposed", 0.15, 0.02, 1, 0.3, "Share of copies to the host not hidden"}},
    {&StackFit::sends_exposed,
     {"sends_exposed", 0.2, 0.05, 1, 0.3, "Share of an interleaved pipeline's sends not hidden"}},
    {&StackFit::network,
     {"network_contention", 0.1, 0.01, 1, 0.4, "Slowing of the network with each doubling"}},
    {&StackFit::jitter,
     {"jitter", 0.01, 0.001, 0.06, 0.5, "Mean delay of one GPU or slice, as a share of the step"}},
    {&StackFit::step_ms, {"step_ms", 10, 1, 200, 0.5, "Host work between steps"}},
    {&StackFit::kernel_us, {"kernel_us", 25, 0.5, 200, 0.5, "Host time to issue one kernel"}},
};

// The kernels and schedules that one release has for one family of chips.
struct ReleaseFit {
  double matmul, attention, narrow_heads, wide_heads, streaming, experts, routing, expert_exchange,
      expert_us;
};

constexpr Fitted<ReleaseFit> release_parameters[] = {
    {&ReleaseFit::matmul, {"matmul_slowdown", 1, 0.9, 1.4, 0.025, "Its choice of matmul kernels"}},
    {&ReleaseFit::attention, {"attention_slowdown", 1, 0.5, 4, 0.18, "Its attention kernels"}},
    {&ReleaseFit::narrow_heads,
     {"narrow_head_slowdown", 1, 0.5, 4, 0.22, "Those for heads up to 64, further"}},
    {&ReleaseFit::wide_heads,
     {"wide_head_slowdown", 1, 0.5, 4, 0.1, "Those for heads over 128, further"}},
    {&ReleaseFit::streaming, {"streaming_slowdown", 1, 0.4, 3, 0.15, "Its fusion"}},
    {&ReleaseFit::experts, {"expert_slowdown", 1, 0.7, 4, 0.15, "Its grouped matmuls"}},
    {&ReleaseFit::routing, {"routing_slowdown", 1, 0.15, 4, 0.5, "Its fusion around the experts"}},
    {&ReleaseFit::expert_exchange,
     {"expert_exchange", 0.6, 0.15, 4, 0.35, "Exposed time of experts' exchanges over their own"}},
    {&ReleaseFit::expert_us,
     {"expert_us", 600, 2, 5000, 0.6, "Host time around one grouped matmul, waits included"}},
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

// For each Fusion, against one pass over memory for each elementwise step of the model.
constexpr std::array usual_passes{2.0, 1.0, 0.6};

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
  const double passes = usual_passes[static_cast<std::size_t>(software.stack->fusion)];
  const auto exposed = [&](double share) { return std::min(1.0, share * mode.exposed); };
  // A compiled TPU program needs no host between its kernels.
  const double host = chip.kind == ChipKind::tpu ? 0 : mode.host;

  StepFit fit{.tensor_exposed = exposed(stack.tensor_exposed),
              .expert_exposed = exposed(release.expert_exchange),
              .weights_exposed = exposed(stack.weights_exposed),
              .gradients_exposed = exposed(stack.gradients_exposed),
              .context_exposed = exposed(stack.context_exposed),
              .offload_exposed = stack.offload_exposed,
              .sends_exposed = exposed(stack.sends_exposed),
              .optimizer_slowdown = stack.optimizer,
              .network_slowdown = stack.network,
              .jitter = stack.jitter,
              .kernel_issue = host * stack.kernel_us * unit::us,
              .expert_issue = host * release.expert_us * unit::us,
              .step_overhead = mode.host * stack.step_ms * unit::ms};
  fit.slowdown.fill(1);
  fit.slowdown[Effort::matmul] = matmul;
  fit.slowdown[Effort::narrow_matmul] = matmul * narrow;
  fit.slowdown[Effort::experts] = matmul * silicon.experts * release.experts *
                                  (bits(precision) < 16 ? silicon.narrow_experts : 1);
  fit.slowdown[Effort::attention] = attention;
  fit.slowdown[Effort::narrow_attention] = attention * release.narrow_heads;
  fit.slowdown[Effort::wide_attention] = attention * release.wide_heads;
  fit.slowdown[Effort::streaming] = passes * stack.streaming * streaming;
  fit.slowdown[Effort::casts] = stack.casts * streaming;
  fit.slowdown[Effort::weight_passes] = stack.weights;
  fit.slowdown[Effort::routing] = stack.routing * release.routing;
  fit.slowdown[Effort::expert_exchange] = std::max(1.0, release.expert_exchange);
  return fit;
}

std::vector<FitScope> fit_scopes(const Chip& chip, const Software& software) {
  std::vector<FitScope> scopes{
      fit_scope(chip_root(chip), chip_scope(chip), chip_parameters),
      fit_scope(software_root("stack", chip), stack_scope(chip, *software.stack), stack_parameters),
      fit_scope(software_root("release", chip), release_scope(chip, software), release_parameters)};
  for (const std::string& mode : software.modes) {
    scopes.push_back(fit_scope(mode_scope(mode), mode_scope(mode), mode_parameters));
  }
  return scopes;
}

}  // namespace flopcast::training
