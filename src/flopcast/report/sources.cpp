#include "flopcast/report/sources.hpp"

#include <algorithm>

#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

const std::string* text_at(const Value& record, std::string_view key) {
  const Value* value = record.find(key);
  return value != nullptr && value->kind() == Value::Kind::text ? &value->text() : nullptr;
}

void collect_records(const Value& value, std::vector<const Value*>& records) {
  if (text_at(value, "chip") != nullptr && value.find("reason") == nullptr) {
    records.push_back(&value);
  }
  for (const Value& item : value.items()) collect_records(item, records);
}

// A record that leaves the term or the region open rests on the offers of each.
bool is_offer_of(const Value& record, const Offer& offer) {
  const auto agrees = [&](std::string_view key, std::string_view offered) {
    const std::string* stated = text_at(record, key);
    return stated == nullptr || *stated == offered;
  };
  return text_at(record, "price_date") != nullptr && agrees("chip", offer.chip) &&
         agrees("provider", offer.provider) && agrees("region", offer.region) &&
         agrees("instance", offer.instance) && agrees("term", name(offer.term));
}

Grid prices_of(const std::vector<const Value*>& records, const Catalog& catalog) {
  Grid grid{"Prices", {"chip", "provider", "region", "term", "a chip-hour", "date", "source"}};
  for (const Offer& offer : catalog.offers) {
    const auto uses = [&](const Value* record) { return is_offer_of(*record, offer); };
    if (std::ranges::none_of(records, uses)) continue;
    grid.rows.push_back({offer.chip, offer.provider, offer.region, std::string(name(offer.term)),
                         show(offer.price * unit::hour), offer.date,
                         offer.source.empty() && offer.quoted ? "your quote" : offer.source});
  }
  return grid;
}

Grid figures_of(const std::vector<const Value*>& records, const Catalog& catalog) {
  Grid grid{"Chips: peak rates, memory and power", {"chip", "figures", "basis", "source"}};
  for (const Chip& chip : catalog.chips) {
    const auto names = [&](const Value* record) { return *text_at(*record, "chip") == chip.id; };
    if (std::ranges::none_of(records, names)) continue;
    for (const auto& [field, source, basis] : chip.sources) {
      const auto starts = [&field = field](const char* start) { return field.starts_with(start); };
      if (!starts("peak_") && !starts("memory_") && !starts("power_limit")) continue;
      auto* last = grid.rows.empty() ? nullptr : &grid.rows.back();
      if (last != nullptr && last->front() == chip.id && last->back() == source) {
        (*last)[1] += ", " + field;
      } else {
        grid.rows.push_back({chip.id, field, std::string(name(basis)), source});
      }
    }
  }
  return grid;
}

}  // namespace

Sources sources_of(const Value& data, const Catalog& catalog) {
  std::vector<const Value*> records;
  collect_records(data, records);
  return {prices_of(records, catalog), figures_of(records, catalog)};
}

}  // namespace flopcast
