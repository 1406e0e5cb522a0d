#include "flopcast/commands/program_options.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/load_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/report/program_plan_report.hpp"

namespace flopcast {
namespace {

// An option that is about language models must not pass unnoticed.
void allow_only(const Arguments& arguments, std::vector<std::string> own) {
  for (const Option& option : combined({program_options(), market_options(), catalog_options()})) {
    own.push_back(option.name);
  }
  own.insert(own.end(), {"model", "batch", "stack", "precision", "html"});
  for (const auto& [option, values] : arguments.all()) {
    if (std::ranges::find(own, option) != own.end()) continue;
    refuse("--{} does not apply to a program, whose shapes and layout are already fixed", option);
  }
}

Count batch_from(const Arguments& arguments, const Module& program,
                 std::vector<std::string>& warnings) {
  if (const auto batch = arguments.count("batch")) return *batch;
  const std::string_view stated = annotation(program.attributes, "batch");
  if (!stated.empty()) return parse_count(stated, program.origin + ": flopcast.batch");
  warnings.push_back(program.origin +
                     " does not say how many samples a call takes, so each call counts as one. Set "
                     "it with --batch");
  return 1;
}

Document answer(const Arguments& arguments, const Module& program, const ProgramJob& job,
                const std::vector<std::string>& warnings) {
  const Catalog catalog = catalog_from(arguments);
  Document document = program_plan_report(
      program, job,
      plan_program(program, job, target_from(arguments), catalog, market_from(arguments)));
  document.warnings.insert(document.warnings.end(), warnings.begin(), warnings.end());
  return document;
}

double samples_from(const Arguments& arguments, double usual) {
  const std::optional<Count> tokens = arguments.count("tokens"),
                             length = arguments.count("seq-len");
  if (tokens.has_value() != length.has_value() || (tokens && arguments.has("examples"))) {
    refuse("for a program, give --examples N, or --tokens N with the --seq-len of its samples");
  }
  const double samples =
      tokens ? ratio(*tokens, *length) : arguments.positive("examples").value_or(usual);
  return samples * arguments.positive("epochs").value_or(1);
}

}  // namespace

Target target_from(const Arguments& arguments) {
  Target target{.assumed_trips = arguments.count("trips").value_or(1)};
  if (const auto stack = arguments.text("stack")) target.stack = &find_compiler_stack(*stack);
  if (const auto format = arguments.text("precision")) target.precision = parse_format(*format);
  if (const auto layout = arguments.text("layout")) {
    target.channels_last = choose("layout", *layout, {"nchw", "nhwc", "channels-last"}) > 0;
  }
  return target;
}

std::vector<Option> program_options() {
  return {{"layout", "NAME", "For a program: torch-eager stores images as nchw or nhwc"},
          {"trips", "N", "For a program: trips of each loop that depends on its data (default 1)"}};
}

std::vector<Option> train_program_options() {
  return combined({{{"batch", "N", "For a program: the samples in one call, if it does not say"}},
                   program_options()});
}

std::vector<Option> serve_program_options() {
  return combined({{{"latency", "TIME",
                     "For a program: limit on a sample's latency; --batch is its samples a call"},
                    {"stack", "NAME", "For a program: xla, torch-compile, tensorrt or torch-eager"},
                    {"precision", "FORMAT", "For a program: as `flopcast profile` takes it"}},
                   program_options()});
}

bool names_program(const Arguments& arguments) {
  return is_program_path(arguments.text("model").value_or(""));
}

Document train_program(const Arguments& arguments) {
  allow_only(arguments,
             {"examples", "epochs", "tokens", "seq-len", "global-batch", "deadline", "max-chips"});
  const Module program = read_program_file(*arguments.text("model"));
  if (annotation(program.attributes, "mode") == "infer") {
    refuse("{} is a forward pass, not a training step. Import it with --train", program.origin);
  }
  std::vector<std::string> warnings;
  if (!is_training(program)) {
    warnings.push_back(program.origin +
                       " shows no sign of a backward pass; it is timed as a whole training step");
  }
  ProgramJob job{.trains = true, .batch = batch_from(arguments, program, warnings)};
  job.samples = samples_from(arguments, job.samples);
  job.global_batch = arguments.count("global-batch");
  job.deadline = arguments.duration("deadline")
                     .value_or(arguments.has("chips") ? Seconds(HUGE_VAL) : job.deadline);
  job.most_chips = std::min(arguments.count("max-chips").value_or(chips_limit), chips_limit);
  return answer(arguments, program, job, warnings);
}

Document serve_program(const Arguments& arguments) {
  allow_only(arguments, {"rate", "latency", "percentile"});
  const Module program = read_program_file(*arguments.text("model"));
  if (annotation(program.attributes, "mode") == "train") {
    refuse("{} is a training step. Import it without --train to serve it", program.origin);
  }
  std::vector<std::string> warnings;
  ProgramJob job{.batch = batch_from(arguments, program, warnings),
                 .latency = arguments.duration("latency")};
  if (const auto rate = arguments.positive("rate")) job.rate = Hertz(*rate);
  job.percentile = percentile_from(arguments);
  return answer(arguments, program, job, warnings);
}

}  // namespace flopcast
