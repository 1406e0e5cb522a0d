#include "flopcast/catalog/skypilot.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr double placeholder_price = 700;  // SkyPilot's, for an instance whose price is unknown.

// Some Google Cloud rows hold a commitment's or Flex-start's price, at 45% to 70% of list. No
// region is this much cheaper than the built-in list's.
constexpr double least_share_of_list = 0.8;

constexpr std::array price_columns{std::pair{"Price", Term::on_demand},
                                   std::pair{"SpotPrice", Term::spot}};

// The files do not name their cloud, but its instances' names or the file's folder do.
std::string provider_of(std::string_view instance, const std::string& path) {
  if (instance.empty()) return "gcp";
  if (instance.starts_with("standard_")) return "azure";
  if (instance.starts_with("gpu_")) return "lambda";
  if (instance.ends_with("xlarge") || instance.ends_with(".metal")) return "aws";
  const std::vector<std::string> parts = split(path, "/");
  const bool in_place = parts.size() > 1 && parts.back() == "vms.csv";
  return in_place ? provider_id(parts[parts.size() - 2]) : "skypilot";
}

const Row* rule_for(std::string_view accelerator, const std::string& instance) {
  static const Table rules =
      parse_table(builtin_text("skypilot.csv"), "skypilot.csv", {{"accelerator", "chip"}});
  const auto found = std::ranges::find_if(rules.rows, [&](const Row& rule) {
    return rule.word("accelerator") == accelerator &&
           instance.find(rule.word("instance_has")) != std::string::npos;
  });
  return found != rules.rows.end() ? &*found : nullptr;
}

std::optional<NamedChips> find_quietly(const Catalog& known, std::string_view name) {
  try {
    return known.find(name);
  } catch (const UserError&) {
    return std::nullopt;  // A slice of a size that the catalogue lacks.
  }
}

// The least that an on-demand price can be: nothing if the provider lists no such chip, and
// infinite if it rents the chip only on other terms.
std::optional<DollarRate> least_on_demand(const Offer& offer) {
  std::optional<DollarRate> least;
  for (const Offer& listed : builtin_catalog().offers) {
    if (listed.provider != offer.provider || listed.chip != offer.chip) continue;
    least = least.value_or(DollarRate(INFINITY));
    if (listed.term == Term::on_demand)
      least = std::min(*least, listed.price * least_share_of_list);
  }
  return least;
}

}  // namespace

SkyPilotReader::SkyPilotReader(std::string origin, const Catalog& known)
    : origin_(std::move(origin)), known_(known) {}

std::optional<SkyPilotReader::Instance> SkyPilotReader::describe(const Row& row) {
  const std::string type = row.word("InstanceType");
  const Row* rule = rule_for(row.word("AcceleratorName"), type);
  const auto named = find_quietly(known_, rule ? rule->text("chip") : row.text("AcceleratorName"));
  if (!named) {
    unknown_.emplace(row.text("AcceleratorName").substr(0, 40));
    return std::nullopt;
  }
  const double count = row.number("AcceleratorCount").value_or(0);
  if (count < 1 || count > 1e6 || count != std::floor(count)) {
    unknown_.emplace("fractions of a chip");
    return std::nullopt;
  }

  Instance instance;
  Offer& offer = instance.offer;
  offer = {.chip = named->chip->id,
           .provider = provider_of(type, origin_),
           .instance = std::string(row.text(type.empty() ? "AcceleratorName" : "InstanceType")),
           .chips_per_instance = product(static_cast<Count>(count), named->chips.value_or(1)),
           .source = "SkyPilot's catalogue"};
  if (named->chips) {  // A TPU slice's price includes its hosts.
    offer.scale_out = named->chip->scale_out;
    return instance;
  }
  if (rule != nullptr) {
    instance.caution = rule->text("caution");
    offer.scale_out = rule->number("scaleout_gbps").value_or(0) * unit::Gbit_per_s;
  }
  if (type.empty()) {
    instance.host = rule ? rule->text("gcp_host") : "unknown";
    instance.host_vcpus_per_chip = rule ? rule->required_number("gcp_host_vcpus_per_chip") : 1;
    instance.least_on_demand = least_on_demand(offer);
    offer.instance = fmt::format("{} + {} x {}", instance.host, count, offer.instance);
  }
  for (const Offer& listed : builtin_catalog().offers) {
    const bool same =
        type.empty() ? listed.instance.starts_with(instance.host) : lower(listed.instance) == type;
    if (same && listed.provider == offer.provider &&
        listed.chips_per_instance == offer.chips_per_instance) {
      offer.chip = listed.chip;
      offer.scale_out = listed.scale_out;
      break;
    }
  }
  return instance;
}

