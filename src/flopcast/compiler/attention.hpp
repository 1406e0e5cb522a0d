// Finds attention: a framework's fused operator, or a matmul, a softmax and a matmul written out.
#pragma once

#include "flopcast/graph/graph.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

using Users = std::vector<std::vector<Id>>;  // By instruction, in order.

Users users_of(const Computation& computation);

struct AttentionMatch {
  std::vector<Id> instructions;  // In order.
  Id scores = 0;                 // The matmul of queries and keys.
  Attention kernel;              // Its formats are those of its operands.
  bool is_operator = false;
  bool keeps_scores = false;  // Something else reads them, so no kernel could leave them unwritten.
};

// A backward pass is a match of its own. No instruction is in two matches.
std::vector<AttentionMatch> find_attention(const Computation& computation, const Users& users);

}  // namespace flopcast
