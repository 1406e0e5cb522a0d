// One copy of a model as an engine serves it: its devices, formats, limits and memory.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/model/ops.hpp"
#include "flopcast/serving/engine.hpp"
#include "flopcast/serving/scheduler.hpp"

namespace flopcast {

// Degrees count devices. Experts are spread over the tp x dp devices of a stage: `ep` ways by
// expert, and the rest by width.
struct ReplicaLayout {
  Count tp = 1, pp = 1;
  Count dp = 1;  // Attention ranks, each with its own requests and cache.
  Count ep = 1;

  Count devices() const { return tp * pp * dp; }
  bool operator==(const ReplicaLayout&) const = default;
};

std::string describe(const ReplicaLayout& layout);  // "tp8 ep8"
Sharding sharding_of(const ReplicaLayout& layout);
bool can_serve(const Architecture& model, const ReplicaLayout& layout);

// The layouts of this many devices that an engine offers and the model divides into.
std::vector<ReplicaLayout> layouts_of(const Architecture& model, const Chip& chip,
                                      const Engine& engine, Count devices);

template <class Kind>
Count layers_with(const Architecture& model) {
  Count layers = 0;
  for (const Layer& layer : model.layers)
    layers += std::holds_alternative<Kind>(layer.mixer) ? layer.count : 0;
  return layers;
}

// The formats that are asked for. Empty ones are the checkpoint's.
struct Quantisation {
  std::optional<Format> weights, activations, cache;
  bool experts_only = false;
};

// Narrow weights stay narrow in memory; arithmetic that the chip lacks is done in 16 bits.
Precision serving_precision(const Architecture& model, const Chip& chip,
                            const Quantisation& quantisation);

struct Speculation {
  Count draft_tokens = 0;  // 0: none.
  double acceptance = 0;   // The chance of each draft token, once those before it are accepted.
  // Without one, the drafter is the model's prediction layer, or a head of one layer like its last.
  std::shared_ptr<const Architecture> draft;

  double tokens_per_step() const;
};

Architecture drafter(const Architecture& model, const Speculation& speculation);

enum class Pool : std::uint8_t { both, prefill, decode };
std::string_view name(Pool pool);

struct Replica {
  const Chip* chip = nullptr;
  std::shared_ptr<const Engine> engine;
  ReplicaLayout layout;
  Precision precision;
  Count step_tokens = 0, sequences = 0;  // The limits of a step, on each attention rank.
  Count poll_steps = 1;                  // See Rules.
  double memory_fraction = 0;
  Bandwidth scale_out;  // Per chip; zero is the chip's usual network.
  Speculation speculation;
  Pool pool = Pool::both;
  std::string date;  // Of its software; empty is the engine's own.

  Count chips() const { return ceil_div(layout.devices(), chip->devices); }
};

// With the engine's own limits.
Replica usual_replica(const Chip& chip, const std::shared_ptr<const Engine>& engine,
                      ReplicaLayout layout, const Precision& precision, bool offline = false);

// The budget of a step that takes one prompt of up to this length beside the decodes.
Count one_prompt_tokens(double prompt, Count decodes);

// On the fullest device.
struct ServingMemory {
  Bytes total, weights, activations;
  Bytes reserved;  // By the driver, and what the engine's fraction leaves alone.
  Bytes cache;     // Below zero if the rest does not fit.
  CacheRoom room;  // Of one scheduler rank.

  bool holds(double length) const { return room.needed(length) <= room.capacity; }
  // Sequences of this length, on one rank.
  double sequences(double length) const { return room.capacity / room.needed(length); }
};

ServingMemory serving_memory(const Architecture& model, const Replica& replica);

Rules rules_of(const Architecture& model, const Replica& replica, const ServingMemory& memory);

// The command that starts one replica.
std::string launch_command(const Architecture& model, const Replica& replica, Count context);

}  // namespace flopcast
