#include "flopcast/compiler/memory.hpp"

#include <algorithm>
#include <map>

#include "flopcast/compiler/layout.hpp"
#include "flopcast/compiler/source.hpp"

namespace flopcast {
namespace {

class Liveness {
 public:
  Liveness(const Module& module, Id computation, const Fused& fused, const Chip& chip)
      : graph_(module.computations[computation]),
        fused_(fused),
        chip_(chip),
        is_entry_(computation == module.entry),
        end_(static_cast<Id>(fused.steps.size())),
        born_(graph_.size()),
        last_read_(graph_.size()),
        changes_(end_ + 2) {
    find_lifetimes();
    if (is_entry_) {
      const std::vector<bool> given_up = donated(module);
      for (std::size_t i = 0; i < given_up.size(); ++i) {
        if (given_up[i]) ++donated_sizes_[bytes(graph_.parameters[i])];
      }
    }
  }

  MemoryPlan plan(const std::vector<Count>& scratch) {
    MemoryPlan result;
    for (Id id = 0; id < graph_.size(); ++id) {
      const Opcode opcode = graph_[id].opcode;
      if (opcode == Opcode::constant || (opcode == Opcode::parameter && is_entry_)) {
        result.arguments = sum(result.arguments, fused_.flow.inlined[id] ? 0 : bytes(id));
      } else if (has_own_buffer(id)) {
        hold(bytes(id), born_[id], last_read_[id]);
      }
    }
    for (Id position = 0; position < end_; ++position) {
      Count most = 0;
      for (const Id callee : graph_[fused_.steps[position].anchor].callees) {
        most = std::max(most, scratch[callee]);
      }
      hold(most, position, position);
    }
    Count live = 0;
    for (const Count change : changes_)
      result.peak = std::max(result.peak, live = sum(live, change));
    result.peak = sum(result.peak, result.arguments);
    return result;
  }

 private:
  Count bytes(Id id) const { return stored_bytes(graph_[id].shape, chip_); }

  void hold(Count size, Id first, Id last) {
    if (last + 1 <= first) return;
    changes_[first] = sum(changes_[first], size);
    changes_[last + 1] = sum(changes_[last + 1], -size);
  }

  static bool updates(const Instruction& instruction) {
    return instruction.opcode == Opcode::dynamic_update_slice ||
           instruction.opcode == Opcode::scatter;
  }

  void find_lifetimes() {
    for (Id position = 0; position < end_; ++position) {
      for (const Id id : fused_.steps[position].instructions) {
        const bool part = graph_[id].opcode == Opcode::get_tuple_element;
        last_read_[id] = born_[id] = part ? born_[graph_[id].operands[0]] : position;
        if (fused_.flow.inlined[id]) continue;
        for (const Read& read : fused_.flow.reads[id]) last_read_[read.source] = position;
      }
    }
    last_read_[graph_.root] = end_;
    if (fused_.flow.inlined[graph_.root]) {
      for (const Read& read : fused_.flow.reads[graph_.root]) last_read_[read.source] = end_;
    }
    for (const Step& step : fused_.steps) reuse_operands(step);
  }

  // A loop's state takes over the buffers that it starts from, and elementwise work or an update
  // takes over one operand of its size that nothing reads again.
  void reuse_operands(const Step& step) {
    const Id position = born_[step.anchor];
    const bool loops = step.kind == StepKind::loop;
    if (!loops && step.kind != StepKind::elementwise && !updates(graph_[step.anchor])) return;
    for (const Id id : step.instructions) {
      if (fused_.flow.inlined[id]) continue;
      for (const Read& read : fused_.flow.reads[id]) {
        if (last_read_[read.source] != position || !fused_.written[read.source]) continue;
        if (born_[read.source] == position) continue;
        const bool fits = !read.transposed && bytes(read.source) == bytes(step.anchor);
        if (loops ? carried_on(step, read.source) : fits) --last_read_[read.source];
        if (!loops && fits) return;
      }
    }
  }

  // Whether the loop's result has a part for this operand that is read afterwards.
  bool carried_on(const Step& loop, Id source) {
    if (parts_.empty()) {
      for (Id id = 0; id < graph_.size(); ++id) {
        if (graph_[id].opcode != Opcode::get_tuple_element) continue;
        ++parts_[{graph_[id].operands[0], bytes(id)}];
      }
    }
    return parts_[{loop.anchor, bytes(source)}]-- > 0;
  }

  bool has_own_buffer(Id id) {
    const Instruction& value = graph_[id];
    if (!fused_.written[id] || value.opcode == Opcode::parameter) return false;
    if (value.shape.is_tuple() && id != graph_.root) return false;  // Its parts have theirs.
    if (value.opcode == Opcode::get_tuple_element &&
        graph_[value.operands[0]].opcode == Opcode::parameter) {
      return false;
    }
    const Id match = fused_.attention[id];
    if (match != no_id && value.opcode != Opcode::dot &&
        value.shape.elements() == graph_[fused_.matches[match].scores].shape.elements()) {
      return false;  // The backward kernel computes the scores again.
    }
    if (match != no_id && id == fused_.matches[match].scores) return false;
    const bool is_result = last_read_[id] == end_;
    if (!is_entry_) return !is_result && !updates(value);
    if (!is_result && !updates(value)) return true;
    // An updated weight or cache is written over the argument that was given up for it.
    const auto donor = donated_sizes_.find(bytes(id));
    if (donor == donated_sizes_.end() || donor->second == 0) return true;
    donor->second -= is_result ? 1 : 0;
    return false;
  }

  const Computation& graph_;
  const Fused& fused_;
  const Chip& chip_;
  bool is_entry_;
  Id end_;
  std::vector<Id> born_, last_read_;  // By instruction: positions of steps.
  std::vector<Count> changes_;        // In live bytes, as each step starts.
  std::map<Count, Count> donated_sizes_;
  std::map<std::pair<Id, Count>, Count> parts_;  // How many of each size a tuple's readers take.
};

}  // namespace

MemoryPlan plan_memory(const Module& module, Id computation, const Fused& fused,
                       const std::vector<Count>& scratch, const Chip& chip) {
  return Liveness(module, computation, fused, chip).plan(scratch);
}

}  // namespace flopcast
