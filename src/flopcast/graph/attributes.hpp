// What the text of an instruction's attributes means. An absent attribute reads as empty; one that
// makes no sense is a UserError.
#pragma once

#include <optional>

#include "flopcast/graph/graph.hpp"

namespace flopcast {

std::string_view attribute(const Attributes& attributes, std::string_view key);

std::string_view unquoted(std::string_view text);

// As written, without its quotes: direction=LT, custom_call_target="TopK".
std::string_view word(const Instruction& instruction, std::string_view key);

// Every integer in the text, in order: {0,2}, 1_2x0_-1, {[0:8], [2:4]}.
Dims integers_in(std::string_view text);
Dims integers(const Instruction& instruction, std::string_view key);
Count integer(const Instruction& instruction, std::string_view key, Count fallback);

// The value after `key` in braces such as {a="x" b=2} or {"a":{"b":"2"}}, without its quotes.
std::string_view field(std::string_view braces, std::string_view key);

// One of the frontend_attributes named flopcast.<key>: role, batch, mode, stack, layout, causal.
std::string_view annotation(const Attributes& attributes, std::string_view key);

// A constant's elements in row-major order; true is 1. Printers leave out large constants.
bool has_values(const Instruction& constant);
std::vector<double> literal_numbers(const Instruction& constant);
std::vector<Count> literal_integers(const Instruction& constant);  // u64 keeps its bits.

struct DotDims {
  Dims lhs_batch, lhs_contracting, rhs_batch, rhs_contracting;
};

struct WindowDim {
  Count size = 1, stride = 1, pad_low = 0, pad_high = 0;
  Count input_dilation = 1, window_dilation = 1;
  bool reversed = false;
};

// The axis that plays each part in a convolution's input, kernel and output.
struct ConvolutionDims {
  Count input_batch = 0, input_feature = 0;
  Count kernel_input = 0, kernel_output = 0;
  Count output_batch = 0, output_feature = 0;
  Dims input_spatial, kernel_spatial, output_spatial;
  Count feature_groups = 1, batch_groups = 1;
};

struct SliceDim {
  Count start = 0, limit = 0, stride = 1;
};

struct PadDim {
  Count low = 0, high = 0, interior = 0;
};

// The devices of a collective: groups of `size`, whose members are `stride` apart.
struct ReplicaGroups {
  Count size = 1, stride = 1;
};

DotDims dot_dims(const Instruction& dot);  // Also of a library's matmul call.
std::vector<WindowDim> window_dims(const Instruction& instruction);
ConvolutionDims convolution_dims(const Instruction& convolution);
std::vector<SliceDim> slice_dims(const Instruction& slice);
std::vector<PadDim> pad_dims(const Instruction& pad);
ReplicaGroups replica_groups(const Instruction& collective, Count devices);

// How many devices run a copy of the program.
Count device_count(const Module& module);

// Parameters whose memory a result takes over, as a training step's weights are.
Dims donated_parameters(const Module& module);

}  // namespace flopcast
