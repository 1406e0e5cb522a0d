// What a layer costs on an array with finite buffers and bandwidth: cycles, stalls and accesses.
//
// Folds run down each column of folds, then on to the next. An operand that fits in half of its
// buffer is fetched once, and any other each time that the folds return to it. Transfers run ahead
// of the array as far as the buffer allows. Bank conflicts and DRAM's timing are left out.
#pragma once

#include "flopcast/systolic/layer.hpp"

namespace flopcast {

struct LayerCost {
  GemmShape shape;
  Count folds = 0, multiplies = 0;
  Count compute_cycles = 0, stall_cycles = 0;
  Operands sram, dram;  // Reads of the input and filter, and writes of the output.
  Count dram_partial_sum_reads = 0;

  Count cycles() const { return sum(compute_cycles, stall_cycles); }
};

LayerCost layer_cost(const ArrayDesign& design, const ArrayLayer& layer);

// The share of the cells' cycles in which they multiply.
double utilisation(const SystolicArray& array, Count multiplies, Count cycles);

// The share of the cells that a fold fills, on average.
double mapping_efficiency(const SystolicArray& array, const GemmShape& shape);

}  // namespace flopcast
