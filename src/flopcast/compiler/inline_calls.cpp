#include <algorithm>

#include "flopcast/compiler/rewrite.hpp"
#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

bool is_call(const Instruction& instruction) {
  return instruction.opcode == Opcode::call || instruction.opcode == Opcode::fusion;
}

std::size_t arrays_in(const Shape& shape) {
  std::size_t count = 1;
  for (const Shape& part : shape.parts) count += arrays_in(part);
  return count;
}

// What a copy of it takes to hold, in plain instructions.
std::size_t weight(const Instruction& instruction) {
  constexpr std::size_t usual_parts = 8;
  return 1 + (arrays_in(instruction.shape) + instruction.operands.size() +
              instruction.attributes.size() / 2) /
                 usual_parts;
}

class Inliner {
 public:
  explicit Inliner(const Module& program)
      : program_(program), kept_(program.computations.size(), no_id) {
    for (const Computation& computation : program.computations) {
      std::size_t size = 0;
      for (const Instruction& instruction : computation.instructions) {
        size += weight(instruction);
        if (is_call(instruction)) size += expanded_sizes_[instruction.callees[0]];
      }
      expanded_sizes_.push_back(std::min(size, instruction_limit + 1));
    }
  }

  Module run() {
    result_ = program_.without_computations();
    result_.entry = keep(program_.entry);
    return std::move(result_);
  }

 private:
  Id keep(Id id) {
    if (kept_[id] != no_id) return kept_[id];
    total_size_ += expanded_sizes_[id];
    if (total_size_ > instruction_limit) {
      refuse("{} has more than {} instructions once its calls are expanded. Use a loop for layers",
             program_.origin, instruction_limit);
    }
    Computation flat{.name = program_.computations[id].name};
    flat.instructions.reserve(expanded_sizes_[id]);
    flat.root = expand(program_.computations[id], nullptr, {}, flat);
    result_.computations.push_back(std::move(flat));
    return kept_[id] = static_cast<Id>(result_.computations.size() - 1);
  }

  // Appends `source` to `flat`, and returns its result. Without `arguments` it keeps its
  // parameters.
  Id expand(const Computation& source, const std::vector<Id>* arguments, const Origin& caller,
            Computation& flat) {
    std::vector<Id> placed;
    placed.reserve(source.size());
    for (const Instruction& original : source.instructions) {
      if (original.opcode == Opcode::parameter && arguments != nullptr) {
        placed.push_back((*arguments)[static_cast<std::size_t>(original.index)]);
        continue;
      }
      Instruction copy = original;
      for (Id& operand : copy.operands) operand = placed[operand];
      if (copy.origin.op_name.empty() && copy.origin.file.empty()) copy.origin = caller;
      if (is_call(copy)) {
        const Computation& callee = program_.computations[copy.callees[0]];
        placed.push_back(expand(callee, &copy.operands, copy.origin, flat));
      } else {
        for (Id& callee : copy.callees) callee = keep(callee);
        placed.push_back(flat.add(std::move(copy)));
      }
    }
    return placed[source.root];
  }

  const Module& program_;
  Module result_;
  std::vector<Id> kept_;
  std::vector<std::size_t> expanded_sizes_;
  std::size_t total_size_ = 0;
};

}  // namespace

Module inline_calls(const Module& program) { return Inliner(program).run(); }

}  // namespace flopcast
