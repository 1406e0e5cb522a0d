// A chip as its datasheet describes it. Fitted parameters live in the calibration, never here.
// Figures are per physical chip (CPUs: per socket), peaks are dense, and bandwidths one-way.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/format.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

enum class ChipKind : std::uint8_t { tpu, gpu, cpu };
enum class Availability : std::uint8_t { released, thinly_documented, announced, retired };
enum class Topology : std::uint8_t { none, pcie, switched, mesh, torus };

// How chips reach each other inside one scale-up domain: an NVLink island or a TPU slice.
struct Interconnect {
  Topology topology = Topology::none;
  Count domain_chips = 1;  // The largest domain that can be rented.
  Count links = 0;
  Bandwidth link_bandwidth;  // Of one link.
  Bandwidth bandwidth;       // Of all of a chip's links; over PCIe, the host link's.
  bool in_switch_reduction = false;
  int torus_axes = 0;
  Count wrap_length = 0;       // An axis wraps if its length is a multiple of this ...
  bool wraps_by_cube = false;  // ... and, where this is set, only if every axis's is.
  std::vector<std::array<Count, 3>> slice_shapes;  // Rentable, by rising size; unused axes are 1.
  Bandwidth die_to_die;                            // Between the devices of one chip.
  Count slice_units_per_chip = 0;  // What a slice name counts: "v5p-8" is 4 chips of 2 cores.
};

// Official is the maker's own page or code; derived is arithmetic on other figures.
enum class Basis : std::uint8_t { official, secondary, derived, estimate };

struct SourcedFact {
  std::string field, source;  // The field as a chip file spells it: "peak_tflops.bf16".
  Basis basis = Basis::secondary;
};

struct Chip {
  std::string id;    // "h100-sxm"
  std::string name;  // "NVIDIA H100 SXM"
  std::vector<std::string> aliases;
  ChipKind kind = ChipKind::gpu;
  std::string vendor;  // "google", "nvidia", "amd", "intel"
  std::string family;  // Chips of one family share a core design: "hopper", "cdna3", "mxu128".
  int year = 0;
  Availability availability = Availability::released;

  Count devices = 1;  // What software sees: a TPU7x chip is two devices, each with half of it.
  Count cores = 1;    // TensorCores, SMs, CUs or CPU cores.
  Hertz clock;
  std::array<FlopRate, all_formats.size()> peaks{};  // Zero where the format is not native.
  FlopRate vector_peak;                              // fp32, outside the matrix units.
  Count matrix_units_per_core = 0;
  Count array_size = 0;  // Rows and columns of a systolic array.
  Count vector_lanes = 0, vector_sublanes = 0;
  Count sparse_cores = 0;

  Bytes memory;
  Bandwidth memory_bandwidth;
  Bytes core_memory;   // Per core: VMEM, shared memory, or a CPU's L2.
  Bytes shared_cache;  // Per chip: the last cache before memory, or CMEM.

  std::optional<Watts> power_limit, idle_power, mean_power;
  Watts host_power;  // This chip's share of a working host: CPUs, memory, fans and network.
  std::optional<Dollars> purchase_price;  // With its share of server, network and storage.

  Interconnect interconnect;
  Count chips_per_host = 1;
  Bandwidth host_link;
  Bandwidth scale_out;  // The usual network between hosts or slices; zero if it has none.

  std::vector<SourcedFact> sources;

  FlopRate peak(Format format) const { return peaks[static_cast<std::size_t>(format)]; }
  bool has(Format format) const { return peak(format) > FlopRate{}; }

  // Its place among relatives, whose fit it borrows: "gpu/nvidia/hopper/h100-sxm".
  std::string lineage() const;
};

std::string_view name(ChipKind kind);
std::string_view name(Availability availability);
std::string_view name(Topology topology);
std::string_view name(Basis basis);

// Whether a slice of this size exists: a listed shape, or any number of whole cubes.
bool is_slice_size(const Interconnect& interconnect, Count chips);

// "4x4x8", or "2x4" on a torus of two axes.
std::string shape_name(const std::array<Count, 3>& shape, int axes);

}  // namespace flopcast
