#include "flopcast/graph/stablehlo_text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/graph/attributes.hpp"
#include "flopcast/graph/stablehlo_settings.hpp"

namespace flopcast {
namespace {

constexpr auto npos = std::string_view::npos;

ElementType element_type(std::string_view text) {
  std::string spelling = lower(text);
  if (spelling == "i1") return ElementType::pred;
  if (spelling.starts_with("complex<"))
    return spelling.ends_with("64") ? ElementType::c128 : ElementType::c64;
  if (spelling.starts_with("ui")) spelling.erase(1, 1);
  if (spelling.starts_with('i')) spelling[0] = 's';
  const auto type = find_element_type(spelling);
  if (!type) refuse("'{}' is not an element type, as f32 and bf16 are", printable(text));
  return *type;
}

Shape tensor_type(std::string_view text) {
  Shape shape;
  for (Count size = 0; !text.empty();) {
    if (text[0] == '?') refuse("a dimension has no size. Export with fixed shapes");
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
    if (error != std::errc{} || size < 0) break;
    shape.dims.push_back(size);
    text.remove_prefix(std::min(text.size(), static_cast<std::size_t>(end - text.data()) + 1));
  }
  shape.type = element_type(text.substr(0, text.find(',')));
  return shape;
}

// The number whose bits these are.
std::string from_bits(std::uint64_t raw, ElementType type) {
  switch (type) {
    case ElementType::f64: return fmt::format("{}", std::bit_cast<double>(raw));
    case ElementType::f32: return fmt::format("{}", std::bit_cast<float>(std::uint32_t(raw)));
    case ElementType::bf16: return from_bits(raw << 16, ElementType::f32);
    case ElementType::f16: {
      const int exponent = int(raw >> 10) & 31;
      const auto fraction = double(raw & 1023);
      double size = std::ldexp(fraction + (exponent > 0 ? 1024 : 0), std::max(exponent, 1) - 25);
      if (exponent == 31) size = fraction > 0 ? NAN : INFINITY;
      return fmt::format("{}", (raw & 0x8000) != 0 ? -size : size);
    }
    case ElementType::pred: return raw != 0 ? "true" : "false";
    default: break;
  }
  if (!is_integer(type)) return "nan";  // Narrower formats print only their nan in hexadecimal.
  if (type >= ElementType::u1) return std::to_string(raw);
  const int unused = 64 - bits(type);
  return std::to_string(static_cast<Count>(raw << unused) >> unused);
}

std::uint64_t hexadecimal(std::string_view digits) {
  std::uint64_t raw = 0;
  std::from_chars(digits.data(), digits.data() + digits.size(), raw, 16);
  return raw;
}

// Little-endian elements, two digits a byte.
std::string blob_literal(std::string_view digits, const Shape& shape) {
  const auto width = static_cast<std::size_t>(bits(shape.type) / 4);
  const bool plain = width >= 2 && shape.type <= ElementType::f64 &&
                     (!is_float(shape.type) || shape.type >= ElementType::f16);
  if (!plain || Count(digits.size() / width) != shape.elements()) return "{...}";
  std::string text(shape.rank(), '{');
  for (std::size_t i = 0; i < digits.size() / width; ++i) {
    std::size_t closed = 0;
    for (Count rest = Count(i); i > 0 && rest % shape.dims[shape.rank() - 1 - closed] == 0;) {
      rest /= shape.dims[shape.rank() - ++closed];
    }
    if (i > 0) text += std::string(closed, '}') + ", " + std::string(closed, '{');
    std::uint64_t raw = 0;
    for (std::size_t byte = 0; byte < width / 2; ++byte) {
      raw |= hexadecimal(digits.substr(i * width + 2 * byte, 2)) << (8 * byte);
    }
    text += from_bits(raw, shape.type);
  }
  return text + std::string(shape.rank(), '}');
}

// What follows "key = ": a list in any of its spellings, or a word.
std::string_view value_of(std::string_view text, std::string_view key) {
  const std::string pattern = std::string(key) + " = ";
  std::size_t at = 0;
  while ((at = text.find(pattern, at)) != npos && at > 0 && text[at - 1] == '_') ++at;
  if (at == npos) return "";
  text.remove_prefix(at + pattern.size());
  if (text.starts_with("array<")) {
    text = text.substr(0, text.find('>'));
    return text.substr(std::min(text.find(':'), text.size()));
  }
  if (text.starts_with("dense<")) return text.substr(0, text.find('>'));
  if (text.starts_with("[[")) return text.substr(0, text.find("]]"));
  return text.substr(0, text.starts_with('[') ? text.find(']') : text.find_first_of(" ,}>"));
}

std::string joined(const Dims& numbers, std::string_view between, std::size_t group = 1) {
  std::string text;
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    text += fmt::format("{}{}", i == 0 ? "" : i % group == 0 ? between : "_", numbers[i]);
  }
  return text;
}

std::string braced(std::string_view list) { return "{" + joined(integers_in(list), ",") + "}"; }

struct Renamed {
  std::string_view stablehlo, hlo;
};

constexpr std::array<Renamed, 10> operations{{{"broadcast_in_dim", "broadcast"},
                                              {"dot_general", "dot"},
                                              {"optimization_barrier", "opt-barrier"},
                                              {"case", "conditional"},
                                              {"if", "conditional"},
                                              {"top_k", "topk"},
                                              {"composite", "call"},
                                              {"sharding_constraint", "reshape"},
                                              {"square", "multiply"},
                                              {"reshard", "reshape"}}};

constexpr std::array<Renamed, 15> lists{
    {{"dims", "dimensions"},
     {"dimensions", "dimensions"},
     {"sizes", "dynamic_slice_sizes"},
     {"slice_sizes", "slice_sizes"},
     {"offset_dims", "offset_dims"},
     {"collapsed_slice_dims", "collapsed_slice_dims"},
     {"start_index_map", "start_index_map"},
     {"operand_batching_dims", "operand_batching_dims"},
     {"start_indices_batching_dims", "start_indices_batching_dims"},
     {"update_window_dims", "update_window_dims"},
     {"inserted_window_dims", "inserted_window_dims"},
     {"scatter_dims_to_operand_dims", "scatter_dims_to_operand_dims"},
     {"input_batching_dims", "input_batching_dims"},
     {"scatter_indices_batching_dims", "scatter_indices_batching_dims"},
     {"dimension", "dimensions"}}};

class Translator {
 public:
  Translator(std::string_view text, Instruction& instruction, Module& module)
      : text_(text), self_(instruction), module_(module) {}

