#include "flopcast/profile/profile.hpp"

#include <algorithm>
#include <map>

#include "flopcast/compiler/compile.hpp"
#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/fabric/fabric.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/profile/advice.hpp"
#include "flopcast/timeline/machine.hpp"

namespace flopcast {
namespace {

constexpr Count devices_limit = 1 << 20;

bool is_wide(const Kernel& kernel, const Device& device) {
  const auto* matmul = std::get_if<Matmul>(&kernel);
  const auto* attention = std::get_if<Attention>(&kernel);
  if (matmul == nullptr && attention == nullptr) return false;
  const Format used =
      device.arithmetic(matmul != nullptr ? matmul->activations : attention->format);
  return used == Format::fp32 || used == Format::fp64;
}

// A program that is sharded but not partitioned is timed whole, on one device.
Count devices_of(const Module& program) {
  Count devices = awaits_partitioning(program) ? 1 : device_count(program);
  for (const Computation& computation : program.computations) {
    for (const Instruction& instruction : computation.instructions) {
      if (op_class(instruction.opcode) != OpClass::collective) continue;
      const ReplicaGroups groups = replica_groups(instruction, devices);
      const bool pairs = instruction.opcode == Opcode::collective_permute;
      devices = std::max(devices, pairs ? groups.stride + 1 : product(groups.size, groups.stride));
    }
  }
  if (devices > devices_limit) {
    refuse("{} runs on more than {} devices", program.origin, show_count(devices_limit));
  }
  return devices;
}

class Profiler {
 public:
  Profiler(const Module& program, const Target& target, const Calibration& calibration)
      : compiled_(compile(program, target)),
        result_{.target = target, .devices = devices_of(program)},
        machine_{Device(*target.chip, calibration),
                 Fabric(*target.chip, calibration,
                        {.chips = ceil_div(result_.devices, target.chip->devices)})},
        fit_(calibration, *target.chip, *target.stack),
        first_kernel_(compiled_.steps.size()),
        durations_(compiled_.steps.size()) {
    result_.confidence = confidence(calibration, program_figure, *target.chip, target.stack->name);
  }

  Profile run() {
    result_.spans.resize(compiled_.steps.size());
    for (Id id = 0; id < compiled_.steps.size(); ++id) {
      price(id);
      lay_out(id);
    }
    count_calls();
    const Seconds device = durations_.back();
    const Seconds time = ProgramFit::paced(device, result_.issuing);
    result_.time = result_.confidence.range(time);
    const Seconds deciding = result_.round_trips * round_trip_time;
    result_.host_wait = time - device + deciding;
    result_.network_wait = std::max(device - deciding - result_.computing, Seconds{});
    result_.energy += machine_.device.idle_power() * (time - result_.computing);
    spread_host_wait(time - ProgramFit::paced({}, {}) - device);

    result_.matmul_flops = compiled_.matmul_flops;
    result_.memory = compiled_.memory;
    result_.capacity = machine_.device.memory();
    result_.text = compiled_.module.without_computations();
    result_.advice = advise(result_, machine_.device, fit_);
    return std::move(result_);
  }

 private:
  const Instruction& anchor(Id computation, const Step& step) const {
    return compiled_.module.computations[computation][step.anchor];
  }

  void price(Id computation) {
    first_kernel_[computation] = static_cast<Id>(result_.kernels.size());
    for (const Step& step : compiled_.steps[computation]) {
      const Instruction& named = anchor(computation, step);
      result_.has_fp64 =
          result_.has_fp64 || (!step.launches.empty() && named.shape.type == ElementType::f64);
      for (const auto& [kernel, routine] : step.launches) {
        if (result_.kernels.size() % 4096 == 4095) report_progress("timing kernels", 0.5);
        const PricedLaunch alone{machine_.cost(kernel), routine, is_wide(kernel, machine_.device),
                                 step.cached_share};
        result_.kernels.push_back(
            {.origin = named.origin,
             .instruction = named.name,
             .operation = operation_name(named),
             .kind = step.kind,
             .kernel = kernel,
             .alone = alone,
             .cost = fit_.cost(alone),
             .matrix_fill = routine == Routine::relayout ? 1 : step.matrix_fill,
             .stores_scores = step.stores_scores});
      }
    }
  }

  bool asks_host(const Step& step) const {
    return result_.target.chip->kind == ChipKind::gpu &&
           (step.kind == StepKind::branch || (step.kind == StepKind::loop && !step.trips));
  }

  // A loop's body, or a branch's slowest arm. A counted loop's condition is not run on the device.
  Span inner_run(Id computation, const Step& step) const {
    const std::vector<Id>& callees = anchor(computation, step).callees;
    const Seconds decision = asks_host(step) ? round_trip_time : Seconds{};
    if (step.kind == StepKind::branch) {
      const Id slowest = std::ranges::max(callees, {}, [&](Id arm) { return durations_[arm]; });
      return {.duration = durations_[slowest] + decision, .callee = slowest};
    }
    const Count trips = step.trips.value_or(result_.target.assumed_trips);
    const Seconds test = step.trips ? Seconds{} : durations_[callees[0]] + decision;
    return {.duration = static_cast<double>(trips) * (durations_[callees[1]] + test),
            .callee = callees[1],
            .trips = trips};
  }

