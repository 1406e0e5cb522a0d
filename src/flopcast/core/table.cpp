#include "flopcast/core/table.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr Count title_rows_limit = 200;
constexpr std::size_t columns_limit = 2000;
constexpr std::size_t kept_cells_limit = 20'000'000;  // Of a table that is held whole.

// RFC 4180 records, with their line numbers.
struct Records {
  std::string_view rest;
  char separator;
  Count line = 1;
  const char* fault = nullptr;

  bool next(std::vector<std::string>& cells) {
    if (rest.empty()) return false;
    std::size_t used = 0;
    for (bool more = true; more && fault == nullptr; more = take_delimiter()) {
      if (used == columns_limit) fault = "has more than the limit of 2,000 columns";
      if (used == cells.size()) cells.emplace_back();
      read_cell(cells[used++]);
    }
    cells.resize(used);
    return fault == nullptr;
  }

  void read_cell(std::string& cell) {
    cell.clear();
    while (rest.starts_with(' ')) rest.remove_prefix(1);
    const bool quoted = rest.starts_with('"');
    while (rest.starts_with('"')) {
      const std::size_t close = rest.find('"', 1);
      if (close == std::string_view::npos) {
        fault = "opens a quotation that never closes";
        return;
      }
      cell += rest.substr(1, close - 1);
      rest.remove_prefix(close + 1);
      if (rest.starts_with('"')) cell += '"';
    }
    std::size_t end = 0;
    while (end < rest.size() && rest[end] != separator && rest[end] != '\n' && rest[end] != '\r')
      ++end;
    if (quoted) line += std::count(cell.begin(), cell.end(), '\n');
    cell += trim(rest.substr(0, end));
    if (quoted) cell = std::string(trim(cell));
    rest.remove_prefix(end);
  }

  // Whether the record goes on.
  bool take_delimiter() {
    if (rest.empty()) return false;
    const bool more = rest.front() == separator;
    rest.remove_prefix(rest.starts_with("\r\n") ? 2 : 1);
    if (!more) ++line;
    return more;
  }
};

std::vector<std::string> missing_columns(const TableHeader& header,
                                         const std::vector<std::string>& layout) {
  std::vector<std::string> missing;
  for (const std::string& column : layout) {
    if (!header.has(column)) missing.push_back(column);
  }
  return missing;
}

void refuse_repeats(const TableHeader& header) {
  for (std::size_t i = 0; i < header.names.size(); ++i) {
    if (header.folded_names[i].empty() || header.find(header.names[i]) == i) continue;
    refuse("{}: the column '{}' appears twice; remove one", header.origin, header.names[i]);
  }
}

// Fills in the header and returns the records after it.
Records find_header(std::string_view text, const Layouts& layouts, TableHeader& header) {
  std::vector<std::string> least_missing = layouts.front();
  std::size_t most_found = 0;
  for (const char separator : {',', ';', '\t', '|'}) {
    Records records{text, separator};
    header.separator = separator;
    while (records.line <= title_rows_limit && records.next(header.names)) {
      header.folded_names.clear();
      for (const std::string& name : header.names) header.folded_names.push_back(folded(name));
      for (const auto& layout : layouts) {
        auto missing = missing_columns(header, layout);
        if (missing.empty()) return records;
        if (layout.size() - missing.size() <= most_found) continue;
        most_found = layout.size() - missing.size();
        least_missing = std::move(missing);
      }
    }
  }
  if (trim(text).empty()) refuse("{} is empty", header.origin);
  if (text.find('\0') != std::string_view::npos) {
    refuse("{}: this is not UTF-8 text. Save the file as CSV in UTF-8", header.origin);
  }
  refuse("{}: {} {}", header.origin,
         most_found > 0 ? "the header lacks the column(s)" : "no header row has the column(s)",
         join(least_missing));
}

// Where commas do not separate cells they may be decimal: 2,5 or 1.234,5. But 1,234 could be
// either.
std::string with_decimal_point(const Row& row, std::size_t column) {
  std::string cell = row.cells[column];
  const std::size_t comma = cell.rfind(',');
  if (comma == std::string::npos || cell.find('.', comma) != std::string::npos) return cell;
  if (cell.find(',') != comma) return cell;
  const std::size_t digits_end =
      std::min(cell.find_first_not_of("0123456789", comma + 1), cell.size());
  const std::string_view whole = std::string_view(cell).substr(0, comma);
  const bool could_group = digits_end == comma + 4 && whole != "0" && whole.size() <= 3;
  if (could_group && row.header->separator == ',') return cell;
  if (could_group) {
    row.refuse_cell(row.header->names[column],
                    "could have a decimal or a thousands comma; write a decimal point or no comma");
  }
  std::erase(cell, '.');
  std::replace(cell.begin(), cell.end(), ',', '.');
  return cell;
}

// 8.192 or 1.048.576, which have thousands points wherever commas are decimal.
bool may_have_thousands_points(const Row& row, std::string_view cell) {
  if (row.header->separator == ',' || cell.size() < 5 || cell[0] == '0' || cell[0] == '.')
    return false;
  for (std::size_t i = 0; i < cell.size(); ++i) {
    const bool point = (cell.size() - i) % 4 == 0;
    if (point ? cell[i] != '.' : cell[i] < '0' || cell[i] > '9') return false;
  }
  return true;
}

bool has_decimal_comma(const Row& row) {
  return std::ranges::any_of(row.cells, [](std::string cell) {
    const std::size_t comma = cell.find(',');
    if (comma == std::string::npos || cell.size() == comma + 4) return false;
    cell[comma] = '.';
    return to_number(cell).has_value();
  });
}

