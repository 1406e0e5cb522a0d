// The closed form and the register-level simulation, on a small and a large matmul.
#include <benchmark/benchmark.h>

#include "flopcast/systolic/study.hpp"

namespace flopcast {
namespace {

void closed_form(benchmark::State& state) {
  const ArrayDesign design{{128, 128}, Operands{1 << 20, 1 << 20, 1 << 20}, 64.0};
  const ArrayLayer layer = gemm_layer("", {state.range(0), state.range(0), state.range(0)});
  for ([[maybe_unused]] auto _ : state) benchmark::DoNotOptimize(layer_cost(design, layer));
}
BENCHMARK(closed_form)->Arg(128)->Arg(65536);

void registers(benchmark::State& state) {
  const SystolicArray array{128, 128, static_cast<Dataflow>(state.range(1)), true};
  const Count side = state.range(0);
  const std::vector<float> values(side * side, 1);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(run_registers<float>(array, {side, side, side}, values, values));
  }
  state.SetItemsProcessed(state.iterations() * side * side * side);
}
BENCHMARK(registers)
    ->ArgsProduct({{128, 1024}, {0, 1, 2}})
    ->ArgNames({"side", "dataflow"})
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace flopcast
