// Mixed precision as PyTorch's autocast defines it, and for other frameworks as their policies do:
// matmuls are narrow, and other work takes the type of its operands.
#include <algorithm>
#include <array>
#include <unordered_set>

#include "flopcast/compiler/rewrite.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

using enum ElementType;

void retype(Shape& shape, ElementType from, ElementType to) {
  if (shape.type == from) shape.type = to;
  for (Shape& part : shape.parts) retype(part, from, to);
}

void retype(Computation& computation, ElementType from, ElementType to) {
  for (Instruction& instruction : computation.instructions) retype(instruction.shape, from, to);
}

void retype(Module& module, std::initializer_list<ElementType> from, ElementType to) {
  for (Computation& computation : module.computations) {
    for (const ElementType type : from) retype(computation, type, to);
  }
}

bool is_matrix(const Instruction& instruction) {
  return op_class(instruction.opcode) == OpClass::matrix;
}

bool multiplies_wide(const Computation& computation) {
  return std::ranges::any_of(computation.instructions, [&](const Instruction& instruction) {
    return is_matrix(instruction) && computation.operand_shape(instruction, 0).type == f32;
  });
}

// The operators that autocast runs in fp32, whatever it is given.
bool stays_wide(std::string_view op_type) {
  constexpr std::array parts{"layer_norm", "group_norm", "rms_norm", "softmax", "_loss"};
  constexpr std::array names{"aten.pow",      "aten.sum",        "aten.exp",
                             "aten.log",      "aten.rsqrt",      "aten.cumsum",
                             "aten.softplus", "aten.reciprocal", "aten.linalg_vector_norm"};
  return std::ranges::any_of(parts, [&](const char* part) { return contains(op_type, part); }) ||
         std::ranges::find(names, op_type) != names.end();
}

// Stores in `type` the weights that only matmuls read, and the views of them on the way.
void narrow_weights(Computation& entry, ElementType type) {
  std::vector<bool> only_multiplied(entry.size(), true), narrowed(entry.size());
  only_multiplied[entry.root] = false;
  for (Id id = entry.size(); id-- > 0;) {
    const bool view = op_class(entry[id].opcode) == OpClass::view;
    if (is_matrix(entry[id]) || (view && only_multiplied[id])) continue;
    for (const Id operand : entry[id].operands) only_multiplied[operand] = false;
  }
  for (Id id = 0; id < entry.size(); ++id) {
    Instruction& instruction = entry.instructions[id];
    if (instruction.opcode == Opcode::parameter) {
      narrowed[id] = only_multiplied[id] && is_float(instruction.shape.type) &&
                     bits(instruction.shape.type) > bits(type) &&
                     annotation(instruction.attributes, "role") != "input";
    } else if (op_class(instruction.opcode) == OpClass::view) {
      narrowed[id] = narrowed[instruction.operands[0]];
    }
    if (narrowed[id]) instruction.shape.type = type;
  }
}

// Rewrites the entry with a conversion wherever a value changes width. Its loops are all narrow.
class Autocast {
 public:
  Autocast(const Computation& entry, ElementType narrow) : entry_(entry), narrow_(narrow) {
    for (const Instruction& instruction : entry.instructions) {
      if (is_matrix(instruction) && from_torch(instruction)) {
        matrix_operators_.insert(instruction.origin.op_name);
      }
    }
  }

  Computation run() {
    result_.name = entry_.name;
    for (Id id = 0; id < entry_.size(); ++id) rewrite(id);
    result_.root = placed_[entry_.root];
    return std::move(result_);
  }

 private:
  bool in_matrix_operator(const Instruction& instruction) const {
    return is_matrix(instruction) ||
           (from_torch(instruction) && matrix_operators_.contains(instruction.origin.op_name));
  }

  // PyTorch promotes to the widest tensor. A batch norm, and other frameworks' layers, follow the
  // largest one, so that a wide bias does not widen the activations.
  ElementType type_for(const Instruction& instruction) const {
    if (in_matrix_operator(instruction) || instruction.shape.is_tuple()) return narrow_;
    if (stays_wide(instruction.origin.op_type) || instruction.opcode == Opcode::convert) return f32;
    const bool promotes =
        from_torch(instruction) && !contains(instruction.origin.op_type, "batch_norm");
    Count wide = 0, narrow = 0;
    for (const Id operand : instruction.operands) {
      const ElementType type = result_[placed_[operand]].shape.type;
      if (type == f32) wide = std::max(wide, distinct_[operand]);
      if (type == narrow_) narrow = std::max<Count>({narrow, distinct_[operand], 1});
    }
    return narrow == 0 || (promotes ? wide > 1 : wide >= narrow) ? f32 : narrow_;
  }

