#include "flopcast/systolic/scalesim_reports.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

namespace flopcast {
namespace {

// In its stall-free mode SCALE-Sim fills buffers at this many words a cycle, in hundredths of
// their size, and empties the output's at a word a column.
constexpr Count prefetch_bandwidth = 10, buffer_sets = 100;

struct Stream {
  Count start = 0, stop = 0, words = 0;  // Its first and last cycles.

  double bandwidth() const { return ratio(words, stop - start + 1); }
};

using Streams = std::array<Stream, 3>;  // Input, filter, output.

// Read from the last fold's place in the layer. SCALE-Sim logs a read a cycle after it is asked
// for.
Streams sram_streams(const ArrayDesign& design, const LayerCost& cost) {
  const SystolicArray& array = design.array;
  const Folding folding = fold(array, cost.shape);
  const bool scalesim = design.convention == Convention::scalesim;
  const Count rows = folding.along_rows - (folding.row_folds - 1) * array.rows;
  const Count columns = folding.along_columns - (folding.column_folds - 1) * array.columns;
  const Count last_cycle = cost.cycles() - (scalesim ? 0 : 1), delay = scalesim ? 1 : 0;
  const Count last_write = last_cycle - (array.columns - columns);
  const Count length = folding.streamed;
  if (array.dataflow == Dataflow::output_stationary) {
    const Count drain = scalesim ? 0 : array.rows;
    const Count last_fed = last_cycle - drain - array.rows - array.columns + 1 + delay;
    return {{{delay, last_fed + rows, cost.sram.input},
             {delay, last_fed + columns, cost.sram.filter},
             {length - 1 + drain, last_write, cost.sram.output}}};
  }
  const Count last_loaded = last_cycle - fold_latency(array, length) + array.rows + delay;
  const Count empty_rows = std::max<Count>(array.rows - folding.along_rows, 0);
  Stream held{empty_rows + delay, last_loaded};
  Stream moving{array.rows + delay, last_loaded + length + rows - 1};
  if (array.dataflow == Dataflow::input_stationary) std::swap(held, moving);
  return {{{moving.start, moving.stop, cost.sram.input},
           {held.start, held.stop, cost.sram.filter},
           {2 * array.rows - 1, last_write, cost.sram.output}}};
}

Count transfer_cycles(Count words, double bandwidth) {
  return static_cast<Count>(std::ceil(static_cast<double>(words) / bandwidth));
}

Stream dram_reads(const ArrayDesign& design, Count words, Count buffer, const Stream& sram) {
  const Count set = std::max<Count>(buffer / buffer_sets, 1);
  const Count ahead = design.bandwidth ? std::min(words, buffer / 2)
                                       : set * std::min(ceil_div(words, set), buffer_sets / 2);
  return {-transfer_cycles(ahead, design.bandwidth.value_or(prefetch_bandwidth)),
          words <= buffer / 2 ? -1 : sram.stop, words};
}

// Half a buffer leaves whenever it is full, and the rest after the last cycle.
Stream dram_writes(const ArrayDesign& design, const LayerCost& cost, const Stream& sram) {
  const Count words = cost.dram.output, half = std::max<Count>(design.buffers->output / 2, 1);
  const Count tail =
      transfer_cycles((words - 1) % half + 1, design.bandwidth.value_or(design.array.columns));
  if (words <= half) return {cost.cycles(), cost.cycles() + tail - 1, words};
  const auto filling = static_cast<double>(sram.stop - sram.start) * ratio(half, words);
  return {sram.start + std::llround(filling), cost.cycles() + tail, words};
}

Streams dram_streams(const ArrayDesign& design, const LayerCost& cost, const Streams& sram) {
  if (design.convention == Convention::exact || !design.buffers) {
    return {{{0, sram[0].stop, cost.dram.input},
             {0, sram[1].stop, cost.dram.filter},
             {sram[2].start, cost.cycles(), cost.dram.output}}};
  }
  return {dram_reads(design, cost.dram.input, design.buffers->input, sram[0]),
          dram_reads(design, cost.dram.filter, design.buffers->filter, sram[1]),
          dram_writes(design, cost, sram[2])};
}

// Stalls aside. SCALE-Sim counts the columns' skew twice here, unless outputs are stationary.
double compute_utilisation(const ArrayDesign& design, const LayerCost& cost) {
  Count cycles = cost.compute_cycles;
  if (design.convention == Convention::scalesim) {
    const bool skewed = design.array.dataflow != Dataflow::output_stationary;
    cycles = sum(cycles, 1, skewed ? product(cost.folds, design.array.columns - 1) : 0);
  }
  return utilisation(design.array, cost.multiplies, cycles);
}

// As Python prints a float, so that a column's type does not change from row to row.
std::string real(double value) {
  return value == std::floor(value) ? fmt::format("{:.1f}", value) : fmt::format("{}", value);
}

}  // namespace

std::vector<ReportFile> scalesim_reports(const ArrayDesign& design,
                                         const std::vector<LayerCost>& layers) {
  std::string compute =
      "LayerID, Total Cycles (incl. prefetch), Total Cycles, Stall Cycles, Overall Util %, "
      "Mapping Efficiency %, Compute Util %,\n";
  std::string bandwidth = "LayerID,", access = "LayerID,";
  for (const char* memory : {"SRAM", "DRAM"}) {
    bandwidth += fmt::format(" Avg IFMAP {0} BW, Avg FILTER {0} BW, Avg OFMAP {0} BW,", memory);
    for (const std::string_view operand : {"IFMAP", "Filter", "OFMAP"}) {
      access += fmt::format(" {0} {1} Start Cycle, {0} {1} Stop Cycle, {0} {1} {2},", memory,
                            operand, operand == "OFMAP" ? "Writes" : "Reads");
    }
  }
  for (std::size_t id = 0; id < layers.size(); ++id) {
    const LayerCost& cost = layers[id];
    const Streams sram = sram_streams(design, cost), dram = dram_streams(design, cost, sram);
    compute += fmt::format("{}, {}, {}, {}, {}, {}, {},\n", id,
                           dram[2].stop - std::min(dram[0].start, dram[1].start), cost.cycles(),
                           cost.stall_cycles,
                           real(100 * utilisation(design.array, cost.multiplies, cost.cycles())),
                           real(100 * mapping_efficiency(design.array, cost.shape)),
                           real(100 * compute_utilisation(design, cost)));
    bandwidth += fmt::format("\n{},", id);
    access += fmt::format("\n{},", id);
    for (const Stream& stream : sram) {
      bandwidth += " " + real(ratio(stream.words, std::max<Count>(cost.cycles(), 1))) + ",";
    }
    for (const Stream& stream : dram) bandwidth += " " + real(stream.bandwidth()) + ",";
    for (const Streams& streams : {sram, dram}) {
      for (const Stream& stream : streams) {
        access += fmt::format(" {}, {}, {},", stream.start, stream.stop, stream.words);
      }
    }
  }
  return {{"COMPUTE_REPORT.csv", compute},
          {"BANDWIDTH_REPORT.csv", bandwidth + '\n'},
          {"DETAILED_ACCESS_REPORT.csv", access + '\n'}};
}

}  // namespace flopcast
