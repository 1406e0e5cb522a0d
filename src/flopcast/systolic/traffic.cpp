#include "flopcast/systolic/traffic.hpp"

#include <cmath>
#include <limits>
#include <vector>

namespace flopcast {
namespace {

constexpr Count unlimited = std::numeric_limits<Count>::max() / 4;

// The words that cross a port during the first column of folds, and during all the others.
struct Demand {
  Count first = 0, rest = 0;

  Count total() const { return sum(first, rest); }
};

struct Demands {
  Demand input, filter, output, partial_sums;
};

Demand spread(Count words, const Folding& folding) {
  const Count first = ceil_div(words, folding.column_folds);
  return {first, words - first};
}

// For an operand that every column of folds reads from end to end.
Demand reread(Count words, Count room, Count each_pass, const Folding& folding) {
  if (words <= room) return {words, 0};
  return {each_pass, product(each_pass, folding.column_folds - 1)};
}

Operands usable_room(const ArrayDesign& design) {
  if (!design.buffers) return {unlimited, unlimited, unlimited};
  return {design.buffers->input / 2, design.buffers->filter / 2, design.buffers->output / 2};
}

// One pass over the input. Windows share their pixels only if these stay in the buffer meanwhile.
Count input_pass(const SystolicArray& array, const ArrayLayer& layer, Count room) {
  const GemmShape shape = lowered(layer);
  const Count touched = touched_inputs(layer), windows = product(shape.m, shape.k);
  if (touched <= room) return touched;
  if (array.dataflow == Dataflow::weight_stationary) {  // Each fold sweeps the whole image.
    return std::min(windows, product(touched, ceil_div(shape.k, array.rows)));
  }
  const Count band = product(layer.filter_height, layer.width, layer.channels);
  return band <= room ? touched : windows;
}

Demands memory_demands(const ArrayDesign& design, const ArrayLayer& layer) {
  const SystolicArray& array = design.array;
  const GemmShape shape = lowered(layer);
  const Folding folding = fold(array, shape);
  const Operands room = usable_room(design);
  const Count inputs = input_pass(array, layer, room.input);
  const Count filters = product(shape.k, shape.n), outputs = product(shape.m, shape.n);
  // What one column of folds keeps returning to: filters, or else partial sums.
  const Count panel = product(folding.streamed, std::min(folding.along_columns, array.columns));
  Demands demands{.input = reread(touched_inputs(layer), room.input, inputs, folding),
                  .filter = spread(filters, folding),
                  .output = spread(outputs, folding)};
  if (array.dataflow == Dataflow::output_stationary) {
    if (panel > room.filter) demands.filter = spread(product(filters, folding.row_folds), folding);
    return demands;
  }
  if (array.dataflow == Dataflow::input_stationary) {
    demands.input = spread(inputs, folding);
    demands.filter = reread(filters, room.filter, filters, folding);
  }
  if (design.convention == Convention::scalesim || panel > room.output) {
    demands.output = spread(product(outputs, folding.row_folds), folding);
  }
  if (design.convention == Convention::exact && panel > room.output) {
    demands.partial_sums = spread(product(outputs, folding.row_folds - 1), folding);
  }
  return demands;
}

struct Port {
  Demand demand;
  double room = 0;
  double lead = 0;  // Words that it has fetched ahead, or has space to write later.
};

Demand operator+(Demand a, Demand b) { return {sum(a.first, b.first), sum(a.rest, b.rest)}; }

std::vector<Port> ports_of(const ArrayDesign& design, const Demands& demands) {
  const Operands room = usable_room(design);
  const Demand outputs = demands.output + demands.partial_sums;
  std::vector<Port> ports{{demands.input, static_cast<double>(room.input)},
                          {demands.filter, static_cast<double>(room.filter)},
                          {outputs, static_cast<double>(room.output)}};
  if (design.shared_port) {
    ports = {
        {demands.input + demands.filter + outputs, ports[0].room + ports[1].room + ports[2].room}};
  }
  if (design.convention == Convention::scalesim) {
    for (Port& port : ports) port.lead = port.room;
  }
  return ports;
}

// The array waits for the slowest port, and meanwhile the others get ahead.
double wait_in_phase(std::vector<Port>& ports, Count Demand::*phase, double compute,
                     double bandwidth) {
  const auto words = [&](const Port& port) { return static_cast<double>(port.demand.*phase); };
  double elapsed = compute;
  for (const Port& port : ports) elapsed = std::max(elapsed, (words(port) - port.lead) / bandwidth);
  for (Port& port : ports) {
    port.lead = std::clamp(port.lead + bandwidth * elapsed - words(port), 0.0, port.room);
  }
  return elapsed - compute;
}

Count stall_cycles(const ArrayDesign& design, const Demands& demands, const Folding& folding,
                   Count compute_cycles) {
  if (!design.bandwidth) return 0;
  std::vector<Port> ports = ports_of(design, demands);
  const double first = ratio(compute_cycles, folding.column_folds);
  const double rest = static_cast<double>(compute_cycles) - first;
  double stalls = wait_in_phase(ports, &Demand::first, first, *design.bandwidth);
  stalls += wait_in_phase(ports, &Demand::rest, rest, *design.bandwidth);
  if (stalls > static_cast<double>(unlimited)) refuse_overflow();
  return std::llround(stalls);
}

// An operand is read again for every fold of the dimension that it lacks.
Operands sram_accesses(const ArrayDesign& design, const GemmShape& shape, const Folding& folding) {
  const auto [m, n, k] = shape;
  const Count down = folding.row_folds, across = folding.column_folds;
  if (design.array.dataflow == Dataflow::weight_stationary) {
    return {product(m, k, across), product(k, n), product(m, n, down)};
  }
  if (design.array.dataflow == Dataflow::input_stationary) {
    return {product(m, k), product(k, n, across), product(m, n, down)};
  }
  const Count excess = design.convention == Convention::scalesim
                           ? product(folding.folds(), design.array.rows + design.array.columns)
                           : 0;
  return {product(m, k, across), product(k, n, down), sum(product(m, n), excess)};
}

Count compute_cycles(const ArrayDesign& design, const GemmShape& shape, const Folding& folding) {
  const Count cycles = array_cycles(design.array, shape);
  if (design.convention == Convention::exact) return cycles;
  const bool drains = design.array.dataflow == Dataflow::output_stationary;
  return cycles - (drains ? product(folding.folds(), design.array.rows) : 0) - 1;
}

}  // namespace

LayerCost layer_cost(const ArrayDesign& design, const ArrayLayer& layer) {
  const GemmShape shape = lowered(layer);
  const Folding folding = fold(design.array, shape);
  const Demands demands = memory_demands(design, layer);
  const Count compute = compute_cycles(design, shape, folding);
  return {.shape = shape,
          .folds = folding.folds(),
          .multiplies = product(shape.m, shape.n, shape.k),
          .compute_cycles = compute,
          .stall_cycles = stall_cycles(design, demands, folding, compute),
          .sram = sram_accesses(design, shape, folding),
          .dram = {demands.input.total(), demands.filter.total(), demands.output.total()},
          .dram_partial_sum_reads = demands.partial_sums.total()};
}

double utilisation(const SystolicArray& array, Count multiplies, Count cycles) {
  return ratio(multiplies, std::max<Count>(cycles, 1)) /
         static_cast<double>(array.rows * array.columns);
}

double mapping_efficiency(const SystolicArray& array, const GemmShape& shape) {
  const Folding folding = fold(array, shape);
  return ratio(folding.along_rows, folding.row_folds * array.rows) *
         ratio(folding.along_columns, folding.column_folds * array.columns);
}

}  // namespace flopcast
