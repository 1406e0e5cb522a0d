#include "flopcast/catalog/catalog.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/catalog/chip_file.hpp"
#include "flopcast/catalog/price_file.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// "NVIDIA Tesla T4" and "t4" have one key.
std::string name_key(std::string_view name) {
  std::string key = folded(name);
  for (const std::string_view brand :
       {"nvidia", "tesla", "geforce", "google", "cloud", "amd", "instinct", "intel"}) {
    if (key.size() > brand.size() && key.starts_with(brand)) key.erase(0, brand.size());
  }
  return key;
}

const Chip* find_chip(const std::vector<Chip>& chips, std::string_view name) {
  if (const auto exact = std::ranges::find(chips, name, &Chip::id); exact != chips.end()) {
    return &*exact;
  }
  const std::string key = name_key(name);
  const auto matches = [&](const std::string& other) { return name_key(other) == key; };
  // From the back, so that a user's chip takes a name from a built-in one.
  const auto found = std::find_if(chips.rbegin(), chips.rend(), [&](const Chip& chip) {
    return matches(chip.id) || matches(chip.name) || std::ranges::any_of(chip.aliases, matches);
  });
  return key.empty() || found == chips.rend() ? nullptr : &*found;
}

std::optional<NamedChips> find_slice(const std::vector<Chip>& chips, std::string_view name) {
  const std::size_t dash = name.find_last_of("-_ ");
  if (dash == std::string_view::npos) return std::nullopt;
  const std::string_view suffix = name.substr(dash + 1);
  const Chip* chip = find_chip(chips, name.substr(0, dash));
  if (chip == nullptr || !to_number(suffix)) return std::nullopt;
  const Count per_chip = chip->interconnect.slice_units_per_chip;
  if (per_chip == 0) return std::nullopt;

  const Count units = parse_count(suffix, fmt::format("the size of the slice '{:.60}'", name));
  if (!is_slice_size(chip->interconnect, units / per_chip) || units % per_chip != 0) {
    std::vector<std::string> sizes;
    for (const auto& shape : chip->interconnect.slice_shapes) {
      sizes.push_back(std::to_string(product(shape[0], shape[1], shape[2], per_chip)));
    }
    refuse("there is no slice '{:.60}': the number counts {}, and usual sizes are {}", name,
           per_chip == 1 ? "chips" : fmt::format("cores, {} a chip", per_chip), join(sizes));
  }
  return NamedChips{chip, units / per_chip};
}

Catalog read_builtin() {
  Catalog catalog;
  for (const BuiltinFile& file : builtin_files("chips/")) {
    catalog.chips.push_back(parse_chip(file.text, std::string(file.path), catalog));
  }
  const auto order = [](const Chip& chip) {
    return std::tuple(chip.kind, chip.vendor != "nvidia", chip.year, chip.peak(Format::bf16),
                      std::string_view(chip.id));
  };
  std::ranges::sort(catalog.chips, {}, order);
  catalog.offers = parse_prices(builtin_text("prices.csv"), "prices.csv", catalog).offers;
  catalog.calibration = builtin_calibration();
  return catalog;
}

void add_chip(Catalog& catalog, Chip chip) {
  const auto same = std::ranges::find(catalog.chips, chip.id, &Chip::id);
  (same != catalog.chips.end() ? *same : catalog.chips.emplace_back()) = std::move(chip);
}

// Quotes replace the built-in offers for their chips, but not each other.
void add_quotes(Catalog& catalog, PriceList list) {
  std::set<std::string> quoted;
  for (const Offer& offer : list.offers) quoted.insert(offer.chip);
  std::erase_if(catalog.offers,
                [&](const Offer& offer) { return !offer.quoted && quoted.contains(offer.chip); });
  for (Offer& offer : list.offers) catalog.offers.emplace_back(std::move(offer)).quoted = true;
  catalog.warnings.insert(catalog.warnings.end(), list.warnings.begin(), list.warnings.end());
}

}  // namespace

std::optional<NamedChips> Catalog::find(std::string_view name) const {
  if (const Chip* chip = find_chip(chips, name)) return NamedChips{chip};
  return find_slice(chips, trim(name));
}

NamedChips Catalog::resolve(std::string_view name) const {
  if (const auto found = find(name)) return *found;
  std::vector<std::string> known;
  for (const Chip& chip : chips) {
    known.push_back(chip.id);
    std::ranges::copy_if(chip.aliases, std::back_inserter(known), [](const std::string& alias) {
      return alias.size() > 3 && alias.find('-') == std::string::npos;  // Not mere respellings.
    });
  }
  refuse_unknown("chip", name, known);
}

const Catalog& builtin_catalog() {
  static const Catalog catalog = read_builtin();
  return catalog;
}

Catalog load_catalog(const CatalogFiles& files) {
  Catalog catalog = builtin_catalog();
  for (const std::string& path : files.chips) {
    add_chip(catalog, parse_chip(read_text(path, settings_size_limit), path, catalog));
  }
  for (const std::string& path : files.prices) {
    add_quotes(catalog, parse_prices(read_text(path), path, catalog));
  }
  for (const std::string& path : files.calibrations) {
    const Calibration given = read_calibration(path);
    for (const std::string& name : unfitted_names(given)) {
      catalog.warnings.push_back(
          fmt::format("{}: the built-in fit has no {}; check its spelling", path, name));
    }
    catalog.calibration.overlay(given);
  }
  return catalog;
}

}  // namespace flopcast
