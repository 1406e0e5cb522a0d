// What a software stack does to a program before it runs. The stacks are the files in
// data/compilers; how fast their kernels run is fitted, and lives in the calibration.
#pragma once

#include <string>
#include <vector>

#include "flopcast/catalog/chip.hpp"

namespace flopcast {

struct CompilerStack {
  std::string name;
  std::vector<std::string> aliases;
  std::string vendor;  // Whose chips it needs; empty for anyone's.

  bool fuses = true;             // Across the framework's operators, and not only inside each.
  bool fuses_attention = true;   // Also where it is written out as matmuls and a softmax.
  bool fuses_epilogues = true;   // Elementwise work on a matmul's or convolution's result.
  bool merges_matmuls = false;   // Those that share an input.
  bool chooses_layouts = true;   // Otherwise images stay in the layout that they were written in.
  bool overlaps = true;          // It moves collectives ahead of the work that needs them.
  bool autocasts = false;        // Mixed precision narrows matmuls only, as PyTorch's does.
  bool trains = true;            // It can run a backward pass.
  Format matmul = Format::tf32;  // What a GPU multiplies fp32 operands in, unless told otherwise.
  Format convolution = Format::tf32;
  Seconds launch;  // The host's usual time to issue one kernel, before any fit.

  bool runs_on(const Chip& chip) const { return vendor.empty() || vendor == chip.vendor; }
};

const std::vector<CompilerStack>& compiler_stacks();

// By name or alias; refuses any other.
const CompilerStack& find_compiler_stack(std::string_view name);

}  // namespace flopcast