  Count distinct_values(const Instruction& instruction) const {
    const Count elements = instruction.shape.elements();
    if (instruction.opcode == Opcode::parameter || is_matrix(instruction)) return elements;
    Count most = 0;
    for (const Id operand : instruction.operands) {
      const Shape& shape = entry_[operand].shape;
      if (is_float(shape.type) || shape.is_tuple()) most = std::max(most, distinct_[operand]);
    }
    return op_class(instruction.opcode) == OpClass::view || is_elementwise(instruction.opcode)
               ? std::min(most, elements)
               : (most > 0 ? elements : 0);
  }

  Id cast(Id value, ElementType type, const Instruction& user) {
    const Instruction& source = result_[value];
    if (source.shape.type == type || source.shape.is_tuple()) return value;
    Instruction conversion{Opcode::convert, "cast", source.shape, {value}};
    conversion.shape.type = type;
    conversion.origin = user.origin;
    const std::string_view op_type = user.origin.op_type;
    const bool own_operator =
        in_matrix_operator(user) || (stays_wide(op_type) && !contains(op_type, "softmax"));
    if (from_torch(user) && own_operator && !same_operator(source, user)) {
      conversion.origin.op_type = "aten._to_copy";
    }
    return result_.add(std::move(conversion));
  }

  void rewrite(Id id) {
    const Instruction& original = entry_[id];
    Instruction instruction = original;
    const bool is_result = id == entry_.root && original.opcode == Opcode::tuple;
    const ElementType type = type_for(original);
    for (Id& operand : instruction.operands) {
      const bool was_wide = entry_[operand].shape.type == f32;
      operand = placed_[operand];
      if (was_wide && !is_result && original.opcode != Opcode::convert) {
        operand = cast(operand, type, original);
      }
    }
    if (original.opcode == Opcode::get_tuple_element) {
      instruction.shape =
          result_.operand_shape(instruction, 0).parts[static_cast<std::size_t>(original.index)];
    } else if (original.opcode == Opcode::tuple) {
      for (std::size_t i = 0; i < instruction.operands.size(); ++i) {
        instruction.shape.parts[i] = result_.operand_shape(instruction, i);
      }
    } else if (original.opcode != Opcode::parameter) {
      retype(instruction.shape, f32, type);
    }
    distinct_.push_back(distinct_values(original));
    placed_.push_back(result_.add(std::move(instruction)));
  }

  const Computation& entry_;
  ElementType narrow_;
  std::unordered_set<std::string_view> matrix_operators_;
  Computation result_;
  std::vector<Id> placed_;
  std::vector<Count> distinct_;  // Elements before any broadcast; zero for what constants give.
};

ElementType stored_type(Format precision) {
  switch (precision) {
    case Format::fp16: return f16;
    case Format::fp8: return f8e4m3fn;
    case Format::fp4: return f4e2m1fn;
    case Format::int8: return s8;
    case Format::int4: return s4;
    default: return bf16;
  }
}

}  // namespace

void apply_precision(Module& module, Format precision, bool autocasts) {
  if (precision == Format::fp64) return retype(module, {f16, bf16, f32}, f64);
  if (bits(precision) == 32) return retype(module, {f16, bf16, f64}, f32);
  const ElementType narrow = precision == Format::fp16 ? f16 : bf16;
  retype(module, {f64}, f32);
  retype(module, {f16, bf16}, narrow);
  const bool trains = is_training(module);
  // bf16 has the range of fp32, so a model that only infers is simply cast to it.
  const bool mixes = trains || (autocasts && narrow == f16);
  Computation& entry = module.computations[module.entry];
  if (std::ranges::any_of(module.computations, multiplies_wide) ||
      std::ranges::none_of(module.computations, [](const Computation& computation) {
        return std::ranges::any_of(computation.instructions, is_matrix);
      })) {
    for (Computation& computation : module.computations) {
      if (&computation != &entry || !mixes) retype(computation, f32, narrow);
    }
    if (!trains) narrow_weights(entry, narrow);
    if (mixes) entry = Autocast(entry, narrow).run();
  }
  if (!trains) narrow_weights(entry, stored_type(precision));
}

}  // namespace flopcast
