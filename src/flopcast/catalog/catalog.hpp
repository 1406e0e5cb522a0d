// Everything known about the hardware: the built-in data files, with the user's laid over them.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/catalog/offer.hpp"

namespace flopcast {

struct CatalogFiles {
  std::vector<std::string> chips, prices, calibrations;
};

// What a name such as "H100" or "v5p-8" stands for. Only slice names give a count.
struct NamedChips {
  const Chip* chip = nullptr;
  std::optional<Count> chips;
};

struct Catalog {
  std::vector<Chip> chips;
  std::vector<Offer> offers;
  Calibration calibration;
  std::vector<std::string> warnings;  // Rows of the user's files that were left out, and why.

  std::optional<NamedChips> find(std::string_view name) const;

  // By id, alias or slice name; refuses any other, with near matches.
  NamedChips resolve(std::string_view name) const;
  const Chip& chip(std::string_view name) const { return *resolve(name).chip; }
};

const Catalog& builtin_catalog();
Catalog load_catalog(const CatalogFiles& files);

}  // namespace flopcast
