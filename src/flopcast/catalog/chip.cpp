#include "flopcast/catalog/chip.hpp"

#include <fmt/core.h>

namespace flopcast {

std::string Chip::lineage() const {
  return fmt::format("{}/{}/{}/{}", flopcast::name(kind), vendor, family, id);
}

std::string_view name(ChipKind kind) {
  constexpr std::array names{"tpu", "gpu", "cpu"};
  return names[static_cast<std::size_t>(kind)];
}

std::string_view name(Availability availability) {
  constexpr std::array names{"released", "thinly-documented", "announced", "retired"};
  return names[static_cast<std::size_t>(availability)];
}

std::string_view name(Topology topology) {
  constexpr std::array names{"none", "pcie", "switched", "mesh", "torus"};
  return names[static_cast<std::size_t>(topology)];
}

std::string_view name(Basis basis) {
  constexpr std::array names{"official", "secondary", "derived", "estimate"};
  return names[static_cast<std::size_t>(basis)];
}

bool is_slice_size(const Interconnect& interconnect, Count chips) {
  for (const auto& shape : interconnect.slice_shapes) {
    if (product(shape[0], shape[1], shape[2]) == chips) return true;
  }
  const Count side = interconnect.wraps_by_cube ? interconnect.wrap_length : 0;
  return side > 0 && chips > 0 && chips <= interconnect.domain_chips &&
         chips % product(side, side, side) == 0;
}

std::string shape_name(const std::array<Count, 3>& shape, int axes) {
  std::string text = fmt::format("{}x{}", shape[0], shape[1]);
  if (axes > 2) text += fmt::format("x{}", shape[2]);
  return text;
}

}  // namespace flopcast
