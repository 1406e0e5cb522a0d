#include <benchmark/benchmark.h>

#include <cstdlib>

#include "flopcast/model/load.hpp"
#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/serving/server.hpp"
#include "flopcast/serving/trace.hpp"

namespace flopcast {
namespace {

// $FLOPCAST_TRACE over and over, or else traffic with the Azure conversation trace's means.
std::vector<Request> traffic(Count count) {
  const char* path = std::getenv("FLOPCAST_TRACE");
  if (path == nullptr) {
    return draw_requests({.input = named_lengths(1150, "wide"),
                          .output = named_lengths(210, "wide"),
                          .rate = Hertz(5.5)},
                         count);
  }
  const std::vector<Request> once = read_trace(path).requests;
  std::vector<Request> requests;
  for (Count i = 0; i < count; ++i) {
    const Count lap = i / std::ssize(once);
    requests.push_back(once[static_cast<std::size_t>(i) % once.size()]);
    requests.back().arrival += static_cast<double>(lap) * once.back().arrival;
  }
  return requests;
}

// From a cold start: pricing the kernels, scheduling, percentiles and energy.
void trace(benchmark::State& state) {
  const Architecture model = load_model("llama-3.1-8b");
  const Chip& chip = builtin_catalog().chip("h100");
  const Replica replica =
      usual_replica(chip, find_release("vllm", chip, "", "", "").engine, {}, model.checkpoint);
  const std::vector<Request> requests = traffic(state.range(0));
  while (state.KeepRunning()) {
    const Server server(model, replica, builtin_catalog().calibration);
    benchmark::DoNotOptimize(server.measure(requests, 0, 0, requests.size(), 0.9));
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}

void catalogue(benchmark::State& state, const char* name) {
  const ServingRequest request{.model = load_model(name),
                               .load = {.input = {1000}, .output = {250}, .rate = Hertz(50)},
                               .limits = {1 * unit::second, 40 * unit::ms}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(plan_serving(request, builtin_catalog()));
}

BENCHMARK(trace)->RangeMultiplier(10)->Range(10'000, 1'000'000)->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(catalogue, dense_70b, "llama-3.1-70b")
    ->Unit(benchmark::kMillisecond)
    ->MeasureProcessCPUTime();
BENCHMARK_CAPTURE(catalogue, experts_671b, "deepseek-v3")
    ->Unit(benchmark::kMillisecond)
    ->MeasureProcessCPUTime();

}  // namespace
}  // namespace flopcast
