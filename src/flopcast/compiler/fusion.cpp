// Groups stand in a line. One may move up into its latest producer, or down into its earliest
// consumer; neither move can make a cycle, so each sweep is linear in the program's size.
#include "flopcast/compiler/fusion.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include "flopcast/compiler/group.hpp"
#include "flopcast/compiler/layout.hpp"
#include "flopcast/compiler/schedule.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

using enum StepKind;

using Group = FusionGroup;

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
    result_.flow = trace_dataflow(graph_, users_, result_.attention, target_);
    groups_.clear();
    for (Id id = 0; id < graph_.size(); ++id) {
      groups_.push_back(result_.flow.inlined[id] ? Group{.anchor = id} : group_alone(graph_, id));
    }
    for (Id id = graph_.size(); id-- > 0;) {
      if (result_.attention[id] == no_id || graph_[id].opcode != Opcode::dot) continue;
      groups_[leader_[id]] = {.kind = attention, .anchor = id};
    }
    const std::vector<Id> order = runnable_order(dependencies(), starting_priorities());
    for (Id position = 0; position < order.size(); ++position) {
      groups_[order[position]].position = position;
    }
    link_stored_values();
    return order.size() == graph_.size();
  }

  // The order of the text, but small work on the arguments alone comes first: a bias that is
  // narrowed after its matmul must not stand between that and the addition.
  std::vector<double> starting_priorities() const {
    std::vector<double> priorities;
    for (Id id = 0; id < graph_.size(); ++id) {
      const bool small =
          groups_[id].kind == StepKind::free ||
          (groups_[id].kind == elementwise && groups_[id].domain <= resident_row_limit);
      const bool early = small && std::ranges::all_of(graph_[id].operands, [&](Id operand) {
                           return priorities[operand] < 0;
                         });
      priorities.push_back(early ? -1 : static_cast<double>(id));
    }
    return priorities;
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

  // What cuBLAS and cuDNN can do to a result: add to it, or apply an activation.
  bool suits_a_library(const std::vector<Id>& members, Id producer) {
    const auto only_adds = [&](Id id) {
      const Opcode opcode = graph_[id].opcode;
      return opcode == Opcode::add || opcode == Opcode::maximum || opcode == Opcode::convert ||
             opcode == Opcode::dynamic_update_slice;
    };
    const auto reads_only_the_result = [&](Id id) {
      return std::ranges::all_of(result_.flow.reads[id], [&](const Read& read) {
        const Id source = find(read.source);
        return source == producer || source == find(id) || read.elements < groups_[producer].domain;
      });
    };
    return std::ranges::all_of(members, only_adds) ||
           std::ranges::all_of(members, reads_only_the_result);
  }

  // Any stack's matmul adds its own bias; its convolution does not.
  bool is_epilogue(Id producer, const std::vector<Id>& members) {
    const Group &maker = groups_[producer], &consumer = groups_[find(members[0])];
    if (!maker.multiplies() || consumer.kind != elementwise || consumer.domain > maker.domain)
      return false;
    if (maker.kind == matmul && same_operator(graph_[maker.anchor], graph_[consumer.anchor]))
      return true;
    return stack_.fuses_epilogues && (target_.is_tpu() || suits_a_library(members, producer));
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
      if (loops_together(groups_[latest], groups_[self], false) || is_epilogue(latest, members)) {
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
