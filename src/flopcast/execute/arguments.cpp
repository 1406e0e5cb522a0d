#include "flopcast/execute/arguments.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "flopcast/core/text.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/execute/array_formats.hpp"
#include "flopcast/execute/collectives.hpp"
#include "flopcast/execute/executable.hpp"

namespace flopcast {
namespace {

struct Slot {
  std::string name;
  const Shape* shape;
  const StoredArray* array = nullptr;
};

std::vector<Slot> slots_of(const Computation& main) {
  std::vector<Slot> slots;
  for (const Id id : main.parameters) {
    const Instruction& parameter = main[id];
    std::string name(parameter.origin.op_name.empty() ? parameter.name : parameter.origin.op_name);
    std::erase(name, '\\');
    // XLA numbers its names: x.1
    if (parameter.origin.op_name.empty()) name = name.substr(0, name.rfind('.'));
    const auto shapes = leaves(parameter.shape);
    for (std::size_t i = 0; i < shapes.size(); ++i) {
      slots.push_back(
          {parameter.shape.is_tuple() ? fmt::format("{}[{}]", name, i) : name, shapes[i]});
    }
  }
  return slots;
}

std::optional<Count> position_of(const StoredArray& array) {
  if (!array.name.starts_with("arr_")) return std::nullopt;
  Count number = 0;
  const char* end = array.name.data() + array.name.size();
  const auto [stop, error] = std::from_chars(array.name.data() + 4, end, number);
  return stop == end && error == std::errc{} ? std::optional(number) : std::nullopt;
}

// A checkpoint may lack the names of the modules around it, as GPT-2's lacks "transformer.".
void match_names(std::vector<Slot>& slots, const std::vector<StoredArray>& arrays) {
  std::map<std::string_view, const StoredArray*> named;
  for (const StoredArray& array : arrays) {
    if (position_of(array) || named.emplace(array.name, &array).second) continue;
    refuse("'{}' is in both {} and {}", printable(array.name), named[array.name]->file, array.file);
  }
  for (int dropped = 0; dropped <= 2; ++dropped) {
    std::map<std::string_view, std::vector<Slot*>> wanted;
    for (Slot& slot : slots) {
      std::string_view name = slot.name;
      for (int i = 0; i < dropped; ++i) name.remove_prefix(name.find('.') + 1);
      if (slot.array == nullptr) wanted[name].push_back(&slot);
    }
    for (const auto& [name, takers] : wanted) {
      if (takers.size() == 1 && named.contains(name))
        takers[0]->array = named.extract(name).mapped();
    }
  }
}

void match_positions(std::vector<Slot>& slots, const std::vector<StoredArray>& arrays) {
  auto next = slots.begin();
  for (auto first = arrays.begin(); first != arrays.end();) {
    std::map<Count, const StoredArray*> numbered;
    for (const std::string& file = first->file; first != arrays.end() && first->file == file;
         ++first) {
      if (const auto position = position_of(*first)) numbered[*position] = &*first;
    }
    Count expected = 0;
    for (const auto& [position, array] : numbered) {
      if (position != expected)
        refuse("{} has {} but no arr_{}", array->file, array->name, expected);
      ++expected;
      next =
          std::find_if(next, slots.end(), [](const Slot& slot) { return slot.array == nullptr; });
      if (next == slots.end()) {
        refuse("{}: there is no parameter left for {}; the program has {}", array->file,
               array->name, slots.size());
      }
      next->array = array;
    }
  }
}

std::string describe(const Slot& slot) {
  return fmt::format("{} ({})", printable(slot.name), to_string(*slot.shape));
}

Tensor load(const Slot& slot, Count devices) {
  const StoredArray& array = *slot.array;
  const ElementType wanted = slot.shape->type, stored = array.type.value_or(wanted);
  const auto mismatch = [&](std::string_view problem) {
    refuse("{}: '{}' is {}, and parameter {} {}", array.file, printable(array.name),
           to_string({stored, array.dims}), describe(slot), problem);
  };
  if (array.dims != slot.shape->dims &&
      (devices == 1 || array.dims != concatenated({{devices}, slot.shape->dims}))) {
    mismatch(devices == 1
                 ? "has another shape"
                 : fmt::format("has another shape, alone or once for each of {} devices", devices));
  }
  if (array.element_bytes != element_bytes(stored) ||
      (!array.type && (wanted == ElementType::f16 || (is_integer(wanted) && bits(wanted) >= 8)))) {
    refuse(
        "{}: NumPy saved '{}' as plain bytes, which are not those of parameter {}. Save it as "
        "float32",
        array.file, printable(array.name), describe(slot));
  }
  const Tensor given = dense(array.read(stored));
  if (stored == wanted) return given;
  if (storage_of(stored) == Storage::complex && storage_of(wanted) != Storage::complex)
    mismatch("is not complex");
  RangeTally lost;
  Tensor value = converted(given, wanted, &lost);
  if (lost.overflows > 0) mismatch("cannot hold its largest values");
  if (storage_of(wanted) == Storage::integer) {
    const Tensor before = converted(given, ElementType::f64),
                 after = converted(value, ElementType::f64);
    if (!std::equal(before.data<double>(), before.data<double>() + given.elements(),
                    after.data<double>())) {
      mismatch("cannot hold its values");
    }
  }
  return value;
}

// SplitMix64's output function.
std::uint64_t scrambled(std::uint64_t x) {
  x *= 0x9E3779B97F4A7C15;
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

// Floats are bell-shaped, and scaled so that a matrix keeps the size of what it multiplies. Vectors
// are positive, since they may be variances. Integers are 0 or 1, which suits any index.
Tensor random_values(const Shape& shape, std::size_t position) {
  const Tensor values = allocate(shape.type, shape.dims);
  const Count longest = shape.dims.empty() ? 1 : std::max<Count>(std::ranges::max(shape.dims), 1);
  const double fan = shape.rank() == 2 ? double(longest) : ratio(shape.elements(), longest);
  const auto spread = static_cast<float>(std::sqrt(3 / fan));
  const bool whole = storage_of(shape.type) == Storage::integer, positive = shape.rank() < 2;
  for_pieces(values.elements(), elements_per_task, [&](Count first, Count count) {
    report_progress("making up the inputs", ratio(first, values.elements()));
    std::vector<float> drawn(count);
    for (Count i = 0; i < count; ++i) {
      const std::uint64_t draw = scrambled((position + 1) << 40 | std::uint64_t(first + i));
      const auto uniform = [&](int part) { return float(draw >> 16 * part & 0xFFFF) / 0xFFFF; };
      const float bell = uniform(0) + uniform(1) + uniform(2) + uniform(3) - 2;
      drawn[i] = whole ? float(draw & 1) : positive ? 0.5F + uniform(0) : spread * bell;
    }
    convert(ElementType::f32, shape.type, count, reinterpret_cast<std::byte*>(drawn.data()),
            values.at(first), nullptr);
  });
  return values;
}

std::string first_few(std::vector<std::string> names) {
  constexpr std::size_t shown = 4;
  if (names.size() <= shown) return join(names);
  const std::size_t more = names.size() - shown;
  names.resize(shown);
  return fmt::format("{} and {} more", join(names), more);
}

}  // namespace

BoundArguments bind_arguments(const Module& module, const std::vector<std::string>& files,
                              bool fill) {
  std::vector<StoredArray> arrays;
  for (const std::string& file : files)
    std::ranges::move(list_arrays(file), std::back_inserter(arrays));
  std::vector<Slot> slots = slots_of(module.main());
  match_names(slots, arrays);
  match_positions(slots, arrays);
  std::vector<std::string> missing, unused;
  std::vector<bool> used(arrays.size());
  double bytes = 0;
  for (const Slot& slot : slots) {
    bytes += double(slot.shape->elements()) * double(stored_bytes(slot.shape->type));
    if (slot.array != nullptr) used[slot.array - arrays.data()] = true;
    if (slot.array == nullptr && slot.shape->type != ElementType::token)
      missing.push_back(describe(slot));
  }
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    if (!used[i]) unused.push_back(printable(arrays[i].name));
  }
  BoundArguments bound{.random = std::ssize(missing)};
  if (!unused.empty())
    bound.warnings.push_back("no parameter has the name of " + first_few(unused));
  if (!missing.empty() && !fill) {
    refuse(
        "no values were given for {}{}. Give --inputs a file with arrays of those names, or arr_0, "
        "arr_1 ... in their order; or try --random-inputs",
        first_few(missing), unused.empty() ? "" : ", and " + bound.warnings[0]);
  }
  require_memory(bytes);
  const Count devices = running_devices(module);
  for (const Slot& slot : slots) {
    bound.values.push_back(slot.shape->type == ElementType::token ? zeros(slot.shape->type, {})
                           : slot.array != nullptr
                               ? load(slot, devices)
                               : random_values(*slot.shape, bound.values.size()));
  }
  return bound;
}

}  // namespace flopcast
