#include "flopcast/catalog/price_rows.hpp"

#include <fmt/core.h>

namespace flopcast {

void RowWarnings::add(Count line, const std::string& trouble) {
  ++rows_.try_emplace(trouble, Rows{.first_line = line}).first->second.count;
}

std::vector<std::string> RowWarnings::list(const std::string& origin) const {
  std::vector<std::string> warnings;
  for (const auto& [trouble, rows] : rows_) {
    warnings.push_back(fmt::format("{}: {} row(s), from line {}, {}", origin, rows.count,
                                   rows.first_line, trouble));
  }
  return warnings;
}

std::optional<double> price_cell(const Row& row, std::string_view column) {
  const std::string_view text = row.text(column);
  const bool spreadsheet_error = text.starts_with('#');  // #DIV/0!
  if (spreadsheet_error || text.find_first_of("0123456789") == std::string_view::npos) {
    return std::nullopt;
  }
  const double price = row.required_number(column);
  return price > 0 ? std::optional(price) : std::nullopt;
}

}  // namespace flopcast
