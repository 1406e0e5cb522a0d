// The operations of a tensor program, with XLA's names and meanings.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace flopcast {

// clang-format off
enum class Opcode : std::uint8_t {
  parameter, constant, iota, partition_id, replica_id,
  abs, ceil, convert, bitcast_convert, copy, count_leading_zeros, floor, imag, is_finite, negate,
  not_, popcnt, real, reduce_precision, round_nearest_afz, round_nearest_even, sign, add, and_,
  compare, complex, maximum, minimum, multiply, or_, shift_left, shift_right_arithmetic,
  shift_right_logical, subtract, xor_, stochastic_convert, clamp, select,
  acos, acosh, asin, asinh, atanh, cbrt, cosh, cosine, erf, exponential, exponential_minus_one,
  log, log_plus_one, logistic, rsqrt, sine, sinh, sqrt, tan, tanh, atan2, divide, power,
  remainder,
  bitcast, broadcast, reshape, slice, dynamic_slice, transpose,
  concatenate, pad, reverse, dynamic_update_slice,
  reduce, reduce_window, select_and_scatter, batch_norm_inference, batch_norm_training,
  batch_norm_grad,
  dot, convolution, ragged_dot,
  gather, scatter, sort, topk, fft, cholesky, triangular_solve, rng, rng_bit_generator, map,
  custom_call,
  all_gather, all_reduce, all_to_all, reduce_scatter, collective_permute, collective_broadcast,
  ragged_all_to_all,
  tuple, get_tuple_element, opt_barrier, after_all, add_dependency, domain, get_dimension_size,
  set_dimension_size,
  call, fusion, while_, conditional,
  unknown,
};
// clang-format on

enum class OpClass : std::uint8_t {
  source,          // Has no operands.
  elementwise,     // One cheap operation an element.
  transcendental,  // Elementwise, but several operations an element.
  view,            // Only changes how elements are addressed.
  movement,        // Copies elements into a new arrangement.
  reduction,
  matrix,
  library,  // Has a kernel of its own, which nothing fuses into.
  collective,
  structure,  // Does no work.
  control,
  unknown
};

std::string_view name(Opcode opcode);
Opcode find_opcode(std::string_view name);  // Opcode::unknown for any other name.
OpClass op_class(Opcode opcode);
bool takes_operands(Opcode opcode, std::size_t count);

inline bool is_elementwise(Opcode opcode) {
  return op_class(opcode) == OpClass::elementwise || op_class(opcode) == OpClass::transcendental;
}

}  // namespace flopcast
