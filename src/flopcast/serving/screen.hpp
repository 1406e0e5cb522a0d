// A replica's steady state by formula: requests of the mean lengths, flowing evenly through a batch
// of one size. It leaves out bursts and tails, so it flatters; the simulation has the last word.
#pragma once

#include <optional>

#include "flopcast/serving/server.hpp"

namespace flopcast {

struct Steady {
  double batch = 0;  // On each rank.
  Hertz rate;        // Requests of the whole replica.
  Seconds ttft, tpot;
  EngineStep decoding, prefilling;  // The two kinds of step that it alternates between.
};

// The most sequences of the load's lengths that one rank keeps decoding.
double largest_batch(const Server& server, const Load& load);

Steady steady_state(const Server& server, const Load& load, double batch);

// With the engine to itself, so that no other prompt stalls it.
Steady lone_request(const Server& server, const Load& load);

// The busiest state within the limits; empty if a lone request misses them.
std::optional<Steady> busiest_state(const Server& server, const Load& load,
                                    std::optional<Seconds> ttft, std::optional<Seconds> tpot);

}  // namespace flopcast
