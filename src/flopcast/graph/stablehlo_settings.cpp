#include "flopcast/graph/stablehlo_settings.hpp"

#include <fmt/format.h>

#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"

namespace flopcast {

void add_value_settings(std::string_view text,
                        const std::function<std::string_view(std::string_view)>& get,
                        Instruction& instruction, Module& module) {
  const auto has = [&](std::string_view part) { return text.find(part) != text.npos; };
  const auto set = [&](std::string_view key, std::string_view value) {
    if (!value.empty()) instruction.attributes.push_back({key, module.keep(std::string(value))});
  };
  const auto copy = [&](std::initializer_list<const char*> keys) {
    for (const char* key : keys) set(key, get(key));
  };
  const auto list = [&](std::string_view key, std::string_view source) {
    set(key, fmt::format("{{{}}}", fmt::join(integers_in(get(source)), ",")));
  };
  const auto precision = [&] {
    if (has("precision HIGH"))
      set("operand_precision", has("precision HIGHEST") ? "{highest,highest}" : "{high,high}");
  };
  switch (instruction.opcode) {
    case Opcode::compare: return set("type", has("TOTALORDER") ? "TOTALORDER" : "");
    case Opcode::reduce_precision:
      if (const Dims widths = integers_in(get("format")); widths.size() == 2) {
        set("exponent_bits", std::to_string(widths[0]));
        set("mantissa_bits", std::to_string(widths[1]));
      }
      return;
    case Opcode::fft: set("fft_type", get("type")); return list("fft_length", "length");
    case Opcode::cholesky: return copy({"lower"});
    case Opcode::triangular_solve:
      copy({"left_side", "lower", "unit_diagonal"});
      return set("transpose_a", has("ADJOINT")        ? "ADJOINT"
                                : has("NO_TRANSPOSE") ? ""
                                                      : "TRANSPOSE");
    case Opcode::batch_norm_inference:
    case Opcode::batch_norm_training:
    case Opcode::batch_norm_grad: return copy({"epsilon", "feature_index"});
    case Opcode::rng:
      if (instruction.operands.size() == 3) instruction.operands.pop_back();  // Its shape.
      return set("distribution", "rng_" + lower(get("distribution")));
    case Opcode::rng_bit_generator: return set("algorithm", "rng_" + lower(get("algorithm")));
    case Opcode::convolution: return precision();
    case Opcode::ragged_dot:
      list("lhs_batch_dims", "lhs_batching_dimensions");
      list("rhs_batch_dims", "rhs_batching_dimensions");
      list("lhs_contracting_dims", "lhs_contracting_dimensions");
      list("rhs_contracting_dims", "rhs_contracting_dimensions");
      list("lhs_ragged_dims", "lhs_ragged_dimensions");
      list("rhs_group_dims", "rhs_group_dimensions");
      return precision();
    case Opcode::dot:
      if (const std::string_view passes = get("num_primitive_operations"); !passes.empty()) {
        set("algorithm", fmt::format("dot_{}_{}_{}{}{}", get("lhs_precision_type"),
                                     get("rhs_precision_type"), get("accumulation_type"),
                                     passes == "1" ? "" : "_x", passes == "1" ? "" : passes));
      }
      return;
    default: return;
  }
}

}  // namespace flopcast
