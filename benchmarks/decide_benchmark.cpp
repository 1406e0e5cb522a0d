// Run from the project's root, where the examples are.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "flopcast/catalog/price_file.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/decision/decision.hpp"
#include "flopcast/decision/scenario_file.hpp"

namespace flopcast {
namespace {

void decide_example(benchmark::State& state, const char* name) {
  const std::string path = fmt::format("examples/decide/{}.toml", name);
  const Scenario scenario = parse_scenario(read_text(path), path, builtin_catalog());
  for (auto _ : state) benchmark::DoNotOptimize(decide(scenario, builtin_catalog()));
}

void read_100k_quotes(benchmark::State& state) {
  std::string text = "chip,provider,region,usd_per_chip_hour,as_of\n";
  for (int row = 0; row < 100'000; ++row) {
    text += fmt::format("{},p{},r{},{}.5,2026-10-{:02}\n", row % 2 == 0 ? "H100" : "Trillium",
                        row % 500, row % 997, 1 + row % 9, 1 + row % 28);
  }
  for (auto _ : state) benchmark::DoNotOptimize(parse_prices(text, "quotes", builtin_catalog()));
}

void in_cpu_seconds(benchmark::internal::Benchmark* benchmark) {
  benchmark->Unit(benchmark::kSecond)->MeasureProcessCPUTime();
}

BENCHMARK_CAPTURE(decide_example, startup, "startup-fine-tuning")->Apply(in_cpu_seconds);
BENCHMARK_CAPTURE(decide_example, foundation, "foundation-model")->Apply(in_cpu_seconds);
BENCHMARK_CAPTURE(decide_example, serving, "high-volume-serving")->Apply(in_cpu_seconds);
BENCHMARK_CAPTURE(decide_example, pytorch, "pytorch-team")->Apply(in_cpu_seconds);
BENCHMARK(read_100k_quotes)->Apply(in_cpu_seconds);

}  // namespace
}  // namespace flopcast
