// Runs a compiled program on real values, in one arithmetic. A program that is one device's share
// is run for all of its devices in lockstep; its arguments and results then have the device as a
// first axis.
#pragma once

#include <functional>

#include "flopcast/execute/formula.hpp"
#include "flopcast/execute/schedule.hpp"

namespace flopcast {

// Is shown each array that a step leaves in memory.
using Watcher = std::function<void(Id computation, Id instruction, const Tensor& value)>;

// The arrays in a value of this shape, in order.
std::vector<const Shape*> leaves(const Shape& shape);

class Executable {
 public:
  // The program must outlive it.
  Executable(const CompiledProgram& program, Arithmetic arithmetic);

  // One array for each leaf of the parameters, to one for each leaf of the result. The results are
  // in the types that they were computed in.
  std::vector<Tensor> run(const std::vector<Tensor>& arguments, const Watcher& watcher = {}) const;

  // Over all runs so far.
  const RangeTally& tally(Id computation, Id instruction) const {
    return routines_[computation].tallies[instruction];
  }

 private:
  struct Routine {
    ActionList schedule;
    // By action: a loop's body or what an instruction applies, and a constant's value.
    std::vector<std::vector<Formula>> formulas;
    std::vector<Tensor> constants;
    std::unique_ptr<RangeTally[]> tallies;
  };
  class Run;

  void prepare(Id computation);

  const CompiledProgram& program_;
  Arithmetic arithmetic_;
  Count devices_;
  std::vector<Routine> routines_;
};

}  // namespace flopcast
