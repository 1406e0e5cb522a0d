#include "flopcast/execute/format_study.hpp"

#include <chrono>

#include "flopcast/compiler/compile.hpp"
#include "flopcast/execute/collectives.hpp"

namespace flopcast {
namespace {

// Forecasts closer than this are a tie, which the more accurate format wins.
constexpr double same_time = 0.01;

Observation timed_run(const FormatRequest& request, const Executable& executable,
                      const std::vector<Tensor>& arguments, Seconds& fastest) {
  const auto start = std::chrono::steady_clock::now();
  Observation seen =
      request.compares ? observe(executable, arguments) : Observation{executable.run(arguments)};
  const Seconds took(
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  fastest = fastest > Seconds{} ? std::min(fastest, took) : took;
  return seen;
}

// The compiler's plan is for the program's own types, which fp64 at least doubles.
double least_memory(const CompiledProgram& program, const std::vector<Tensor>& arguments,
                    Count devices, bool in_fp64) {
  double bytes =
      double(program.memory.peak - program.memory.arguments) * double(devices) * (in_fp64 ? 2 : 1);
  for (const Tensor& argument : arguments)
    bytes += double(argument.elements() * stored_bytes(argument.type));
  return bytes;
}

void forecast(const FormatRequest& request, Count devices, FormatTrial& trial) {
  const Chip& chip = *request.target.chip;
  Target target = request.target;
  target.precision = trial.arithmetic.priced_as;
  if (trial.arithmetic.multipliers[0].scales == ScaleSpan::block) target.scaling = Scaling::block;
  trial.native = !target.precision || chip.has(*target.precision) || bits(*target.precision) == 32;
  trial.time = request.forecast(target);
  if (request.price) trial.cost = *request.price * trial.time.value * ratio(devices, chip.devices);
}

std::optional<std::size_t> cheapest_accurate(const std::vector<FormatTrial>& trials,
                                             double tolerance) {
  const auto passes = [&](const FormatTrial& trial) { return trial.accuracy->error <= tolerance; };
  Seconds fastest(HUGE_VAL);
  for (const FormatTrial& trial : trials) {
    if (passes(trial)) fastest = std::min(fastest, trial.time.value);
  }
  std::optional<std::size_t> best;
  for (std::size_t i = 0; i < trials.size(); ++i) {
    if (!passes(trials[i]) || trials[i].time.value > fastest * (1 + same_time)) continue;
    if (!best || trials[i].accuracy->error < trials[*best].accuracy->error) best = i;
  }
  return best;
}

}  // namespace

FormatStudy study_formats(const FormatRequest& request, const std::vector<Tensor>& arguments) {
  const MemoryRecycling recycling;
  const CompiledProgram program = compile(request.program, request.target);
  const Computation& main = program.module.main();
  FormatStudy study{.devices = running_devices(program.module)};
  require_memory(least_memory(program, arguments, study.devices, request.compares));
  Observation reference;
  if (request.compares) reference = observe(Executable(program, reference_arithmetic()), arguments);
  for (const Arithmetic& arithmetic : request.arithmetics) {
    FormatTrial& trial = study.trials.emplace_back(FormatTrial{arithmetic});
    const Executable executable(program, arithmetic);
    const Observation seen = timed_run(request, executable, arguments, trial.run_time);
    if (request.compares) {
      trial.accuracy = measure_accuracy(program, executable, seen, reference);
      forecast(request, study.devices, trial);
    }
    for (Count i = 1; i < request.repeats; ++i)
      timed_run(request, executable, arguments, trial.run_time);
    if (study.trials.size() > 1) continue;
    for (const Shape* shape : leaves(main[main.root].shape)) {
      study.results.push_back(converted(seen.results[study.results.size()], shape->type));
    }
    if (!request.compares) return study;
  }
  study.recommended = cheapest_accurate(study.trials, request.tolerance);
  return study;
}

}  // namespace flopcast
