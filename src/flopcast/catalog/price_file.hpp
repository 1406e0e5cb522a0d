// Price lists: the built-in one, quotes and SkyPilot files. docs/catalogue.md gives the formats.
#pragma once

#include "flopcast/catalog/catalog.hpp"

namespace flopcast {

struct PriceList {
  std::vector<Offer> offers;
  std::vector<std::string> warnings;  // Rows that were left out, and why.
};

PriceList parse_prices(std::string_view text, const std::string& origin, const Catalog& known);

}  // namespace flopcast
