#include "flopcast/compiler/loops.hpp"

#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// A scalar of the form state[part] + offset, or a plain constant where there is no part.
struct Linear {
  std::optional<Count> part;
  Count offset = 0;
};

std::optional<Linear> constant_value(const Instruction& constant) {
  if (!is_integer(constant.shape.type) || !has_values(constant)) return std::nullopt;
  const Count value = literal_integers(constant)[0];
  if (value > Count{1} << 53 || value < -(Count{1} << 53)) return std::nullopt;
  return Linear{.offset = value};
}

// Counters are shallow expressions; `depth` bounds the search.
std::optional<Linear> linear(const Computation& computation, Id id, int depth = 6) {
  const Instruction& value = computation[id];
  if (depth == 0 || value.shape.is_tuple() || value.shape.elements() != 1) return std::nullopt;
  const auto operand = [&](std::size_t i) {
    return linear(computation, value.operands[i], depth - 1);
  };
  switch (value.opcode) {
    case Opcode::constant: return constant_value(value);
    case Opcode::parameter: return Linear{.part = 0};
    case Opcode::get_tuple_element:
      if (computation[value.operands[0]].opcode != Opcode::parameter) return std::nullopt;
      return Linear{.part = value.index};
    case Opcode::copy:
    case Opcode::convert:
    case Opcode::reshape:
    case Opcode::bitcast: return operand(0);
    case Opcode::add:
    case Opcode::subtract: {
      const auto a = operand(0), b = operand(1);
      const bool adds = value.opcode == Opcode::add;
      if (!a || !b || (b->part && (a->part || !adds))) return std::nullopt;
      return Linear{a->part ? a->part : b->part, a->offset + (adds ? b->offset : -b->offset)};
    }
    default: return std::nullopt;
  }
}

// One part of a loop's state, which is a tuple or a lone value.
std::optional<Linear> state_part(const Computation& computation, Id state, Count part) {
  const Instruction& whole = computation[state];
  if (whole.opcode != Opcode::tuple) return linear(computation, state);
  return linear(computation, whole.operands[static_cast<std::size_t>(part)]);
}

// A value that is `start` at the first test and grows by `step` a trip.
struct Counter {
  Count start = 0, step = 0;
};

std::optional<Counter> counter(const Computation& outer, Id state, const Computation& body,
                               const std::optional<Linear>& tested) {
  if (!tested) return std::nullopt;
  if (!tested->part) return Counter{tested->offset};
  const auto first = state_part(outer, state, *tested->part);
  const auto next = state_part(body, body.root, *tested->part);
  if (!first || first->part || !next || next->part != tested->part) return std::nullopt;
  return Counter{first->offset + tested->offset, next->offset};
}

std::optional<Count> trips_while(std::string_view direction, Counter left, Counter right) {
  if (direction.starts_with('G')) std::swap(left, right);
  const Count gap = right.start - left.start, closing = left.step - right.step;
  if (direction == "NE") {
    if (closing == 0 || gap % closing != 0 || gap / closing < 0) return std::nullopt;
    return gap / closing;
  }
  if (direction == "EQ") return std::nullopt;
  const Count distance = gap + (direction.ends_with('E') ? 1 : 0);
  if (distance <= 0) return 0;
  return closing > 0 ? std::optional(ceil_div(distance, closing)) : std::nullopt;
}

// TensorFlow tests its own counter and the user's: the loop ends with the first to fail.
std::optional<Count> trips_of(const Module& module, const Computation& outer,
                              const Instruction& loop, Id test, int depth = 4) {
  const Computation& condition = module.computations[loop.callees[0]];
  const Instruction& value = condition[test];
  if (value.opcode == Opcode::and_ && depth > 0) {
    const auto a = trips_of(module, outer, loop, value.operands[0], depth - 1);
    const auto b = trips_of(module, outer, loop, value.operands[1], depth - 1);
    return a && b ? std::min(a, b) : std::nullopt;
  }
  if (value.opcode != Opcode::compare) return std::nullopt;
  const auto side = [&](std::size_t i) {
    return counter(outer, loop.operands[0], module.computations[loop.callees[1]],
                   linear(condition, value.operands[i]));
  };
  const auto left = side(0), right = side(1);
  return left && right ? trips_while(word(value, "direction"), *left, *right) : std::nullopt;
}

}  // namespace

bool passes_on(const Computation& body, std::size_t part) {
  const Instruction& root = body[body.root];
  if (root.opcode != Opcode::tuple) return false;
  const Instruction& result = body[root.operands[part]];
  return result.opcode == Opcode::get_tuple_element && result.index == Count(part) &&
         body[result.operands[0]].opcode == Opcode::parameter;
}

std::optional<Count> trip_count(const Module& module, const Computation& computation,
                                const Instruction& loop) {
  const Dims noted = integers_in(field(word(loop, "backend_config"), "known_trip_count"));
  if (!noted.empty() && noted[0] >= 0) return noted[0];
  return trips_of(module, computation, loop, module.computations[loop.callees[0]].root);
}

}  // namespace flopcast
