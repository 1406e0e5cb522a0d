// How two activities share the clock. Training, serving and programs all use these rules.
#pragma once

#include <algorithm>
#include <cmath>

#include "flopcast/core/units.hpp"

namespace flopcast {

// What a transfer adds to the compute that it runs beside. At best the shorter hides wholly behind
// the longer; `overlap` is the share of that which the stack achieves.
inline Seconds exposed(Seconds transfer, Seconds compute, double overlap) {
  return transfer - overlap * std::min(transfer, compute);
}

// A host that issues work ahead of the device: the slower sets the pace. Uneven kernels empty the
// queue now and then, so the two interfere where they are close.
inline Seconds paced_by_host(Seconds device, Seconds host) {
  const double d = device.value() * device.value(), h = host.value() * host.value();
  return Seconds(std::sqrt(std::sqrt(d * d + h * h)));
}

}  // namespace flopcast
