#include "flopcast/compiler/dataflow.hpp"

#include <algorithm>

#include "flopcast/compiler/source.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {
namespace {

constexpr std::size_t inlined_reads_limit = 6;

// Computing a value again in each reader may read this much more than storing it would.
constexpr double repeat_allowance = 1.25;

bool is_view(Opcode opcode) { return op_class(opcode) == OpClass::view; }

bool rearranges(Opcode opcode) {
  return opcode == Opcode::reshape || opcode == Opcode::bitcast || opcode == Opcode::transpose;
}

bool moves_last_axis(const Instruction& transpose) {
  const Dims order = integers(transpose, "dimensions");
  return !order.empty() && order.back() != Count(order.size()) - 1;
}

// How a value is used, looking through views.
struct Uses {
  Count count = 0;
  bool streamed = true;  // Only by loops over elements, which can compute it on the way.
};

class Tracer {
 public:
  Tracer(const Computation& computation, const Users& users, const std::vector<Id>& attention,
         const Target& target)
      : graph_(computation),
        users_(users),
        attention_(attention),
        stack_(*target.stack),
        on_tpu_(target.is_tpu()) {}

  ValueFlow run() {
    count_uses();
    flow_.inlined.resize(graph_.size());
    flow_.reads.resize(graph_.size());
    whole_.resize(graph_.size());
    for (Id id = 0; id < graph_.size(); ++id) {
      flow_.reads[id] = reads_of(id);
      const Instruction& value = graph_[id];
      const bool moves = rearranges(value.opcode) || (value.opcode == Opcode::copy && is_cheap(id));
      whole_[id] = moves && (whole_[value.operands[0]] || !flow_.inlined[value.operands[0]]);
      flow_.inlined[id] =
          value.opcode == Opcode::tuple || whole_[id] ||
          (is_cheap(id) && flow_.reads[id].size() <= inlined_reads_limit && !needs_buffer(id));
      if (flow_.inlined[id] && (is_view(value.opcode) || value.opcode == Opcode::gather))
        look_through(id);
    }
    return std::move(flow_);
  }

 private:
  void count_uses() {
    uses_.resize(graph_.size());
    uses_[graph_.root] = {1, false};
    for (Id id = graph_.size(); id-- > 0;) {
      for (const Id user : users_[id]) {
        const Opcode opcode = graph_[user].opcode;
        const bool loops = is_elementwise(opcode) || opcode == Opcode::reduce;
        const Uses through = is_view(opcode) ? uses_[user] : Uses{1, loops};
        uses_[id].count = std::min<Count>(uses_[id].count + through.count, 2);
        uses_[id].streamed = uses_[id].streamed && through.streamed &&
                             attention_[user] == attention_[id] &&
                             (stack_.fuses || same_operator(graph_[id], graph_[user]));
      }
    }
  }

  std::vector<Read> reads_of(Id id) const {
    const Instruction& instruction = graph_[id];
    std::vector<Read> reads;
    for (const Id operand : instruction.operands) {
      if (flow_.inlined[operand]) {
        reads.insert(reads.end(), flow_.reads[operand].begin(), flow_.reads[operand].end());
      } else {
        const bool part = instruction.opcode == Opcode::get_tuple_element;
        reads.push_back({operand, operand, part ? 0 : graph_[operand].shape.elements()});
      }
    }
    merge_reads(reads);
    return reads;
  }

  void look_through(Id id) {
    const Instruction& view = graph_[id];
    const Count elements = view.shape.elements();
    const bool transposes = view.opcode == Opcode::transpose && moves_last_axis(view);
    for (Read& read : flow_.reads[id]) {
      if (elements < read.elements) read = {read.source, id, elements, read.transposed};
      read.transposed = read.transposed != transposes;
    }
  }

  // A loop's state and a program's results are real buffers, even if they are all zeros.
  bool needs_buffer(Id id) const {
    if (graph_[id].shape.elements() <= 1) return false;
    return id == graph_.root || std::ranges::any_of(users_[id], [&](Id user) {
             return graph_[user].opcode == Opcode::tuple ||
                    (graph_[user].opcode == Opcode::dynamic_update_slice &&
                     graph_[user].operands[0] == id);
           });
  }

  double bytes_behind(Id id) const {
    double bytes = 0;
    for (const Read& read : flow_.reads[id]) {
      bytes += ratio(read.elements, 8) * bits(graph_[read.source].shape.type);
    }
    return bytes;
  }

  // Rows long enough to waste no memory transfer are read by the one loop that uses them, as an
  // embedding bag's are. A TPU moves each row with a transfer of its own.
  bool is_plain_look_up(Id id) const {
    constexpr Count long_row_bytes = 64;
    const Count rows = graph_.operand_shape(graph_[id], 1).elements();
    return !on_tpu_ && uses_[id].count == 1 && uses_[id].streamed &&
           graph_[id].shape.bytes() / long_row_bytes >= rows;
  }

  bool is_cheap(Id id) const {
    const Instruction& value = graph_[id];
    const std::vector<Read>& reads = flow_.reads[id];
    if (value.opcode == Opcode::constant) return value.shape.elements() <= 1;
    if (only_holds(value)) return false;
    const OpClass kind = op_class(value.opcode);
    if (kind == OpClass::source || kind == OpClass::view || kind == OpClass::structure) return true;
    if (value.opcode == Opcode::gather) return is_plain_look_up(id);
    if (!is_elementwise(value.opcode)) return false;
    if (reads.empty()) return true;
    if (attention_[id] != no_id) return false;
    if (value.opcode == Opcode::copy && reads.size() == 1 && attention_[reads[0].source] != no_id) {
      return true;  // Attention writes its result in the order that its reader wants.
    }
    if (value.shape.elements() == 1 && !is_float(value.shape.type)) return true;  // An index.
    const bool widens = value.opcode == Opcode::convert &&
                        bits(graph_.operand_shape(value, 0).type) <= 8 &&
                        bits(value.shape.type) > 8;
    if (widens && stack_.fuses) return true;
    return uses_[id].count > 1 && uses_[id].streamed &&
           bytes_behind(id) <= repeat_allowance * static_cast<double>(value.shape.bytes());
  }

  const Computation& graph_;
  const Users& users_;
  const std::vector<Id>& attention_;
  const CompilerStack& stack_;
  bool on_tpu_;
  std::vector<Uses> uses_;
  std::vector<bool> whole_;  // It is all of one stored value, rearranged.
  ValueFlow flow_;
};

}  // namespace

ValueFlow trace_dataflow(const Computation& computation, const Users& users,
                         const std::vector<Id>& attention, const Target& target) {
  return Tracer(computation, users, attention, target).run();
}

void merge_reads(std::vector<Read>& reads) {
  const auto key = [](const Read& read) { return std::pair(read.source, read.window); };
  std::ranges::sort(reads, {},
                    [&](const Read& read) { return std::pair(key(read), !read.transposed); });
  reads.erase(std::ranges::unique(reads, {}, key).begin(), reads.end());
}

bool only_holds(const Instruction& instruction) {
  return instruction.opcode == Opcode::parameter || instruction.opcode == Opcode::constant ||
         instruction.opcode == Opcode::get_tuple_element;
}

}  // namespace flopcast
