#include "flopcast/systolic/study.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

void add(Operands& total, const Operands& part) {
  total = {sum(total.input, part.input), sum(total.filter, part.filter),
           sum(total.output, part.output)};
}

LayerCost network_cost(const ArrayDesign& design, const std::vector<ArrayLayer>& layers) {
  LayerCost total;
  for (const ArrayLayer& layer : layers) {
    const LayerCost cost = layer_cost(design, layer);
    for (const auto count : {&LayerCost::folds, &LayerCost::multiplies, &LayerCost::compute_cycles,
                             &LayerCost::stall_cycles, &LayerCost::dram_partial_sum_reads}) {
      total.*count = sum(total.*count, cost.*count);
    }
    add(total.sram, cost.sram);
    add(total.dram, cost.dram);
  }
  return total;
}

ValueCheck check_network(const SystolicArray& array, const std::vector<LayerCost>& layers,
                         Format format) {
  std::vector<ValueCheck> checks(layers.size());
  parallel_for(layers.size(),
               [&](std::size_t i) { checks[i] = check_values(array, layers[i].shape, format); });
  ValueCheck total;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    ensure(checks[i].cycles == array_cycles(array, layers[i].shape),
           "the registers take the closed form's cycles");
    ensure(checks[i].wrong_outputs == 0, "the registers give the right product");
    total.cycles += checks[i].cycles;
    total.outputs += checks[i].outputs;
  }
  return total;
}

}  // namespace

ArrayStudy study_array(const ArrayRequest& request) {
  if (product(std::ssize(request.designs), std::ssize(request.layers)) > swept_layers_limit) {
    refuse("{} designs of {} layers are beyond a sweep's limit of {}; list fewer sizes",
           request.designs.size(), request.layers.size(), show_count(swept_layers_limit));
  }
  ArrayStudy study;
  for (const ArrayDesign& design : request.designs) {
    report_progress("sweeping", ratio(std::ssize(study.designs), std::ssize(request.designs)));
    study.designs.push_back({design, network_cost(design, request.layers)});
    if (study.designs.back().total.cycles() < study.designs[study.fastest].total.cycles()) {
      study.fastest = study.designs.size() - 1;
    }
  }
  const ArrayDesign& design = request.designs[study.fastest];
  for (const ArrayLayer& layer : request.layers) study.layers.push_back(layer_cost(design, layer));
  if (request.draw) study.wavefront = trace_wavefront(design.array, study.layers.front().shape);
  if (request.values) study.check = check_network(design.array, study.layers, *request.values);
  return study;
}

}  // namespace flopcast
