#include <benchmark/benchmark.h>

#include "flopcast/model/load.hpp"
#include "flopcast/planner/training_plan.hpp"

namespace flopcast {
namespace {

// Every layout that fits is timed, from a cold start; those that do not fit are not counted.
void layouts(benchmark::State& state, const char* name) {
  using namespace training;
  const Catalog& catalog = builtin_catalog();
  const Architecture model = load_model(name);
  const Job job = usual_job(model, false);
  const Chip& chip = catalog.chip("gb200");
  const Stack& stack = stack_named("megatron");
  const Machine machine{Device(chip, catalog.calibration),
                        Fabric(chip, catalog.calibration, {.chips = 1024})};
  const StepFit fit = step_fit(catalog.calibration, chip, current(stack), job.precision);
  Count timed = 0;
  while (state.KeepRunning()) {
    PassesCache cache(job, machine.device);
    timed += search_layouts({job, stack, machine, fit}, cache, {.prunes = false}).layouts_timed;
  }
  state.SetItemsProcessed(timed);
}

void catalogue(benchmark::State& state, const char* name) {
  const Architecture model = load_model(name);
  const TrainingRequest request{
      .job = usual_job(model, false), .tokens = 1'000'000'000'000, .deadline = 30 * unit::day};
  while (state.KeepRunning())
    benchmark::DoNotOptimize(plan_training(builtin_catalog(), {}, request));
}

BENCHMARK_CAPTURE(layouts, dense_70b, "llama-3.1-70b")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(layouts, experts_671b, "deepseek-v3")->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(catalogue, dense_70b, "llama-3.1-70b")
    ->Unit(benchmark::kMillisecond)
    ->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(catalogue, experts_671b, "deepseek-v3")
    ->Unit(benchmark::kMillisecond)
    ->MeasureProcessCPUTime();

}  // namespace
}  // namespace flopcast
