// Whole serving runs. Each row is simulated once; the fit then only prices its steps again.
#include <fmt/core.h>

#include <cmath>

#include "flopcast/evidence/serving_row.hpp"

namespace flopcast {
namespace {

// TPU runs scatter about twice as widely as GPU runs, and a row weighs as one over its variance.
constexpr double tpu_row_weight = 0.25;

std::vector<double> forecast(const ServingRun& run, const EngineFit& fit) {
  const RunFigures figures = run.replay.figures(fit);
  const Watts device = run.busy_share * figures.power + (1 - run.busy_share) * fit.idle_power();
  return {run.replicas * figures.output_tokens_per_s, run.has_ttft ? figures.ttft / unit::ms : NAN,
          figures.tpot > Seconds{} ? figures.tpot / unit::ms : NAN,
          static_cast<double>(run.replica.chip->devices) * device.value()};
}

Case prepare(const Row& row, const Setting& setting) {
  const auto run = std::make_shared<const ServingRun>(simulate_row(row, setting));
  const Replica& replica = run->replica;
  Case prepared{.model = row.word("model"),
                .chip = replica.chip->id,
                .stack = replica.engine->family,
                .fits = run->fits};

  if (replica.chip->kind == ChipKind::tpu) prepared.weight = tpu_row_weight;

  const EngineFit fit(*run->model, replica, setting.catalog.calibration, &prepared.scopes);
  std::string key = fmt::format("{} {} {} {} {}", prepared.model, prepared.chip, replica.engine->id,
                                replica.date, describe(replica.layout));
  for (const FitScope& read : prepared.scopes) key += " " + read.scope;
  prepared.forecast = [run, key](Trial& trial) {
    return forecast(*run, trial.once(key, [&] {
      return EngineFit(*run->model, run->replica, trial.calibration());
    }));
  };
  return prepared;
}

}  // namespace

TableKind serving_table() {
  return {.name = "serving",
          .family = "serving",
          .columns = {"engine", "chip", "chips", "model", "input_tokens", "load"},
          .figures = {{"output_tokens_per_s", 0.035},
                      {"ttft_ms", 0.12},
                      {"tpot_ms", 0.035},
                      {"watts_per_chip", 0.04}},
          .level = Level::end_to_end,
          .rows_per_group = 20,
          .rounds = 3,
          .prepare = prepare};
}

}  // namespace flopcast
