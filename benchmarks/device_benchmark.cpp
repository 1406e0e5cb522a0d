// The time to price one kernel, and to set a device up.
#include <benchmark/benchmark.h>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/device/device.hpp"

namespace flopcast {
namespace {

constexpr const char* chips[] = {"tpu-v6e", "h100-sxm", "xeon-8480"};

const Chip& chip_of(benchmark::State& state) {
  state.SetLabel(chips[state.range(0)]);
  return builtin_catalog().chip(chips[state.range(0)]);
}

// Sizes change from call to call, so that branches are not all foreseen.
void price(benchmark::State& state, Kernel (*make)(Count size)) {
  const Device device(chip_of(state), builtin_catalog().calibration);
  Count size = 1;
  for ([[maybe_unused]] auto _ : state) {
    size = size * 75 % 8191;
    benchmark::DoNotOptimize(device.cost(make(size)));
  }
}

Kernel matmul(Count size) { return Matmul{.m = size, .n = 1024, .k = 8192}; }
Kernel experts(Count size) { return Matmul{.m = 32 + size, .n = 4096, .k = 7168, .groups = 32}; }
Kernel prefill(Count size) { return Attention{1, size, size, 32, 8}; }
Kernel decode(Count size) { return Attention{64, 1, size, 32, 8}; }
Kernel stream(Count size) { return Stream{size << 12, size << 12, size << 12}; }

BENCHMARK_CAPTURE(price, matmul, matmul)->DenseRange(0, 2);
BENCHMARK_CAPTURE(price, experts, experts)->DenseRange(0, 2);
BENCHMARK_CAPTURE(price, prefill, prefill)->DenseRange(0, 2);
BENCHMARK_CAPTURE(price, decode, decode)->DenseRange(0, 2);
BENCHMARK_CAPTURE(price, stream, stream)->DenseRange(0, 2);

void set_up(benchmark::State& state) {
  const Chip& chip = chip_of(state);
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(Device(chip, builtin_catalog().calibration));
  }
}
BENCHMARK(set_up)->DenseRange(0, 2);

}  // namespace
}  // namespace flopcast
