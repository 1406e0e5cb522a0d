#include "flopcast/serving/fewest.hpp"

#include <algorithm>

namespace flopcast {

std::vector<Count> replica_sizes(const Chip& chip) {
  constexpr Count most_in_slice = 256, most_otherwise = 64;
  const Interconnect& links = chip.interconnect;
  Count most = chip.scale_out > Bandwidth{} ? most_otherwise
                                            : std::max(links.domain_chips, chip.chips_per_host);
  if (links.topology == Topology::torus) most = std::min(most_in_slice, links.domain_chips);
  std::vector<Count> sizes;
  for (Count devices = 1; devices <= most * chip.devices; devices *= 2) sizes.push_back(devices);
  return sizes;
}

std::optional<Replica> smallest_replica(const Architecture& model, const Chip& chip, Count context,
                                        const Quantisation& quantisation) {
  constexpr Count frugal_tokens = 2048, frugal_sequences = 16;
  const Precision precision = serving_precision(model, chip, quantisation);
  for (const Count devices : replica_sizes(chip)) {
    for (const auto& engine : builtin_engines()) {
      if (!engine->planned || !engine->runs_on(chip)) continue;
      for (const ReplicaLayout& layout : layouts_of(model, chip, *engine, devices)) {
        Replica replica = usual_replica(chip, engine, layout, precision);
        replica.step_tokens = engine->chunks_prompts ? frugal_tokens : context;
        replica.sequences = frugal_sequences;
        if (serving_memory(model, replica).holds(static_cast<double>(context))) return replica;
      }
    }
  }
  return std::nullopt;
}

}  // namespace flopcast
