// Collectives among GPUs that reach each other directly: through a switch, a full mesh or PCIe.
// The library takes the quickest of its protocols. Cores that it takes from compute are left out.
#pragma once

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/fabric/ring.hpp"

namespace flopcast {

struct IslandFit {
  double launch_us, fill_us;
  double eager_step_us, eager_efficiency;
  double bulk_setup_us, bulk_step_us, bulk_efficiency;
  double local_copy, pipelining;
  double switch_setup_us, switch_efficiency;
  double exchange_peer_us, exchange_setup_us, exchange_efficiency, exchange_local_copy;
  double engine_launch_us, one_shot_efficiency, two_shot_setup_us, two_shot_efficiency;
  double bridge_share;
};

std::span<const Fitted<IslandFit>> island_parameters();

// PCIe cards share a fit with each other, not with their NVLink relatives.
std::string island_root(const Chip& chip);
std::string island_scope(const Chip& chip);

class Island {
 public:
  Island(const Chip& chip, const Calibration& calibration, bool engine_kernels);

  Transfer cost(const LocalGroup& group) const;

  // By the library's plain rings alone, which can run on through other hosts. The data then streams
  // for no less than the time that it spends `between_hosts`.
  Transfer ring(const LocalGroup& group, Seconds between_hosts = {}) const;

 private:
  Bandwidth bandwidth(const LocalGroup& group) const;
  Transfer exchange(const LocalGroup& group) const;
  Transfer engine_all_reduce(const LocalGroup& group) const;
  Seconds launch(Bytes bytes) const;

  const Chip* chip_;
  IslandFit fit_;
  bool over_pcie_, engine_kernels_;
};

}  // namespace flopcast
