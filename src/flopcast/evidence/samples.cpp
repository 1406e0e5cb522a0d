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
    if (wanted.empty() || std::ranges::any_of(wanted, names_it)) kinds.push_back(&kind);
  }
  return kinds;
}

}  // namespace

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

Sample prepare_sample(const TableKind& kind, const Row& row, const Setting& setting) {
  Sample sample{&kind, &row};
  try {
    sample.prepared = kind.prepare(row, setting);
    Trial trial(setting.catalog.calibration);
    sample.forecast = sample.prepared.forecast(trial);
    ensure(sample.forecast.size() == kind.figures.size(), "a forecast has one value a figure");
  } catch (const UserError& error) {
    sample.error = error.what();
  } catch (const NoAnswer& error) {
    sample.error = error.what();
  }
  return sample;
}

std::vector<Sample> prepare_samples(std::span<const Measurements> tables, const Setting& setting) {
  std::vector<Sample> samples;
  for (const Measurements& measurements : tables) {
    for (const Row& row : measurements.table.rows) samples.push_back({measurements.kind, &row});
  }
  parallel_for(samples.size(), [&](std::size_t i) {
    report_progress("Forecasting rows",
                    static_cast<double>(i) / static_cast<double>(samples.size()));
    samples[i] = prepare_sample(*samples[i].kind, *samples[i].row, setting);
  });
  return samples;
}

}  // namespace flopcast
