// How a chip computes in one number format: what its matrix units round their operands to, and what
// is kept in memory. Sums of products are always fp32, and so is the work within a fused step.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "flopcast/compiler/stack.hpp"
#include "flopcast/core/rounding.hpp"
#include "flopcast/graph/graph.hpp"

namespace flopcast {

// The elements that share a scale: all, those of one dot product, or a block of those.
enum class ScaleSpan : std::uint8_t { none, tensor, channel, block };

// power_of_two is the OCP's MX formats'; e4m3 is NVFP4's, under one fp32 scale for the tensor.
enum class ScaleFormat : std::uint8_t { fp32, power_of_two, e4m3 };

struct Multiplier {
  Encoding encoding = encoding::fp32;
  int pieces = 1;  // An operand is a sum of this many such numbers: 2 take 3 passes, and 3 take 6.
  ScaleSpan scales = ScaleSpan::none;
  Count block = 0;
  ScaleFormat scale_format = ScaleFormat::fp32;
};

struct Arithmetic {
  std::string name = "fp32", description;
  std::optional<Format> priced_as;         // None is the program as written.
  std::optional<ElementType> memory_type;  // Replaces the program's float types between steps.
  // As in autocast and in training: of the fp32 values, only matmuls' results take that type.
  bool mixed = false;
  std::array<Multiplier, 3> multipliers;  // For the precisions default, high and highest.
  std::optional<Multiplier> attention;    // Where attention stays wider than the other matmuls.
  std::optional<Multiplier> convolution;  // Where its default precision differs from a matmul's.
  Count array_depth = 0;                  // A systolic array adds this many products at a time.

  // The type that values of a written type are computed in.
  ElementType held(ElementType written) const;
  Multiplier multiplier(const Instruction& matmul, bool in_attention) const;
};

struct Platform {
  const Chip& chip;
  const CompilerStack& stack;
  bool trains = false;
};

// "default", "bf16", "fp8", "int8:channel", "mxfp4" ...
Arithmetic find_arithmetic(std::string_view name, const Platform& platform);

// The chip's default, and then every format that it has, from the widest down.
std::vector<Arithmetic> arithmetics_of(const Platform& platform);

// Everything in fp64.
Arithmetic reference_arithmetic();

}  // namespace flopcast
