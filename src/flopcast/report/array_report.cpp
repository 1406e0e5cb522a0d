#include "flopcast/report/array_report.hpp"

#include <fmt/core.h>

#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

std::string size_of(const SystolicArray& array) {
  return fmt::format("{}x{}", array.rows, array.columns);
}

Seconds time_of(Count cycles, Hertz clock) {
  return Seconds(static_cast<double>(cycles) / clock.value());
}

Count dram_words(const LayerCost& cost) {
  return sum(cost.dram.input, cost.dram.filter, cost.dram.output, cost.dram_partial_sum_reads);
}

double utilisation_of(const SystolicArray& array, const LayerCost& cost) {
  return utilisation(array, cost.multiplies, cost.cycles());
}

void add_figures(Value& object, const SystolicArray& array, const LayerCost& cost) {
  const std::pair<const char*, Count> counts[] = {
      {"compute_cycles", cost.compute_cycles}, {"stall_cycles", cost.stall_cycles},
      {"total_cycles", cost.cycles()},         {"folds", cost.folds},
      {"multiplies", cost.multiplies},         {"sram_ifmap_reads", cost.sram.input},
      {"sram_filter_reads", cost.sram.filter}, {"sram_ofmap_writes", cost.sram.output},
      {"dram_ifmap_reads", cost.dram.input},   {"dram_filter_reads", cost.dram.filter},
      {"dram_ofmap_writes", cost.dram.output}, {"dram_ofmap_reads", cost.dram_partial_sum_reads}};
  for (const auto& [key, count] : counts) object.append(key, count);
  object.append("utilization", utilisation_of(array, cost));
}

Value design_value(const DesignCost& cost) {
  const SystolicArray& array = cost.design.array;
  Value object = Value::object(
      {{"rows", array.rows},
       {"columns", array.columns},
       {"dataflow", name(array.dataflow)},
       {"double_buffered", array.double_buffered},
       {"bandwidth_words_per_cycle", cost.design.bandwidth},
       {"convention", cost.design.convention == Convention::scalesim ? "scale-sim" : "exact"}});
  add_figures(object, array, cost.total);
  return object;
}

std::string headline(const ArrayRequest& request, const ArrayStudy& study) {
  const auto& [design, total] = study.designs[study.fastest];
  std::string text = fmt::format("{} cycles", show_count(total.cycles()));
  if (request.clock) {
    text += fmt::format(" ({})", show(time_of(total.cycles(), *request.clock)));
  }
  text += fmt::format(" on a {} {} array", size_of(design.array), long_name(design.array.dataflow));
  if (study.designs.size() > 1) text += fmt::format(", the fastest of {}", study.designs.size());
  text += fmt::format(". Its cells multiply {} of the time",
                      show_percent(utilisation_of(design.array, total)));
  if (total.stall_cycles == 0) return text + ".";
  return text + fmt::format(", and {} of the cycles wait for memory.",
                            show_percent(ratio(total.stall_cycles, total.cycles())));
}

void add_layers(Document& document, const ArrayRequest& request, const ArrayStudy& study) {
  const SystolicArray& array = study.designs[study.fastest].design.array;
  Grid grid{"Layers",
            {"Layer", "M", "N", "K", "Folds", "Cycles", "Stalled", "Cells mapped", "Utilisation",
             "DRAM words"}};
  Chart chart{.kind = Chart::Kind::stacked_bars,
              .title = "Cycles by layer",
              .y_label = "Cycles",
              .series = {{"Computing"}, {"Stalled"}}};
  Value layers = Value::array();
  for (std::size_t i = 0; i < study.layers.size(); ++i) {
    const LayerCost& cost = study.layers[i];
    const std::string& name = request.layers[i].name;
    const auto [m, n, k] = cost.shape;
    const double mapped = mapping_efficiency(array, cost.shape);
    grid.rows.push_back({name, show_count(m), show_count(n), show_count(k), show_count(cost.folds),
                         show_count(cost.cycles()), show_count(cost.stall_cycles),
                         show_percent(mapped), show_percent(utilisation_of(array, cost)),
                         show_count(dram_words(cost))});
    chart.series[0].points.push_back({name, 0, static_cast<double>(cost.compute_cycles)});
    chart.series[1].points.push_back({name, 0, static_cast<double>(cost.stall_cycles)});
    Value layer = Value::object({{"name", name}, {"m", m}, {"n", n}, {"k", k}});
    add_figures(layer, array, cost);
    layers.push(layer.append("mapping_efficiency", mapped));
  }
  document.data.append("layers", std::move(layers));
  document.records = "layers";
  if (study.designs.size() > 1) return;
  document.blocks.emplace_back(std::move(grid));
  if (study.layers.size() > 1) document.blocks.emplace_back(std::move(chart));
}

