// How far a run in one arithmetic is from the same run in fp64, and where it went astray.
#pragma once

#include <map>

#include "flopcast/execute/executable.hpp"

namespace flopcast {

// An error is the root mean square of the differences over that of the reference: infinite where a
// result is not finite and the reference is.
struct ResultError {
  double error = 0, largest_difference = 0;
  Count not_finite = 0;
  std::optional<double>
      same_choice;  // Rows whose largest element is the same one, or equal integers.
};

struct OperationError {
  std::string name, kind, source;
  double error_before = 0, error_after = 0;  // Of its worst operand, and of its result.
  Count overflows = 0, underflows = 0;
};

struct Accuracy {
  double error = 0;  // Of the worst result.
  Count overflows = 0, underflows = 0, not_finite = 0;
  std::optional<double> same_choice;  // Of the worst result that has one.
  std::vector<ResultError> results;
  std::vector<OperationError> operations;  // Those that overflow, then by the error that they add.
};

// A run, with a sample of every array that its steps left in memory.
struct Observation {
  std::vector<Tensor> results;
  std::map<std::pair<Id, Id>, std::vector<double>> samples;
};

Observation observe(const Executable& executable, const std::vector<Tensor>& arguments);

ResultError compare(const Tensor& result, const Tensor& reference);

Accuracy measure_accuracy(const CompiledProgram& program, const Executable& executable,
                          const Observation& run, const Observation& reference);

}  // namespace flopcast
