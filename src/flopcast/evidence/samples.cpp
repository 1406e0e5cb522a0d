#include "flopcast/evidence/samples.hpp"

#include <unistd.h>

#include <algorithm>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

constexpr std::size_t runs_of_rows = 128;  // The units of parallel work.

std::vector<const TableKind*> kinds_named(const std::vector<std::string>& only) {
  std::vector<std::string> known;
  for (const TableKind& kind : table_kinds()) {
    for (const std::string& name : {kind.name, kind.family}) {
      if (std::ranges::find(known, name) == known.end()) known.push_back(name);
    }
  }
  std::vector<std::string> wanted;
  for (const std::string& name : only) wanted.push_back(known[choose("table", name, known)]);
  std::vector<const TableKind*> kinds;
  for (const TableKind& kind : table_kinds()) {
    const auto names_it = [&](const std::string& name) {
      return name == kind.name || name == kind.family;
    };
    if (wanted.empty() ? !kind.on_request : std::ranges::any_of(wanted, names_it))
      kinds.push_back(&kind);
  }
  return kinds;
}

Sample prepare_with(const TableKind& kind, const Row& row, const Setting& setting,
                    Forecaster& forecaster) {
  Sample sample{&kind, &row};
  try {
    sample.prepared = kind.prepare(row, setting);
    sample.forecast = forecaster(sample.prepared);
    ensure(sample.forecast.size() == kind.figures.size(), "a forecast has one value a figure");
  } catch (const UserError& error) {
    sample.error = error.what();
  } catch (const NoAnswer& error) {
    sample.error = error.what();
  }
  return sample;
}

}  // namespace

const TableKind& table_kind(std::string_view name) {
  const auto kind = std::ranges::find(table_kinds(), name, &TableKind::name);
  ensure(kind != table_kinds().end(), "a table kind that the code names is registered");
  return *kind;
}

Measurements parse_measurements(std::string_view text, const std::string& origin) {
  Layouts layouts;
  for (const TableKind& kind : table_kinds()) layouts.push_back(kind.columns);
  Measurements result{.table = parse_table(text, origin, layouts)};
  const auto present = [&](const std::string& column) { return result.table.header->has(column); };
  for (const TableKind& kind : table_kinds()) {
    const bool more_telling =
        result.kind == nullptr || kind.columns.size() > result.kind->columns.size();
    if (more_telling && std::ranges::all_of(kind.columns, present)) result.kind = &kind;
  }
  ensure(result.kind != nullptr, "a header that was accepted has a layout");
  return result;
}

Measurements read_measurements(const std::string& path) {
  return parse_measurements(read_text(path), path);
}

std::optional<Measurements> builtin_measurements(const TableKind& kind) {
  const auto files = builtin_files("measurements/" + kind.name + ".csv");
  if (files.empty()) return std::nullopt;
  return parse_measurements(files.front().text, kind.name + ".csv");
}

std::vector<Measurements> gather_measurements(const std::string& folder,
                                              const std::vector<std::string>& only) {
  if (!folder.empty() && access((folder + "/.").c_str(), F_OK) != 0) {
    refuse("there is no folder of tables at {}", folder);
  }
  std::vector<Measurements> tables;
  for (const TableKind* kind : kinds_named(only)) {
    const std::string path = fmt::format("{}/{}.csv", folder, kind->name);
    if (!folder.empty() && access(path.c_str(), F_OK) == 0) {
      tables.push_back(read_measurements(path));
    } else if (auto builtin = builtin_measurements(*kind)) {
      tables.push_back(std::move(*builtin));
    }
  }
  if (tables.empty()) {
    refuse("no table is built in for {}. Name the folder that holds it with --tables", join(only));
  }
  return tables;
}

std::string Sample::id() const {
  const std::string_view own = row->text("id");
  return own.empty() ? fmt::format("line {}", row->line) : std::string(own);
}

std::string Sample::group() const {
  const std::string_view own = row->text("group");
  return own.empty() ? row->header->origin : std::string(own);
}

std::string Sample::weighed_with() const {
  return kind->level == Level::kernel ? prepared.chip : group();
}

std::optional<double> Sample::measured(std::size_t figure) const {
  const std::string& column = kind->figures[figure].column;
  const std::optional<double> value = row->number(column);
  if (value && *value <= 0) row->refuse_cell(column, "must be more than zero, or left empty");
  return value;
}

std::vector<double> Forecaster::operator()(const Case& prepared) {
  std::string scopes = prepared.chip;
  for (const FitScope& fitted : prepared.scopes) scopes += " " + fitted.scope;
  return prepared.forecast(by_scopes_.try_emplace(scopes, *calibration_).first->second);
}

Sample prepare_sample(const TableKind& kind, const Row& row, const Setting& setting) {
  Forecaster forecaster(setting.catalog.calibration);
  return prepare_with(kind, row, setting, forecaster);
}

std::vector<Sample> prepare_samples(std::span<const Measurements> tables, const Setting& setting) {
  std::vector<Sample> samples;
  for (const Measurements& measurements : tables) {
    for (const Row& row : measurements.table.rows) samples.push_back({measurements.kind, &row});
  }
  const std::size_t run = 1 + samples.size() / runs_of_rows;
  parallel_for((samples.size() + run - 1) / run, [&](std::size_t r) {
    Forecaster forecaster(setting.catalog.calibration);
    for (std::size_t i = r * run; i < std::min(samples.size(), (r + 1) * run); ++i) {
      report_progress("Forecasting rows", ratio(static_cast<Count>(i), std::ssize(samples)));
      samples[i] = prepare_with(*samples[i].kind, *samples[i].row, setting, forecaster);
    }
  });
  return samples;
}

}  // namespace flopcast