void add_sweep(Document& document, const ArrayStudy& study) {
  Grid grid{
      "Designs",
      {"Array", "Dataflow", "Words a cycle", "Cycles", "Stalled", "Utilisation", "DRAM words"}};
  Chart chart{.title = "Cycles against size",
              .x_label = "Cells",
              .y_label = "Cycles",
              .log_x = true,
              .log_y = true,
              .series = std::vector<Chart::Series>(3)};
  Value sweep = Value::array();
  for (const DesignCost& cost : study.designs) {
    const auto& [design, total] = cost;
    grid.rows.push_back({size_of(design.array), std::string(name(design.array.dataflow)),
                         design.bandwidth ? show_figure(*design.bandwidth) : "unlimited",
                         show_count(total.cycles()), show_count(total.stall_cycles),
                         show_percent(utilisation_of(design.array, total)),
                         show_count(dram_words(total))});
    Chart::Series& series = chart.series[static_cast<std::size_t>(design.array.dataflow)];
    series.name = long_name(design.array.dataflow);
    series.points.push_back({size_of(design.array),
                             static_cast<double>(design.array.rows * design.array.columns),
                             static_cast<double>(total.cycles())});
    sweep.push(design_value(cost));
  }
  std::erase_if(chart.series, [](const Chart::Series& series) { return series.points.empty(); });
  document.blocks.emplace_back(std::move(grid));
  document.blocks.emplace_back(std::move(chart));
  document.data.append("sweep", std::move(sweep));
  document.records = "sweep";
}

Notes assumptions(const ArrayRequest& request, const ArrayDesign& design) {
  Notes notes{"How it is counted"};
  const auto add = [&](std::string text) { notes.items.push_back(std::move(text)); };
  const bool drains = design.array.dataflow == Dataflow::output_stationary;
  if (!request.hardware.empty()) add(request.hardware);
  if (design.convention == Convention::scalesim) {
    add("SCALE-Sim's conventions: a layer's count is the index of its last cycle, without the "
        "prefetch; folds never overlap; an output-stationary array drains for free; every partial "
        "sum is written to DRAM. Add --convention exact to count every cycle.");
  } else {
    add(fmt::format("Every cycle counts, from the first operand in to the last result out{}. {}",
                    drains ? ", the drain included" : "",
                    design.array.double_buffered
                        ? "One fold's tile shifts while another fold computes."
                        : "Folds never overlap; --double-buffered lets them, as a TPU does."));
  }
  add(design.buffers
          ? fmt::format("Buffers hold {} input, {} filter and {} output words, double-buffered.",
                        show_count(design.buffers->input), show_count(design.buffers->filter),
                        show_count(design.buffers->output))
          : "Buffers are unlimited; --sram limits them.");
  add(design.bandwidth
          ? fmt::format("Memory moves {} words a cycle {}. Stalls come from Flopcast's own model.",
                        show_figure(*design.bandwidth),
                        design.shared_port ? "in all" : "for each buffer")
          : "Memory never stalls the array; --bandwidth limits it.");
  return notes;
}

template <class Number>
Value matrix_value(const std::vector<Number>& values, Count columns) {
  Value rows = Value::array();
  for (auto row = values.begin(); row != values.end(); row += columns) {
    rows.push(std::vector<Count>(row, row + columns));
  }
  return rows;
}

std::string drawn_matrix(std::string_view name, const Value& rows) {
  std::string text = fmt::format("{} =\n", name);
  for (const Value& row : rows.items()) {
    for (const Value& value : row.items()) text += fmt::format("{:4}", value.integer());
    text += '\n';
  }
  return text;
}

