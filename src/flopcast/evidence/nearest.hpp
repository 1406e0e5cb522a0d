// The published runs most like a plan, so that a reader can weigh its forecast against them.
// They are shown, never used: no forecast reads them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/catalog.hpp"

namespace flopcast {

struct Architecture;

struct PlannedRun {
  std::string table;  // "training" or "serving"
  const Architecture* model = nullptr;
  const Chip* chip = nullptr;
  Count chips = 1;
  std::string stack;             // Or the serving engine.
  Format format = Format::bf16;  // The training precision, or the served weights'.

  // Other columns of that table, compared by ratio: {"seq_len", 8192}, {"concurrency", 64}.
  std::vector<std::pair<std::string, double>> sizes;
};

struct PublishedRun {
  struct Result {
    std::string column;  // "step_time_s"
    double measured = 0;
    std::optional<double> forecast;  // Of this same run, which the built-in fit has seen.
  };

  std::string id, source, date;  // `source` is a link.
  std::string model, chip, stack, format;
  Count chips = 1;
  std::vector<std::pair<std::string, double>> sizes;  // Those of the plan's that the row states.
  std::vector<Result> results;
};

// The nearest first, on the same kind of chip, and one for each published table and model.
std::vector<PublishedRun> nearest_runs(const PlannedRun& plan, const Catalog& catalog,
                                       std::size_t most = 3);

}  // namespace flopcast
