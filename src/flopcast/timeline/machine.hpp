// One device of a cluster: prices any kernel, whether it computes or communicates.
#pragma once

#include "flopcast/device/device.hpp"
#include "flopcast/fabric/fabric.hpp"

namespace flopcast {

struct Machine {
  Device device;
  Fabric fabric;

  KernelCost cost(const Kernel& kernel) const {
    const auto* collective = std::get_if<Collective>(&kernel);
    if (collective == nullptr) return device.cost(kernel);
    const CollectiveCost cost = fabric.cost(*collective);
    return {.time = cost.time,
            .latency = cost.latency,
            .bound = Bound::network,
            .energy = device.idle_power() * cost.time};
  }
};

}  // namespace flopcast
