// Reading, compiling and timing a program, against its number of instructions.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/profile/profile.hpp"

namespace flopcast {
namespace {

// A norm, attention and an MLP, written out with the names and source lines of a real import.
constexpr std::string_view layer[] = {
    "w{0} = bf16[512,512] parameter({0})",
    "squares{0} = bf16[1024,512] multiply(x{1}, x{1})",
    "total{0} = bf16[1024] reduce(squares{0}, zero), dimensions={{1}}, to_apply=sum",
    "scale{0} = bf16[1024] rsqrt(total{0})",
    "scales{0} = bf16[1024,512] broadcast(scale{0}), dimensions={{0}}",
    "normed{0} = bf16[1024,512] multiply(x{1}, scales{0})",
    "q{0} = bf16[1024,512] dot(normed{0}, w{0}), lhs_contracting_dims={{1}}, "
    "rhs_contracting_dims={{0}}",
    "scores{0} = bf16[1024,1024] dot(q{0}, normed{0}), lhs_contracting_dims={{1}}, "
    "rhs_contracting_dims={{1}}",
    "powers{0} = bf16[1024,1024] exponential(scores{0})",
    "row{0} = bf16[1024] reduce(powers{0}, zero), dimensions={{1}}, to_apply=sum",
    "rows{0} = bf16[1024,1024] broadcast(row{0}), dimensions={{0}}",
    "shares{0} = bf16[1024,1024] divide(powers{0}, rows{0})",
    "context{0} = bf16[1024,512] dot(shares{0}, q{0}), lhs_contracting_dims={{1}}, "
    "rhs_contracting_dims={{0}}",
    "y{0} = bf16[1024,512] add(x{1}, context{0})",
    "turned{0} = bf16[512,512] transpose(w{0}), dimensions={{1,0}}",
    "hidden{0} = bf16[1024,512] dot(y{0}, turned{0}), lhs_contracting_dims={{1}}, "
    "rhs_contracting_dims={{0}}",
    "sigmoid{0} = bf16[1024,512] logistic(hidden{0})",
    "silu{0} = bf16[1024,512] multiply(hidden{0}, sigmoid{0})",
    "mixed{0} = bf16[1024,512] dot(silu{0}, w{0}), lhs_contracting_dims={{1}}, "
    "rhs_contracting_dims={{0}}",
    "x{0} = bf16[1024,512] add(y{0}, mixed{0})"};

std::string program_text(Count instructions) {
  std::string text =
      "HloModule deep\nsum {\na = bf16[] parameter(0)\nb = bf16[] parameter(1)\nc = bf16[] add(a, "
      "b)\n}\n"
      "ENTRY main {\nx0 = bf16[1024,512] parameter(0)\nzero = bf16[] constant(0)\n";
  for (Count i = 1; i <= instructions / std::ssize(layer); ++i) {
    for (const std::string_view line : layer) {
      text += fmt::format(fmt::runtime(line), i, i - 1);
      text += fmt::format(
          ", metadata={{op_name=\"layers.{}/{}\" source_file=\"model.py\" source_line=7}}\n", i,
          line.substr(0, line.find('{')));
    }
  }
  return text + "}\n";
}

void read_compile_and_time(benchmark::State& state) {
  const std::string text = program_text(state.range(0));
  const Catalog& catalog = builtin_catalog();
  const Target target{&catalog.chip("h100-sxm"), &find_compiler_stack("xla")};
  for ([[maybe_unused]] auto _ : state) {
    benchmark::DoNotOptimize(
        profile_program(read_program(text, "deep.hlo"), target, catalog.calibration));
  }
  state.SetItemsProcessed(state.iterations() * state.range(0));
}
BENCHMARK(read_compile_and_time)
    ->Arg(25'000)
    ->Arg(100'000)
    ->Arg(400'000)
    ->MeasureProcessCPUTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace flopcast
