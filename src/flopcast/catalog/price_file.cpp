#include "flopcast/catalog/price_file.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/table.hpp"

namespace flopcast {

PriceList parse_prices(std::string_view text, const std::string& origin, const Catalog& known) {
  PriceList list;
  for_each_row(text, origin, {{"chip", "usd_per_chip_hour"}}, [&](const Row& row) {
    const Chip& chip = known.chip(row.text("chip"));
    const double price = row.number("usd_per_chip_hour").value_or(0);
    if (price <= 0) {
      list.warnings.push_back(row.where() + " has no price and is left out");
      return;
    }
    const auto gbps = row.number("scaleout_gbps");
    list.offers.push_back({
        .chip = chip.id,
        .provider = row.text("provider").empty() ? "quote" : provider_id(row.text("provider")),
        .region = row.word("region"),
        .instance = std::string(row.text("instance")),
        .term = row.text("term").empty() ? Term::on_demand : parse_term(row.text("term")),
        .chips_per_instance = row.count("chips_per_instance").value_or(chip.chips_per_host),
        .scale_out = gbps ? *gbps * unit::Gbit_per_s : chip.scale_out,
        .price = price * unit::usd_per_hour,
        .date = std::string(row.text("as_of")),
        .source = std::string(row.text("source")),
    });
  });
  return list;
}

}  // namespace flopcast
