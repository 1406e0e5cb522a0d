#include "flopcast/report/measure_report.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

using Rows = std::vector<const Value*>;

double miss(const Value& row, std::string_view forecast) {
  return std::abs(row.at(forecast).number() / row.at("measured").number() - 1);
}

double median_miss(const Rows& rows, std::string_view forecast) {
  std::vector<double> misses;
  for (const Value* row : rows) misses.push_back(miss(*row, forecast));
  std::ranges::sort(misses);
  return (misses[misses.size() / 2] + misses[(misses.size() - 1) / 2]) / 2;
}

std::string against(Seconds forecast, Seconds measured) {
  return fmt::format("{} ({:+.0f}%)", show(forecast), 100 * (forecast / measured - 1));
}

void add_kernels(const Value& kernels, Document& document) {
  std::map<std::string, Rows> by_table;  // An id opens with its table's name.
  for (const Value& row : kernels.items()) {
    const std::string& id = row.at("id").text();
    by_table[id.substr(0, id.find('-'))].push_back(&row);
  }
  Grid grid{"Kernels: median error of the forecast",
            {"table", "rows", "before", "after", "furthest after", "measured", "forecast"}};
  Value tables = Value::array();
  for (const auto& [table, rows] : by_table) {
    const double before = median_miss(rows, "before"), after = median_miss(rows, "after");
    const Value& worst =
        **std::ranges::max_element(rows, {}, [](const Value* row) { return miss(*row, "after"); });
    const Seconds measured = worst.at("measured").number() * unit::us;
    grid.rows.push_back({table, show_count(std::ssize(rows)), show_percent(before),
                         show_percent(after),
                         worst.at("id").text().substr(table.size()).erase(0, 1), show(measured),
                         against(worst.at("after").number() * unit::us, measured)});
    tables.push(Value::object({{"table", table},
                               {"rows", rows.size()},
                               {"median_error_before", before},
                               {"median_error_after", after}}));
  }
  document.blocks.emplace_back(std::move(grid));
  document.blocks.emplace_back(Paragraph{
      "\"After\" is on the rows that were fitted to; --format csv lists them all. Functions of "
      "your own (--function) are never fitted to, so they are the fair test."});
  document.data.append("tables", std::move(tables)).append("rows", kernels);
}

void add_functions(const std::vector<MeasuredFunction>& functions, Document& document) {
  Grid grid{"Your functions", {"function", "measured", "forecast before", "forecast after"}};
  Value records = Value::array();
  for (const auto& [name, measured, before, after] : functions) {
    grid.rows.push_back(
        {name, show(measured), against(before, measured), against(after, measured)});
    records.push(Value::object({{"function", name},
                                {"measured_s", measured.value()},
                                {"before_s", before.value()},
                                {"after_s", after.value()}}));
  }
  if (!functions.empty()) document.blocks.emplace_back(std::move(grid));
  document.data.append("functions", std::move(records));
}

void add_sustained(const std::vector<SustainedRun>& runs, Document& document) {
  Grid grid{"A large matmul, sustained", {"format", "rate", "power", "clock"}};
  Value records = Value::array();
  for (const auto& [format, rate, watts, clock] : runs) {
    grid.rows.push_back({format, show(rate), watts ? show(Watts(*watts)) : "not reported",
                         clock ? show_figure(*clock) + " MHz" : "not reported"});
    records.push(Value::object({{"format", format},
                                {"flops_per_s", rate.value()},
                                {"watts", watts},
                                {"clock_mhz", clock}}));
  }
  if (!runs.empty()) document.blocks.emplace_back(std::move(grid));
  document.data.append("sustained", std::move(records));
}

}  // namespace

Document measure_report(const Measurement& measurement) {
  Document document{.title = "Measured on " + measurement.chip, .records = "rows"};
  document.blocks.emplace_back(
      Headline{fmt::format("The tables and their fit are in {}.", measurement.folder)});
  document.data.append("chip", measurement.chip).append("options", measurement.options);
  add_kernels(measurement.kernels, document);
  add_functions(measurement.functions, document);
  add_sustained(measurement.sustained, document);
  document.blocks.emplace_back(Verbatim{"To use the fit, add to any command", measurement.options});
  return document;
}

}  // namespace flopcast
