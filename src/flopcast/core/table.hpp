// Tables as spreadsheets and people save them: commas, semicolons, tabs or bars, any letter case
// in the header, titles above it, and empty rows. Every table file is read here.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopcast/core/count.hpp"

namespace flopcast {

struct TableHeader {
  std::string origin;
  char separator = ',';
  std::vector<std::string> names;         // As written.
  std::vector<std::string> folded_names;  // See `folded`: "Chip Count" matches chip_count.

  std::optional<std::size_t> find(std::string_view column) const;
  bool has(std::string_view column) const { return find(column).has_value(); }
};

// A row's cells are trimmed. A column that the table lacks reads as an empty cell.
struct Row {
  std::shared_ptr<const TableHeader> header;
  Count line = 0;
  std::vector<std::string> cells;

  std::string_view text(std::string_view column) const;
  std::string word(std::string_view column) const;  // In lower case.
  std::optional<double> number(std::string_view column) const;
  std::optional<Count> count(std::string_view column, Count least = 1) const;
  double required_number(std::string_view column) const;
  Count required_count(std::string_view column, Count least = 1) const;

  // By position, for tables of millions of rows.
  std::optional<double> number(std::size_t column) const;
  std::optional<Count> count(std::size_t column, Count least = 1) const;

  std::string where() const;  // "prices.csv, line 7"
  [[noreturn]] void refuse_cell(std::string_view column, std::string_view problem) const;
};

struct Table {
  std::shared_ptr<const TableHeader> header;
  std::vector<Row> rows;
};

// The header is the first row that has every column of one of the layouts.
using Layouts = std::vector<std::vector<std::string>>;

Table parse_table(std::string_view text, std::string origin, const Layouts& layouts);
Table read_table(const std::string& path, const Layouts& layouts);

// Visits the rows without keeping them.
std::shared_ptr<const TableHeader> for_each_row(std::string_view text, std::string origin,
                                                const Layouts& layouts,
                                                const std::function<void(const Row&)>& visit);

// One line of CSV. Text that a spreadsheet would run as a formula is led by an apostrophe.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace flopcast
