#include "flopcast/report/predict_report.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

Value number(double value, const Figure& figure) {
  return figure.noise == 0 ? Value(std::llround(value)) : Value(value);
}

Value record(const TableKind& kind, const Prediction& prediction) {
  Value result = Value::object({{"id", prediction.id}});
  for (std::size_t f = 0; f < kind.figures.size(); ++f) {
    const Figure& figure = kind.figures[f];
    const auto& range = prediction.figures[f];
    result.append(figure.column, range ? number(range->value, figure) : Value());
    result.append(figure.column + "_low", range ? number(range->low, figure) : Value());
    result.append(figure.column + "_high", range ? number(range->high, figure) : Value());
  }
  result.append("fits", prediction.error.empty() ? Value(prediction.fits ? "yes" : "no") : Value());
  result.append("error", prediction.error);
  return result;
}

std::vector<std::string> cells(const TableKind& kind, const Prediction& prediction) {
  std::vector<std::string> row{prediction.id};
  for (std::size_t f = 0; f < kind.figures.size(); ++f) {
    const auto& range = prediction.figures[f];
    if (kind.figures[f].noise == 0) {
      row.push_back(range ? show_count(std::llround(range->value)) : "");
      continue;
    }
    row.push_back(range ? show_figure(range->value) : "");
    row.push_back(range ? show_figure(range->low) + " to " + show_figure(range->high) : "");
  }
  row.emplace_back(prediction.fits ? "yes" : "no");
  return row;
}

}  // namespace

Document predict_report(const TableKind& kind, const std::vector<Prediction>& predictions) {
  Grid grid{.columns = {"id"}};
  for (const Figure& figure : kind.figures) {
    grid.columns.push_back(figure.column);
    if (figure.noise > 0) grid.columns.emplace_back("80% range");
  }
  grid.columns.emplace_back("fits");
  Notes errors{"Rows without a forecast"};
  Value records = Value::array();
  for (const Prediction& prediction : predictions) {
    records.push(record(kind, prediction));
    if (prediction.error.empty()) {
      grid.rows.push_back(cells(kind, prediction));
    } else {
      errors.items.push_back(prediction.id + ": " + prediction.error);
    }
  }

  Document document{.title = fmt::format("Forecasts for a {} table", kind.name), .records = "rows"};
  document.data.append("table", kind.name).append("rows", std::move(records));
  if (!grid.rows.empty()) document.blocks.emplace_back(std::move(grid));
  if (!errors.items.empty()) {
    document.warnings.push_back(fmt::format("{} of {} rows have no forecast; each says why",
                                            errors.items.size(), predictions.size()));
    document.blocks.emplace_back(std::move(errors));
  }
  return document;
}

}  // namespace flopcast
