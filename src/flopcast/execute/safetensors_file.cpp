// The safetensors format: the length of a JSON header, that header, then every array's elements.
#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/fields.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/execute/array_formats.hpp"
#include "flopcast/execute/elements.hpp"

namespace flopcast {
namespace {

using enum ElementType;

struct TypeName {
  std::string_view name;
  ElementType type;
};

constexpr Count header_limit = 100'000'000;  // The format's own.

constexpr TypeName type_names[] = {{"BOOL", pred},
                                   {"I8", s8},
                                   {"I16", s16},
                                   {"I32", s32},
                                   {"I64", s64},
                                   {"U8", u8},
                                   {"U16", u16},
                                   {"U32", u32},
                                   {"U64", u64},
                                   {"F16", f16},
                                   {"BF16", bf16},
                                   {"F32", f32},
                                   {"F64", f64},
                                   {"C64", c64},
                                   {"F8_E4M3", f8e4m3fn},
                                   {"F8_E5M2", f8e5m2},
                                   {"F8_E8M0", f8e8m0fnu},
                                   {"F8_E4M3FNUZ", f8e4m3fnuz},
                                   {"F8_E5M2FNUZ", f8e5m2fnuz}};

Dims sizes_in(const Fields& entry, std::string_view key) {
  const Value* list = entry.value().find(key);
  if (list == nullptr || list->kind() != Value::Kind::array)
    entry.refuse_field(key, "must be a list");
  Dims sizes;
  for (const Value& item : list->items()) {
    if (item.kind() != Value::Kind::integer || item.integer() < 0)
      entry.refuse_field(key, "must hold sizes");
    sizes.push_back(item.integer());
  }
  return sizes;
}

}  // namespace

std::vector<StoredArray> list_safetensors(const std::string& path, Count file_bytes) {
  const ByteSource source = file_source(path, 0);
  Count length = 0;
  source(&length, sizeof length);
  if (length > std::min(header_limit, file_bytes - 8)) refuse("{} is damaged or cut short", path);
  std::string text(length, '\0');
  source(text.data(), length);
  const Value header = parse_json(text, path);
  std::vector<StoredArray> arrays;
  for (std::size_t i = 0; i < header.keys().size(); ++i) {
    const std::string& name = header.keys()[i];
    if (name == "__metadata__") continue;
    const Fields entry(header.items()[i], path, printable(name) + ".");
    const auto* known = std::ranges::find(type_names, entry.text("dtype"), &TypeName::name);
    if (known == std::end(type_names)) entry.refuse_field("dtype", "is not a type that is read");
    const Dims dims = sizes_in(entry, "shape"), range = sizes_in(entry, "data_offsets");
    const Count width = element_bytes(known->type);
    if (range.size() != 2 ||
        range[1] - range[0] != product(Tensor{.dims = dims}.elements(), width)) {
      entry.refuse_field("data_offsets", "does not match its shape");
    }
    if (range[1] > file_bytes - 8 - length) refuse("{} is cut short", path);
    arrays.push_back({path, name, dims, known->type, width, [=](ElementType stored) {
                        return read_elements(file_source(path, 8 + length + range[0]), stored,
                                             dims);
                      }});
  }
  return arrays;
}

std::string safetensors_bytes(const std::vector<NamedArray>& arrays) {
  Value header = Value::object();
  std::string elements;
  for (const auto& [name, values] : arrays) {
    ElementType type = values.type;
    if (type == c128) refuse("safetensors has no complex128; write the results to an .npz file");
    const auto find = [&] { return std::ranges::find(type_names, type, &TypeName::type); };
    if (find() == std::end(type_names)) type = is_float(type) ? f32 : is_signed(type) ? s8 : u8;
    const Count start = std::ssize(elements);
    append_elements(elements, converted(values, type));
    header.append(name, Value::object({{"dtype", find()->name},
                                       {"shape", values.dims},
                                       {"data_offsets", Dims{start, std::ssize(elements)}}}));
  }
  std::string text = to_json(header, false);
  text.resize(round_up(std::ssize(text), 8), ' ');
  const Count length = std::ssize(text);
  elements.insert(0, std::string(reinterpret_cast<const char*>(&length), sizeof length) + text);
  return elements;
}

}  // namespace flopcast
