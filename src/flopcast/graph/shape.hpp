// The type of a value in a tensor program: an array of one element type, or a tuple of such.
// Dynamic dimensions are held at their bound.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "flopcast/core/count.hpp"

namespace flopcast {

// clang-format off
enum class ElementType : std::uint8_t {
  pred, s1, s2, s4, s8, s16, s32, s64, u1, u2, u4, u8, u16, u32, u64,
  f4e2m1fn, f8e3m4, f8e4m3, f8e4m3fn, f8e4m3fnuz, f8e4m3b11fnuz, f8e5m2, f8e5m2fnuz, f8e8m0fnu,
  f16, bf16, f32, f64, c64, c128, token, opaque, tuple
};
// clang-format on

std::string_view name(ElementType type);
std::optional<ElementType> find_element_type(std::string_view name);
int bits(ElementType type);

constexpr bool is_float(ElementType type) {
  return type >= ElementType::f4e2m1fn && type <= ElementType::f64;
}
constexpr bool is_integer(ElementType type) {
  return type >= ElementType::s1 && type <= ElementType::u64;
}

using Dims = std::vector<Count>;

struct Shape {
  ElementType type = ElementType::f32;
  Dims dims;
  Dims minor_to_major;       // Empty for the usual row-major order. Only a bitcast depends on it.
  std::vector<Shape> parts;  // Of a tuple.

  bool is_tuple() const { return type == ElementType::tuple; }
  std::size_t rank() const { return dims.size(); }
  Count dim(Count axis) const { return dims[static_cast<std::size_t>(axis)]; }
  Count elements() const;  // Of a tuple, those of all its parts.
  Count bytes() const;

  bool operator==(const Shape& other) const;  // Whatever the layouts.
};

// The product of the sizes of `axes`.
Count extent(const Shape& shape, const Dims& axes);

std::string to_string(const Shape& shape);  // "bf16[8,1024]"

}  // namespace flopcast
