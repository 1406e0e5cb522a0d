// What the readers of quotes and of SkyPilot's files share.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/table.hpp"

namespace flopcast {

// One warning for each kind of trouble, however many rows have it.
class RowWarnings {
 public:
  // `trouble` completes "N row(s) ...".
  void add(Count line, const std::string& trouble);
  std::vector<std::string> list(const std::string& origin) const;

 private:
  struct Rows {
    Count first_line = 0, count = 0;
  };
  std::map<std::string, Rows> rows_;
};

// Nothing for an empty cell, for words such as "TBD", and for zero or less.
std::optional<double> price_cell(const Row& row, std::string_view column);

// Outside this range of dollars a chip-hour, a figure is a placeholder such as 0.01 or 999.
constexpr bool is_believable_price(double price) { return price > 0.01 && price < 200; }

}  // namespace flopcast
