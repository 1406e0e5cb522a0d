#include "flopcast/report/prices_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "flopcast/catalog/date.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

constexpr Count stale_days = 180;

std::string hourly(const Offer& offer) {
  return fmt::format("{:.2f}", offer.price / unit::usd_per_hour);
}

std::string age_cell(const Offer& offer) {
  const auto days = age_in_days(offer.date);
  return days ? show_count(*days) : "-";
}

// The columns are those of a file of quotes, so that the CSV can be edited and handed back.
Value offer_data(const Offer& offer) {
  return Value::object(
      {{"chip", offer.chip},
       {"provider", offer.provider},
       {"region", offer.region},
       {"instance", offer.instance},
       {"term", name(offer.term)},
       {"chips_per_instance", offer.chips_per_instance},
       {"scaleout_gbps", offer.scale_out / unit::Gbit_per_s},
       {"usd_per_chip_hour", std::stod(fmt::format("{:.6f}", offer.price / unit::usd_per_hour))},
       {"as_of", offer.date.empty() ? Value() : offer.date},
       {"age_days", age_in_days(offer.date)},
       {"quoted", offer.quoted},
       {"source", offer.source}});
}

Grid every_offer_grid(const std::vector<Offer>& offers) {
  Grid grid{"",
            {"chip", "term", "$/chip-h", "provider", "region", "instance", "chips", "Gbit/s",
             "date", "days old"}};
  for (const Offer& offer : offers) {
    grid.rows.push_back({offer.chip, std::string(name(offer.term)), hourly(offer),
                         offer.provider + (offer.quoted ? "*" : ""), offer.region, offer.instance,
                         show_count(offer.chips_per_instance),
                         offer.scale_out > Bandwidth{}
                             ? fmt::format("{:g}", offer.scale_out / unit::Gbit_per_s)
                             : "-",
                         offer.date.empty() ? "undated" : offer.date, age_cell(offer)});
  }
  return grid;
}

// `offers` are in order of chip, term and price.
Grid cheapest_grid(const std::vector<Offer>& offers) {
  Grid grid{"",
            {"chip", "on demand", "at", "days old", "dearest", "spot", "flex", "1-year", "3-year"}};
  for (const Offer& offer : offers) {
    if (grid.rows.empty() || grid.rows.back().front() != offer.chip) {
      grid.rows.push_back({offer.chip, "-", "", "-", "-", "-", "-", "-", "-"});
    }
    std::vector<std::string>& row = grid.rows.back();
    if (offer.term == Term::on_demand && row[1] == "-") {
      row[1] = hourly(offer);
      row[2] = offer.provider + (offer.quoted ? "*" : "");
      row[3] = age_cell(offer);
    }
    std::string& cell = row[4 + static_cast<std::size_t>(offer.term)];
    if (offer.term == Term::on_demand || cell == "-") cell = hourly(offer);
  }
  return grid;
}

std::string age_sentence(const std::vector<Offer>& offers) {
  std::vector<std::string> dates;
  for (const Offer& offer : offers) {
    if (!offer.quoted) dates.push_back(offer.date);
  }
  if (dates.empty()) return "All are your own (*).";
  const auto [oldest, newest] = std::ranges::minmax(dates);
  const Count youngest = age_in_days(newest).value_or(0);
  return fmt::format("The built-in ones date from {} to {}, and are {} to {} days old.{}{}", oldest,
                     newest, youngest, age_in_days(oldest).value_or(0),
                     youngest > stale_days ? " That is stale: give today's with --prices." : "",
                     dates.size() < offers.size() ? " Your own are marked *." : "");
}

}  // namespace

Document prices_report(const Catalog& catalog, std::vector<Offer> offers, bool every_offer) {
  std::map<std::string, std::size_t> position;
  for (const Chip& chip : catalog.chips) position.emplace(chip.id, position.size());
  std::ranges::stable_sort(offers, {}, [&](const Offer& offer) {
    return std::tuple(position.at(offer.chip), offer.term, offer.price);
  });
  Value records = Value::array();
  for (const Offer& offer : offers) records.push(offer_data(offer));

  Document document{.title = "Prices", .records = "offers"};
  document.data.append("offers", std::move(records));
  document.blocks.emplace_back(
      Headline{fmt::format("{} offer(s), in dollars a chip-hour with the host included. {}",
                           show_count(std::ssize(offers)), age_sentence(offers))});
  document.blocks.emplace_back(every_offer ? every_offer_grid(offers) : cheapest_grid(offers));
  document.blocks.emplace_back(Paragraph{fmt::format(
      "{} List prices are mostly second-hand, and large contracts pay far less: give your own with "
      "--prices FILE.",
      every_offer ? "Gbit/s is the network between instances; without one, a job stays on one "
                    "instance. --format json gives each price's source."
                  : "Each term shows its cheapest offer, which may be for a single chip. Name a "
                    "chip, or add --all, to see every offer.")});
  return document;
}

}  // namespace flopcast
