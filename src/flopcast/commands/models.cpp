#include "flopcast/commands/command.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/report/inspect_report.hpp"

namespace flopcast {
namespace {

Document run(const Arguments& /*arguments*/) {
  std::vector<Inspection> presets;
  for (const std::string& name : preset_names()) {
    presets.push_back(inspect(load_model(name), {}, {}, {}));
  }
  return models_report(presets);
}

}  // namespace

Command models_command() {
  return {"models", "List the models that need no network", "flopcast models", {}, run};
}

}  // namespace flopcast
