#include "flopcast/catalog/offer_filter.hpp"

#include <algorithm>
#include <set>

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// Azure names a region's continent last: "westeurope", "eastus2".
bool lies_in(std::string_view region, std::string_view area) {
  if (region.starts_with(area)) return true;
  for (const std::string_view side : {"north", "south", "east", "west", "central"}) {
    if (region.starts_with(side)) return lies_in(region.substr(side.size()), area);
  }
  return false;
}

// Quotes may have replaced all of a provider's built-in offers; its name is still a known one.
std::vector<std::string> known(const Catalog& catalog, std::string Offer::*member) {
  std::set<std::string> values;
  for (const Catalog* source : {&catalog, &builtin_catalog()}) {
    for (const Offer& offer : source->offers) values.insert(offer.*member);
  }
  values.erase("");
  return {values.begin(), values.end()};
}

}  // namespace

std::vector<Offer> matching_offers(const Catalog& catalog, const OfferFilter& filter) {
  std::set<std::string> chips, providers, regions;
  for (const std::string& name : filter.chips) chips.insert(catalog.chip(name).id);
  const std::vector<std::string> all_providers = known(catalog, &Offer::provider);
  for (const std::string& name : filter.providers) {
    providers.insert(all_providers[choose("provider", provider_id(name), all_providers)]);
  }
  const std::vector<std::string> all_regions = known(catalog, &Offer::region);
  for (const std::string& name : filter.regions) {
    const auto inside = [area = lower(name)](const std::string& r) { return lies_in(r, area); };
    if (std::ranges::none_of(all_regions, inside)) refuse_unknown("region", name, all_regions);
    std::ranges::copy_if(all_regions, std::inserter(regions, regions.end()), inside);
  }

  const auto allows = [](const std::set<std::string>& allowed, const std::string& value) {
    return allowed.empty() || allowed.contains(value);
  };
  std::vector<Offer> offers;
  std::ranges::copy_if(catalog.offers, std::back_inserter(offers), [&](const Offer& offer) {
    return allows(chips, offer.chip) &&
           (allows(providers, offer.provider) || offer.provider == "quote") &&
           (allows(regions, offer.region) || (offer.quoted && offer.region.empty())) &&
           (filter.terms.empty() || std::ranges::count(filter.terms, offer.term) > 0);
  });
  return offers;
}

}  // namespace flopcast
