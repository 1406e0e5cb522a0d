#include "flopcast/execute/schedule.hpp"

#include <algorithm>
#include <map>

#include "flopcast/core/error.hpp"
#include "flopcast/execute/formula.hpp"

namespace flopcast {
namespace {

constexpr int deepest_delay = 8;

class Scheduler {
 public:
  explicit Scheduler(const Computation& computation)
      : computation_(computation), state_(computation.size()), users_(computation.size()) {
    for (Id id = 0; id < computation.size(); ++id) {
      for (const Id operand : computation[id].operands) users_[operand].push_back(id);
    }
    result_.reaches_memory.resize(computation.size());
    result_.reaches_memory[computation.root] = true;
  }

  void add(const Step& step) {
    for (const Id id : step.instructions) state_[id].latest_step = &step;
    for (const Id id : step.instructions) {
      for (const Id operand : computation_[id].operands) {
        if (state_[operand].latest_step != &step) result_.reaches_memory[operand] = true;
      }
      if (state_[id].stage == Stage::unseen) add(id, step);
    }
    while (!loops_.empty()) close(loops_.begin());
  }

  ActionList finish() {
    make_ready(computation_.root);
    std::vector<bool> read_later(computation_.size());
    read_later[computation_.root] = true;
    for (auto action = result_.actions.rbegin(); action != result_.actions.rend(); ++action) {
      for (const Id member : action->members) {
        if (read_later[member] || !action->fused) action->outputs.push_back(member);
      }
      action->last_read.resize(action->inputs.size());
      for (std::size_t i = action->inputs.size(); i-- > 0;) {
        action->last_read[i] = !read_later[action->inputs[i]];
        read_later[action->inputs[i]] = true;
      }
    }
    return std::move(result_);
  }

 private:
  enum class Stage : std::uint8_t { unseen, delayed, in_loop, done };

  struct State {
    Stage stage = Stage::unseen;
    int delay = 0;
    const Step *step = nullptr, *latest_step = nullptr;
  };

  void add(Id id, const Step& step) {
    const Instruction& self = computation_[id];
    State& state = state_[id];
    state.step = &step;
    // A weight is converted to another format only when it is first needed.
    if (self.opcode == Opcode::parameter && !self.shape.is_tuple()) state.delay = 1;
    if (op_class(self.opcode) == OpClass::view &&
        state_[self.operands[0]].stage == Stage::delayed) {
      state.delay = (state_[self.operands[0]].delay + 1) % deepest_delay;
    }
    if (state.delay > 0) {
      state.stage = Stage::delayed;
    } else if (is_fusible(computation_, self)) {
      for (const Id operand : self.operands) {
        const bool joins = state_[operand].stage == Stage::in_loop &&
                           computation_[operand].shape.dims == self.shape.dims;
        if (!joins) make_ready(operand);
      }
      loops_[self.shape.dims].push_back(id);
      state.stage = Stage::in_loop;
    } else {
      emit(id);
    }
  }

  void emit(Id id) {
    const Instruction& self = computation_[id];
    for (const Id operand : self.operands) make_ready(operand);
    result_.actions.push_back({.members = {id}, .inputs = self.operands, .step = state_[id].step});
    state_[id].stage = Stage::done;
    // A tuple is taken apart at once, which frees a loop's state to be updated in place.
    for (const Id user : users_[id]) {
      if (computation_[user].opcode != Opcode::get_tuple_element) continue;
      state_[user].step = state_[id].step;
      emit(user);
    }
  }

  void make_ready(Id id) {
    ensure(state_[id].stage != Stage::unseen, "a step reads only what earlier ones computed");
    if (state_[id].stage == Stage::delayed) emit(id);
    if (state_[id].stage == Stage::in_loop) close(loops_.find(computation_[id].shape.dims));
  }

  void close(std::map<Dims, std::vector<Id>>::iterator loop) {
    Action action{.members = std::move(loop->second), .fused = true};
    loops_.erase(loop);
    action.step = state_[action.members[0]].step;
    for (const Id member : action.members) {
      for (const Id operand : computation_[member].operands) {
        if (state_[operand].stage == Stage::done) action.inputs.push_back(operand);
      }
    }
    std::ranges::sort(action.inputs);
    action.inputs.erase(std::unique(action.inputs.begin(), action.inputs.end()),
                        action.inputs.end());
    for (const Id member : action.members) state_[member].stage = Stage::done;
    result_.actions.push_back(std::move(action));
  }

  const Computation& computation_;
  std::vector<State> state_;
  std::vector<std::vector<Id>> users_;
  std::map<Dims, std::vector<Id>> loops_;  // Still open, by their size.
  ActionList result_;
};

}  // namespace

ActionList schedule(const Computation& computation, const std::vector<Step>& steps) {
  Scheduler scheduler(computation);
  for (const Step& step : steps) scheduler.add(step);
  return scheduler.finish();
}

}  // namespace flopcast
