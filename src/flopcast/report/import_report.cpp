#include "flopcast/report/import_report.hpp"

#include <set>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {

Document import_report(const Module& program, const std::optional<std::string>& weights_file) {
  Count weights = 0, weight_bytes = 0;
  std::vector<std::string> inputs;
  std::set<std::string_view> operators, unknown;
  for (const Instruction& instruction : program.main().instructions) {
    const std::string_view role = annotation(instruction.attributes, "role");
    if (role == "weight") {
      weights = sum(weights, instruction.shape.elements());
      weight_bytes = sum(weight_bytes, instruction.shape.bytes());
    } else if (role == "input") {
      inputs.push_back(
          fmt::format("{} {}", instruction.origin.op_name, to_string(instruction.shape)));
    }
    if (!instruction.origin.op_type.empty()) operators.insert(instruction.origin.op_name);
    if (instruction.opcode == Opcode::custom_call) {
      unknown.insert(word(instruction, "custom_call_target"));
    }
  }
  const std::vector<std::string> not_modelled(unknown.begin(), unknown.end());
  const bool trains = annotation(program.attributes, "mode") == "train";
  const std::string& file = program.origin;

  Document document{.title = std::string(program.name)};
  document.blocks.emplace_back(
      Headline{fmt::format("Wrote {}: {}{}.", file, trains ? "a training step" : "a forward pass",
                           weights_file ? ", and its weights to " + *weights_file : "")});
  document.blocks.emplace_back(Facts{
      "",
      {{"Inputs", join(inputs)},
       {"Weights used", fmt::format("{} ({})", show_count(weights), show(Bytes(weight_bytes)))},
       {"PyTorch operators", show_count(static_cast<Count>(operators.size()))}}});
  document.blocks.emplace_back(
      Verbatim{"Next", fmt::format("flopcast profile {} --chip tpu-v6e,h100-sxm", file)});
  if (!not_modelled.empty()) {
    document.warnings.push_back("not modelled, so left out of forecasts: " + join(not_modelled));
  }
  document.data = Value::object({{"file", file},
                                 {"weights_file", weights_file},
                                 {"inputs", inputs},
                                 {"parameters", weights},
                                 {"operators", operators.size()},
                                 {"not_modelled", not_modelled}});
  return document;
}

}  // namespace flopcast
