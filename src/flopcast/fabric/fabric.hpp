// A collective's time on a cluster, with nothing else on the links.
#pragma once

#include <memory>
#include <string>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

struct Cluster {
  Count chips = 1;
  Count slices = 1;              // Equal TPU slices, joined by the scale-out network.
  std::array<Count, 3> shape{};  // Of one slice; zeros take the usual shape of that size.
  Bandwidth scale_out;           // Per chip; zero takes the chip's usual network.
  bool engine_kernels = false;   // A serving engine's own all-reduce, quicker on small buffers.
  std::string transport;         // Between hosts, where it has a fit of its own: "efa".
};

struct CollectiveCost {
  Seconds time;
  Seconds latency;    // The part that does not grow with the buffer.
  Seconds scale_out;  // The part spent between hosts or slices.
};

class FabricModel;

// Cheap to copy and safe to share between threads. The chip must outlive it.
class Fabric {
 public:
  Fabric(const Chip& chip, const Calibration& calibration, Cluster cluster);

  // NoAnswer if the group spans hosts that no network joins.
  CollectiveCost cost(const Collective& collective) const;

  // One device's copy to or from its host's memory, while its neighbours do the same.
  Seconds host_transfer(Bytes bytes) const;

  const Cluster& cluster() const;  // With its shape and network filled in.

 private:
  std::shared_ptr<const FabricModel> model_;
};

}  // namespace flopcast
