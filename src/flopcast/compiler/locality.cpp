#include "flopcast/compiler/locality.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace flopcast {
namespace {

// A kernel's operands and its result must fit beside each other.
constexpr double largest_cached_share = 1.0 / 3;

// A TPU's compiler places values in each core's vector memory as well.
double on_chip_bytes(const Chip& chip) {
  const double cores = chip.kind == ChipKind::tpu ? static_cast<double>(chip.cores) : 0;
  return (chip.shared_cache + cores * chip.core_memory).value() / static_cast<double>(chip.devices);
}

}  // namespace

void merge_sibling_matmuls(const Computation& computation, Fused& fused) {
  const auto source_of = [&](Id id) {
    const std::vector<Read>& reads = fused.flow.reads[id];
    return fused.flow.inlined[id] && reads.size() == 1 ? reads[0].window : id;
  };
  std::map<std::tuple<Id, Count, Count>, Matmul*> firsts;
  for (Step& step : fused.steps) {
    if (step.kind != StepKind::matmul) continue;
    auto* matmul = std::get_if<Matmul>(&step.launches[0].kernel);
    const std::vector<Id>& operands = computation[step.anchor].operands;
    if (matmul == nullptr || matmul->batch > 1 || !only_holds(computation[source_of(operands[1])]))
      continue;
    const auto [first, is_new] =
        firsts.try_emplace({source_of(operands[0]), matmul->m, matmul->k}, matmul);
    if (is_new) continue;
    first->second->n = sum(first->second->n, matmul->n);
    first->second->fused_bytes = sum(first->second->fused_bytes, matmul->fused_bytes);
    step.launches.clear();
  }
}

void find_cached_traffic(const Computation& computation, const Chip& chip, Fused& fused) {
  const double capacity = on_chip_bytes(chip);
  const auto size_of = [&](Id id) { return static_cast<double>(computation[id].shape.bytes()); };
  const auto is_small = [&](Id id) { return size_of(id) <= largest_cached_share * capacity; };
  std::vector<double> touched(computation.size(), -HUGE_VAL);  // The traffic so far, at that time.
  double traffic = 0;
  for (Step& step : fused.steps) {
    if (step.launches.empty() || step.kind == StepKind::collective) continue;
    std::vector<Read> reads;
    for (const Id id : step.instructions) {
      if (fused.flow.inlined[id]) continue;
      reads.insert(reads.end(), fused.flow.reads[id].begin(), fused.flow.reads[id].end());
    }
    merge_reads(reads);
    const Work moved = work(step.launches[0].kernel);
    const double all =
        static_cast<double>(moved.bytes_read) + static_cast<double>(moved.bytes_written);
    double cached = 0;
    for (const Read& read : reads) {
      if (traffic - touched[read.source] > capacity / 2) continue;
      cached += ratio(read.elements, 8) * bits(computation[read.source].shape.type);
      touched[read.source] = traffic + all;
    }
    traffic += all;
    for (const Id id : step.instructions) {
      if (!fused.written[id] || !is_small(id)) continue;
      cached += size_of(id);
      touched[id] = traffic;
    }
    step.cached_share = all > 0 ? std::min(1.0, cached / all) : 0;
  }
}

}  // namespace flopcast
