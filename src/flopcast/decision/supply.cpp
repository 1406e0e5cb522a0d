#include "flopcast/decision/supply.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <set>

#include "flopcast/catalog/offer_filter.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/device/power.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {
namespace {

constexpr std::array all_terms{Term::on_demand, Term::spot, Term::flex, Term::one_year,
                               Term::three_year};

bool has_trait(const Chip& chip, std::string_view trait) {
  static const Table traits = parse_table(builtin_text("traits.csv"), "traits.csv", {{"lineage"}});
  return std::ranges::any_of(traits.rows, [&](const Row& row) {
    return row.text("trait") == trait && chip.lineage().starts_with(row.text("lineage"));
  });
}

bool same_machines(const Offer& a, const Offer& b) {
  return a.chip == b.chip && a.provider == b.provider && a.region == b.region &&
         a.instance == b.instance && a.chips_per_instance == b.chips_per_instance &&
         a.scale_out == b.scale_out;
}

Supply* find(std::vector<Supply>& supplies, const Offer& offer) {
  const auto found = std::ranges::find_if(
      supplies, [&](const Supply& supply) { return same_machines(supply.offer, offer); });
  return found != supplies.end() ? &*found : nullptr;
}

Supply& find_or_add(std::vector<Supply>& supplies, const Chip& chip, const Offer& offer) {
  Supply* found = find(supplies, offer);
  return found != nullptr ? *found : supplies.emplace_back(Supply{&chip, offer});
}

void add_rented(std::vector<Supply>& supplies, const Scenario& scenario, const Catalog& catalog,
                const std::vector<Offer>& allowed) {
  const Constraints& constraints = scenario.constraints;
  std::vector<std::vector<std::string>> provider_sets{constraints.providers};
  if (std::ranges::count(allowed, scenario.team.provider, &Offer::provider) > 0) {
    provider_sets.push_back({scenario.team.provider});
  }
  for (const std::vector<std::string>& providers : provider_sets) {
    for (const Term term : all_terms) {
      const Market market{.providers = providers, .regions = constraints.regions, .term = term};
      for (const Candidate& one : candidates(catalog, market)) {
        for (const Offer& offer : one.offers) find_or_add(supplies, *one.chip, offer);
      }
    }
  }
}

// The team's own machines, or those of a commitment whose instances the price list does not have.
Offer usual_machines(const Chip& chip, std::string_view provider, Count at_most) {
  const auto largest = static_cast<Count>(std::bit_floor(static_cast<std::size_t>(at_most)));
  return {
      .chip = chip.id,
      .provider = std::string(provider),
      .chips_per_instance = std::min(chip.kind == ChipKind::tpu ? 4 : chip.chips_per_host, largest),
      .scale_out = largest >= chip.chips_per_host ? chip.scale_out : Bandwidth{}};
}

// A commitment is taken to be for its provider's best-connected instances that divide it.
void add_holding(std::vector<Supply>& supplies, const Holding& holding, const Catalog& catalog) {
  const Offer* best = nullptr;
  for (const Offer& offer : catalog.offers) {
    if (offer.chip != holding.chip->id || offer.provider != holding.provider ||
        !offer.region.starts_with(holding.region) ||
        holding.chips % offer.chips_per_instance != 0) {
      continue;
    }
    const auto merit = [](const Offer& one) {
      return std::tuple(one.scale_out, one.chips_per_instance, one.term == Term::on_demand,
                        -one.price.value());
    };
    if (best == nullptr || merit(offer) > merit(*best)) best = &offer;
  }
  Offer machines =
      best != nullptr ? *best : usual_machines(*holding.chip, holding.provider, holding.chips);
  if (best == nullptr) machines.region = holding.region;
  Supply& supply = find_or_add(supplies, *holding.chip, machines);
  supply.holdings.push_back(holding);
  // Where no price is known, the commitment's own stands for its renewal.
  if (best == nullptr && holding.price > DollarRate{}) {
    supply.prices[static_cast<std::size_t>(Term::one_year)] = holding.price;
  }
}

std::optional<Dollars> purchase_price(const Scenario& scenario, const Chip& chip) {
  for (const auto& [priced_chip, price] : scenario.purchase_prices) {
    if (priced_chip == &chip) return price;
  }
  return chip.purchase_price;
}

void add_owned(std::vector<Supply>& supplies, const Scenario& scenario, const Catalog& catalog) {
  for (const Chip& chip : catalog.chips) {
    if (!purchase_price(scenario, chip)) continue;
    find_or_add(supplies, chip, usual_machines(chip, own_premises, chip.chips_per_host));
    if (chip.interconnect.topology == Topology::pcie) {
      find_or_add(supplies, chip, usual_machines(chip, own_premises, 1));
    }
  }
}

// Quotes replace a chip's built-in offers, but those providers still rent it.
std::size_t providers_of(const Chip& chip, const Catalog& catalog) {
  std::set<std::string_view> providers;
  for (const Catalog* source : {&catalog, &builtin_catalog()}) {
    for (const Offer& offer : source->offers) {
      if (offer.chip == chip.id && offer.provider != "quote") providers.insert(offer.provider);
    }
  }
  return providers.size();
}

std::string broken_constraint(const Constraints& constraints, const Catalog& catalog,
                              const Needs& needs, const Chip& chip, Venue venue) {
  constexpr double token_fp64_rate = 1.0 / 16;  // Graphics cards run fp64 at 1/32 or 1/64 of fp32.
  if (venue != Venue::owned && constraints.premises == Premises::on_premises) {
    return chip.kind == ChipKind::tpu ? "the work must stay on-premises, and TPUs are only rented"
                                      : "the work must stay on-premises";
  }
  if (needs.cuda_only && chip.vendor != cuda_vendor) return "CUDA-only code runs only on NVIDIA";
  if (needs.fp64 && chip.peak(Format::fp64) <= chip.vector_peak * token_fp64_rate) {
    return "fp64 is needed, and is missing or slow";
  }
  if (needs.graphics && !has_trait(chip, "graphics")) return "graphics is needed, and is missing";
  if (constraints.multi_cloud && venue != Venue::owned && providers_of(chip, catalog) < 2) {
    return "multi-cloud is needed, and fewer than two listed providers rent such chips";
  }
  return "";
}

bool is_chosen(const Constraints& constraints, const Catalog& catalog, const Chip& chip) {
  return constraints.chips.empty() ||
         std::ranges::any_of(constraints.chips, [&](const std::string& given) {
           const auto found = catalog.find(given);
           return found ? found->chip == &chip : folded(given) == name(chip.kind);
         });
}

std::string why_unsupplied(const Catalog& catalog, const Chip& chip, Venue venue, bool offered) {
  if (venue == Venue::owned) return "no purchase price; give one in [ownership] purchase_usd";
  if (offered) return "no price on the allowed terms";
  return std::ranges::count(catalog.offers, chip.id, &Offer::chip) > 0
             ? "not offered by the allowed providers and regions"
             : "no published rental price; give yours with --prices";
}

}  // namespace