// The cell's number if its points mark thousands. That shows in a second point, in a decimal comma
// on the same row, or in a count that would otherwise have a fraction.
std::optional<double> with_thousands_points(const Row& row, std::size_t column, bool is_count) {
  if (!may_have_thousands_points(row, row.cells[column])) return std::nullopt;
  std::string digits = row.cells[column];
  if (std::erase(digits, '.') > 1 || has_decimal_comma(row)) return to_number(digits);
  if (!is_count) return std::nullopt;
  if (!digits.ends_with("000")) return to_number(digits);
  row.refuse_cell(row.header->names[column],
                  "could have a decimal or a thousands point; write it without one");
}

// A comment, or the fence or rule of a table that was copied from Markdown.
bool is_decoration(const std::vector<std::string>& cells) {
  const auto is_rule = [](std::string_view cell) {
    return cell.find_first_not_of("-:") == cell.npos;
  };
  return cells.front().starts_with("# ") || cells.front().starts_with("```") ||
         (cells.back().size() >= 3 && std::ranges::all_of(cells, is_rule));
}

std::string place(const Row& row, std::size_t column) {
  return row.where() + ", " + row.header->names[column];
}

}  // namespace

std::optional<std::size_t> TableHeader::find(std::string_view column) const {
  const auto found = std::find(folded_names.begin(), folded_names.end(), folded(column));
  if (found == folded_names.end()) return std::nullopt;
  return static_cast<std::size_t>(found - folded_names.begin());
}

std::string_view Row::text(std::string_view column) const {
  const auto index = header->find(column);
  return index ? std::string_view(cells[*index]) : std::string_view();
}

std::string Row::word(std::string_view column) const { return lower(text(column)); }

std::optional<double> Row::number(std::size_t column) const {
  if (cells[column].empty()) return std::nullopt;
  if (const auto grouped = with_thousands_points(*this, column, false)) return grouped;
  if (const auto plain = to_number(cells[column])) return plain;
  return parse_number(with_decimal_point(*this, column), place(*this, column));
}

std::optional<Count> Row::count(std::size_t column, Count least) const {
  if (cells[column].empty()) return std::nullopt;
  if (const auto grouped = with_thousands_points(*this, column, true)) {
    return parse_count(fmt::format("{}", *grouped), place(*this, column), least);
  }
  if (const auto plain = to_number(cells[column]); plain && *plain < 1e15 && *plain >= 0) {
    const auto whole = static_cast<Count>(*plain);
    if (static_cast<double>(whole) == *plain && whole >= least) return whole;
  }
  return parse_count(with_decimal_point(*this, column), place(*this, column), least);
}

std::optional<double> Row::number(std::string_view column) const {
  const auto index = header->find(column);
  return index ? number(*index) : std::nullopt;
}

std::optional<Count> Row::count(std::string_view column, Count least) const {
  const auto index = header->find(column);
  return index ? count(*index, least) : std::nullopt;
}

double Row::required_number(std::string_view column) const {
  if (const auto found = number(column)) return *found;
  refuse_cell(column, "is empty; fill it in");
}

Count Row::required_count(std::string_view column, Count least) const {
  if (const auto found = count(column, least)) return *found;
  refuse_cell(column, "is empty; fill it in");
}

std::string Row::where() const { return fmt::format("{}, line {}", header->origin, line); }

void Row::refuse_cell(std::string_view column, std::string_view problem) const {
  if (text(column).empty()) refuse("{}: {} {}", where(), column, problem);
  refuse("{}: {} '{:.60}' {}", where(), column, text(column), problem);
}

std::shared_ptr<const TableHeader> for_each_row(std::string_view text, std::string origin,
                                                const Layouts& layouts,
                                                const std::function<void(const Row&)>& visit) {
  const auto header = std::make_shared<TableHeader>(TableHeader{.origin = std::move(origin)});
  Records records = find_header(text, layouts, *header);
  refuse_repeats(*header);
  const std::size_t width = header->names.size();
  Row row{.header = header};
  for (row.line = records.line; records.next(row.cells); row.line = records.line) {
    while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
    if (row.cells.empty() || is_decoration(row.cells)) continue;
    if (row.cells.size() > width) {
      refuse("{} has {} cells, but the header has {}. Put quotes around a cell that holds '{}'",
             row.where(), row.cells.size(), width, header->separator);
    }
    row.cells.resize(width);
    if (row.cells != header->names) visit(row);  // Joined files repeat their header.
  }
  if (records.fault != nullptr) refuse("{} {}", row.where(), records.fault);
  return header;
}

Table parse_table(std::string_view text, std::string origin, const Layouts& layouts) {
  Table table;
  table.header = for_each_row(text, std::move(origin), layouts, [&](const Row& row) {
    if (table.rows.size() * row.cells.size() >= kept_cells_limit) {
      refuse("{}: the table passes the limit of 20 million cells; split it", row.where());
    }
    table.rows.push_back(row);
  });
  return table;
}

Table read_table(const std::string& path, const Layouts& layouts) {
  return parse_table(read_text(path), path, layouts);
}

std::string csv_line(const std::vector<std::string>& cells) {
  std::vector<std::string> written;
  for (const std::string& cell : cells) {
    const bool formula = cell.find_first_of("=+-@\t\r") == 0 && !to_number(cell);
    std::string text = formula ? "'" : "";
    for (const char c : printable(cell)) text.append(c == '"' ? 2 : 1, c);
    written.push_back(text.find_first_of(",;\"\n") == std::string::npos ? text : '"' + text + '"');
  }
  return join(written, ",") + '\n';
}

}  // namespace flopcast
