#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/model_options.hpp"
#include "flopcast/report/inspect_report.hpp"

namespace flopcast {
namespace {

std::vector<const Chip*> chosen_chips(const Arguments& arguments, const Catalog& catalog) {
  std::vector<const Chip*> chips;
  for (const std::string& name : arguments.words("chip")) chips.push_back(&catalog.chip(name));
  if (!chips.empty()) return chips;
  for (const Chip& chip : catalog.chips) {
    if (chip.availability != Availability::retired) chips.push_back(&chip);
  }
  return chips;
}

Document run(const Arguments& arguments) {
  const Architecture model = model_from(arguments);
  const std::optional<Count> context = arguments.count("context");
  if (arguments.flag("sizes-only")) return inspect_report(inspect(model, context, {}, {}));
  const Catalog catalog = catalog_from(arguments);
  return inspect_report(
      inspect(model, context, chosen_chips(arguments, catalog), catalog.calibration));
}

}  // namespace

Command inspect_command() {
  return {"inspect", "Show a model's size, and the fewest of each chip that hold it",
          "flopcast inspect qwen3-32b --context 32768",
          combined({model_options(),
                    {{"context", "N", "Tokens in a sequence (8,192, or the model's limit if less)"},
                     {"chip", "NAME", "Show only these chips", Option::Kind::list},
                     {"sizes-only", "", "Leave the chips out", Option::Kind::flag}},
                    catalog_options()}),
          run};
}

}  // namespace flopcast
