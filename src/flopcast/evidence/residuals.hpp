// Forecasts beside their measurements, and the scores and ranges that follow from them.
#pragma once

#include <array>
#include <span>
#include <string>
#include <vector>

#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

// What the fit was denied when it made a forecast.
enum class HeldOut : std::uint8_t { nothing, rows, model, group, chip };

std::string_view name(HeldOut held_out);

struct Residual {
  const TableKind* table = nullptr;
  const Figure* figure = nullptr;
  HeldOut held_out = HeldOut::nothing;
  std::string id, group, model, chip, stack, source;
  std::string family;  // The chip's.
  ChipKind kind = ChipKind::gpu;
  bool fits = true;
  double measured = 0;
  Ranged<double> forecast;

  double error() const { return forecast.value / measured - 1; }
  std::string figure_name() const { return table->name + "/" + figure->column; }
};

// Of the absolute error, as shares. Published groups weigh the same; for kernels, chips do.
struct Score {
  const TableKind* table = nullptr;
  const Figure* figure = nullptr;
  HeldOut held_out = HeldOut::nothing;
  std::string by, name;  // "kind" and "tpu"; also "all", "chip", "stack" and "group".
  Count rows = 0;
  double median = 0, p90 = 0;
  double bias = 0;      // The median signed error.
  double coverage = 0;  // The share of measurements inside their range.
  double fitting = 0;   // The share of rows judged to fit in memory.
};

std::vector<Score> scores(std::span<const Residual> residuals);

// What `confidence` reads, from residuals of forecasts that were held out.
Calibration ranges_from(std::span<const Residual* const> residuals);

// The log spread that holds 80% of these residuals, shrunk towards `expected` where they are few.
double pooled_spread(double expected, const std::vector<const Residual*>& residuals);

// The 80% range of one figure of a case. An exact figure's range is the figure itself.
Ranged<double> with_range(double forecast, const TableKind& table, const Figure& figure,
                          const Calibration& ranges, const Chip* chip, std::string_view stack);

}  // namespace flopcast
