// A simulated run, reduced to a few kinds of step and the weight that each has in every figure.
// Its figures can then be worked out again for other fitted parameters without simulating again.
#pragma once

#include <vector>

#include "flopcast/serving/server.hpp"

namespace flopcast {

// How a benchmark turns its requests into figures.
struct Reading {
  bool median = false;  // Otherwise latencies are means.
  bool gap = false;     // TPOT is the gap between two tokens, not a request's mean.
  bool steady = false;  // The time after the last request arrives is left out.
};

struct RunFigures {
  double output_tokens_per_s = 0;
  Seconds ttft, tpot;
  Watts power;  // Of one device.
};

struct Replay {
  struct Kind {
    EngineStep step;
    StepWork work, per_skew;  // The second is the change for a doubling of the routing skew.
    double duration = 0, ttft = 0, next_step = 0, tpot = 0;  // How often it counts in each.
  };

  std::vector<Kind> kinds;
  double routing_skew = 0, output_tokens = 0, input = 0;
  double requests_in_turn = 0;  // Of one client, who waits for each to be read.
  Seconds idle;

  RunFigures figures(const EngineFit& fit) const;
};

// `skewed` prices the same replica with twice its routing skew; it is null without experts.
Replay record(const Server& server, StepKernels* skewed, std::span<const Request> requests,
              Count clients, Reading reading);
Replay record_step(const Server& server, StepKernels* skewed, const EngineStep& step);

}  // namespace flopcast
