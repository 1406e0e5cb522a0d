// Which values need a place of their own, and what each instruction really reads. Views, masks made
// from positions, and cheap work with several readers are `inlined`: each reader computes them as
// it goes, from the stored values behind them.
#pragma once

#include "flopcast/compiler/attention.hpp"
#include "flopcast/compiler/target.hpp"

namespace flopcast {

struct Read {
  Id source = 0;  // Never inlined.
  Id window = 0;  // The slice that it is read through, or the source itself.
  Count elements = 0;
  bool transposed = false;
};

struct ValueFlow {
  std::vector<bool> inlined;
  std::vector<std::vector<Read>> reads;  // By instruction, ordered by source.
};

// `attention` gives each instruction's fused attention kernel, or no_id.
ValueFlow trace_dataflow(const Computation& computation, const Users& users,
                         const std::vector<Id>& attention, const Target& target);

// Orders reads by source, and drops those that repeat.
void merge_reads(std::vector<Read>& reads);

// A parameter, a constant or a part of a tuple: stored, but written by no kernel of its own.
bool only_holds(const Instruction& instruction);

}  // namespace flopcast