void SkyPilotReader::read(const Row& row) {
  const std::string type = row.word("InstanceType");
  if (row.text("AcceleratorName").empty()) {
    const std::string family = type.substr(0, type.rfind('-'));
    if (family == type) return;  // Only Google Cloud, with its dashes, prices hosts apart.
    for (const auto& [column, term] : price_columns) {
      const auto price = price_cell(row, column);
      const double vcpus = row.number("vCPUs").value_or(0);
      if (price && vcpus > 0)
        usd_per_vcpu_by_region_[{family, term}][row.word("Region")] = *price / vcpus;
    }
    return;
  }
  const auto [entry, is_new] = instances_.try_emplace(
      fmt::format("{}/{}/{}", type, row.text("AcceleratorName"), row.text("AcceleratorCount")));
  if (is_new) entry->second = describe(row);
  if (!entry->second) return;

  const Instance& instance = *entry->second;
  if (!instance.caution.empty()) warnings_.add(row.line, instance.caution);
  for (const auto& [column, term] : price_columns) {
    const double price = price_cell(row, column).value_or(0);
    const double per_chip = price / static_cast<double>(instance.offer.chips_per_instance);
    if (price != placeholder_price && is_believable_price(per_chip)) {
      priced_.push_back({&instance, row.word("Region"), term, per_chip, row.line});
    } else if (term == Term::on_demand) {
      warnings_.add(row.line, "have no on-demand price, or a placeholder for one");
    }
  }
}

// In a region without a row for the host, the dearest region's price stands in.
std::optional<double> SkyPilotReader::host_price(const Priced& row) const {
  if (row.instance->host_vcpus_per_chip == 0) return 0;
  const auto regions = usd_per_vcpu_by_region_.find({row.instance->host, row.term});
  if (regions == usd_per_vcpu_by_region_.end()) return std::nullopt;
  auto region = regions->second.find(row.region);
  if (region == regions->second.end()) {
    region = std::ranges::max_element(regions->second, {}, [](auto& item) { return item.second; });
  }
  return region->second * row.instance->host_vcpus_per_chip;
}

PriceList SkyPilotReader::finish() {
  PriceList list;
  std::map<std::tuple<const Instance*, std::string_view, Term>, std::size_t> positions;
  for (const Priced& row : priced_) {
    const auto host = host_price(row);
    if (!host) {
      if (row.term == Term::on_demand) {
        warnings_.add(row.line, "price a GPU whose host has no row in the file, and are left out");
      }
      continue;
    }
    const DollarRate price = (row.usd_per_chip_hour + *host) * unit::usd_per_hour;
    if (row.term == Term::on_demand && price < row.instance->least_on_demand) {
      warnings_.add(row.line,
                    "hold a price that Google Cloud's list shows is not on demand; only their spot "
                    "price is used");
      continue;
    }
    const auto [position, is_new] =
        positions.try_emplace({row.instance, row.region, row.term}, list.offers.size());
    if (is_new) list.offers.push_back(row.instance->offer);
    Offer& offer = list.offers[position->second];
    offer.region = row.region;
    offer.term = row.term;
    offer.price = is_new ? price : std::min(offer.price, price);
  }
  list.warnings = warnings_.list(origin_);
  if (!unknown_.empty()) {
    list.warnings.push_back(fmt::format("{}: left out, as they are not in the catalogue: {:.300}",
                                        origin_, join({unknown_.begin(), unknown_.end()})));
  }
  return list;
}

}  // namespace flopcast
