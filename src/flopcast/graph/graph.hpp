// A tensor program, as XLA's HLO describes one. Constants and attributes stay as their text, so
// that nothing is lost between reading and writing; attributes.hpp interprets them.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "flopcast/graph/opcode.hpp"
#include "flopcast/graph/shape.hpp"

namespace flopcast {

using Id = std::uint32_t;  // The position of an instruction, or of a computation.

inline constexpr Id no_id = ~Id{0};
inline constexpr std::size_t instruction_limit = 4'000'000;  // With every call expanded.
inline constexpr int program_nesting_limit = 64;             // Of tuples, calls and loops.
inline constexpr std::size_t rank_limit = 64;

struct Attribute {
  std::string_view key, value;

  bool operator==(const Attribute&) const = default;
};

using Attributes = std::vector<Attribute>;

// Where an instruction came from in the user's program. Any part may be empty.
struct Origin {
  std::string_view op_type;  // "aten.gelu": instructions of one op_name are then one operator.
  std::string_view op_name;  // "blocks.0.mlp/gelu"; of a parameter, the argument's name.
  std::string_view file;
  Count line = 0;
};

struct Instruction {
  Opcode opcode = Opcode::unknown;
  std::string_view name;
  Shape shape;
  std::vector<Id> operands;  // Always earlier instructions of the same computation.
  // Always earlier computations. while: condition, body. conditional: its branches, true before
  // false. select-and-scatter: select, scatter. Otherwise what it applies or calls.
  std::vector<Id> callees;
  std::string_view literal;  // Of a constant; of an unknown operation, its name.
  Count index = 0;           // Of a parameter or a get-tuple-element.
  Attributes attributes;
  Origin origin;
  Count line = 0;  // In the text that it was read from.
};

struct Computation {
  std::string_view name;
  std::vector<Instruction> instructions;
  std::vector<Id> parameters;  // By their number.
  Id root = 0;

  const Instruction& operator[](Id id) const { return instructions[id]; }
  Id size() const { return static_cast<Id>(instructions.size()); }
  const Shape& operand_shape(const Instruction& user, std::size_t position) const {
    return instructions[user.operands[position]].shape;
  }

  // Appends it, and lists it among the parameters if it is one.
  Id add(Instruction instruction);
};

struct Module {
  std::string origin;  // The file, for messages.
  std::string_view name;
  Attributes attributes;
  std::vector<Computation> computations;
  Id entry = 0;

  const Computation& main() const { return computations[entry]; }

  // Holds text for as long as this module or any copy of it lives.
  std::string_view keep(std::string text);

  // The same name, attributes and kept text, for a pass that writes new computations.
  Module without_computations() const;

 private:
  std::vector<std::shared_ptr<const std::string>> texts_;
};

}  // namespace flopcast
