#include "flopcast/execute/formula.hpp"

#include <algorithm>
#include <cstring>
#include <unordered_map>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

using enum ElementType;

// The stored widths must be those that the operation will read and write.
void check_types(const Computation& computation, const Instruction& self) {
  const auto operand = [&](std::size_t i) {
    return storage_of(computation.operand_shape(self, i).type);
  };
  const std::size_t count = self.operands.size();
  const Storage last = operand(count - 1), result = storage_of(self.shape.type);
  const bool selects = self.opcode == Opcode::select;
  bool sound = !selects || operand(0) == Storage::integer;
  for (std::size_t i = selects ? 1 : 0; i < count; ++i) sound = sound && operand(i) == last;
  switch (self.opcode) {
    case Opcode::convert:
    case Opcode::is_finite:
    case Opcode::complex: break;
    case Opcode::bitcast:
    case Opcode::bitcast_convert:
      sound = bits(self.shape.type) == bits(computation.operand_shape(self, 0).type) &&
              self.shape.type != c128;
      break;
    case Opcode::stochastic_convert: sound = last == Storage::integer; break;
    case Opcode::compare: sound = sound && result == Storage::integer; break;
    default:
      sound = sound && (result == last || last == Storage::complex) && (!selects || result == last);
  }
  if (!sound) refuse("the types of '{}' and its operands do not agree", self.name);
}

Operation operation_of(const Computation& computation, const Instruction& self,
                       const Arithmetic& arithmetic) {
  const bool reshapes = op_class(self.opcode) == OpClass::view;
  check_types(computation, self);
  const ElementType from =
      computation.operand_shape(self, self.opcode == Opcode::select ? 1 : 0).type;
  Operation operation{.opcode = !reshapes                 ? self.opcode
                                : from == self.shape.type ? Opcode::copy
                                                          : Opcode::bitcast_convert,
                      .from = arithmetic.held(from),
                      .to = arithmetic.held(self.shape.type),
                      .written_from = from,
                      .written_to = self.shape.type};
  if (self.opcode == Opcode::compare) {
    operation.comparison = static_cast<Comparison>(
        choose("direction", word(self, "direction"), {"EQ", "NE", "GE", "GT", "LE", "LT"}));
    operation.total_order = word(self, "type") == "TOTALORDER";
  } else if (self.opcode == Opcode::reduce_precision) {
    const Count exponent = integer(self, "exponent_bits", 0),
                mantissa = integer(self, "mantissa_bits", -1);
    if (exponent < 1 || mantissa < 0)
      refuse("'{}' needs exponent_bits and mantissa_bits", self.name);
    operation.exponent_bits = static_cast<int>(std::min<Count>(exponent, 64));
    operation.mantissa_bits = static_cast<int>(std::min<Count>(mantissa, 64));
  } else if (self.opcode == Opcode::stochastic_convert) {
    if (is_float(self.shape.type)) refuse("stochastic-convert is run only towards integers");
    operation.random_bits = bits(computation.operand_shape(self, 1).type);
  }
  // On no elements, this only refuses a type that the operation does not take.
  alignas(std::max_align_t) std::byte unused[16];
  apply(operation, 0, {unused, unused, unused}, unused);
  return operation;
}

}  // namespace

bool is_fusible(const Computation& computation, const Instruction& instruction) {
  if (!is_elementwise(instruction.opcode) || instruction.opcode == Opcode::copy) return false;
  const Shape& operand = computation.operand_shape(instruction, 0);
  return instruction.opcode != Opcode::bitcast_convert || operand.dims == instruction.shape.dims;
}

Tensor constant_value(const Instruction& constant, const Arithmetic& arithmetic) {
  const ElementType type = constant.shape.type;
  if (constant.shape.is_tuple()) refuse("a constant that is a tuple is not run");
  const auto filled = [&](ElementType wide, const auto& numbers) {
    const Tensor tensor = allocate(wide, constant.shape.dims);
    std::ranges::copy(std::as_bytes(std::span(numbers)), tensor.at(0));
    return converted(converted(tensor, type), arithmetic.held(type));
  };
  if (storage_of(type) == Storage::integer) return filled(s64, literal_integers(constant));
  return filled(is_float(type) ? f64 : c128, literal_numbers(constant));
}

