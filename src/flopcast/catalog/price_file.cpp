#include "flopcast/catalog/price_file.hpp"

#include <algorithm>
#include <map>

#include "flopcast/catalog/date.hpp"
#include "flopcast/catalog/skypilot.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/parse.hpp"

namespace flopcast {
namespace {

std::string_view either(const Row& row, std::string_view column, std::string_view other) {
  return row.header->has(column) ? row.text(column) : row.text(other);
}

// PCIe cards are rented singly, TPUs by the board of four, and others by the server.
Count usual_instance(const Chip& chip) {
  if (chip.interconnect.topology == Topology::pcie) return 1;
  return chip.kind == ChipKind::tpu ? std::min<Count>(4, chip.chips_per_host) : chip.chips_per_host;
}

class QuoteReader {
 public:
  explicit QuoteReader(const Catalog& known) : known_(known) {}

  void read(const Row& row) {
    if (const std::string label = row.word("chip"); label == "total" || label == "average") return;
    if (row.text("chip").empty()) row.refuse_cell("chip", "is empty; name the chip");
    const Chip& chip = chip_of(row);
    const auto price = price_cell(row, "usd_per_chip_hour");
    if (!price || !is_believable_price(*price)) {
      warnings_.add(row.line, "have no price, or a placeholder for one, and are left out");
      return;
    }
    if (const auto host = row.text("includes_host");
        !host.empty() && !parse_flag(host, row.where() + ", includes_host")) {
      warnings_.add(row.line, "exclude the host and are left out; add its share to the price");
      return;
    }
    const std::string_view provider = either(row, "provider", "cloud");
    offers_.push_back({
        .chip = chip.id,
        .provider = provider.empty() ? "quote" : provider_id(provider),
        .region = row.word("region"),
        .instance = std::string(row.text("instance")),
        .term = term_of(row),
        .chips_per_instance = instance_of(row, chip),
        .scale_out = network_of(row, chip),
        .price = *price * unit::usd_per_hour,
        .date = date_of(row),
        .source = std::string(row.text("source")),
    });
  }

  PriceList finish(const std::string& origin) {
    return {std::move(offers_), warnings_.list(origin)};
  }

 private:
  template <class Read>
  static auto at_line(const Row& row, Read read) {
    try {
      return read();
    } catch (const UserError& error) {
      refuse("{}: {}", row.where(), error.what());
    }
  }

  const Chip& chip_of(const Row& row) {
    const Chip*& chip = chips_[std::string(row.text("chip"))];
    if (chip == nullptr) chip = at_line(row, [&] { return &known_.chip(row.text("chip")); });
    return *chip;
  }

  static Term term_of(const Row& row) {
    const std::string_view term = row.text("term");
    return term.empty() ? Term::on_demand : at_line(row, [&] { return parse_term(term); });
  }

  static Count instance_of(const Row& row, const Chip& chip) {
    const Count chips = row.count("chips_per_instance").value_or(usual_instance(chip));
    if (chips > 1'000'000) row.refuse_cell("chips_per_instance", "is over the limit of a million");
    return chips;
  }

  static Bandwidth network_of(const Row& row, const Chip& chip) {
    if (row.word("scaleout_gbps") == "none") return {};
    const auto gbps = row.number("scaleout_gbps");
    if (!gbps) return chip.scale_out;
    if (*gbps != 0 && (*gbps < 0.01 || *gbps > 1e5)) {
      row.refuse_cell("scaleout_gbps", "must be Gbit/s a chip, or 0 for no network");
    }
    return *gbps * unit::Gbit_per_s;
  }

  std::string date_of(const Row& row) {
    const std::string_view text = either(row, "as_of", "date");
    if (text.empty()) return "";
    const auto [entry, is_new] = dates_.try_emplace(std::string(text));
    if (is_new) entry->second = read_date(text).value_or("");
    if (entry->second.empty()) {
      warnings_.add(row.line, "have an unclear date and are shown as undated; write YYYY-MM-DD");
    }
    return entry->second;
  }

  const Catalog& known_;
  std::map<std::string, const Chip*> chips_;
  std::map<std::string, std::string> dates_;
  std::vector<Offer> offers_;
  RowWarnings warnings_;
};

// SkyPilot's Azure file ends some rows with this one cell, unquoted.
std::string without_stray_commas(std::string_view text) {
  constexpr std::string_view generations = "V1,V2";
  std::string mended(text);
  for (std::size_t at = 0; (at = mended.find(generations, at)) != std::string::npos;) {
    mended[at += 2] = ' ';
  }
  return mended;
}

}  // namespace

PriceList parse_prices(std::string_view text, const std::string& origin, const Catalog& known) {
  QuoteReader quotes(known);
  SkyPilotReader skypilot(origin, known);
  Count rows = 0;
  const Layouts layouts{{"chip", "usd_per_chip_hour"},
                        {"InstanceType", "AcceleratorName", "AcceleratorCount", "Price"}};
  const auto is_quotes = [](const TableHeader& header) { return header.has("usd_per_chip_hour"); };
  const auto header =
      for_each_row(without_stray_commas(text), origin, layouts, [&](const Row& row) {
        ++rows;
        is_quotes(*row.header) ? quotes.read(row) : skypilot.read(row);
      });
  if (rows == 0) refuse("{} has a header but no prices; add a row for each quote", origin);
  PriceList list = is_quotes(*header) ? quotes.finish(origin) : skypilot.finish();
  if (list.offers.empty()) list.warnings.push_back(origin + " gives no price that can be used");
  return list;
}

}  // namespace flopcast
