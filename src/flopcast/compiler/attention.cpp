#include "flopcast/compiler/attention.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "flopcast/compiler/matrix.hpp"
#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

// Instructions that one search may visit. A masked softmax and its gradient take about 80.
constexpr std::size_t search_limit = 192;

bool is_view(const Instruction& instruction) {
  return op_class(instruction.opcode) == OpClass::view;
}

bool only_moves(const Instruction& instruction) {
  return is_view(instruction) || instruction.opcode == Opcode::convert ||
         instruction.opcode == Opcode::copy;
}

class Matcher {
 public:
  Matcher(const Computation& computation, const Users& users)
      : graph_(computation), users_(users), taken_(computation.size()) {}

  std::vector<AttentionMatch> run() {
    match_operators();
    const std::vector<bool> hopeful = before_a_softmax();
    for (Id id = 0; id < graph_.size(); ++id) {
      if (graph_[id].opcode == Opcode::dot && !taken_[id] && hopeful[id]) match_pattern(id);
    }
    return std::move(matches_);
  }

 private:
  // What a matmul's result flows through before it reaches other matmuls.
  struct Region {
    std::set<Id> inner, products;
    bool escapes = false;
  };

  Count elements(Id id) const { return graph_[id].shape.elements(); }

  Id before_moves(Id id) const {
    for (std::size_t i = 0; i < search_limit && only_moves(graph_[id]); ++i) {
      id = graph_[id].operands[0];
    }
    return id;
  }

  bool counts_positions(Id id, int depth = 6) const {
    const Instruction& value = graph_[before_moves(id)];
    if (value.opcode == Opcode::iota) return true;
    const bool scales = value.opcode == Opcode::add || value.opcode == Opcode::subtract ||
                        value.opcode == Opcode::multiply;
    return scales && depth > 0 &&
           (counts_positions(value.operands[0], depth - 1) ||
            counts_positions(value.operands[1], depth - 1));
  }

  bool compares_positions(const Instruction& test) const {
    if (test.opcode != Opcode::compare) return false;
    const std::string_view direction = word(test, "direction");
    if (direction == "EQ" || direction == "NE") return false;
    const Instruction& left = graph_[before_moves(test.operands[0])];
    const Instruction& pair = left.opcode == Opcode::subtract ? left : test;
    return counts_positions(pair.operands[0]) && counts_positions(pair.operands[1]);
  }

  // Whether a comparison of the query's position with the key's reaches the scores.
  bool has_causal_mask(const std::vector<Id>& members) const {
    std::vector<Id> queue;
    std::set<Id> seen;
    for (const Id member : members) {
      if (annotation(graph_[member].attributes, "causal") == "true") return true;
      const Opcode opcode = graph_[member].opcode;
      if (opcode == Opcode::select || opcode == Opcode::add) queue.push_back(member);
    }
    for (std::size_t i = 0; i < queue.size() && i < search_limit; ++i) {
      const Instruction& value = graph_[queue[i]];
      if (compares_positions(value)) return true;
      if (op_class(value.opcode) == OpClass::matrix) continue;
      for (const Id operand : value.operands) {
        if (queue.size() < search_limit && seen.insert(operand).second) queue.push_back(operand);
      }
    }
    return false;
  }

  // How many query heads read each head of these keys through a broadcast.
  Count repeats(Id keys) const {
    Count least = elements(keys);
    Id id = keys;
    for (std::size_t i = 0; i < search_limit && only_moves(graph_[id]); ++i) {
      id = graph_[id].operands[0];
      least = std::min(least, elements(id));
    }
    return elements(keys) / std::max<Count>(least, 1);
  }

  std::optional<Attention> shape_of(Id scores, Count kv_len, const std::vector<Id>& members) const {
    const Instruction& dot = graph_[scores];
    const Matmul sizes = matrix_work(graph_, dot)->matmul;
    if ((kv_len != sizes.n && kv_len != sizes.m) || elements(scores) == 0 || sizes.k == 0)
      return {};
    const Id keys = dot.operands[kv_len == sizes.n ? 1 : 0];
    const Count rows = kv_len == sizes.n ? sizes.m : sizes.n;
    const Count shared = sizes.batch % repeats(keys) == 0 ? repeats(keys) : 1;
    const bool causal = rows % kv_len == 0 && has_causal_mask(members);
    const Count q_len = causal ? kv_len : rows;
    const Format format = format_of(graph_[keys].shape.type);
    return Attention{.batch = sizes.batch / shared,
                     .q_len = q_len,
                     .kv_len = kv_len,
                     .heads = shared * (rows / q_len),
                     .qk_dim = sizes.k,
                     .v_dim = sizes.k,
                     .causal = causal,
                     .format = format,
                     .kv_format = format};
  }

  void set_value_width(Attention& kernel, Id output) const {
    const Count queries = product(kernel.batch, kernel.heads, kernel.q_len);
    kernel.v_dim = std::max<Count>(elements(output) / queries, 1);
  }

  void add(AttentionMatch match) {
    for (const Id id : match.instructions) taken_[id] = true;
    matches_.push_back(std::move(match));
  }