  void set(std::string_view key, std::string value) {
    self_.attributes.push_back({key, module_.keep(std::move(value))});
  }

  std::string_view get(std::string_view key) const { return value_of(text_, key); }

  void common() {
    for (const auto& [from, to] : lists) {
      const bool is_dot = self_.opcode == Opcode::dot;
      if (!is_dot && !get(from).empty()) set(to, braced(get(from)));
    }
    for (const char* key : {"feature_group_count", "batch_group_count", "k", "is_stable"}) {
      if (!get(key).empty()) set(key, std::string(get(key)));
    }
  }

  // Lists that StableHLO leaves out when they are empty, and HLO does not.
  void required(std::initializer_list<const char*> keys) {
    for (const char* key : keys) {
      if (attribute(self_.attributes, key).empty()) set(key, "{}");
    }
    const std::string_view axis = get("index_vector_dim");
    set("index_vector_dim", axis.empty() ? "0" : std::string(axis));
  }

  void dot() {
    const auto pair = [&](std::string_view key, const char* lhs, const char* rhs) {
      const std::string_view first = get(key);
      if (first.empty()) return;
      const std::string_view rest = text_.substr(std::size_t(first.end() - text_.begin()));
      set(lhs, braced(first));
      set(rhs, braced(rest.substr(0, rest.find(']', 1))));
    };
    pair("batching_dims", "lhs_batch_dims", "rhs_batch_dims");
    pair("contracting_dims", "lhs_contracting_dims", "rhs_contracting_dims");
    const std::string precision = lower(get("precision"));
    if (precision.find("high") != npos) set("operand_precision", "{" + precision.substr(1) + "}");
  }

