#include <algorithm>

#include "flopcast/core/table.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {
namespace {

using Cells = std::vector<std::pair<std::string, std::string>>;

// Nested objects become dotted columns, and lists stay JSON.
void flatten(const Value& value, const std::string& column, Cells& cells) {
  if (value.kind() == Value::Kind::object) {
    for (std::size_t i = 0; i < value.keys().size(); ++i) {
      flatten(value.items()[i], (column.empty() ? "" : column + ".") + value.keys()[i], cells);
    }
    return;
  }
  if (value.kind() == Value::Kind::text) {
    cells.emplace_back(column, value.text());
    return;
  }
  const std::string json = to_json(value, false);
  cells.emplace_back(column, json == "null" ? "" : json);
}

}  // namespace

std::string to_csv(const Document& document) {
  const std::vector<Value> whole{document.records.empty() ? document.data : Value()};
  const auto& records =
      document.records.empty() ? whole : document.data.at(document.records).items();
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
  for (const Value& record : records) {
    Cells cells;
    flatten(record, "", cells);
    auto& row = rows.emplace_back();
    for (auto& [column, text] : cells) {
      const auto index = static_cast<std::size_t>(
          std::find(columns.begin(), columns.end(), column) - columns.begin());
      if (index == columns.size()) columns.push_back(column);
      row.resize(columns.size());
      row[index] = std::move(text);
    }
  }
  std::string csv = csv_line(columns);
  for (auto& row : rows) {
    row.resize(columns.size());
    csv += csv_line(row);
  }
  return csv;
}

}  // namespace flopcast
