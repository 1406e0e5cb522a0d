#include "flopcast/execute/accuracy.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "flopcast/core/error.hpp"
#include "flopcast/execute/views.hpp"

namespace flopcast {
namespace {

constexpr Count sample_size = 2048,
                sampled_visits = 16;  // A loop's first trips stand for the rest.
constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double mask_size = 1e30;  // Anything further below zero stands for minus infinity.

struct Differences {
  double squares = 0, reference_squares = 0, largest = 0;
  Count not_finite = 0;

  void add(std::span<const double> values, std::span<const double> reference) {
    for (std::size_t i = 0; i < std::min(values.size(), reference.size()); ++i) {
      const bool masked = reference[i] < -mask_size && values[i] < 0;
      if (masked || std::isnan(reference[i]) ||
          (std::isinf(reference[i]) && values[i] == reference[i]))
        continue;
      const double difference = std::abs(values[i] - reference[i]);
      if (!std::isfinite(difference)) {
        ++not_finite;
        continue;
      }
      squares += difference * difference;
      reference_squares += reference[i] * reference[i];
      largest = std::max(largest, difference);
    }
  }

  double error() const {
    if (not_finite > 0) return infinity;
    return squares == 0 ? 0 : reference_squares == 0 ? 1 : std::sqrt(squares / reference_squares);
  }
};

// Spread by the golden ratio, so that it follows no row or column.
void take_sample(const Tensor& value, std::vector<double>& sample) {
  const Walk walk(value);
  const Count size = walk.size(), count = std::min(size, sample_size);
  if (std::ssize(sample) >= sampled_visits * count) return;
  auto stride = static_cast<Count>(0.618034 * static_cast<double>(size));
  while (std::gcd(stride, size) != 1) ++stride;
  for (Count i = 0, at = 0; i < count; ++i, at = (at + stride) % size) {
    const std::byte* element = value.at(walk.offset(at));
    sample.push_back(value.type == ElementType::f64 ? *reinterpret_cast<const double*>(element)
                                                    : *reinterpret_cast<const float*>(element));
  }
}

OperationError named(const Computation& computation, const Step& step) {
  const Instruction& anchor = computation[step.anchor];
  const Origin& origin = anchor.origin;
  return {.name = std::string(origin.op_name.empty() ? anchor.name : origin.op_name),
          .kind = std::string(anchor.opcode == Opcode::parameter ? "input" : name(step.kind)),
          .source = origin.file.empty() ? fmt::format("line {}", anchor.line)
                                        : fmt::format("{}:{}", origin.file, origin.line)};
}

void trace(const CompiledProgram& program, Id id, const Executable& executable,
           const Observation& run, const Observation& reference,
           std::vector<OperationError>& operations) {
  const Computation& computation = program.module.computations[id];
  std::vector<double> errors(computation.size());
  std::vector<const Step*> owner(computation.size());
  for (const Step& step : program.steps[id]) {
    OperationError operation = named(computation, step);
    for (const Id member : step.instructions) {
      if (owner[member] != nullptr) continue;
      owner[member] = &step;
      for (const Id operand : computation[member].operands) {
        errors[member] = std::max(errors[member], errors[operand]);
        if (owner[operand] != &step)
          operation.error_before = std::max(operation.error_before, errors[operand]);
      }
      operation.overflows += executable.tally(id, member).overflows;
      operation.underflows += executable.tally(id, member).underflows;
      const auto mine = run.samples.find({id, member}),
                 theirs = reference.samples.find({id, member});
      if (mine == run.samples.end() || theirs == reference.samples.end()) continue;
      Differences differences;
      differences.add(mine->second, theirs->second);
      errors[member] = differences.error();
      operation.error_after = std::max(operation.error_after, errors[member]);
    }
    const bool computes =
        step.kind != StepKind::free && step.kind != StepKind::loop && step.kind != StepKind::branch;
    if (operation.overflows + operation.underflows > 0 ||
        (computes && operation.error_after > operation.error_before)) {
      operations.push_back(std::move(operation));
    }
  }
}

// Errors of separate causes add as their squares do.
double added_error(const OperationError& operation) {
  if (operation.error_after <= operation.error_before) return 0;
  return operation.error_after * operation.error_after -
         operation.error_before * operation.error_before;
}

}  // namespace

Observation observe(const Executable& executable, const std::vector<Tensor>& arguments) {
  Observation seen;
  seen.results =
      executable.run(arguments, [&](Id computation, Id instruction, const Tensor& value) {
        if (is_float(value.type)) take_sample(value, seen.samples[{computation, instruction}]);
      });
  return seen;
}

ResultError compare(const Tensor& result, const Tensor& reference) {
  const bool complex = storage_of(result.type) == Storage::complex,
             whole = storage_of(result.type) == Storage::integer;
  const ElementType wide = complex ? ElementType::c128 : ElementType::f64;
  const Tensor mine = dense(converted(result, wide)), theirs = dense(converted(reference, wide));
  const Count size = mine.elements() * (complex ? 2 : 1);
  const std::span<const double> values(mine.data<double>(), size),
      wanted(theirs.data<double>(), size);
  ResultError compared;
  if (whole) {
    const Count same = std::inner_product(values.begin(), values.end(), wanted.begin(), Count{0},
                                          std::plus{}, std::equal_to{});
    compared.same_choice = size == 0 ? 1 : ratio(same, size);
    compared.error = 1 - *compared.same_choice;
    return compared;
  }
  Differences differences;
  differences.add(values, wanted);
  compared.error = differences.error();
  compared.largest_difference = differences.largest;
  compared.not_finite = differences.not_finite;
  if (complex || size == 0 || result.rank() == 0 || result.dims.back() < 2) return compared;
  const Count length = result.dims.back();
  const auto choice = [&](std::span<const double> all, Count first) {
    return std::ranges::max_element(all.subspan(first, length)) - all.subspan(first).begin();
  };
  Count same = 0;
  for (Count first = 0; first < size; first += length)
    same += choice(values, first) == choice(wanted, first) ? 1 : 0;
  compared.same_choice = ratio(same, size / length);
  return compared;
}

Accuracy measure_accuracy(const CompiledProgram& program, const Executable& executable,
                          const Observation& run, const Observation& reference) {
  Accuracy accuracy;
  for (std::size_t i = 0; i < run.results.size(); ++i) {
    const ResultError& result =
        accuracy.results.emplace_back(compare(run.results[i], reference.results[i]));
    accuracy.error = std::max(accuracy.error, result.error);
    accuracy.not_finite += result.not_finite;
    if (result.same_choice)
      accuracy.same_choice = std::min(*result.same_choice, accuracy.same_choice.value_or(1));
  }
  for (Id id = 0; id < program.steps.size(); ++id)
    trace(program, id, executable, run, reference, accuracy.operations);
  for (const OperationError& operation : accuracy.operations) {
    accuracy.overflows += operation.overflows;
    accuracy.underflows += operation.underflows;
  }
  std::ranges::stable_sort(accuracy.operations, std::greater{},
                           [](const OperationError& operation) {
                             return std::pair(operation.overflows > 0, added_error(operation));
                           });
  return accuracy;
}

}  // namespace flopcast
