#include "flopcast/commands/catalog_options.hpp"

namespace flopcast {

std::vector<Option> catalog_options() {
  using enum Option::Kind;
  return {
      {"chip-file", "FILE", "A chip of your own, or changes to a built-in one (TOML)", list},
      {"prices", "FILE", "Your quotes, or a SkyPilot catalogue; they replace a chip's offers",
       list},
      {"calibration", "FILE", "Fitted parameters to lay over the built-in ones", list},
  };
}

Catalog catalog_from(const Arguments& arguments) {
  Catalog catalog = load_catalog({.chips = arguments.texts("chip-file"),
                                  .prices = arguments.texts("prices"),
                                  .calibrations = arguments.texts("calibration")});
  arguments.warnings.insert(arguments.warnings.end(), catalog.warnings.begin(),
                            catalog.warnings.end());
  if (arguments.has("html")) arguments.catalog = std::make_shared<Catalog>(catalog);
  return catalog;
}

}  // namespace flopcast
