#include "flopcast/catalog/offer_filter.hpp"
#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/report/prices_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  OfferFilter filter{.providers = arguments.words("provider"),
                     .regions = arguments.words("region")};
  for (const char* option : {"name", "chip"}) {
    for (const std::string& name : arguments.words(option)) filter.chips.push_back(name);
  }
  for (const std::string& term : arguments.words("term")) filter.terms.push_back(parse_term(term));
  std::vector<Offer> offers = matching_offers(catalog, filter);
  if (offers.empty()) {
    throw NoAnswer("no price is known for that choice; widen it, or give your own with --prices");
  }
  return prices_report(catalog, std::move(offers), arguments.flag("all") || !filter.chips.empty());
}

}  // namespace

Command prices_command() {
  using enum Option::Kind;
  return {"prices", "List rental prices and their age, or check a file of your own",
          "flopcast prices h100 --term on-demand",
          combined({{{"name", "CHIP", "Show every offer for these chips", positional_list},
                     {"chip", "NAME", "The same, as an option", list},
                     {"provider", "NAME", "Only this provider: gcp, aws, azure ...", list},
                     {"region", "NAME", "Only regions that start so: us, europe-west4", list},
                     {"term", "TERM", "on-demand, spot, flex, 1-year or 3-year", list},
                     {"all", "", "Show every offer", flag}},
                    catalog_options()}),
          run};
}

}  // namespace flopcast
