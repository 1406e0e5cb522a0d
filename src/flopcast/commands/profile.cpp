#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/commands/program_options.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/report/profile_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  const Target settings = target_from(arguments);
  const Count top = arguments.count("top").value_or(8);
  const Module program = read_program_file(*arguments.text("program"));
  const ProgramComparison comparison =
      compare_chips(program, settings, catalog, market_from(arguments));
  Document document = profile_report(program, comparison, top);
  if (const auto path = arguments.text("timeline")) write_file(*path, perfetto_trace(comparison));
  return document;
}

}  // namespace

Command profile_command() {
  std::vector<Option> options = combined(
      {{{"program", "FILE", "HLO or StableHLO text, as `flopcast import` writes it",
         Option::Kind::positional, true},
        {"stack", "NAME",
         "xla, torch-compile, tensorrt or torch-eager (default: each chip's usual compiler)"},
        {"precision", "FORMAT",
         "As if it ran in fp32, tf32, mixed bf16 or fp16, or with fp8, fp4, int8 or int4 weights"},
        {"top", "N", "How many of the costliest kernels to show (default 8)"},
        {"timeline", "FILE", "Write a trace that opens in Perfetto"}},
       market_options(),
       program_options(),
       catalog_options()});
  std::erase_if(options, [](const Option& option) { return option.name == "chips"; });
  return {"profile", "Time a JAX, PyTorch or TensorFlow program on any chips, kernel by kernel",
          "flopcast profile examples/programs/transformer.hlo --chip h100 --chip v6e", options,
          run};
}

}  // namespace flopcast
