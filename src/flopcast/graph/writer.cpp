#include <unordered_set>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/reader.hpp"

namespace flopcast {
namespace {

// Expanding calls repeats names, and StableHLO's are often bare numbers.
class UniqueNames {
 public:
  std::string operator()(std::string_view wanted) {
    std::string base(wanted);
    if (base.empty() || base[0] < 'A') base.insert(0, "v");
    std::string name = base;
    while (!taken_.insert(name).second) name = fmt::format("{}.{}", base, ++repeats_);
    return "%" + name;
  }

 private:
  std::unordered_set<std::string> taken_;
  Count repeats_ = 0;
};

std::string listed(const std::vector<Id>& ids, const std::vector<std::string>& names) {
  std::string text;
  for (const Id id : ids) text += (text.empty() ? "" : ", ") + names[id];
  return text;
}

std::string callees(const Instruction& instruction, const std::vector<std::string>& names) {
  const std::vector<Id>& ids = instruction.callees;
  if (ids.empty()) return "";
  const auto pair = [&](const char* first, const char* second) {
    return fmt::format(", {}={}, {}={}", first, names[ids[0]], second, names[ids.back()]);
  };
  switch (instruction.opcode) {
    case Opcode::while_: return pair("condition", "body");
    case Opcode::select_and_scatter: return pair("select", "scatter");
    case Opcode::conditional: return ", branch_computations={" + listed(ids, names) + "}";
    case Opcode::custom_call: return ", called_computations={" + listed(ids, names) + "}";
    case Opcode::fusion: return ", calls=" + names[ids[0]];
    default: return ", to_apply=" + names[ids[0]];
  }
}

std::string metadata(const Origin& origin) {
  std::vector<std::string> fields;
  const auto add = [&](const char* key, std::string_view text) {
    if (!text.empty()) fields.push_back(fmt::format("{}=\"{}\"", key, text));
  };
  add("op_type", origin.op_type);
  add("op_name", origin.op_name);
  add("source_file", origin.file);
  if (origin.line > 0) fields.push_back(fmt::format("source_line={}", origin.line));
  return fields.empty() ? "" : ", metadata={" + join(fields, " ") + "}";
}

std::string attributes(const Attributes& all) {
  std::string text;
  for (const auto& [key, value] : all) text += fmt::format(", {}={}", key, value);
  return text;
}

std::string operation(const Instruction& instruction, const std::vector<std::string>& names) {
  const std::string operands = listed(instruction.operands, names);
  switch (instruction.opcode) {
    case Opcode::parameter: return fmt::format("parameter({})", instruction.index);
    case Opcode::constant: return fmt::format("constant({})", instruction.literal);
    case Opcode::unknown: return fmt::format("{}({})", instruction.literal, operands);
    case Opcode::get_tuple_element:
      return fmt::format("get-tuple-element({}), index={}", operands, instruction.index);
    default: return fmt::format("{}({})", name(instruction.opcode), operands);
  }
}

}  // namespace

std::string to_hlo(const Module& module) {
  std::string text = fmt::format("HloModule {}{}\n", module.name.empty() ? "program" : module.name,
                                 attributes(module.attributes));
  UniqueNames unique;
  std::vector<std::string> computations;
  for (const Computation& computation : module.computations) {
    const char* entry = computations.size() == module.entry ? "ENTRY " : "";
    text += fmt::format("\n{}{} {{\n", entry, computations.emplace_back(unique(computation.name)));
    std::vector<std::string> names;
    for (const Instruction& instruction : computation.instructions) {
      const char* root = names.size() == computation.root ? "ROOT " : "";
      names.push_back(unique(instruction.name));
      text +=
          fmt::format("  {}{} = {} {}{}{}{}\n", root, names.back(), to_string(instruction.shape),
                      operation(instruction, names), attributes(instruction.attributes),
                      callees(instruction, computations), metadata(instruction.origin));
    }
    text += "}\n";
  }
  return text;
}

}  // namespace flopcast
