// Collectives inside one TPU slice. A group is laid along the slice's axes, shortest first, and
// uses all of its axes at once. Twisted tori are priced as plain ones.
#pragma once

#include <array>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/fabric/ring.hpp"

namespace flopcast {

struct TorusFit {
  double launch_us, hop_us, efficiency, slice_hop_us;
};

std::span<const Fitted<TorusFit>> torus_parameters();

inline constexpr std::string_view torus_root = "fabric/torus";
std::string torus_scope(const Chip& chip);

// The rentable shape of that size, or else the one nearest to a cube.
std::array<Count, 3> usual_shape(const Chip& chip, Count chips);

class Torus {
 public:
  Torus(const Chip& chip, const Calibration& calibration, std::array<Count, 3> shape);

  Transfer cost(const LocalGroup& group) const;

  Seconds slice_hop() const { return fit_.slice_hop_us * unit::us; }

 private:
  struct Axis {
    double length = 1;
    bool wraps = false;
  };

  TorusFit fit_;
  std::array<Axis, 3> axes_;
  double devices_;  // Of one chip, joined by the die-to-die link.
  Bandwidth link_, die_to_die_;
};

}  // namespace flopcast
