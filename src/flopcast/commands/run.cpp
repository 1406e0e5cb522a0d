#include <algorithm>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/market_options.hpp"
#include "flopcast/compiler/compile.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/execute/arguments.hpp"
#include "flopcast/graph/reader.hpp"
#include "flopcast/profile/profile.hpp"
#include "flopcast/report/run_report.hpp"

namespace flopcast {
namespace {

// All CPUs compute alike, so "cpu" is the last of them: the user's own, if one was added.
const Chip& chip_named(const std::string& text, const Catalog& catalog) {
  const auto cpu =
      std::find_if(catalog.chips.rbegin(), catalog.chips.rend(), [&](const Chip& chip) {
        return chip.kind == ChipKind::cpu && lower(text) == name(chip.kind);
      });
  return cpu == catalog.chips.rend() || catalog.find(text) ? catalog.chip(text) : *cpu;
}

Target stack_on(const Arguments& arguments, const Module& program, const Chip& chip) {
  const auto named = arguments.text("stack");
  const CompilerStack& stack = named ? find_compiler_stack(*named) : usual_stack(program, chip);
  if (!stack.runs_on(chip)) refuse("--stack {} does not run on {}", stack.name, chip.id);
  return {.chip = &chip, .stack = &stack, .assumed_trips = arguments.count("trips").value_or(1)};
}

// The forecast time, and what makes it doubtful.
Ranged<Seconds> time_of(const Profile& profile, std::vector<std::string>& warnings) {
  const auto warn = [&](std::string text) {
    if (std::ranges::find(warnings, text) == warnings.end()) warnings.push_back(std::move(text));
  };
  const auto& precision = profile.target.precision;
  if (const std::string obstacle = profile.obstacle(); !obstacle.empty()) {
    warn(fmt::format("in {}: {}", precision ? name(*precision) : "its own types", obstacle));
  }
  for (const std::string& loop : profile.open_loops) {
    warn(fmt::format(
        "the trips of loop '{}' depend on its data; the forecasts assume {}. Set them with --trips",
        loop, profile.target.assumed_trips));
  }
  for (const UnmodelledOperation& operation : profile.not_modelled) {
    warn(fmt::format("{} is run, but is left out of the forecasts", operation.name));
  }
  return profile.time;
}

std::vector<Arithmetic> arithmetics_from(const Arguments& arguments, const Platform& platform) {
  std::vector<Arithmetic> chosen;
  for (const std::string& name : arguments.words("precision"))
    chosen.push_back(find_arithmetic(name, platform));
  if (chosen.size() > 1 && arguments.flag("no-compare"))
    refuse("--no-compare runs one --precision, not {}", chosen.size());
  return chosen.empty() ? arithmetics_of(platform) : chosen;
}

std::optional<Offer> cheapest_offer(const Arguments& arguments, const Catalog& catalog,
                                    const Chip& chip) {
  Market market = market_from(arguments);
  market.chips = {chip.id};
  const std::vector<Offer> offers = candidates(catalog, market).at(0).offers;
  return offers.empty() ? std::nullopt : std::optional(offers[0]);
}

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  const Chip& chip = chip_named(*arguments.text("chip"), catalog);
  RunSetting setting{.offer = cheapest_offer(arguments, catalog, chip),
                     .outputs = arguments.text("outputs")};
  if (setting.outputs) check_array_path(*setting.outputs);
  const Module program = read_program_file(*arguments.text("program"));
  const Target target = stack_on(arguments, program, chip);
  std::vector<std::string> warnings;
  const FormatRequest request{
      .program = program,
      .target = target,
      .arithmetics = arithmetics_from(arguments, {chip, *target.stack, is_training(program)}),
      .tolerance = arguments.number("tolerance").value_or(usual_tolerance),
      .compares = !arguments.flag("no-compare"),
      .repeats = arguments.count("repeat").value_or(1),
      .price = setting.offer ? std::optional(setting.offer->price) : std::nullopt,
      .forecast = [&](const Target& format) {
        return time_of(profile_program(program, format, catalog.calibration), warnings);
      }};
  if (request.tolerance >= 1)
    refuse("--tolerance is a share of the results' size: write 1% or 0.01");
  BoundArguments bound =
      bind_arguments(program, arguments.texts("inputs"), arguments.flag("random-inputs"));
  setting.random_inputs = bound.random;
  warnings = std::move(bound.warnings);
  const FormatStudy study = study_formats(request, bound.values);
  if (setting.outputs) {
    std::vector<NamedArray> arrays;
    for (const Tensor& result : study.results)
      arrays.push_back({fmt::format("arr_{}", arrays.size()), result});
    write_arrays(*setting.outputs, arrays);
  }
  Document document = run_report(request, study, setting);
  document.warnings = std::move(warnings);
  document.failed_check = arguments.has("tolerance") && request.compares && !study.recommended;
  return document;
}

}  // namespace

Command run_program_command() {
  using enum Option::Kind;
  std::vector<Option> renting = market_options();
  std::erase_if(renting, [](const Option& option) { return option.name.starts_with("chip"); });
  return {
      "run", "Run a program in a chip's arithmetic: each format's error, time and cost",
      "flopcast run model.hlo --chip v6e --inputs inputs.npz --inputs weights.safetensors",
      combined(
          {{{"program", "FILE", "HLO or StableHLO text", positional, true},
            {"chip", "NAME", "Whose arithmetic to compute in: v6e, h100, cpu ...", value, true},
            {"inputs", "FILE",
             "Arrays by name, or as arr_0, arr_1 ... (.npz, .npy, safetensors); may be repeated",
             list},
            {"random-inputs", "", "Make up the inputs that are not given", flag},
            {"outputs", "FILE", "Write the first format's results (.npz, .safetensors)"},
            {"precision", "FORMAT",
             "default, fp32, tf32, bf16x3, bf16, fp16, fp8, e5m2, mxfp8, int8, fp4, mxfp4; add "
             ":tensor, :channel or :block for the scales. All of the chip's by default",
             list},
            {"tolerance", "SHARE",
             "The error that is acceptable (default 1%); exit status 3 if no format meets it"},
            {"stack", "NAME", "xla, torch-compile, torch-eager or tensorrt"},
            {"trips", "N", "Trips to forecast for each loop that depends on its data (default 1)"},
            {"no-compare", "", "Only compute the results: no fp64 run, and no forecast", flag},
            {"repeat", "N", "Run each format N times, and report this machine's best time"}},
           renting,
           catalog_options()}),
      run};
}

}  // namespace flopcast
