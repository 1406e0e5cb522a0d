// A systolic array register by register: each cycle every busy cell takes an operand from its left
// neighbour and a sum or an operand from the one above, multiplies, adds and passes them on.
//
// An enable signal travels with the operands, so idle cells cost nothing to simulate. Memory is
// left out: the edges are fed whenever they ask (see traffic.hpp).
#pragma once

#include <span>
#include <string>
#include <vector>

#include "flopcast/systolic/cycles.hpp"

namespace flopcast {

// The registers after one cycle, in row-major order.
struct Frame {
  // 'x' multiplies; 'v' shifts the stationary tile, in or out; '#' does both; '.' is idle.
  std::string activity;
  std::vector<double> held;      // The stationary operand, or the sum that an output cell builds.
  std::vector<double> waiting;   // The tile that is shifting in or out behind it.
  std::vector<double> across;    // The operand on its way right. Zero in an idle cell.
  std::vector<double> downward;  // The sum, or the second operand, on its way down. Likewise.
};

template <class Number>
struct ArrayRun {
  std::vector<Number> product;
  Count cycles = 0;
  std::vector<Frame> frames;
};

inline constexpr Count simulated_cells_limit = Count{1} << 22;

// A[m,k] B[k,n], row-major. Number is the accumulator: std::int32_t for int8 operands, and float
// for the others, whose products it holds exactly. Folds along k are added up outside the array,
// in order. Columns of folds run on separate threads unless frames are recorded.
template <class Number>
ArrayRun<Number> run_registers(const SystolicArray& array, const GemmShape& shape,
                               std::span<const Number> a, std::span<const Number> b,
                               bool record_frames = false);

}  // namespace flopcast