  void window(const Dims& sizes, const std::array<const char*, 4>& keys) {
    if (sizes.empty()) return;
    std::string text = "{size=" + joined(sizes, "x");
    constexpr std::array names{"stride", "pad", "lhs_dilate", "rhs_dilate"};
    for (std::size_t i = 0; i < keys.size(); ++i) {
      const std::size_t each = i == 1 ? 2 : 1;
      Dims numbers = integers_in(get(keys[i]));
      if (numbers.size() == 1) numbers.resize(sizes.size() * each, Count(numbers[0]));
      if (!numbers.empty()) text += fmt::format(" {}={}", names[i], joined(numbers, "x", each));
    }
    Dims flips;
    for (const std::string& flip : split(get("reverse"), "[,")) flips.push_back(flip == "true");
    if (std::ranges::count(flips, 1) > 0) text += " rhs_reversal=" + joined(flips, "x");
    set("window", text + "}");
  }

  void convolution(const Shape& kernel) {
    const std::size_t start = std::min(text_.find("dim_numbers = "), text_.size());
    std::string labels;
    for (const char c : text_.substr(start, text_.find("], ", start) - start)) {
      if (std::string_view("0123456789bfio->x").find(c) != npos) labels += c == 'x' ? '_' : c;
    }
    set("dim_labels", labels.substr(std::min<std::size_t>(2, labels.size())));  // Past "dim_numb".
    Dims sizes;
    for (const Count axis : convolution_dims(self_).kernel_spatial) {
      if (axis < Count(kernel.rank())) sizes.push_back(kernel.dim(axis));
    }
    window(sizes, {"stride", "pad", "lhs_dilate", "rhs_dilate"});
  }

  void slice() {
    const std::string_view ranges = text_.substr(std::min(text_.find('['), text_.size()));
    std::vector<std::string> parts = split(ranges.substr(0, ranges.find(']')), "[,");
    for (std::string& part : parts) part = fmt::format("[{}]", part);
    set("slice", "{" + join(parts) + "}");
  }

  void pad() {
    const Dims low = integers_in(get("low")), high = integers_in(get("high"));
    const Dims interior = integers_in(get("interior"));
    Dims edges;
    for (std::size_t i = 0; i < std::min({low.size(), high.size(), interior.size()}); ++i) {
      edges.insert(edges.end(), {low[i], high[i], interior[i]});
    }
    if (!edges.empty()) set("padding", joined(edges, "x", 3));
  }

  void groups(const char* key) {
    std::vector<std::string> rows;
    for (const std::string& row : split(get(key), "]")) rows.push_back(braced(row));
    set(key, "{" + join(rows, ",") + "}");
  }

 private:
  std::string_view text_;
  Instruction& self_;
  Module& module_;
};

}  // namespace

std::vector<Shape> stablehlo_types(std::string_view text) {
  std::vector<Shape> types;
  for (std::size_t at = 0; (at = text.find_first_of("t!", at)) != npos; ++at) {
    const std::string_view rest = text.substr(at);
    if (rest.starts_with("tuple<")) refuse("tuple types are not read. Export the program as HLO");
    if (rest.starts_with("!stablehlo.token")) types.push_back({.type = ElementType::token});
    if (rest.starts_with("tensor<"))
      types.push_back(tensor_type(rest.substr(7, rest.find('>') - 7)));
  }
  return types;
}

