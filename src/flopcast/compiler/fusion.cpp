// Groups stand in a line. One may move up into its latest producer, or down into its earliest
// consumer; neither move can make a cycle, so each sweep is linear in the program's size.
#include "flopcast/compiler/fusion.hpp"

#include <algorithm>
#include <numeric>

#include "flopcast/compiler/custom_calls.hpp"
#include "flopcast/compiler/layout.hpp"
#include "flopcast/compiler/matrix.hpp"
#include "flopcast/compiler/schedule.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

using enum StepKind;

// The longest row that a core keeps on chip between reducing it and using the result.
constexpr Count resident_row_limit = 32768;

struct Group {
  StepKind kind = StepKind::free;
  Id anchor = 0, position = 0;
  Count domain = 0;  // The elements that its loop visits.
  Count rows = 0;    // The results of its reductions.
  bool windowed = false;

  bool reduces() const { return kind == reduction || kind == norm; }
  bool multiplies() const { return kind == matmul || kind == convolution; }
  bool keeps_rows() const {
    return !windowed && domain / std::max<Count>(rows, 1) <= resident_row_limit;
  }
};

StepKind call_step(const Computation& graph, const Instruction& call) {
  switch (call_kind(call)) {
    case CallKind::allocation: return StepKind::free;
    case CallKind::top_k:
    case CallKind::random_bits: return library;
    default: return library_call(graph, call) ? library : unknown;
  }
}

StepKind kind_alone(const Computation& graph, const Instruction& instruction) {
  using enum Opcode;
  if (const auto matrix = matrix_work(graph, instruction)) {
    return matrix->is_convolution ? StepKind::convolution : matmul;
  }
  if (only_holds(instruction)) return StepKind::free;
  if (instruction.opcode == custom_call) return call_step(graph, instruction);
  if (instruction.opcode == rng || instruction.opcode == batch_norm_inference) return elementwise;
  switch (op_class(instruction.opcode)) {
    case OpClass::reduction: return reduction;
    case OpClass::library: return library;
    case OpClass::collective: return collective;
    case OpClass::control: return instruction.opcode == while_ ? loop : branch;
    case OpClass::structure: return StepKind::free;
    case OpClass::matrix:
    case OpClass::unknown: return StepKind::unknown;
    default: return elementwise;
  }
}

Group group_alone(const Computation& graph, Id id) {
  const Instruction& instruction = graph[id];
  const Shape& result =
      instruction.shape.parts.empty() ? instruction.shape : instruction.shape.parts[0];
  Group group{.kind = kind_alone(graph, instruction), .anchor = id, .domain = result.elements()};
  if (instruction.opcode == Opcode::dynamic_update_slice) {
    group.domain = graph.operand_shape(instruction, 1).elements();
  } else if (group.kind == reduction) {
    group.rows = group.domain;
    group.domain = graph.operand_shape(instruction, 0).elements();
    group.windowed = instruction.opcode != Opcode::reduce;
  }
  return group;
}

class Fuser {
 public:
  Fuser(const Computation& computation, const Target& target)
      : graph_(computation),
        target_(target),
        stack_(*target.stack),
        users_(users_of(computation)) {}

  Fused run() {
    result_.matches = find_attention(graph_, users_);
    // Attention that other work interleaves with cannot be one kernel.
    if (!line_up(true)) ensure(line_up(false), "a computation has no cycles");
    sink([&](const Group& producer, const Group& consumer, bool sole) {
      return sole && producer.kind == elementwise && loops_together(producer, consumer, true);
    });
    hoist();
    sink([&](const Group& producer, const Group& consumer, bool sole) {
      return loops_together(producer, consumer, sole) || (sole && is_prologue(producer, consumer));
    });
    collect_steps();
    return std::move(result_);
  }

 private:
  Id find(Id id) {
    while (leader_[id] != id) id = leader_[id] = leader_[leader_[id]];
    return id;
  }

  // Fused kernels that a compiler finds for itself multiply in 16 bits or fewer.
  bool is_fused(const AttentionMatch& match) const {
    if (match.is_operator) return true;
    return stack_.fuses_attention && !match.keeps_scores &&
           bits(arithmetic_format(graph_, graph_[match.scores], target_)) <= 16;
  }

