// One matmul, attention or collective on many chips, side by side.
#pragma once

#include "flopcast/catalog/confidence.hpp"
#include "flopcast/device/device.hpp"
#include "flopcast/planner/market.hpp"

namespace flopcast {

struct KernelOnChip {
  const Chip* chip = nullptr;
  Kernel share;     // What one of its devices runs.
  KernelCost cost;  // Of a collective: the time, the latency and the bound alone.
  Ranged<Seconds> time;
  Confidence confidence;
  Format arithmetic = Format::bf16;  // What the chip really computes in.
  std::optional<Offer> offer;        // The cheapest.
  std::optional<Dollars> price;      // Of one call, on all the chips that it takes.
};

struct KernelComparison {
  Kernel kernel;
  std::vector<KernelOnChip> chips;  // Fastest first.
  std::vector<Rejection> rejected;
};

// A matmul or attention is given a whole chip, and is shared between its devices without
// communication. A collective's ranks count chips. Unless the market names some, only chips with a
// price are compared.
KernelComparison compare_kernel(const Kernel& kernel, const Catalog& catalog, const Market& market);

}  // namespace flopcast
