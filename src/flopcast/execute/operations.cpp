#include "flopcast/execute/operations.hpp"

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

Tensor map(Call& call) {
  call.formula().require(types_of(call.operands), {call.type()});
  return call.formula().map(call.operands, call.shape().dims)[0];
}

Tensor same_bits(const Call& call) {
  const Shape& from = call.computation.operand_shape(call.instruction, 0);
  const auto recast = call.instruction.opcode == Opcode::bitcast ? bitcast : change_width;
  return converted(recast(call.operands[0], from, call.shape()), call.type());
}

Tensor part_of(Call& call) { return std::move(call.operands[0].parts[call.instruction.index]); }

Count dimension_size(const Call& call) {
  const Dims size = picked(call.operands[0].dims, integers(call.instruction, "dimensions"));
  expect(size.size() == 1, "it needs exactly one of `dimensions`");
  return size[0];
}

Tensor set_dimension_size(Call& call) {
  expect(*converted(call.operands[1], ElementType::s64).data<Count>() == dimension_size(call),
         "dynamic shapes are not run. Export the program with fixed shapes");
  return std::move(call.operands[0]);
}

Tensor library_call(Call& call) {
  const std::string_view target = word(call.instruction, "custom_call_target");
  if (target == "TopK" || target == "mhlo.topk") return top_k(call);
  if (target == "AllocateBuffer") return zeros(call.type(), call.shape().dims);
  refuse(
      "it calls '{}', whose code is not in the program. Export it without library calls; in JAX, "
      "use .trace(...).lower(lowering_platforms=(\"tpu\",)), which needs no TPU",
      printable(target));
}

}  // namespace

const Shape& Call::shape(std::size_t part) const {
  const Shape& whole = instruction.shape;
  expect(part < (whole.is_tuple() ? whole.parts.size() : 1), "its shape lacks a result");
  return whole.is_tuple() ? whole.parts[part] : whole;
}

const Formula& Call::formula(std::size_t position) const {
  expect(position < applied.size(), "it does not name the computation that it applies");
  return applied[position];
}

Tensor Call::result(std::vector<Tensor> parts) const {
  return instruction.shape.is_tuple() ? tuple_of(std::move(parts)) : std::move(parts[0]);
}

std::vector<ElementType> types_of(std::span<const Tensor> tensors) {
  std::vector<ElementType> types;
  for (const Tensor& tensor : tensors) types.push_back(tensor.type);
  return types;
}

Tensor evaluate(Call& call, std::uint64_t stream) {
  const Instruction& self = call.instruction;
  switch (self.opcode) {
    case Opcode::tuple: return tuple_of(std::move(call.operands));
    case Opcode::get_tuple_element: return part_of(call);
    case Opcode::copy:
    case Opcode::opt_barrier:
    case Opcode::add_dependency:
    case Opcode::domain: return std::move(call.operands[0]);
    case Opcode::after_all: return zeros(ElementType::token, {});
    default: break;
  }
  for (const Tensor& operand : call.operands) {
    expect(operand.type != ElementType::tuple, "an operand is a tuple where an array is needed");
  }
  switch (self.opcode) {
    case Opcode::iota:
      return iota(call.type(), self.shape.dims, integer(self, "iota_dimension", 0));
    case Opcode::get_dimension_size:
      return scalar(call.type(), static_cast<double>(dimension_size(call)));
    case Opcode::set_dimension_size: return set_dimension_size(call);
    case Opcode::bitcast:
    case Opcode::bitcast_convert: return same_bits(call);
    case Opcode::map: return map(call);
    case Opcode::reduce: return reduce(call);
    case Opcode::reduce_window: return reduce_window(call);
    case Opcode::select_and_scatter: return select_and_scatter(call);
    case Opcode::batch_norm_inference:
    case Opcode::batch_norm_training:
    case Opcode::batch_norm_grad: return batch_norm(call);
    case Opcode::dot: return dot(call);
    case Opcode::ragged_dot: return ragged_dot(call);
    case Opcode::convolution: return convolution(call);
    case Opcode::gather: return gather(call);
    case Opcode::scatter: return scatter(call);
    case Opcode::sort: return sort(call);
    case Opcode::topk: return top_k(call);
    case Opcode::fft: return fft(call);
    case Opcode::cholesky: return cholesky(call);
    case Opcode::triangular_solve: return triangular_solve(call);
    case Opcode::rng: return random_numbers(call, stream);
    case Opcode::rng_bit_generator: return random_bits(call);
    case Opcode::custom_call: return library_call(call);
    default: break;
  }
  const OpClass kind = op_class(self.opcode);
  if (kind == OpClass::view || kind == OpClass::movement) return rearrange(call);
  if (auto value = special_function(call)) return std::move(*value);
  refuse("'{}' is not an operation that is known. From JAX, try as_text(dialect=\"hlo\")",
         printable(self.opcode == Opcode::unknown ? self.literal : name(self.opcode)));
}

}  // namespace flopcast