Formula::Formula(const Computation& computation, const std::vector<Id>& inputs,
                 const std::vector<Id>& members, const std::vector<Id>& outputs,
                 const Arithmetic& arithmetic, RangeTally* tallies) {
  std::unordered_map<Id, std::size_t> place, reads;
  const auto held = [&](Id id) {
    const ElementType type = arithmetic.held(computation[id].shape.type);
    if (type == tuple) refuse("'{}' is a tuple where an array is needed", computation[id].name);
    if (stored_bytes(type) > stored_bytes(widest_)) widest_ = type;
    return type;
  };
  for (const Id input : inputs) {
    place[input] = places_++;
    input_types_.push_back(held(input));
  }
  for (const Id member : members) {
    for (const Id operand : computation[member].operands) ++reads[operand];
  }
  for (const Id output : outputs) ++reads[output];
  std::vector<std::size_t> spare;
  for (const Id member : members) {
    const Instruction& self = computation[member];
    Line& line = lines_.emplace_back();
    held(member);
    if (self.opcode == Opcode::constant) {
      line.constant = constant_value(self, arithmetic);
      place[member] = line.out = places_++;
      ++reads[member];  // Its register is filled once, and never used again.
      continue;
    }
    line.operation = operation_of(computation, self, arithmetic);
    if (tallies != nullptr) line.operation.tally = &tallies[member];
    if (spare.empty()) spare.push_back(places_++);
    place[member] = line.out = spare.back();
    spare.pop_back();
    line.in.fill(place.at(self.operands[0]));
    for (std::size_t i = 0; i < self.operands.size(); ++i) {
      line.in[i] = place.at(self.operands[i]);
      if (--reads[self.operands[i]] == 0 && line.in[i] >= inputs.size())
        spare.push_back(line.in[i]);
    }
  }
  for (const Id output : outputs) {
    output_types_.push_back(held(output));
    results_.push_back(place.at(output));
    if (results_.back() >= inputs.size()) continue;
    lines_.push_back({.operation = {.to = held(output)}, .in = {results_.back()}, .out = places_});
    results_.back() = places_++;
  }
}

Formula Formula::of(const Computation& computation, const Arithmetic& arithmetic,
                    bool accumulates) {
  std::vector<Id> members, outputs{computation.root};
  for (Id id = 0; id < computation.size(); ++id) {
    const Instruction& self = computation[id];
    if (self.opcode == Opcode::tuple && id == computation.root) outputs = self.operands;
    if (self.opcode == Opcode::tuple || self.opcode == Opcode::parameter) continue;
    const bool plain = is_elementwise(self.opcode) || self.opcode == Opcode::constant ||
                       (op_class(self.opcode) == OpClass::view && self.operands.size() == 1);
    if (!plain || self.shape.elements() != 1) {
      refuse("'{}' applies {}, and only elementwise work on scalars is run there", computation.name,
             name(self.opcode));
    }
    members.push_back(id);
  }
  Formula formula(computation, computation.parameters, members, outputs, arithmetic, nullptr);
  for (Line& line : formula.lines_) {
    Operation& operation = line.operation;
    const bool adds = operation.opcode == Opcode::add || operation.opcode == Opcode::multiply;
    if (accumulates && adds && storage_of(operation.to) == Storage::single) operation.to = f32;
  }
  return formula;
}

void Formula::require(const std::vector<ElementType>& inputs,
                      const std::vector<ElementType>& outputs) const {
  if (std::ranges::equal(inputs, input_types_, {}, storage_of, storage_of) &&
      std::ranges::equal(outputs, output_types_, {}, storage_of, storage_of)) {
    return;
  }
  refuse("the computation that it applies takes or returns other types");
}

std::optional<Opcode> Formula::single_operation() const {
  if (lines_.size() != 1 || input_types_.size() != 2) return std::nullopt;
  if (lines_[0].in[0] + lines_[0].in[1] != 1) return std::nullopt;
  return lines_[0].operation.opcode;
}

std::vector<Tensor> Formula::map(const std::vector<Tensor>& inputs, const Dims& dims) const {
  std::vector<Tensor> outputs;
  for (const ElementType type : output_types_) outputs.push_back(allocate(type, dims));
  std::vector<Walk> walks;
  for (const Tensor& input : inputs) {
    if (input.rank() > 0 && input.dims != dims) refuse("its operands differ in size");
    walks.emplace_back(dims, input.rank() == 0 ? Dims(dims.size()) : input.strides);
  }
  for_pieces(Tensor{.dims = dims}.elements(), elements_per_task, [&](Count start, Count size) {
    Runner runner(*this, std::min(size, formula_lanes));
    for (Count first = start; first < start + size; first += formula_lanes) {
      const Count n = std::min(formula_lanes, start + size - first);
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (first > start && walks[i].is_line() && walks[i].step() == 0) continue;
        runner.in[i] = walks[i].fetch(inputs[i].at(0), stored_bytes(inputs[i].type), first, n,
                                      runner.scratch(i));
      }
      for (std::size_t i = 0; i < outputs.size(); ++i) runner.out[i] = outputs[i].at(first);
      runner.run(n);
    }
  });
  return outputs;
}

Formula::Runner::Runner(const Formula& formula, Count lanes)
    : in(formula.places_),
      out(formula.results_.size()),
      formula_(formula),
      pitch_(round_up(lanes, 16)),
      memory_(allocate(formula.widest_, {Count(formula.places_), pitch_})) {
  for (std::size_t place = 0; place < in.size(); ++place) in[place] = buffer(place);
  for (const Line& line : formula.lines_) {
    if (!line.constant.memory) continue;
    Walk({lanes}, {0})
        .read(line.constant.at(0), stored_bytes(line.constant.type), 0, lanes, buffer(line.out));
  }
}

void Formula::Runner::run(Count n) {
  for (const Line& line : formula_.lines_) {
    if (line.constant.memory) continue;
    apply(line.operation, n, {in[line.in[0]], in[line.in[1]], in[line.in[2]]}, buffer(line.out));
  }
  for (std::size_t i = 0; i < out.size(); ++i) {
    std::memcpy(out[i], buffer(formula_.results_[i]), n * stored_bytes(formula_.output_types_[i]));
  }
}

}  // namespace flopcast