std::string drawn_cell(const Frame& frame, std::size_t cell, bool holds_sums) {
  if (frame.activity[cell] == '.') return ".";
  const std::string shifting = fmt::format("[{}]", frame.waiting[cell]);
  if (frame.activity[cell] == 'v') return shifting;
  const double factor = holds_sums ? frame.downward[cell] : frame.held[cell];
  // A cell that has just finished has handed its sum over.
  const double held_sum = frame.held[cell] != 0 ? frame.held[cell] : frame.waiting[cell];
  return fmt::format("{}*{}>{}{}", frame.across[cell], factor,
                     holds_sums ? held_sum : frame.downward[cell],
                     frame.activity[cell] == '#' ? shifting : "");
}

void add_wavefront(Document& document, const Wavefront& wavefront) {
  const auto& [array, shape, a, b, run] = wavefront;
  const bool holds_sums = array.dataflow == Dataflow::output_stationary;
  Value data = Value::object({{"rows", array.rows},
                              {"columns", array.columns},
                              {"dataflow", name(array.dataflow)},
                              {"a", matrix_value(a, shape.k)},
                              {"b", matrix_value(b, shape.n)},
                              {"product", matrix_value(run.product, shape.n)}});
  std::string text = drawn_matrix("A", data.at("a")) + drawn_matrix("B", data.at("b"));
  text += fmt::format(
      "\n2*3>10: the cell multiplies 2, from its left, by {}.\n[4]: {} shifts down.\n",
      holds_sums ? "3, from above; its sum is now 10" : "the 3 that it holds; 10 is passed down",
      holds_sums ? "a finished sum" : "the next tile");
  Value frames = Value::array();
  for (const Frame& frame : run.frames) {
    const std::size_t cycle = frames.items().size() + 1;
    text += fmt::format("\ncycle {}\n", cycle);
    Value activity = Value::array();
    for (Count first = 0; first < array.rows * array.columns; first += array.columns) {
      for (Count cell = first; cell < first + array.columns; ++cell) {
        text += fmt::format(" {:>{}}", drawn_cell(frame, cell, holds_sums),
                            array.double_buffered ? 11 : 7);
      }
      text += '\n';
      activity.push(frame.activity.substr(first, array.columns));
    }
    frames.push(Value::object({{"cycle", cycle},
                               {"activity", activity},
                               {"held", matrix_value(frame.held, array.columns)},
                               {"waiting", matrix_value(frame.waiting, array.columns)},
                               {"across", matrix_value(frame.across, array.columns)},
                               {"downward", matrix_value(frame.downward, array.columns)}}));
  }
  text += '\n' + drawn_matrix("A B", data.at("product"));
  document.blocks.emplace_back(Verbatim{"The wavefront", std::move(text)});
  document.data.append("wavefront", data.append("frames", std::move(frames)));
}

}  // namespace

Document array_report(const ArrayRequest& request, const ArrayStudy& study) {
  const DesignCost& best = study.designs[study.fastest];
  Document document{.title = "Systolic array", .data = design_value(best)};
  document.blocks.emplace_back(Headline{headline(request, study)});
  if (request.clock) {
    const Seconds time = time_of(best.total.cycles(), *request.clock);
    document.data.append("time_s", time.value());
  }
  add_layers(document, request, study);
  if (study.designs.size() > 1) add_sweep(document, study);
  if (study.check && request.values) {
    document.blocks.emplace_back(Paragraph{fmt::format(
        "Random {} values went through the registers in {} cycles, every one counted, and all {} "
        "outputs equal the product computed directly, to the bit.",
        name(*request.values), show_count(study.check->cycles), show_count(study.check->outputs))});
    document.data.append("registers", Value::object({{"format", name(*request.values)},
                                                     {"cycles", study.check->cycles},
                                                     {"outputs_checked", study.check->outputs}}));
  }
  if (study.wavefront) add_wavefront(document, *study.wavefront);
  document.blocks.emplace_back(assumptions(request, best.design));
  return document;
}

}  // namespace flopcast
