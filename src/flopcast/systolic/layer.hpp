// A network's layer as an array sees it, and the array with the memory that feeds it.
#pragma once

#include <optional>
#include <string>

#include "flopcast/systolic/cycles.hpp"

namespace flopcast {

// A convolution without padding. A matmul is one whose filter is a whole row of the input.
struct ArrayLayer {
  std::string name;
  Count height = 1, width = 1, filter_height = 1, filter_width = 1, channels = 1, filters = 1;
  Count stride = 1;
};

ArrayLayer gemm_layer(std::string name, const GemmShape& shape);

// Output pixels by filters by window. As in SCALE-Sim, a last window may overhang the input.
GemmShape lowered(const ArrayLayer& layer);

// The input's elements that some window touches.
Count touched_inputs(const ArrayLayer& layer);

// Words are elements, whatever their format.
struct Operands {
  Count input = 0, filter = 0, output = 0;
};

enum class Convention : std::uint8_t {
  // Every cycle counts, buffers start empty, and partial sums stay on chip where they fit.
  exact,
  // The count is the last cycle's index; an output-stationary array drains for free, and logs
  // rows + columns writes too many a fold; buffers are filled beforehand; every partial sum is
  // written to memory.
  scalesim
};

struct ArrayDesign {
  SystolicArray array;
  std::optional<Operands> buffers;  // In words, half of each in use while the other half fills.
  std::optional<double> bandwidth;  // Words a cycle, to and from memory. Absent: unlimited.
  bool shared_port = false;         // Otherwise each buffer has that bandwidth to itself.
  Convention convention = Convention::exact;
};

inline constexpr Count array_side_limit = Count{1} << 20;

std::string_view name(Dataflow dataflow);        // "ws", "os", "is"
std::string_view long_name(Dataflow dataflow);   // "weight-stationary"
Dataflow parse_dataflow(std::string_view text);  // Either, or "weight".

}  // namespace flopcast
