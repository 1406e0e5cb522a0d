#include "flopcast/graph/shape.hpp"

#include <array>

namespace flopcast {
namespace {

struct TypeFacts {
  std::string_view name;
  int bits;
};

// clang-format off
constexpr std::array<TypeFacts, 33> types{{
    {"pred", 8}, {"s1", 1}, {"s2", 2}, {"s4", 4}, {"s8", 8}, {"s16", 16}, {"s32", 32}, {"s64", 64},
    {"u1", 1}, {"u2", 2}, {"u4", 4}, {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"f4e2m1fn", 4}, {"f8e3m4", 8}, {"f8e4m3", 8}, {"f8e4m3fn", 8}, {"f8e4m3fnuz", 8},
    {"f8e4m3b11fnuz", 8}, {"f8e5m2", 8}, {"f8e5m2fnuz", 8}, {"f8e8m0fnu", 8},
    {"f16", 16}, {"bf16", 16}, {"f32", 32}, {"f64", 64}, {"c64", 64}, {"c128", 128},
    {"token", 0}, {"opaque", 0}, {"tuple", 0}}};
// clang-format on
static_assert(types.size() == static_cast<std::size_t>(ElementType::tuple) + 1);

std::string joined(const Dims& dims) {
  std::string text;
  for (const Count dim : dims) text += (text.empty() ? "" : ",") + std::to_string(dim);
  return text;
}

}  // namespace

std::string_view name(ElementType type) { return types[static_cast<std::size_t>(type)].name; }

int bits(ElementType type) { return types[static_cast<std::size_t>(type)].bits; }

std::optional<ElementType> find_element_type(std::string_view name) {
  for (std::size_t i = types.size() - 1; i-- > 0;) {
    if (types[i].name == name) return static_cast<ElementType>(i);
  }
  return std::nullopt;
}

Count Shape::elements() const {
  Count total = is_tuple() ? 0 : 1;
  for (const Shape& part : parts) total = sum(total, part.elements());
  for (const Count size : dims) total = product(total, size);
  return total;
}

Count Shape::bytes() const {
  if (!is_tuple()) return ceil_div(product(elements(), bits(type)), 8);
  Count total = 0;
  for (const Shape& part : parts) total = sum(total, part.bytes());
  return total;
}

bool Shape::operator==(const Shape& other) const {
  return type == other.type && dims == other.dims && parts == other.parts;
}

Count extent(const Shape& shape, const Dims& axes) {
  Count total = 1;
  for (const Count axis : axes) total = product(total, shape.dim(axis));
  return total;
}

std::string to_string(const Shape& shape) {
  if (!shape.is_tuple()) {
    const std::string array = std::string(name(shape.type)) + "[" + joined(shape.dims) + "]";
    return shape.minor_to_major.empty() ? array : array + "{" + joined(shape.minor_to_major) + "}";
  }
  std::string text;
  for (const Shape& part : shape.parts) text += (text.empty() ? "" : ", ") + to_string(part);
  return "(" + text + ")";
}

}  // namespace flopcast
