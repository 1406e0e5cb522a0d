// Price lists: the built-in one and the user's quotes. docs/catalogue.md gives the format.
#pragma once

#include "flopcast/catalog/catalog.hpp"

namespace flopcast {

struct PriceList {
  std::vector<Offer> offers;
  std::vector<std::string> warnings;  // Rows that were left out, and why.
};

PriceList parse_prices(std::string_view text, const std::string& origin, const Catalog& known);

}  // namespace flopcast
