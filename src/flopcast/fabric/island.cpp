#include "flopcast/fabric/island.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

using F = IslandFit;
constexpr Fitted<F> parameters[] = {
    {&F::launch_us, {"launch_us", 6, 1, 40, 0.3, "Starting a collective's kernel"}},
    {&F::fill_us, {"fill_us", 2, 0.1, 20, 0.3, "Waking every channel, once a buffer needs them"}},
    {&F::eager_step_us,
     {"eager_step_us", 1, 0.2, 10, 0.3, "One ring step with flags sent beside the data"}},
    {&F::eager_efficiency,
     {"eager_efficiency", 0.35, 0.05, 0.95, 0.3, "Share of the links that this protocol reaches"}},
    {&F::bulk_setup_us,
     {"bulk_setup_us", 12, 1, 80, 0.3, "Fences of the protocol for large buffers"}},
    {&F::bulk_step_us, {"bulk_step_us", 4, 0.3, 30, 0.4, "One ring step of that protocol"}},
    {&F::bulk_efficiency,
     {"bulk_efficiency", 0.8, 0.2, 1, 0.15, "Share of the links that a large ring reaches"}},
    {&F::local_copy,
     {"local_copy", 0.4, 0.01, 1.5, 0.5, "Cost of a rank's own shard, against a remote one"}},
    {&F::pipelining,
     {"pipelining", 1.1, 1, 3, 0.15, "Norm in which step latency and transfer add; 1 is a sum"}},
    {&F::switch_setup_us,
     {"switch_setup_us", 50, 5, 300, 0.3, "Starting a reduction inside the switch"}},
    {&F::switch_efficiency,
     {"switch_efficiency", 0.57, 0.2, 1, 0.15, "Share of the links that it reaches"}},
    {&F::exchange_peer_us, {"exchange_peer_us", 0.3, 0.02, 5, 0.4, "Each peer of an all-to-all"}},
    {&F::exchange_setup_us,
     {"exchange_setup_us", 5, 0.2, 40, 0.4, "Handshakes once its messages outgrow flags"}},
    {&F::exchange_efficiency,
     {"exchange_efficiency", 0.75, 0.2, 1, 0.15, "Share of the links that an all-to-all reaches"}},
    {&F::exchange_local_copy,
     {"exchange_local_copy", 0.5, 0.01, 1.5, 0.5, "Cost of the part that a rank keeps"}},
    {&F::engine_launch_us,
     {"engine_launch_us", 4, 1, 20, 0.3, "Starting a serving engine's own all-reduce"}},
    {&F::one_shot_efficiency,
     {"one_shot_efficiency", 0.65, 0.1, 1, 0.2, "Share of the links when all read every buffer"}},
    {&F::two_shot_setup_us,
     {"two_shot_setup_us", 22, 2, 100, 0.3, "Barriers of its scatter and gather"}},
    {&F::two_shot_efficiency,
     {"two_shot_efficiency", 0.55, 0.1, 1, 0.2, "Share of the links that those reach"}},
    {&F::bridge_share,
     {"bridge_share", 0.7, 0.1, 1, 0.2, "Share of PCIe left when over two cards cross the host"}},
};

// NCCL's point-to-point messages carry their own flags up to NCCL_P2P_LL_THRESHOLD.
constexpr Bytes flagged_message = 16 * unit::KiB;

// Where measured small-buffer latency is half way up its rise.
constexpr Bytes half_fill = 32 * unit::KiB;

// Reduction in the switch gains nothing on four GPUs (ml-engineering's H200 measurements).
constexpr double most_ranks_without_switch_gain = 4;

bool uses_pcie(const Chip& chip) {
  const Topology topology = chip.interconnect.topology;
  return topology == Topology::pcie || topology == Topology::none;
}

double saturation(Bytes size, Bytes half) { return size / (size + half); }

// Bytes that pass through a rank's kernel: those on the wire, and its own shard at a discount.
Bytes moved(const LocalGroup& group, double local_copy) {
  return ring_traffic(group.op, group.bytes, group.ranks) + local_copy / group.ranks * group.bytes;
}

}  // namespace

std::span<const Fitted<IslandFit>> island_parameters() { return parameters; }

std::string island_root(const Chip& chip) {
  return uses_pcie(chip) ? "fabric/pcie" : "fabric/links";
}

