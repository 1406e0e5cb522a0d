#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/report/chips_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  const auto name = arguments.text("name");
  return name ? chip_report(catalog, catalog.resolve(*name)) : chips_report(catalog);
}

}  // namespace

Command chips_command() {
  return {"chips", "List the chips, or show one with the source of each figure",
          "flopcast chips v5p-8",
          combined({{{"name", "NAME", "A chip or a TPU slice: H100, Trillium, v5p-8",
                      Option::Kind::positional}},
                    catalog_options()}),
          run};
}

}  // namespace flopcast
