#include "flopcast/fabric/torus.hpp"

#include <algorithm>
#include <vector>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

// Starting values from the JAX scaling book: 1 µs a hop, and 90 GB/s usable of 100.
constexpr Fitted<TorusFit> parameters[] = {
    {&TorusFit::launch_us, {"launch_us", 4, 1, 40, 0.4, "Starting a collective and its barrier"}},
    {&TorusFit::hop_us, {"hop_us", 1, 0.3, 5, 0.1, "From one chip to the next"}},
    {&TorusFit::efficiency, {"efficiency", 0.9, 0.4, 1, 0.04, "Share of a link that is usable"}},
    {&TorusFit::slice_hop_us,
     {"slice_hop_us", 50, 5, 500, 0.3, "From one slice to another, through both hosts"}},
};

std::vector<Count> prime_factors(Count number) {
  std::vector<Count> factors;
  for (Count prime = 2; prime * prime <= number; ++prime) {
    for (; number % prime == 0; number /= prime) factors.push_back(prime);
  }
  if (number > 1) factors.push_back(number);
  return factors;
}

// A group's members along one axis: `members` of them, `spacing` places apart.
struct Span {
  double members, spacing;
};

// Takes the next axis's share of a group's stride and ranks, leaving the rest for later axes.
Span lay_along(double length, double& stride, double& ranks) {
  const double spacing = std::min(stride, length);
  const double members = std::min(ranks, length / spacing);
  stride /= spacing;
  ranks /= members;
  return {members, spacing};
}

}  // namespace

std::span<const Fitted<TorusFit>> torus_parameters() { return parameters; }

std::string torus_scope(const Chip& chip) { return fmt::format("{}/{}", torus_root, chip.id); }

std::array<Count, 3> usual_shape(const Chip& chip, Count chips) {
  const Interconnect& links = chip.interconnect;
  for (const auto& shape : links.slice_shapes) {
    if (shape[0] * shape[1] * shape[2] == chips) return shape;
  }
  const Count cube = product(links.wrap_length, links.wrap_length, links.wrap_length);
  const bool of_cubes = links.wraps_by_cube && cube > 0 && chips % cube == 0;
  const Count side = of_cubes ? links.wrap_length : 1;
  std::array<Count, 3> shape{side, side, side};
  const auto end = shape.begin() + std::clamp(links.torus_axes, 1, 3);
  const std::vector<Count> factors = prime_factors(of_cubes ? chips / cube : chips);
  for (auto factor = factors.rbegin(); factor != factors.rend(); ++factor) {
    *std::min_element(shape.begin(), end) *= *factor;
  }
  std::stable_sort(shape.begin(), end);
  return shape;
}

Torus::Torus(const Chip& chip, const Calibration& calibration, std::array<Count, 3> shape)
    : fit_(calibration.resolve(torus_scope(chip), torus_parameters())),
      devices_(static_cast<double>(chip.devices)),
      link_(chip.interconnect.link_bandwidth * fit_.efficiency),
      // Where no figure is published, the devices of a chip talk through its memory.
      die_to_die_(chip.interconnect.die_to_die > Bandwidth{}
                      ? chip.interconnect.die_to_die * fit_.efficiency
                      : chip.memory_bandwidth / (2 * devices_)) {
  const Interconnect& links = chip.interconnect;
  const auto closes = [&](Count length) {
    return links.wrap_length > 0 && length % links.wrap_length == 0;
  };
  const bool whole_cubes = std::all_of(shape.begin(), shape.end(), closes);
  std::stable_sort(shape.begin(), shape.end());
  for (std::size_t i = 0; i < shape.size(); ++i) {
    axes_[i] = {static_cast<double>(shape[i]),
                links.wraps_by_cube ? whole_cubes : closes(shape[i])};
  }
}

Transfer Torus::cost(const LocalGroup& group) const {
  double stride = group.stride, ranks = group.ranks;
  const Span dies = lay_along(devices_, stride, ranks);
  const double chips = ranks;

  Bandwidth all_axes;
  Seconds through_bisection, to_neighbour;
  double hops = 0, neighbour_hops = 0;
  for (const Axis& axis : axes_) {
    const auto [members, spacing] = lay_along(axis.length, stride, ranks);
    if (members <= 1) continue;
    // Groups that interleave along an axis, or within a chip, share its links.
    const Bandwidth link = link_ / (spacing * dies.spacing);
    const bool ring = axis.wraps && members * spacing > axis.length - 0.5;
    const Bandwidth along = ring ? 2 * link : link;
    all_axes += along * std::min(1.0, members - 1);
    hops += spacing * (ring ? members / 2 : members - 1);
    // In an all-to-all, half of the members each send half of their data across the middle.
    through_bisection =
        std::max(through_bisection, dies.members * members / 4 * group.bytes / along);
    if (neighbour_hops == 0) {
      neighbour_hops = spacing;
      to_neighbour = group.bytes / link;
    }
  }

  Seconds between_chips;
  if (group.op == CollectiveOp::send) {
    between_chips = to_neighbour;
    hops = neighbour_hops;
  } else if (hops > 0) {
    between_chips = ring_traffic(group.op, group.bytes, chips) / all_axes;
    if (group.op == CollectiveOp::all_to_all) {
      between_chips = std::max(dies.members * between_chips, through_bisection);
    }
  }
  Seconds between_dies;
  if (dies.members > 1) {
    between_dies = ring_traffic(group.op, group.bytes, dies.members) / die_to_die_;
    hops += 1;
  }
  return after((fit_.launch_us + ring_passes(group.op) * hops * fit_.hop_us) * unit::us,
               std::max(between_chips, between_dies));
}

}  // namespace flopcast