  void match_operators() {
    std::map<std::pair<std::string_view, std::string_view>, std::vector<Id>> operators;
    for (Id id = 0; id < graph_.size(); ++id) {
      const Instruction& value = graph_[id];
      const bool streams = is_elementwise(value.opcode) || is_view(value) ||
                           value.opcode == Opcode::reduce || value.opcode == Opcode::rng;
      if (in_attention_operator(value) && (streams || value.opcode == Opcode::dot)) {
        operators[{value.origin.op_name, value.origin.op_type}].push_back(id);
      }
    }
    for (auto& [operator_name, members] : operators) {
      std::vector<Id> dots;
      std::ranges::copy_if(members, std::back_inserter(dots),
                           [&](Id id) { return graph_[id].opcode == Opcode::dot; });
      if (dots.size() < 2) continue;
      auto kernel = shape_of(dots[0], matrix_work(graph_, graph_[dots[0]])->matmul.n, members);
      if (!kernel) continue;
      kernel->backward = contains(operator_name.second, "backward");
      if (!kernel->backward) set_value_width(*kernel, dots[1]);
      add({std::move(members), dots[0], *kernel, true});
    }
  }

  std::optional<Region> region_after(Id scores) const {
    Region region{.inner = {scores}};
    const Count size = elements(scores);
    for (const Id id : region.inner) {  // Users come later, so the walk reaches what it adds.
      const bool whole = elements(id) == size;
      region.escapes = region.escapes || (whole && id == graph_.root);
      if (users_[id].size() > search_limit || region.inner.size() > search_limit) return {};
      for (const Id user : users_[id]) {
        const Instruction& next = graph_[user];
        const bool streams = is_elementwise(next.opcode) || is_view(next);
        const bool fits = elements(user) == size || elements(user) == elements(id);
        if (!taken_[user] &&
            ((streams && fits) || ((whole || fits) && next.opcode == Opcode::reduce))) {
          region.inner.insert(user);
        } else if (whole && next.opcode == Opcode::dot && !taken_[user]) {
          region.products.insert(user);
        } else {
          region.escapes = region.escapes || whole;
        }
      }
    }
    return region;
  }

  // Moves `last` and its ancestors out of `inner`.
  std::vector<Id> take_ancestors(Id last, std::set<Id>& inner) const {
    std::vector<Id> found{last};
    for (std::size_t i = 0; i < found.size(); ++i) {
      for (const Id operand : graph_[found[i]].operands) {
        if (inner.erase(operand) > 0) found.push_back(operand);
      }
    }
    std::ranges::sort(found);
    return found;
  }

  bool sums_exponentials(Id id) const {
    return graph_[id].opcode == Opcode::reduce &&
           graph_[before_moves(graph_[id].operands[0])].opcode == Opcode::exponential;
  }

  // The gradient of the probabilities is a matmul that only feeds the region.
  void add_probability_gradient(std::set<Id>& backward, Count size) const {
    std::vector<Id> found;
    for (const Id member : backward) {
      if (graph_[member].opcode == Opcode::dot) continue;
      for (Id id : graph_[member].operands) {
        const Id source = before_moves(id);
        if (taken_[id] || taken_[source] || graph_[source].opcode != Opcode::dot) continue;
        if (elements(source) != size) continue;
        for (; id != source; id = graph_[id].operands[0]) found.push_back(id);
        found.push_back(source);
      }
    }
    backward.insert(found.begin(), found.end());
  }

  // The values that reach a softmax through no further matmul. This spares most matmuls the walk.
  std::vector<bool> before_a_softmax() const {
    std::vector<bool> reaches(graph_.size());
    for (Id id = graph_.size(); id-- > 0;) {
      if (graph_[id].opcode == Opcode::dot || !(reaches[id] || sums_exponentials(id))) continue;
      for (const Id operand : graph_[id].operands) reaches[operand] = true;
    }
    return reaches;
  }

  void match_pattern(Id scores) {
    std::optional<Region> region = region_after(scores);
    if (!region || region->products.empty()) return;
    if (std::ranges::none_of(region->inner, [&](Id id) { return sums_exponentials(id); })) return;
    const Id output = region->products.extract(region->products.begin()).value();
    const std::vector<Id> forward = take_ancestors(output, region->inner);
    auto kernel = shape_of(scores, matrix_work(graph_, graph_[output])->matmul.k, forward);
    if (!kernel) return;
    set_value_width(*kernel, output);
    // A backward pass multiplies the scores or their gradient three times: for q, k and v.
    const bool trains = region->products.size() == 3;
    const bool keeps = region->escapes || !(trains || region->products.empty());
    std::set<Id>& rest = region->inner;
    if (!trains) {
      rest.insert(forward.begin(), forward.end());
      std::erase_if(rest, [&](Id id) { return id > output; });
      return add({{rest.begin(), rest.end()}, scores, *kernel, false, keeps});
    }
    add({forward, scores, *kernel, false, keeps});
    rest.merge(region->products);
    add_probability_gradient(rest, elements(scores));
    kernel->backward = true;
    add({{rest.begin(), rest.end()}, scores, *kernel, false, keeps});
  }

  const Computation& graph_;
  const Users& users_;
  std::vector<bool> taken_;
  std::vector<AttentionMatch> matches_;
};

}  // namespace

Users users_of(const Computation& computation) {
  Users users(computation.size());
  for (Id id = 0; id < computation.size(); ++id) {
    for (const Id operand : computation[id].operands) {
      if (users[operand].empty() || users[operand].back() != id) users[operand].push_back(id);
    }
  }
  return users;
}

std::vector<AttentionMatch> find_attention(const Computation& computation, const Users& users) {
  return Matcher(computation, users).run();
}

}  // namespace flopcast
