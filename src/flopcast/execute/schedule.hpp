// A computation's compiled steps as things to do, one after another. Within a step, elementwise
// instructions of one size become one loop.
#pragma once

#include "flopcast/compiler/compiled.hpp"

namespace flopcast {

struct Action {
  std::vector<Id> members;  // One instruction, or those of a loop.
  std::vector<Id> inputs, outputs;
  std::vector<bool> last_read;  // By input.
  bool fused = false;
  const Step* step = nullptr;
};

struct ActionList {
  std::vector<Action> actions;
  std::vector<bool> reaches_memory;  // By instruction: another step reads it, or it is the result.
};

ActionList schedule(const Computation& computation, const std::vector<Step>& steps);

}  // namespace flopcast
