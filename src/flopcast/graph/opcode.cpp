#include "flopcast/graph/opcode.hpp"

#include <array>
#include <unordered_map>

namespace flopcast {
namespace {

struct OpcodeFacts {
  std::string_view name;
  OpClass kind;
  std::size_t operands;
  bool variadic = false;
};

using enum OpClass;
constexpr bool or_more = true;

// clang-format off
constexpr std::array<OpcodeFacts, 112> opcodes{{
    {"parameter", source, 0}, {"constant", source, 0}, {"iota", source, 0},
    {"partition-id", source, 0}, {"replica-id", source, 0},
    {"abs", elementwise, 1}, {"ceil", elementwise, 1}, {"convert", elementwise, 1},
    {"bitcast-convert", elementwise, 1}, {"copy", elementwise, 1},
    {"count-leading-zeros", elementwise, 1}, {"floor", elementwise, 1}, {"imag", elementwise, 1},
    {"is-finite", elementwise, 1}, {"negate", elementwise, 1}, {"not", elementwise, 1},
    {"popcnt", elementwise, 1}, {"real", elementwise, 1}, {"reduce-precision", elementwise, 1},
    {"round-nearest-afz", elementwise, 1}, {"round-nearest-even", elementwise, 1},
    {"sign", elementwise, 1}, {"add", elementwise, 2}, {"and", elementwise, 2},
    {"compare", elementwise, 2}, {"complex", elementwise, 2}, {"maximum", elementwise, 2},
    {"minimum", elementwise, 2}, {"multiply", elementwise, 2}, {"or", elementwise, 2},
    {"shift-left", elementwise, 2}, {"shift-right-arithmetic", elementwise, 2},
    {"shift-right-logical", elementwise, 2}, {"subtract", elementwise, 2}, {"xor", elementwise, 2},
    {"stochastic-convert", elementwise, 2}, {"clamp", elementwise, 3}, {"select", elementwise, 3},
    {"acos", transcendental, 1}, {"acosh", transcendental, 1}, {"asin", transcendental, 1},
    {"asinh", transcendental, 1}, {"atanh", transcendental, 1}, {"cbrt", transcendental, 1},
    {"cosh", transcendental, 1}, {"cosine", transcendental, 1}, {"erf", transcendental, 1},
    {"exponential", transcendental, 1}, {"exponential-minus-one", transcendental, 1},
    {"log", transcendental, 1}, {"log-plus-one", transcendental, 1},
    {"logistic", transcendental, 1}, {"rsqrt", transcendental, 1}, {"sine", transcendental, 1},
    {"sinh", transcendental, 1}, {"sqrt", transcendental, 1}, {"tan", transcendental, 1},
    {"tanh", transcendental, 1}, {"atan2", transcendental, 2}, {"divide", transcendental, 2},
    {"power", transcendental, 2}, {"remainder", transcendental, 2},
    {"bitcast", view, 1}, {"broadcast", view, 1}, {"reshape", view, 1}, {"slice", view, 1},
    {"dynamic-slice", view, 1, or_more}, {"transpose", view, 1},
    {"concatenate", movement, 1, or_more}, {"pad", movement, 2}, {"reverse", movement, 1},
    {"dynamic-update-slice", movement, 2, or_more},
    {"reduce", reduction, 2, or_more}, {"reduce-window", reduction, 2, or_more},
    {"select-and-scatter", reduction, 3}, {"batch-norm-inference", reduction, 5},
    {"batch-norm-training", reduction, 3}, {"batch-norm-grad", reduction, 5},
    {"dot", matrix, 2}, {"convolution", matrix, 2}, {"ragged-dot", matrix, 3},
    {"gather", library, 2}, {"scatter", library, 3, or_more}, {"sort", library, 1, or_more},
    {"topk", library, 1}, {"fft", library, 1}, {"cholesky", library, 1},
    {"triangular-solve", library, 2}, {"rng", library, 0, or_more},
    {"rng-bit-generator", library, 1}, {"map", library, 1, or_more},
    {"custom-call", library, 0, or_more},
    {"all-gather", collective, 1, or_more}, {"all-reduce", collective, 1, or_more},
    {"all-to-all", collective, 1, or_more}, {"reduce-scatter", collective, 1, or_more},
    {"collective-permute", collective, 1, or_more},
    {"collective-broadcast", collective, 1, or_more}, {"ragged-all-to-all", collective, 1, or_more},
    {"tuple", structure, 0, or_more}, {"get-tuple-element", structure, 1},
    {"opt-barrier", structure, 1}, {"after-all", structure, 0, or_more},
    {"add-dependency", structure, 2}, {"domain", structure, 1},
    {"get-dimension-size", structure, 1}, {"set-dimension-size", structure, 2},
    {"call", control, 0, or_more}, {"fusion", control, 0, or_more}, {"while", control, 1},
    {"conditional", control, 2, or_more},
    {"unknown", unknown, 0, or_more},
}};
// clang-format on
static_assert(opcodes.size() == static_cast<std::size_t>(Opcode::unknown) + 1);

const OpcodeFacts& facts(Opcode opcode) { return opcodes[static_cast<std::size_t>(opcode)]; }

}  // namespace

std::string_view name(Opcode opcode) { return facts(opcode).name; }

OpClass op_class(Opcode opcode) { return facts(opcode).kind; }

bool takes_operands(Opcode opcode, std::size_t count) {
  return facts(opcode).variadic ? count >= facts(opcode).operands : count == facts(opcode).operands;
}

Opcode find_opcode(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, Opcode> index;
    for (std::size_t i = 0; i < opcodes.size(); ++i)
      index[opcodes[i].name] = static_cast<Opcode>(i);
    return index;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? Opcode::unknown : found->second;
}

}  // namespace flopcast
