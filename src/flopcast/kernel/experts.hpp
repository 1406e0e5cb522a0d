// A routed expert layer as kernels. Models and kernel measurements expand it the same way.
#pragma once

#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

struct ExpertLayer {
  Count tokens = 1;  // Routed by the whole expert-parallel group, before top_k copies are made.
  Count hidden = 1;
  Count width = 1;  // This device's share of an expert's inner width.
  Count experts = 1, top_k = 1;
  Count expert_ranks = 1;  // This device holds experts / expert_ranks of them.
  bool gated = true;
  double skew = 0;             // Expert i is chosen in proportion to i^-skew; 0 is uniform.
  double capacity_factor = 0;  // Every expert padded to this multiple of the mean; 0 is dropless.
  Format activations = Format::bf16, weights = Format::bf16;
  Scaling scaling = Scaling::tensor;
};

// What the router sends to one rank.
struct ExpertLoad {
  Count rows = 1;     // Copies of tokens.
  Count touched = 1;  // Experts that get any.
};

// The expected load of the busiest rank, when tokens choose independently and popular experts are
// placed at random.
ExpertLoad busiest_load(const ExpertLayer& layer);

// The same for any router, given the moments of the rows that a random expert gets.
struct ExpertRows {
  double touched = 0;  // The chance that there are any.
  double mean_square = 0;
};
ExpertLoad busiest_load(const ExpertLayer& layer, ExpertRows one_expert);

// The kernels of the busiest rank, without communication. Only touched experts are read.
struct ExpertKernels {
  Gather dispatch;
  Matmul up;
  Stream activation;
  Matmul down;
  Gather combine;
};

ExpertKernels expand(const ExpertLayer& layer);
ExpertKernels expand(const ExpertLayer& layer, ExpertLoad load);

}  // namespace flopcast