std::size_t find_outside(std::string_view text, std::string_view token) {
  std::size_t found = npos;
  Count depth = 0;
  bool quoted = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\') ++at;
    if (c == '"') quoted = !quoted;
    if (quoted) continue;
    if (depth == 0 && c == token[0] && text.substr(at).starts_with(token)) found = at;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') depth = std::max<Count>(depth - 1, 0);
  }
  return found;
}

std::string stablehlo_literal(std::string_view text, const Shape& shape) {
  const std::size_t start = text.find("dense<");
  if (start == npos) return "{...}";
  text = text.substr(start + 6, text.rfind('>') - start - 6);
  if (text.starts_with("\"0x")) return blob_literal(text.substr(3, text.size() - 4), shape);
  std::string literal;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text.substr(at, 2) == "0x") {
      const std::size_t end = std::min(text.find_first_of(",])", at), text.size());
      literal += from_bits(hexadecimal(text.substr(at + 2, end - at - 2)), shape.type);
      at = end - 1;
    } else {
      literal += text[at] == '[' ? '{' : text[at] == ']' ? '}' : text[at];
    }
  }
  return literal.empty() ? "{}" : literal;
}

void translate_operation(std::string_view operation, std::string_view text,
                         const Computation& computation, Instruction& instruction, Module& module) {
  const std::string_view bare = operation.substr(operation.find('.') + 1);
  const auto* renamed = std::ranges::find(operations, bare, &Renamed::stablehlo);
  std::string spelling(renamed == operations.end() ? bare : renamed->hlo);
  std::ranges::replace(spelling, '_', '-');
  instruction.opcode = find_opcode(spelling);
  if (bare == "square" && !instruction.operands.empty()) {
    instruction.operands.push_back(Id(instruction.operands[0]));
  }
  Translator attributes(text, instruction, module);
  attributes.common();
  add_value_settings(
      text, [&](auto key) { return attributes.get(key); }, instruction, module);
  switch (instruction.opcode) {
    case Opcode::parameter:
    case Opcode::unknown:
      instruction.opcode = Opcode::unknown;
      instruction.literal = operation;
      return;
    case Opcode::dot:
      if (bare == "dot" &&
          !instruction.operands.empty()) {  // The older form: a plain matrix product.
        const Count last = Count(computation.operand_shape(instruction, 0).rank()) - 1;
        attributes.set("lhs_contracting_dims", "{" + std::to_string(last) + "}");
        attributes.set("rhs_contracting_dims", "{0}");
      }
      return attributes.dot();
    case Opcode::slice: return attributes.slice();
    case Opcode::pad: return attributes.pad();
    case Opcode::iota: return attributes.set("iota_dimension", std::string(attributes.get("dim")));
    case Opcode::concatenate: return attributes.set("dimensions", braced(attributes.get("dim")));
    case Opcode::compare: return attributes.set("direction", std::string(trim(text).substr(0, 2)));
    case Opcode::gather:
      return attributes.required({"offset_dims", "collapsed_slice_dims", "start_index_map"});
    case Opcode::scatter:
      return attributes.required(
          {"update_window_dims", "inserted_window_dims", "scatter_dims_to_operand_dims"});
    case Opcode::convolution:
      if (instruction.operands.size() != 2) return;
      return attributes.convolution(computation.operand_shape(instruction, 1));
    case Opcode::reduce_window:
    case Opcode::select_and_scatter:
      return attributes.window(integers_in(attributes.get("window_dimensions")),
                               {"window_strides", "padding", "base_dilations", "window_dilations"});
    case Opcode::collective_permute: return attributes.groups("source_target_pairs");
    case Opcode::custom_call: {
      const std::string_view target = trim(text).substr(0, trim(text).find('('));
      const std::string_view name = unquoted(target.substr(target.empty() ? 0 : 1));
      return attributes.set("custom_call_target", fmt::format("\"{}\"", name));
    }
    default:
      if (op_class(instruction.opcode) == OpClass::collective) attributes.groups("replica_groups");
  }
}

}  // namespace flopcast
