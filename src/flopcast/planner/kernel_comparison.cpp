#include "flopcast/planner/kernel_comparison.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"

namespace flopcast {
namespace {

// Assumed for kinds of kernel that no timed row covers.
constexpr double unmeasured_kind_spread = 0.2;

Matmul share_of(Matmul matmul, Count devices) {
  Count& divided = matmul.batch % devices == 0 ? matmul.batch
                   : matmul.m > matmul.n       ? matmul.m
                                               : matmul.n;
  divided = ceil_div(divided, devices);
  return matmul;
}

Attention share_of(Attention attention, Count devices) {
  if (attention.batch % devices == 0) {
    attention.batch /= devices;
  } else {
    attention.heads = ceil_div(attention.heads, devices);
    attention.kv_heads = ceil_div(attention.kv_heads, devices);
  }
  return attention;
}

void require_room(const Chip& chip, Bytes needed) {
  if (needed <= chip.memory) return;
  throw NoAnswer(fmt::format("it needs {} of memory and has {}", show(needed), show(chip.memory)));
}

template <class Kind>
KernelOnChip on_devices(const Kind& kernel, Format format, std::string_view figure, bool measured,
                        const Chip& chip, const Calibration& calibration) {
  const Work needed = work(kernel);
  require_room(chip, Bytes(sum(needed.bytes_read, needed.bytes_written)));
  const Device device(chip, calibration);
  KernelOnChip result{.chip = &chip,
                      .share = share_of(kernel, chip.devices),
                      .cost = device.cost(share_of(kernel, chip.devices)),
                      .confidence = confidence(calibration, figure, chip, {}),
                      .arithmetic = device.arithmetic(format)};
  result.cost.energy *= static_cast<double>(chip.devices);
  if (!measured) result.confidence = result.confidence.widened(unmeasured_kind_spread);
  return result;
}

KernelOnChip on_fabric(Collective collective, const Chip& chip, const Calibration& calibration) {
  require_room(chip, Bytes(collective.bytes));
  const auto cluster = rentable_at_least(chip, unpriced_offer(chip), collective.ranks);
  if (!cluster) throw NoAnswer(fmt::format("no network joins {}", show_count(collective.ranks)));
  collective.ranks = product(collective.ranks, chip.devices);
  // What a chip holds for an all-to-all, its devices share; other buffers are the whole group's.
  if (collective.op == CollectiveOp::all_to_all) {
    collective.bytes = ceil_div(collective.bytes, chip.devices);
  }
  const CollectiveCost cost = Fabric(chip, calibration, *cluster).cost(collective);
  return {.chip = &chip,
          .cost = {.time = cost.time,
                   .latency = cost.latency,
                   .bound = 2 * cost.latency > cost.time ? Bound::latency : Bound::network},
          .confidence = confidence(calibration, "collectives/time_us", chip, {})};
}

// GPUs were timed in 16, 8 and 4 bits, and TPUs in 16.
bool is_measured(Format format, const Chip& chip) {
  return chip.kind == ChipKind::gpu ? bits(format) <= 16 : bits(format) == 16;
}

KernelOnChip on_chip(const Kernel& kernel, const Chip& chip, const Calibration& calibration) {
  if (const auto* matmul = std::get_if<Matmul>(&kernel)) {
    const bool measured =
        is_measured(matmul->activations, chip) && matmul->weights == matmul->activations;
    return on_devices(*matmul, matmul->activations, "gemm/time_us", measured, chip, calibration);
  }
  if (const auto* attention = std::get_if<Attention>(&kernel)) {
    const bool dense_tpu_prefill =
        chip.kind == ChipKind::tpu && !attention->paged && attention->q_len > 1;
    const bool measured = is_measured(attention->format, chip) && !attention->backward &&
                          attention->window == 0 && !dense_tpu_prefill;
    return on_devices(*attention, attention->format, "attention/time_us", measured, chip,
                      calibration);
  }
  ensure(std::holds_alternative<Collective>(kernel), "only three kinds of kernel are compared");
  return on_fabric(std::get<Collective>(kernel), chip, calibration);
}

}  // namespace

KernelComparison compare_kernel(const Kernel& kernel, const Catalog& catalog,
                                const Market& market) {
  KernelComparison comparison{kernel};
  const auto* collective = std::get_if<Collective>(&kernel);
  const Count chips = collective != nullptr ? collective->ranks : 1;
  for (const Candidate& candidate : candidates(catalog, market)) {
    if (market.chips.empty() && candidate.offers.empty()) continue;
    if (candidate.chip_count.value_or(chips) != chips) {
      refuse("the slice has {} chips, but this kernel runs on {}; name the chip, {}, instead",
             *candidate.chip_count, chips, candidate.chip->id);
    }
    try {
      KernelOnChip result = on_chip(kernel, *candidate.chip, catalog.calibration);
      result.time = result.confidence.range(result.cost.time);
      const auto offer = std::ranges::find_if(candidate.offers, [&](const Offer& one) {
        return rentable_at_least(*candidate.chip, one, chips).has_value();
      });
      if (offer != candidate.offers.end()) {
        result.offer = *offer;
        result.price = offer->price * result.cost.time * static_cast<double>(chips);
      }
      comparison.chips.push_back(std::move(result));
    } catch (const NoAnswer& reason) {
      comparison.rejected.push_back({candidate.chip->id, reason.what()});
    }
  }
  if (comparison.chips.empty()) {
    if (comparison.rejected.empty()) throw NoAnswer("no chip is offered on those terms");
    const auto& [chip, reason] = comparison.rejected.front();
    throw NoAnswer(fmt::format("no chip can run this kernel; on {}, {}", chip, reason));
  }
  std::ranges::stable_sort(comparison.chips, {},
                           [](const KernelOnChip& result) { return result.cost.time; });
  return comparison;
}

}  // namespace flopcast
