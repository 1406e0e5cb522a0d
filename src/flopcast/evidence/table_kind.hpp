// A layout of measurement table, and how each of its rows becomes a forecast that can be fitted.
// Reading the id, group, source and measured cells is the fitter's job, never a table kind's.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/catalog/fit_scope.hpp"
#include "flopcast/core/table.hpp"

namespace flopcast {

struct Architecture;

// One set of parameter values, shared on one thread by the cases that have the same scopes.
class Trial {
 public:
  explicit Trial(const Calibration& calibration) : calibration_(&calibration) {}
  const Calibration& calibration() const { return *calibration_; }

  // What many cases would otherwise each build: once(chip.id, [&] { return Device(chip, ...); }).
  // A key always stands for the same type.
  template <class Make>
  const auto& once(std::string_view key, Make make) {
    using Made = decltype(make());
    auto found = made_.find(key);
    if (found == made_.end()) found = made_.emplace(key, std::make_shared<Made>(make())).first;
    return *static_cast<const Made*>(found->second.get());
  }

 private:
  const Calibration* calibration_;
  std::map<std::string, std::shared_ptr<void>, std::less<>> made_;
};

// One row, ready to be forecast.
struct Case {
  std::string model, chip, stack;  // `chip` is its id; `stack` is the engine or library.
  std::vector<FitScope> scopes;    // Every parameter listed costs a forecast a row and iteration.
  bool fits = true;                // In memory.
  double weight = 1;               // Zero: scored but never fitted, such as a best case.

  // One value a figure, in its column's unit; NaN where there is none. Called thousands of times,
  // from several threads: whatever the scopes' parameters do not change is done beforehand.
  std::function<std::vector<double>(Trial&)> forecast;
};

// What a row is read against. It outlives the cases, and does not change under them.
struct Setting {
  const Catalog& catalog;  // With the fit so far: earlier families', and this one's last round.
  std::string models;      // The folder of <model>.json; empty for the built-in ones.

  // From that folder or the built-in measurements; any other name is read as a command's MODEL.
  Architecture model(std::string_view name) const;
};

struct Figure {
  std::string column;  // "step_time_s"
  double noise = 0;    // The log error beyond which a row counts less. Zero: exact, no range.
};

enum class Level : std::uint8_t {
  kernel,      // Chips weigh the same; rows are held out at random.
  end_to_end,  // Groups weigh the same; whole models or groups are held out.
};

struct TableKind {
  std::string name;                  // "gemm": the table is gemm.csv.
  std::string family;                // Fitted together, into data/calibration/<family>.toml.
  std::vector<std::string> columns;  // Those that tell this layout from the others; none measured.
  std::vector<Figure> figures;
  Level level = Level::kernel;
  double rows_per_group = 200;  // A group or chip counts as at most this many independent rows.
  int rounds = 1;               // How often rows are prepared afresh with the fit so far.
  bool on_request = false;      // Its rows need files that are not built in: --only must name it.

  // Called from several threads. A UserError or NoAnswer becomes the row's `error`.
  Case (*prepare)(const Row&, const Setting&) = nullptr;
};

// Families are fitted in this order, each on top of those before it.
const std::vector<TableKind>& table_kinds();

}  // namespace flopcast