  // Starts every instruction in a group of its own, but for attention. False if there is a cycle.
  bool line_up(bool with_attention) {
    result_.attention.assign(graph_.size(), no_id);
    leader_.resize(graph_.size());
    std::iota(leader_.begin(), leader_.end(), 0);
    for (Id i = 0; with_attention && i < result_.matches.size(); ++i) {
      if (!is_fused(result_.matches[i])) continue;
      for (const Id member : result_.matches[i].instructions) {
        result_.attention[member] = i;
        leader_[member] = result_.matches[i].instructions.back();
      }
    }
    result_.flow = trace_dataflow(graph_, users_, result_.attention, stack_);
    groups_.clear();
    for (Id id = 0; id < graph_.size(); ++id) {
      groups_.push_back(result_.flow.inlined[id] ? Group{.anchor = id} : group_alone(graph_, id));
    }
    for (Id id = graph_.size(); id-- > 0;) {
      if (result_.attention[id] == no_id || graph_[id].opcode != Opcode::dot) continue;
      groups_[leader_[id]] = {.kind = attention, .anchor = id};
    }
    std::vector<double> priorities(graph_.size());
    std::iota(priorities.begin(), priorities.end(), 0);
    const std::vector<Id> order = runnable_order(dependencies(), priorities);
    for (Id position = 0; position < order.size(); ++position) {
      groups_[order[position]].position = position;
    }
    link_stored_values();
    return order.size() == graph_.size();
  }

  // By leader: the leaders of its operands.
  std::vector<std::vector<Id>> dependencies() {
    std::vector<std::vector<Id>> needs(graph_.size());
    for (Id id = 0; id < graph_.size(); ++id) {
      for (const Id operand : graph_[id].operands) {
        if (find(operand) != find(id)) needs[find(id)].push_back(find(operand));
      }
    }
    return needs;
  }

  // The instruction whose kernel writes a stored value, or no_id for an argument or a constant.
  Id writer(Id id) const {
    while (graph_[id].opcode == Opcode::get_tuple_element) id = graph_[id].operands[0];
    return only_holds(graph_[id]) ? no_id : id;
  }

  void link_stored_values() {
    readers_.assign(graph_.size(), {});
    for (Id id = 0; id < graph_.size(); ++id) {
      if (result_.flow.inlined[id] && id != graph_.root && result_.attention[id] == no_id) continue;
      for (const Read& read : result_.flow.reads[id]) readers_[read.source].push_back(id);
    }
  }

  // Each group's members, by the group's position.
  std::vector<std::vector<Id>> members_in_line() {
    std::vector<std::vector<Id>> line(graph_.size());
    for (Id id = 0; id < graph_.size(); ++id) {
      const Group& group = groups_[find(id)];
      if (group.kind == elementwise || group.reduces()) line[group.position].push_back(id);
    }
    return line;
  }

  bool may_meet(const Group& a, const Group& b) const {
    return stack_.fuses || same_operator(graph_[a.anchor], graph_[b.anchor]);
  }

  static bool same_reduction(const Group& a, const Group& b) {
    return a.reduces() && b.reduces() && !a.windowed && !b.windowed && a.domain == b.domain &&
           a.rows == b.rows;
  }

  bool loops_together(const Group& producer, const Group& consumer, bool sole) const {
    if (!may_meet(producer, consumer)) return false;
    if (producer.kind == elementwise) {
      return (consumer.kind == elementwise || consumer.reduces()) &&
             (sole || (producer.domain == consumer.domain && !consumer.windowed));
    }
    if (!producer.reduces() || consumer.kind != elementwise)
      return same_reduction(producer, consumer);
    return consumer.domain <= producer.rows ||
           (consumer.domain == producer.domain && producer.keeps_rows());
  }

  // A library's matmul adds its own bias; its convolution does not.
  bool is_epilogue(const Group& producer, const Group& consumer) const {
    if (!producer.multiplies() || consumer.kind != elementwise) return false;
    const bool own_bias =
        producer.kind == matmul && same_operator(graph_[producer.anchor], graph_[consumer.anchor]);
    return consumer.domain <= producer.domain && (stack_.fuses_epilogues || own_bias);
  }

  // A TPU's vector unit prepares each block on its way into the matrix unit.
  bool is_prologue(const Group& producer, const Group& consumer) const {
    return target_.is_tpu() && stack_.fuses_epilogues && producer.kind == elementwise &&
           consumer.multiplies();
  }

  // `moved` joins `host`, and takes its place in the line.
  void merge(Id moved, Id host, bool moved_is_consumer) {
    const Group producer = groups_[moved_is_consumer ? host : moved];
    const Group consumer = groups_[moved_is_consumer ? moved : host];
    const bool consumer_leads =
        producer.kind == elementwise &&
        (consumer.kind != elementwise || consumer.domain >= producer.domain);
    Group merged = consumer_leads ? consumer : producer;
    if (!merged.multiplies()) merged.domain = std::max(producer.domain, consumer.domain);
    const bool uses_rows =
        consumer.kind == norm || (consumer.kind == elementwise && consumer.domain > producer.rows);
    if (producer.reduces() && uses_rows) merged.kind = norm;
    merged.position = groups_[host].position;
    groups_[host] = merged;
    leader_[moved] = host;
  }

