#include "flopcast/decision/scenario_file.hpp"

#include <algorithm>
#include <filesystem>

#include "flopcast/catalog/offer_filter.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/decision/workload_fields.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {
namespace {

constexpr std::size_t list_limit = 100;

const Chip* read_chip(const Fields& entry, const Catalog& catalog) {
  const std::string given = entry.text("chip");
  return at_field(entry, "chip", [&] { return &catalog.chip(given); });
}

// A slice name such as v5p-128 gives the count too.
Count read_count(const Fields& entry, const Catalog& catalog, Count least) {
  const auto named = catalog.resolve(entry.text("chip")).chips;
  const Count chips = entry.count("chips", named, least);
  if (named && chips != *named) {
    entry.refuse_field("chips", fmt::format("differs from the slice's {} chips", *named));
  }
  if (chips > chips_limit) entry.refuse_field("chips", "is past the limit of 1,048,576");
  return chips;
}

// A provider must have a price, or a commitment of the team's.
std::string read_provider(const Fields& entry, const Catalog& catalog,
                          const std::vector<Holding>& holdings) {
  const std::string given = entry.text("provider", "");
  const std::string word = folded(given), id = provider_id(given);
  if (word == "own" || word == "onpremises" || word == "onprem") return std::string(own_premises);
  if (id.empty() || std::ranges::count(holdings, id, &Holding::provider) > 0) return id;
  try {
    const std::vector<Offer> offers = matching_offers(catalog, {.providers = {id}});
    const auto same = [&](const Offer& offer) { return folded(offer.provider) == folded(id); };
    const auto found = std::ranges::find_if(offers, same);
    return found != offers.end() ? found->provider : id;
  } catch (const UserError& error) {
    refuse("{}: {} (for another, give its prices with --prices)", entry.where("provider"),
           error.what());
  }
}

Team read_team(const Fields& fields, const Catalog& catalog, const std::vector<Holding>& holdings) {
  fields.allow_only({"framework", "chip", "provider", "cuda_kernels"});
  const std::vector<std::string> frameworks{"pytorch", "jax", "tensorflow"};
  Team team{.provider = read_provider(fields, catalog, holdings),
            .cuda_kernels = fields.count("cuda_kernels", 0, 0)};
  if (team.cuda_kernels > 10'000)
    fields.refuse_field("cuda_kernels", "is past the limit of 10,000");
  if (fields.has("framework")) team.framework = frameworks[fields.choice("framework", frameworks)];
  if (fields.has("chip")) team.chip = read_chip(fields, catalog);
  return team;
}

Constraints read_constraints(const Fields& fields, const Catalog& catalog, bool speaks_of_owning) {
  fields.allow_only({"premises", "chips", "providers", "regions", "terms", "multi_cloud", "fp64",
                     "graphics", "cuda_only"});
  const Premises usual = speaks_of_owning ? Premises::either : Premises::cloud;
  Constraints constraints{
      .premises = static_cast<Premises>(fields.choice(
          "premises", {"cloud", "on-premises", "either"}, static_cast<std::size_t>(usual))),
      .chips = fields.texts("chips"),
      .providers = fields.texts("providers"),
      .regions = fields.texts("regions"),
      .multi_cloud = fields.flag("multi_cloud", false)};
  for (const char* key : {"chips", "providers", "regions", "terms"}) {
    if (fields.texts(key).size() > list_limit) fields.refuse_field(key, "has more than 100 items");
  }
  at_field(fields, "chips", [&] { candidates(catalog, {.chips = constraints.chips}); });
  at_field(fields, "providers",
           [&] { matching_offers(catalog, {.providers = constraints.providers}); });
  at_field(fields, "regions", [&] { matching_offers(catalog, {.regions = constraints.regions}); });
  const std::vector<std::string> terms = fields.texts("terms");
  if (!terms.empty()) constraints.terms.clear();
  for (const std::string& term : terms) {
    constraints.terms.push_back(at_field(fields, "terms", [&] { return parse_term(term); }));
  }
  return constraints;
}

std::vector<Holding> read_holdings(const Fields& file, const Catalog& catalog, Seconds horizon) {
  std::vector<Holding> holdings;
  for (const Fields& entry : entries(file, "commitment", list_limit)) {
    entry.allow_only({"chip", "chips", "provider", "region", "usd_per_chip_hour", "remaining"});
    holdings.push_back({read_chip(entry, catalog), provider_id(entry.text("provider")),
                        lower(entry.text("region", "")), read_count(entry, catalog, 1),
                        bounded(entry, "usd_per_chip_hour", {}, 0, 200) * unit::usd_per_hour,
                        std::min(entry.duration("remaining"), horizon)});
    if (holdings.back().provider.empty()) entry.refuse_field("provider", "is empty; name it");
  }
  for (const Fields& entry : entries(file, "owned", list_limit)) {
    entry.allow_only({"chip", "chips"});
    holdings.push_back({.chip = read_chip(entry, catalog),
                        .provider = std::string(own_premises),
                        .chips = read_count(entry, catalog, 1),
                        .remaining = horizon});
  }
  return holdings;
}

void read_assumptions(const Fields& file, Scenario& scenario) {
  const std::vector<Assumption> all = assumptions(scenario);
  for (const std::string_view section : {"migration", "ownership", "storage", "reliability"}) {
    const Fields fields = file.object(section);
    std::vector<std::string> keys;
    if (section == "ownership") keys.emplace_back("purchase_usd");
    for (const Assumption& one : all) {
      if (one.section != section) continue;
      keys.emplace_back(one.key);
      if (fields.has(one.key)) one.set(bounded(fields, one.key, {}, one.least, one.most));
    }
    fields.allow_only(keys);
  }
}

}  // namespace

Scenario parse_scenario(std::string_view toml, const std::string& origin, const Catalog& catalog) {
  const Value tree = parse_toml(toml, origin);
  const Fields file(tree, origin);
  file.format_version(1);
  file.allow_only({"format_version", "name", "horizon", "team", "training", "rl", "serving",
                   "constraints", "commitment", "owned", "quota", "what_if", "migration",
                   "ownership", "storage", "reliability"});
  Scenario scenario{.name = file.text("name", std::filesystem::path(origin).stem().string()),
                    .horizon = file.duration("horizon", unit::year)};
  if (scenario.horizon < unit::day || scenario.horizon > 10 * unit::year) {
    file.refuse_field("horizon", "must be between a day and ten years");
  }
  scenario.holdings = read_holdings(file, catalog, scenario.horizon);
  scenario.team = read_team(file.object("team"), catalog, scenario.holdings);
  const bool speaks_of_owning =
      file.has("owned") || file.has("ownership") || scenario.team.provider == own_premises;
  scenario.constraints = read_constraints(file.object("constraints"), catalog, speaks_of_owning);
  for (const Fields& entry : entries(file, "quota", list_limit)) {
    entry.allow_only({"chip", "chips", "provider"});
    scenario.quotas.push_back({read_chip(entry, catalog),
                               read_provider(entry, catalog, scenario.holdings),
                               read_count(entry, catalog, 0)});
  }
  read_assumptions(file, scenario);
  const Fields prices = file.object("ownership").object("purchase_usd");
  for (const std::string& chip : prices.value().keys()) {
    scenario.purchase_prices.emplace_back(
        at_field(prices, chip, [&] { return &catalog.chip(chip); }),
        Dollars(bounded(prices, chip, {}, 1, 1e8)));
  }
  scenario.workloads =
      read_workloads(file, scenario.horizon, read_needs(file.object("constraints"), {}));
  scenario.what_ifs = read_what_ifs(file, scenario);
  return scenario;
}

std::string starter_scenario() {
  std::string text(builtin_text("scenario.toml"));
  Scenario defaults;
  std::string_view section;
  for (const Assumption& one : assumptions(defaults)) {
    if (one.section != section) {
      section = one.section;
      text += fmt::format("\n# [{}]\n", section);
      if (section == "ownership") {
        text +=
            "# purchase_usd = { h200 = 35000 }  # a chip, with its share of server and network\n";
      }
    }
    text +=
        fmt::format("# {:<39} # {}\n", fmt::format("{} = {:g}", one.key, one.value()), one.meaning);
  }
  return text;
}

}  // namespace flopcast