std::string island_scope(const Chip& chip) {
  return fmt::format("{}/{}/{}/{}", island_root(chip), chip.vendor, chip.family, chip.id);
}

Island::Island(const Chip& chip, const Calibration& calibration, bool engine_kernels)
    : chip_(&chip),
      fit_(calibration.resolve(island_scope(chip), island_parameters())),
      over_pcie_(uses_pcie(chip)),
      engine_kernels_(engine_kernels && !over_pcie_) {}

Bandwidth Island::bandwidth(const LocalGroup& group) const {
  const Interconnect& links = chip_->interconnect;
  const auto devices = static_cast<double>(chip_->devices);
  if (over_pcie_) {
    const Bandwidth link = links.bandwidth > Bandwidth{} ? links.bandwidth : chip_->host_link;
    if (link <= Bandwidth{}) throw NoAnswer(chip_->id + " has no link to another chip");
    return link / devices * (group.ranks * group.stride > 2 ? fit_.bridge_share : 1);
  }
  if (links.topology != Topology::mesh) return links.bandwidth / devices;
  // Without a switch, only the links that lead to the group's own members carry its traffic.
  const double peers = group.op == CollectiveOp::send ? 1 : group.ranks - 1;
  const double others = std::max(1.0, static_cast<double>(links.domain_chips) * devices - 1);
  return links.bandwidth / devices * std::min(1.0, peers / others);
}

Seconds Island::launch(Bytes bytes) const {
  return (fit_.launch_us + fit_.fill_us * saturation(bytes, half_fill)) * unit::us;
}

Transfer Island::ring(const LocalGroup& group, Seconds between_hosts) const {
  const double steps = ring_passes(group.op) * (group.ranks - 1);
  const Seconds at_peak = moved(group, fit_.local_copy) / bandwidth(group);
  const Seconds start = launch(group.bytes);
  const Transfer eager = after(start + steps * fit_.eager_step_us * unit::us,
                               std::max(at_peak / fit_.eager_efficiency, between_hosts));

  // Chunks follow each other round the ring, which hides part of the steps' latency.
  const Seconds stepping = steps * fit_.bulk_step_us * unit::us;
  const Seconds streaming = std::max(at_peak / fit_.bulk_efficiency, between_hosts);
  const Seconds both =
      stepping * std::pow(1 + std::pow(streaming / stepping, fit_.pipelining), 1 / fit_.pipelining);
  return quicker(eager, after(start + fit_.bulk_setup_us * unit::us + both - streaming, streaming));
}

Transfer Island::exchange(const LocalGroup& group) const {
  const bool pair = group.op == CollectiveOp::send;
  const double peers = pair ? 1 : group.ranks - 1;
  const Bytes message = pair ? group.bytes : group.bytes / group.ranks;
  const double setup_us =
      peers * fit_.exchange_peer_us + fit_.exchange_setup_us * saturation(message, flagged_message);
  const Bytes traffic = pair ? group.bytes : moved(group, fit_.exchange_local_copy);
  return after(launch(group.bytes) + setup_us * unit::us,
               traffic / (bandwidth(group) * fit_.exchange_efficiency));
}

// Every rank reads its peers' memory directly: all of each buffer, or a shard and then the sums.
Transfer Island::engine_all_reduce(const LocalGroup& group) const {
  const Bandwidth links = bandwidth(group);
  const Seconds start = fit_.engine_launch_us * unit::us;
  const Bytes shards = ring_traffic(group.op, group.bytes, group.ranks);
  return quicker(after(start, (group.ranks - 1) * group.bytes / (links * fit_.one_shot_efficiency)),
                 after(start + fit_.two_shot_setup_us * unit::us,
                       shards / (links * fit_.two_shot_efficiency)));
}

Transfer Island::cost(const LocalGroup& group) const {
  if (group.op == CollectiveOp::all_to_all || group.op == CollectiveOp::send) {
    return exchange(group);
  }
  Transfer best = ring(group);
  if (group.op != CollectiveOp::all_reduce) return best;
  if (chip_->interconnect.in_switch_reduction && group.ranks > most_ranks_without_switch_gain) {
    best = quicker(best, after(launch(group.bytes) + fit_.switch_setup_us * unit::us,
                               group.bytes / (bandwidth(group) * fit_.switch_efficiency)));
  }
  return engine_kernels_ ? quicker(best, engine_all_reduce(group)) : best;
}

}  // namespace flopcast
