// The scale-out network between hosts or slices. Every chip has its own share of it, and the
// switches above are taken not to block.
#pragma once

#include "flopcast/catalog/calibration.hpp"

namespace flopcast {

struct NetworkFit {
  double hop_us, efficiency, exchange_efficiency;
};

std::span<const Fitted<NetworkFit>> network_parameters();

// An empty transport is the usual one: InfiniBand or RoCE.
std::string network_scope(std::string_view transport);

}  // namespace flopcast
