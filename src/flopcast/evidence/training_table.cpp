// Published training runs: a model, a stack and a layout, and the time of one step.
#include <algorithm>

#include "flopcast/catalog/date.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/training/search.hpp"

namespace flopcast {
namespace {

using namespace training;

// Reruns differ by about 1.5% on GPUs and 5% on TPUs, and a row weighs as one over its variance.
constexpr double tpu_row_weight = 0.1;

std::string month_of(const Row& row) {
  const std::string_view text = row.text("date");
  if (text.empty()) return {};
  std::optional<std::string> date = read_date(text);
  if (!date) date = read_date(std::string(text) + "-01");
  if (!date) row.refuse_cell("date", "is no month; write it as 2026-04");
  return date->substr(0, 7);
}

void read_options(const Row& row, Recipe& recipe, Software& software) {
  const std::map<std::string, bool*> switches{{"balanced-routing", &recipe.balanced_routing},
                                              {"zero-2", &recipe.keeps_gathered},
                                              {"fp8-attention", &recipe.fp8_attention},
                                              {"bf16-weights", &recipe.bf16_state},
                                              {"tiled-loss", &recipe.tiled_loss},
                                              {"muon", &recipe.muon}};
  std::vector<std::string> known = known_modes();
  known.insert(known.end(), {"token-drop", "no-sequence-parallel"});
  for (const auto& [word, target] : switches) known.push_back(word);
  for (const std::string& given : split(row.text("options"), " ,;")) {
    const std::size_t position = choose("option", given, known);
    const std::string& word = known[position];
    if (position < known_modes().size()) software.modes.push_back(word);
    if (switches.contains(word)) *switches.at(word) = true;
    if (word == "no-sequence-parallel") recipe.sequence_parallel = false;
    if (word == "token-drop" && recipe.capacity_factor == 0) recipe.capacity_factor = 1;
  }
}

Pins pins_of(const Row& row) {
  Pins pins{row.count("dp"), row.count("fsdp"), row.count("tp"), row.count("cp"),
            row.count("pp"), row.count("ep"),   row.count("vp"), row.count("micro_batch")};
  const std::string recompute = row.word("recompute");
  if (recompute == "custom") {
    pins.recompute = {{1, parse_tensors(row.text("saved")), parse_tensors(row.text("offloaded"))}};
  } else if (recompute == "partial") {
    pins.recompute = {{.share_of_layers = 0.5}, {.share_of_layers = 0.75}};
  } else if (!recompute.empty()) {
    pins.recompute = {parse_recompute(recompute)};
  }
  return pins;
}

Cluster cluster_of(const Row& row) {
  return {.chips = row.required_count("chips"),
          .slices = row.count("slices").value_or(1),
          .scale_out = row.number("network_gbps").value_or(0) * unit::Gbit_per_s};
}

struct Run {
  Architecture model;
  Job job;
  Software software;
  std::optional<Machine> machine;
  Passes passes;
  Layout layout;
};

// What the row leaves unsaid is the quickest choice that fits. A run that seems not to fit is taken
// to have saved memory where it could.
bool choose_layout(Run& run, const Row& row, const StepFit& fit) {
  const Stack& stack = *run.software.stack;
  const Setup setup{run.job, stack, *run.machine, fit};
  PassesCache cache(run.job, run.machine->device);
  SearchRules rules{.pins = pins_of(row)};
  std::optional<Found> found;
  for (const bool must_fit : {true, false}) {
    rules.must_fit = must_fit;
    if (!must_fit && !rules.pins.micro_batch) rules.pins.micro_batch = 1;
    if (!must_fit && rules.pins.recompute.empty()) rules.pins.recompute = {{.share_of_layers = 1}};
    for (const bool uneven : {false, true}) {
      rules.uneven_batch = uneven;
      if (!found) found = search_layouts(setup, cache, rules).best;
    }
  }
  if (!found) {
    refuse("{}: dp x fsdp x tp x pp x cp must be the number of devices, and divide the model",
           row.where());
  }
  run.layout = found->layout;
  run.passes = connected(cache.of(run.layout), *run.machine, stack);
  return found->memory.total() <= run.machine->device.memory();
}

Case prepare(const Row& row, const Setting& setting) {
  const Chip& chip = setting.catalog.chip(row.text("chip"));
  const Calibration& calibration = setting.catalog.calibration;
  const Stack& stack = stack_named(row.text("stack"));
  const auto run = std::make_shared<Run>();
  run->model = setting.model(row.text("model"));
  run->job = {.model = &run->model,
              .sequence_length = row.required_count("seq_len"),
              .global_batch = row.required_count("global_batch"),
              .recipe = {.capacity_factor = row.number("capacity_factor").value_or(0)}};
  if (!row.text("precision").empty()) {
    run->job.precision = parse_training_precision(row.text("precision"));
  }
  run->software = {&stack, stack.release(month_of(row))};
  run->job.recipe.fused_attention =
      row.text("attention").empty()
          ? run->software.release >= stack.fused_attention_from
          : choose("attention", row.text("attention"), {"unfused", "flash"}) == 1;
  read_options(row, run->job.recipe, run->software);
  run->machine = {Device(chip, calibration), Fabric(chip, calibration, cluster_of(row))};
  const Format precision = precision_on(chip, run->job.precision).value_or(run->job.precision);

  Case prepared{.model = std::string(row.text("model")), .chip = chip.id, .stack = stack.family};
  if (chip.kind == ChipKind::tpu) prepared.weight = tpu_row_weight;
  prepared.fits = choose_layout(*run, row, step_fit(calibration, chip, run->software, precision));
  prepared.scopes = fit_scopes(chip, run->software);
  const std::string key =
      fmt::format("training {} {} {} {} {}", chip.id, stack.id, run->software.release,
                  join(run->software.modes), name(precision));
  prepared.forecast = [run, key, precision, &chip](Trial& trial) {
    const StepFit& fit = trial.once(
        key, [&] { return step_fit(trial.calibration(), chip, run->software, precision); });
    const Setup setup{run->job, *run->software.stack, *run->machine, fit};
    return std::vector{step(setup, run->passes, run->layout).time.value()};
  };
  return prepared;
}

}  // namespace

TableKind training_table() {
  return {.name = "training",
          .family = "training",
          .columns = {"stack", "chip", "chips", "model", "seq_len", "global_batch"},
          .figures = {{"step_time_s", 0.02}},
          .level = Level::end_to_end,
          .rows_per_group = 40,
          .rounds = 2,
          .prepare = prepare};
}

}  // namespace flopcast
