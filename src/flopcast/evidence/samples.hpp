// Measurement tables, told apart by their headers, and their rows made ready to forecast.
#pragma once

#include <string>
#include <vector>

#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

struct Measurements {
  const TableKind* kind = nullptr;
  Table table;
};

const TableKind& table_kind(std::string_view name);

Measurements parse_measurements(std::string_view text, const std::string& origin);
Measurements read_measurements(const std::string& path);

// The published table of this kind, if the project carries one.
std::optional<Measurements> builtin_measurements(const TableKind& kind);

// A table for every kind that has one: <folder>/<name>.csv, or else the built-in one. `only` names
// the tables or families wanted; empty is all.
std::vector<Measurements> gather_measurements(const std::string& folder,
                                              const std::vector<std::string>& only);

struct Sample {
  const TableKind* kind = nullptr;
  const Row* row = nullptr;  // Its table must outlive the sample.
  Case prepared;
  std::vector<double> forecast;  // With the setting's calibration; one a figure, NaN for none.
  std::string error;             // Why there is no forecast.

  std::string id() const;  // The row's own, or else its line.
  std::string group() const;

  // The rows that together weigh one: a kernel table's chip, or a published table.
  std::string weighed_with() const;

  // Nothing for an empty cell; refuses any other that is not a positive number.
  std::optional<double> measured(std::size_t figure) const;
};

// Forecasts many cases with one calibration, on one thread, building what they share once.
class Forecaster {
 public:
  explicit Forecaster(const Calibration& calibration) : calibration_(&calibration) {}
  std::vector<double> operator()(const Case& prepared);

 private:
  const Calibration* calibration_;
  std::map<std::string, Trial> by_scopes_;
};

// A row that cannot be forecast gets its `error`. No measured cell is read.
Sample prepare_sample(const TableKind& kind, const Row& row, const Setting& setting);
std::vector<Sample> prepare_samples(std::span<const Measurements> tables, const Setting& setting);

}  // namespace flopcast
