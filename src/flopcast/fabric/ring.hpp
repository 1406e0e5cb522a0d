// What every topology shares: the traffic of a ring, and a time split into its two parts.
#pragma once

#include "flopcast/core/units.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

// The members of a collective that share one scale-up domain. Sizes are real numbers, so that a
// group which does not divide the domain is priced between its neighbours that do.
struct LocalGroup {
  CollectiveOp op = CollectiveOp::all_reduce;
  Bytes bytes;
  double ranks = 1, stride = 1;
};

struct Transfer {
  Seconds time;
  Seconds latency;  // The part of `time` that does not grow with the buffer.
};

inline Transfer after(Seconds latency, Seconds on_wire) { return {latency + on_wire, latency}; }
inline Transfer quicker(Transfer a, Transfer b) { return b.time < a.time ? b : a; }

// An all-reduce is a reduce-scatter followed by an all-gather.
inline double ring_passes(CollectiveOp op) { return op == CollectiveOp::all_reduce ? 2 : 1; }

// What each rank must receive, without reduction in a switch.
inline Bytes ring_traffic(CollectiveOp op, Bytes bytes, double ranks) {
  return op == CollectiveOp::send ? bytes : ring_passes(op) * (ranks - 1) / ranks * bytes;
}

}  // namespace flopcast
