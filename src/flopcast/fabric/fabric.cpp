#include "flopcast/fabric/fabric.hpp"

#include <algorithm>
#include <cmath>
#include <variant>

#include "flopcast/core/error.hpp"
#include "flopcast/fabric/island.hpp"
#include "flopcast/fabric/network.hpp"
#include "flopcast/fabric/torus.hpp"

namespace flopcast {
namespace {

// Pinned copies reach about four fifths of the host link (25 of 32 GB/s on PCIe 4). Not fitted.
constexpr double host_link_efficiency = 0.8;
constexpr Seconds host_copy_latency = 10 * unit::us;

bool is_torus(const Chip& chip) { return chip.interconnect.topology == Topology::torus; }

Cluster completed(const Chip& chip, Cluster cluster) {
  ensure(cluster.chips >= 1 && cluster.slices >= 1, "a cluster has chips and slices");
  if (cluster.scale_out <= Bandwidth{}) cluster.scale_out = chip.scale_out;
  if (!is_torus(chip)) return cluster;
  if (cluster.shape[0] > 0) {
    for (Count& length : cluster.shape) length = std::max<Count>(length, 1);
    return cluster;
  }
  cluster.slices =
      std::max(cluster.slices, ceil_div(cluster.chips, chip.interconnect.domain_chips));
  cluster.shape = usual_shape(chip, ceil_div(cluster.chips, cluster.slices));
  return cluster;
}

Count domain_chips(const Chip& chip, const Cluster& cluster) {
  if (is_torus(chip)) return product(cluster.shape[0], cluster.shape[1], cluster.shape[2]);
  const Interconnect& links = chip.interconnect;
  const bool own_links = links.topology == Topology::switched || links.topology == Topology::mesh;
  return own_links ? links.domain_chips : std::max(links.domain_chips, chip.chips_per_host);
}

std::variant<Island, Torus> scale_up(const Chip& chip, const Calibration& calibration,
                                     const Cluster& cluster) {
  if (is_torus(chip)) return Torus(chip, calibration, cluster.shape);
  return Island(chip, calibration, cluster.engine_kernels);
}

}  // namespace

class FabricModel {
 public:
  FabricModel(const Chip& chip, const Calibration& calibration, Cluster given)
      : chip(chip),
        cluster(completed(chip, std::move(given))),
        domain_(static_cast<double>(product(domain_chips(chip, cluster), chip.devices))),
        inside_(scale_up(chip, calibration, cluster)),
        network_(calibration.resolve(network_scope(cluster.transport), network_parameters())) {
    const auto* torus = std::get_if<Torus>(&inside_);
    hop_ = torus != nullptr ? torus->slice_hop() : network_.hop_us * unit::us;
    // Bridged pairs of cards in one host reach the other pairs over PCIe, which both share.
    const bool one_host = torus == nullptr && cluster.chips <= chip.chips_per_host;
    port_ = (one_host ? chip.host_link / 2 : cluster.scale_out) / static_cast<double>(chip.devices);
  }

  CollectiveCost cost(const Collective& collective) const {
    if (collective.ranks <= 1 || collective.bytes <= 0) return {};
    const auto ranks = static_cast<double>(collective.ranks);
    const auto stride = static_cast<double>(collective.stride);
    const double domains = std::ceil(ranks / std::max(1.0, std::floor(domain_ / stride)));
    const LocalGroup local{collective.op, Bytes(collective.bytes), std::ceil(ranks / domains),
                           stride};
    if (domains == 1) {
      const Transfer only = inside(local);
      return {only.time, only.latency, {}};
    }
    if (port_ <= Bandwidth{}) {
      throw NoAnswer(fmt::format("{} {} chips need a network between hosts, and none is known",
                                 cluster.chips, chip.id));
    }
    if (local.op == CollectiveOp::send) {
      return side_by_side(inside(local), after(hop_, local.bytes / (port_ * network_.efficiency)));
    }
    if (local.op == CollectiveOp::all_to_all) return exchange(local, domains);
    const CollectiveCost staged = in_stages(local, domains);
    const auto* island = std::get_if<Island>(&inside_);
    if (island == nullptr || local.ranks == 1) return staged;
    const CollectiveCost ring = through_all(*island, local, ranks, domains);
    return ring.time < staged.time ? ring : staged;
  }

  const Chip& chip;
  const Cluster cluster;

 private:
  Transfer inside(const LocalGroup& group) const {
    if (group.ranks <= 1) return {};
    return std::visit([&](const auto& domain) { return domain.cost(group); }, inside_);
  }

  // Both kinds of link stream at once, so the slower sets the pace.
  static CollectiveCost side_by_side(Transfer near, Transfer far) {
    const Seconds latency = near.latency + far.latency;
    return {latency + std::max(near.time - near.latency, far.time - far.latency), latency,
            far.time};
  }

  // What is bound for another domain leaves through the sender's own port.
  CollectiveCost exchange(LocalGroup local, double domains) const {
    const Bytes leaving = ring_traffic(local.op, local.bytes, domains);
    local.bytes = local.bytes / domains;
    return side_by_side(inside(local), after(hop_ * (1 + std::log2(domains)),
                                             leaving / (port_ * network_.exchange_efficiency)));
  }

  // Scatter inside each domain, combine each shard along its own rail by a tree, then gather.
  CollectiveCost in_stages(const LocalGroup& local, double domains) const {
    const Transfer near = inside(local);
    const Bytes on_rail = ring_traffic(local.op, local.bytes / local.ranks, domains);
    const Transfer far = after(ring_passes(local.op) * std::log2(domains) * hop_,
                               on_rail / (port_ * network_.efficiency));
    return {near.time + far.time, near.latency + far.latency, far.time};
  }

  // One ring through every rank, its channels leaving each domain by different ports.
  CollectiveCost through_all(const Island& island, LocalGroup local, double ranks,
                             double domains) const {
    const Bytes on_rail = ring_traffic(local.op, local.bytes, ranks) / local.ranks;
    const Transfer far = after(ring_passes(local.op) * (domains - 1) * hop_,
                               on_rail / (port_ * network_.efficiency));
    local.ranks = ranks;
    const Transfer ring = island.ring(local, far.time - far.latency);
    return {ring.time + far.latency, ring.latency + far.latency, far.time};
  }

  double domain_;  // Devices that share a scale-up domain.
  std::variant<Island, Torus> inside_;
  NetworkFit network_;
  Seconds hop_;
  Bandwidth port_;  // One device's way out of its domain.
};

Fabric::Fabric(const Chip& chip, const Calibration& calibration, Cluster cluster)
    : model_(std::make_shared<FabricModel>(chip, calibration, std::move(cluster))) {}

CollectiveCost Fabric::cost(const Collective& collective) const { return model_->cost(collective); }

Seconds Fabric::host_transfer(Bytes bytes) const {
  const Chip& chip = model_->chip;
  if (bytes <= Bytes{} || chip.kind == ChipKind::cpu) return {};
  if (chip.host_link <= Bandwidth{}) throw NoAnswer(chip.id + "'s link to its host is not known");
  const Bandwidth share = chip.host_link / static_cast<double>(chip.devices);
  return host_copy_latency + bytes / (share * host_link_efficiency);
}

const Cluster& Fabric::cluster() const { return model_->cluster; }

}  // namespace flopcast
