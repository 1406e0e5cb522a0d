// Elementwise instructions run together on short runs of elements, so that what lies between them
// stays in the cache. It is both a fused loop's body, and a reducer or comparator.
#pragma once

#include <span>

#include "flopcast/execute/arithmetic.hpp"
#include "flopcast/execute/elementwise.hpp"

namespace flopcast {

inline constexpr Count formula_lanes = 1024;

class Formula {
 public:
  // `members` are elementwise or scalar constants, and read only each other and `inputs`. `tallies`
  // has one for each instruction of the computation.
  Formula(const Computation& computation, const std::vector<Id>& inputs,
          const std::vector<Id>& members, const std::vector<Id>& outputs,
          const Arithmetic& arithmetic, RangeTally* tallies);

  // A computation on scalars. With `accumulates`, narrow floats are worked on in fp32.
  static Formula of(const Computation& computation, const Arithmetic& arithmetic, bool accumulates);

  // Of tensors of the same sizes, or scalars.
  std::vector<Tensor> map(const std::vector<Tensor>& inputs, const Dims& dims) const;

  // Refuses operands that it was not written for.
  void require(const std::vector<ElementType>& inputs,
               const std::vector<ElementType>& outputs) const;

  const std::vector<ElementType>& output_types() const { return output_types_; }

  // The operation, if it is nothing but one operation on its two inputs.
  std::optional<Opcode> single_operation() const;

  // One thread's working memory. Point `in` and `out` at up to `lanes` elements, and run.
  class Runner {
   public:
    Runner(const Formula& formula, Count lanes);
    void run(Count n);
    std::byte* scratch(std::size_t input) const { return buffer(input); }

    std::vector<const std::byte*> in;
    std::vector<std::byte*> out;  // May be inputs too.

   private:
    std::byte* buffer(std::size_t place) const { return memory_.at(Count(place) * pitch_); }

    const Formula& formula_;
    Count pitch_;
    Tensor memory_;
  };

 private:
  // Places count the inputs, and then the registers.
  struct Line {
    Operation operation;
    std::array<std::size_t, 3> in{};
    std::size_t out = 0;
    Tensor constant;
  };

  std::vector<Line> lines_;
  std::vector<std::size_t> results_;
  std::vector<ElementType> input_types_, output_types_;
  std::size_t places_ = 0;
  ElementType widest_ = ElementType::f32;
};

// Whether it can be a member of a formula.
bool is_fusible(const Computation& computation, const Instruction& instruction);

Tensor constant_value(const Instruction& constant, const Arithmetic& arithmetic);

}  // namespace flopcast
