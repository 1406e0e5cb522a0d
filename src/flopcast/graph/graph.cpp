#include "flopcast/graph/graph.hpp"

namespace flopcast {

Id Computation::add(Instruction instruction) {
  const Id id = size();
  if (instruction.opcode == Opcode::parameter) {
    const auto number = static_cast<std::size_t>(instruction.index);
    if (number >= parameters.size()) parameters.resize(number + 1, no_id);
    parameters[number] = id;
  }
  instructions.push_back(std::move(instruction));
  return id;
}

std::string_view Module::keep(std::string text) {
  return *texts_.emplace_back(std::make_shared<const std::string>(std::move(text)));
}

Module Module::without_computations() const {
  Module result;
  result.origin = origin;
  result.name = name;
  result.attributes = attributes;
  result.texts_ = texts_;
  return result;
}

}  // namespace flopcast