Venue Supply::venue() const {
  if (owned()) return Venue::owned;
  return chip->kind == ChipKind::tpu ? Venue::tpu : Venue::gpu;
}

std::vector<Supply> supplies_for(const Scenario& scenario, const Catalog& catalog) {
  const Constraints& constraints = scenario.constraints;
  const std::vector<Offer> allowed = matching_offers(
      catalog, {.providers = constraints.providers, .regions = constraints.regions});
  std::vector<Supply> supplies;
  if (constraints.premises != Premises::on_premises)
    add_rented(supplies, scenario, catalog, allowed);
  if (constraints.premises != Premises::cloud) add_owned(supplies, scenario, catalog);
  for (const Holding& holding : scenario.holdings) add_holding(supplies, holding, catalog);
  for (const Offer& offer : allowed) {
    Supply* supply = find(supplies, offer);
    if (supply == nullptr) continue;
    auto& price = supply->prices[static_cast<std::size_t>(offer.term)];
    price = std::min(price.value_or(offer.price), offer.price);
    supply->offer.date = std::min(supply->offer.date, offer.date);
  }
  for (Supply& supply : supplies) {
    const Ownership& own = scenario.ownership;
    supply.site = supply.owned() ? Site{own.pue, own.grid_gco2e_per_kwh}
                                 : site_of(supply.offer.provider, supply.offer.region);
    supply.idle_power = PowerModel(*supply.chip, catalog.calibration).idle();
    if (!supply.owned()) continue;
    supply.purchase_price = purchase_price(scenario, *supply.chip);
    const bool priced_by_team = std::ranges::count(scenario.purchase_prices, supply.chip,
                                                   &std::pair<const Chip*, Dollars>::first) > 0;
    supply.one_machine = has_trait(*supply.chip, "desktop") && !priced_by_team;
  }
  return supplies;
}

std::optional<Exclusion> exclusion(const Scenario& scenario, const Catalog& catalog,
                                   const std::vector<Supply>& supplies, const Workload& workload,
                                   const Chip& chip, Venue venue) {
  const Constraints& constraints = scenario.constraints;
  const auto at = [&](Exclusion::Stage stage, std::string reason) {
    return Exclusion{workload.name, &chip, venue, stage, std::move(reason)};
  };
  using enum Exclusion::Stage;
  const std::string broken = broken_constraint(constraints, catalog, workload.needs, chip, venue);
  if (!broken.empty()) return at(constraint, broken);
  if (!is_chosen(constraints, catalog, chip)) return at(choice, "not among the allowed chips");
  bool offered = false;
  for (const Supply& supply : supplies) {
    if (supply.chip != &chip || supply.venue() != venue) continue;
    offered = true;
    const auto priced_on = [&](Term term) { return supply.price(term).has_value(); };
    if (supply.purchase_price || !supply.holdings.empty() ||
        std::ranges::any_of(constraints.terms, priced_on)) {
      return std::nullopt;
    }
  }
  return at(price, why_unsupplied(catalog, chip, venue, offered));
}

std::string why_no_api(const Scenario& scenario, const Workload& workload) {
  const Service* service = workload.service();
  if (service == nullptr || !service->api) return "no API price is given";
  if (scenario.constraints.premises == Premises::on_premises)
    return "the work must stay on-premises";
  const auto& [fp64, graphics, cuda_only] = workload.needs;
  return fp64 || graphics || cuda_only ? "an API runs no code of yours: fp64, graphics or CUDA"
                                       : "";
}

}  // namespace flopcast