  // Kernels queue for the cores and collectives for the network. A collective also holds the cores
  // for the share of it that the stack cannot hide.
  void lay_out(Id computation) {
    const double hidden = result_.target.stack->overlaps ? fit_.overlap() : 0;
    std::vector<Span>& spans = result_.spans[computation];
    spans.clear();
    Seconds cores, network;
    std::vector<Seconds> done;
    Id kernel = first_kernel_[computation];
    for (const Step& step : compiled_.steps[computation]) {
      Seconds ready;
      for (const Id earlier : step.waits_for) ready = std::max(ready, done[earlier]);
      if (step.kind == StepKind::loop || step.kind == StepKind::branch) {
        Span& span = spans.emplace_back(inner_run(computation, step));
        span.start = std::max(ready, cores);
        ready = cores = span.start + span.duration;
      }
      for (std::size_t i = 0; i < step.launches.size(); ++i, ++kernel) {
        const Seconds time = result_.kernels[kernel].cost.time;
        const bool transfers = step.kind == StepKind::collective;
        cores += gap_share_ * host_lag(result_.kernels[kernel]);
        const Seconds start = std::max({ready, cores, transfers ? network : Seconds{}});
        spans.push_back({start, time, kernel});
        ready = start + time;
        cores = transfers ? cores + (1 - hidden) * time : ready;
        if (transfers) network = ready;
      }
      done.push_back(ready);
    }
    durations_[computation] = std::max(cores, network);
  }

  // The device waits for the host mostly before the kernels that are quicker than their launch.
  Seconds host_lag(const KernelProfile& kernel) const {
    const Seconds issue = fit_.issue(kernel.alone.routine);
    return issue > Seconds{} ? issue * (issue / (issue + kernel.cost.time)) : issue;
  }

  void spread_host_wait(Seconds wait) {
    Seconds lags;
    for (const KernelProfile& kernel : result_.kernels) lags += kernel.calls * host_lag(kernel);
    if (lags <= Seconds{}) return;
    gap_share_ = wait / lags;
    for (Id id = 0; id < compiled_.steps.size(); ++id) lay_out(id);
  }

  void note_control(Id computation, const Step& step, std::vector<double>& calls) {
    const Instruction& control = anchor(computation, step);
    const Span inner = inner_run(computation, step);
    const double runs = calls[computation] * static_cast<double>(inner.trips);
    calls[inner.callee] += runs;
    if (asks_host(step)) result_.round_trips += runs;
    if (step.kind == StepKind::branch) {
      result_.branches += runs;
    } else if (!step.trips) {
      calls[control.callees[0]] += runs;
      result_.open_loops.push_back(
          printable(control.origin.op_name.empty() ? control.name : control.origin.op_name));
    }
  }

  void count_calls() {
    std::vector<double> calls(compiled_.steps.size());
    calls.back() = 1;
    std::map<std::string_view, UnmodelledOperation> unknown;
    for (Id id = static_cast<Id>(calls.size()); id-- > 0;) {
      Id next = first_kernel_[id];
      for (const Step& step : compiled_.steps[id]) {
        if (step.kind == StepKind::loop || step.kind == StepKind::branch)
          note_control(id, step, calls);
        const Instruction& named = anchor(id, step);
        const std::optional<ChipKind> home = written_for(named);
        if (step.kind == StepKind::unknown || (home && home != result_.target.chip->kind)) {
          UnmodelledOperation& operation = unknown[operation_name(named)];
          operation = {printable(operation_name(named)), operation.calls + calls[id], home};
        }
        for (std::size_t i = 0; i < step.launches.size(); ++i) {
          KernelProfile& kernel = result_.kernels[next++];
          kernel.calls = calls[id];
          result_.launches += kernel.calls;
          result_.issuing += kernel.calls * fit_.issue(kernel.alone.routine);
          if (step.kind == StepKind::collective) continue;
          result_.computing += kernel.total();
          result_.energy += kernel.calls * kernel.cost.energy;
        }
      }
    }
    for (auto& [target, operation] : unknown) result_.not_modelled.push_back(std::move(operation));
  }

  CompiledProgram compiled_;
  Profile result_;
  Machine machine_;
  ProgramFit fit_;
  std::vector<Id> first_kernel_;  // By computation.
  std::vector<Seconds> durations_;
  double gap_share_ = 0;
};

}  // namespace

std::string Profile::obstacle() const {
  for (const UnmodelledOperation& operation : not_modelled) {
    if (!operation.written_for || operation.written_for == target.chip->kind) continue;
    return fmt::format("{} is a kernel written for a {}", operation.name,
                       operation.written_for == ChipKind::tpu ? "TPU" : "GPU");
  }
  if (fits()) return "";
  return fmt::format("it needs {} of memory and has {}", show(Bytes(memory.peak)), show(capacity));
}

Profile profile_program(const Module& program, const Target& target,
                        const Calibration& calibration) {
  if (!target.stack->runs_on(*target.chip)) {
    refuse("{} needs a chip from {}, which {} is not. Choose another stack", target.stack->name,
           target.stack->vendor, target.chip->id);
  }
  if (!target.stack->trains && is_training(program)) {
    refuse("{} is a training step, and {} runs inference only", program.origin, target.stack->name);
  }
  return Profiler(program, target, calibration).run();
}

}  // namespace flopcast
