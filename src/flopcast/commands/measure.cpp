#include <filesystem>

#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/python_bridge.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/evidence/measured.hpp"
#include "flopcast/report/measure_report.hpp"

namespace flopcast {
namespace {

constexpr double usual_seconds = 0.1;

std::vector<Row> rows_in(const std::string& folder, std::string_view table) {
  const std::string path = fmt::format("{}/{}.csv", folder, table);
  return std::filesystem::exists(path) ? read_table(path, {{"id", "chip", "time_us"}}).rows
                                       : std::vector<Row>{};
}

void time_on_device(const Arguments& arguments, const std::string& folder) {
  // A slip in the name should show before the minutes of measuring, not after them.
  std::optional<std::string> chip = arguments.text("chip");
  if (chip && *chip != measured_cpu_id) chip = catalog_from(arguments).chip(*chip).id;
  ask_python("measure",
             Value::object({{"folder", folder},
                            {"chip", chip},
                            {"framework", arguments.text("framework")},
                            {"dtype", arguments.text("dtype")},
                            {"only", arguments.words("only")},
                            {"seconds", arguments.positive("seconds").value_or(usual_seconds)},
                            {"function", arguments.texts("function")}}));
}

Seconds forecast(const Row& function, const std::string& folder, Arguments profile) {
  profile.add("program", fmt::format("{}/{}.hlo", folder, function.text("function")));
  profile.add("chip", std::string(function.text("chip")));
  profile.add("stack", std::string(stack_of_library(function.word("library"))));
  return Seconds(run_command("profile", profile).data.at("time_s").number());
}

SustainedRun sustained_run(const Row& row) {
  const Flops work(2 * row.required_number("m") * row.required_number("n") *
                   row.required_number("k"));
  return {row.word("dtype"), work / (row.required_number("time_us") * unit::us),
          row.number("watts"), row.number("clock_mhz")};
}

Document report(const Arguments& arguments, const std::string& folder) {
  Measurement result{.folder = folder};
  Arguments before;
  for (const char* option : {"chip-file", "calibration"}) {
    for (const std::string& file : arguments.texts(option)) before.add(option, file);
  }
  std::vector<std::string> tables;
  for (const char* table : {"gemm", "attention", "convolution", "elementwise", "collectives"}) {
    const std::vector<Row> rows = rows_in(folder, table);
    if (rows.empty()) continue;
    tables.push_back(rows.front().header->origin);
    result.chip = rows.front().text("chip");
  }
  if (tables.empty()) refuse("{} holds no kernel tables that `flopcast measure` wrote", folder);
  if (result.chip == measured_cpu_id) {
    if (rows_in(folder, "gemm").empty() || rows_in(folder, "elementwise").empty()) {
      refuse("a CPU's peaks come from the tables gemm and elementwise; measure those too");
    }
    write_file(folder + "/chip.toml", measured_cpu_file(folder));
    before.add("chip-file", folder + "/chip.toml");
  }
  if (!catalog_from(before).find(result.chip)) {
    refuse(
        "{} is measured, but '{}' is not in `flopcast chips`. Run again with --chip NAME, or give "
        "--chip-file; nothing is measured twice",
        folder, result.chip);
  }

  const std::string fit = folder + "/calibration.toml";
  Arguments calibrate = before, after = before;
  for (const std::string& table : tables) calibrate.add("files", table);
  calibrate.add("output", fit);
  const Document fitted = run_command("calibrate", calibrate);
  result.kernels = fitted.data.at("rows");
  after.add("calibration", fit);
  for (const std::string& file : after.texts("chip-file")) {
    result.options += fmt::format("--chip-file {} ", file);
  }
  result.options += "--calibration " + fit;

  std::vector<std::string> warnings;
  for (const Value& row : fitted.data.at("errors").items()) {
    warnings.push_back(
        fmt::format("{} is left out: {}", row.at("id").text(), row.at("error").text()));
  }
  for (const Row& row : rows_in(folder, "functions")) {
    const std::string name(row.text("function"));
    if (!std::filesystem::exists(fmt::format("{}/{}.hlo", folder, name))) {
      warnings.push_back(
          fmt::format("to forecast {0}, save its program as {1}/{0}.hlo", name, folder));
      continue;
    }
    result.functions.push_back({name, row.required_number("time_us") * unit::us,
                                forecast(row, folder, before), forecast(row, folder, after)});
  }
  for (const Row& row : rows_in(folder, "sustained"))
    result.sustained.push_back(sustained_run(row));
  Document document = measure_report(result);
  document.warnings = std::move(warnings);
  return document;
}

Document run(const Arguments& arguments) {
  const std::string folder = *arguments.text("folder");
  if (!arguments.flag("report-only")) {
    time_on_device(arguments, folder);
    return report(arguments, folder);
  }
  for (const char* option : {"framework", "chip", "dtype", "only", "seconds", "function"}) {
    if (arguments.has(option)) refuse("--{} is for measuring, which --report-only skips", option);
  }
  return report(arguments, folder);
}

}  // namespace

Command measure_command() {
  using enum Option::Kind;
  return {
      "measure", "Time kernels on this machine's TPU, GPU or CPU, and fit the forecasts to them",
      "flopcast measure measured --function my_model.py:build",
      combined(
          {{{"folder", "DIR", "Where the tables go; rows that it has are kept", positional, true},
            {"function", "FILE:NAME",
             "Time and forecast what NAME() returns: (function, arguments)", list},
            {"framework", "NAME", "torch or jax (the one that sees an accelerator)"},
            {"chip", "NAME", "The device's name in `flopcast chips`, if its own is not known"},
            {"dtype", "FORMAT", "fp32, bf16 or fp16 (the device's usual)"},
            {"only", "TABLE", "gemm, attention, convolution, elementwise, collectives, sustained",
             list},
            {"seconds", "N", "The least time spent on a row (0.1)"},
            {"report-only", "", "Measure nothing: the folder came from another machine", flag}},
           catalog_options()}),
      run};
}

}  // namespace flopcast