  template <class Rule>
  void sink(Rule allows) {
    const std::vector<std::vector<Id>> line = members_in_line();
    for (auto members = line.rbegin(); members != line.rend(); ++members) {
      if (members->empty()) continue;
      const Id self = find(members->front());
      Id earliest = no_id;
      bool sole = true;
      for (const Id member : *members) {
        sole = sole && member != graph_.root;
        for (const Id reader : readers_[member]) {
          const Id consumer = find(reader);
          if (consumer == self || consumer == earliest) continue;
          sole = sole && earliest == no_id;
          if (earliest == no_id || groups_[consumer].position < groups_[earliest].position) {
            earliest = consumer;
          }
        }
      }
      if (earliest != no_id && allows(groups_[self], groups_[earliest], sole)) {
        merge(self, earliest, false);
      }
    }
  }

  // Also joins reductions of one value, such as its sum and its sum of squares.
  void hoist() {
    std::vector<Id> reduced_by(graph_.size(), no_id);
    for (const std::vector<Id>& members : members_in_line()) {
      if (members.empty()) continue;
      const Id self = find(members.front());
      Id latest = no_id;
      const auto consider = [&](Id other) {
        if (other == no_id || find(other) == self) return;
        if (latest == no_id || groups_[find(other)].position > groups_[latest].position) {
          latest = find(other);
        }
      };
      for (const Id member : members) {
        for (const Read& read : result_.flow.reads[member]) {
          consider(writer(read.source));
          if (!groups_[self].reduces() || read.elements < groups_[self].domain) continue;
          const Id sibling = std::exchange(reduced_by[read.source], self);
          if (sibling != no_id && same_reduction(groups_[find(sibling)], groups_[self]) &&
              may_meet(groups_[find(sibling)], groups_[self])) {
            consider(sibling);
          }
        }
      }
      if (latest == no_id || graph_[groups_[latest].anchor].shape.is_tuple()) continue;
      if (loops_together(groups_[latest], groups_[self], false) ||
          is_epilogue(groups_[latest], groups_[self])) {
        merge(self, latest, true);
      }
    }
  }

  // An inlined value between two members of a group is itself a member.
  void place_inlined_values() {
    for (Id id = graph_.size(); id-- > 0;) {
      if (!result_.flow.inlined[id] || result_.attention[id] != no_id) continue;
      for (const Read& read : result_.flow.reads[id]) {
        const Id home = find(read.source);
        if (groups_[home].kind == StepKind::free) continue;
        if (std::ranges::any_of(users_[id], [&](Id user) { return find(user) == home; })) {
          leader_[id] = home;
          break;
        }
      }
    }
  }

  void collect_steps() {
    result_.written.assign(graph_.size(), false);
    for (Id id = 0; id < graph_.size(); ++id) {
      result_.written[id] = !result_.flow.inlined[id] &&
                            (id == graph_.root || std::ranges::any_of(readers_[id], [&](Id reader) {
                               return find(reader) != find(id) || result_.flow.inlined[reader];
                             }));
    }
    place_inlined_values();
    std::vector<double> priorities(graph_.size(), -1);
    for (Id id = 0; id < graph_.size(); ++id) {
      if (groups_[id].kind != StepKind::free) priorities[id] = groups_[id].position;
    }
    std::vector<std::vector<Id>> needs = dependencies();
    const std::vector<Id> order = runnable_order(needs, priorities);
    ensure(order.size() == graph_.size(), "fusion makes no cycles");
    std::vector<Id> step_of(graph_.size());
    for (const Id leader : order) {
      if (find(leader) != leader) continue;
      step_of[leader] = static_cast<Id>(result_.steps.size());
      for (Id& needed : needs[leader]) needed = step_of[needed];
      result_.steps.push_back({.kind = groups_[leader].kind,
                               .anchor = groups_[leader].anchor,
                               .waits_for = std::move(needs[leader])});
    }
    for (Id id = 0; id < graph_.size(); ++id) {
      result_.steps[step_of[find(id)]].instructions.push_back(id);
    }
    for (const AttentionMatch& match : result_.matches) {
      for (const Id id : match.instructions) {
        if (result_.attention[id] == no_id) result_.steps[step_of[find(id)]].stores_scores = true;
      }
    }
  }

  const Computation& graph_;
  const Target& target_;
  const CompilerStack& stack_;
  Users users_;
  Users readers_;  // By stored value: the kernels' instructions that read it, and the root.
  std::vector<Id> leader_;
  std::vector<Group> groups_;  // By leader.
  Fused result_;
};

}  // namespace

Fused fuse(const Computation& computation, const Target& target) {
  return Fuser(computation, target).run();
}

}  // namespace flopcast
