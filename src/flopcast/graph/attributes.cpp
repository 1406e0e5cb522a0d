#include "flopcast/graph/attributes.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr auto npos = std::string_view::npos;

// No size, stride or padding comes near this, and sums of a few such numbers cannot overflow.
constexpr Count largest_integer = Count{1} << 60;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool in_key(char c) { return is_digit(c) || (c >= 'a' && c <= 'z') || c == '_' || c == '.'; }

// The text from the first `open` to the next `close`.
std::string_view between(std::string_view text, char open, char close) {
  const std::size_t start = text.find(open);
  return start == npos ? "" : text.substr(start + 1, text.find(close, start) - start - 1);
}

template <class Visit>
void for_each_element(const Instruction& constant, Visit visit) {
  if (!has_values(constant)) {
    refuse("line {}: the values of constant '{}' were left out when the program was printed",
           constant.line, constant.name);
  }
  const std::string_view text = constant.literal;
  constexpr std::string_view punctuation = "{}(), \t\r\n";
  Count found = 0;
  for (std::size_t at = 0; (at = text.find_first_not_of(punctuation, at)) != npos;) {
    if (text.substr(at, 2) == "/*") {
      at = std::min(text.find("*/", at), text.size()) + 2;
      continue;
    }
    const std::size_t end = std::min(text.find_first_of(punctuation, at), text.size());
    const std::string_view element = text.substr(at, end - at);
    at = end;
    if (element.starts_with("0x")) continue;  // The payload of a nan.
    if (!visit(element == "true" ? "1" : element == "false" ? "0" : element)) {
      refuse("line {}: '{}' is not a number", constant.line, printable(element));
    }
    ++found;
  }
  const bool complex =
      constant.shape.type == ElementType::c64 || constant.shape.type == ElementType::c128;
  if (found != constant.shape.elements() * (complex ? 2 : 1)) {
    refuse("line {}: constant '{}' has {} values, but its shape is {}", constant.line,
           constant.name, found, to_string(constant.shape));
  }
}

template <class Number>
bool read_whole(std::string_view text, Number& number) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc{} && end == text.data() + text.size();
}

// Reads "b01f", where `first` and `second` are the two letters that it may hold.
void read_labels(std::string_view labels, char first, Count& first_axis, char second,
                 Count& second_axis, Dims& spatial) {
  const auto axis_of = [&](char label) {
    if (labels.find(label) == npos) refuse("dim_labels lacks '{}'", label);
    return static_cast<Count>(labels.find(label));
  };
  first_axis = axis_of(first);
  second_axis = axis_of(second);
  for (std::size_t i = 0; i + 2 < labels.size(); ++i) spatial.push_back(axis_of(char('0' + i)));
}

// Device ids counted out in `sizes`, then transposed by `order`: the distance between two ids that
// are `step` apart in the result.
Count transposed_distance(const Dims& sizes, const Dims& order, Count step) {
  Count distance = 0;
  for (std::size_t i = sizes.size(); i-- > 0;) {
    const auto axis = order.size() == sizes.size() ? static_cast<std::size_t>(order[i]) : i;
    if (axis >= sizes.size() || sizes[axis] < 1) refuse("replica_groups is malformed");
    Count stride = 1;
    for (std::size_t later = axis + 1; later < sizes.size(); ++later) {
      stride = product(stride, sizes[later]);
    }
    distance = sum(distance, product(step % sizes[axis], stride));
    step /= sizes[axis];
  }
  return distance;
}

// "[2,4]T(1,0)"
Count iota_distance(std::string_view iota, Count step) {
  const std::size_t transposed = std::min(iota.find('T'), iota.size());
  return transposed_distance(integers_in(between(iota, '[', ']')),
                             integers_in(between(iota.substr(transposed), '(', ')')), step);
}

// mesh['a'=2,'b'=4] {'b'}, where device_ids=([2,4]T(1,0)) may come before the braces.
ReplicaGroups mesh_groups(std::string_view mesh, std::string_view device_ids) {
  const std::string_view axes = between(device_ids.empty() ? mesh : device_ids, '{', '}');
  const std::vector<std::string> declared = split(between(mesh, '[', ']'), ",");
  ReplicaGroups groups;
  Count stride = 1;
  for (auto axis = declared.rbegin(); axis != declared.rend(); ++axis) {
    const std::size_t equals = std::min(axis->find('='), axis->size());
    const Dims size = integers_in(std::string_view(*axis).substr(equals));
    if (size.size() != 1) refuse("replica_groups is malformed");
    if (const std::size_t at = axes.find(axis->substr(0, equals)); at != npos) {
      // A part of an axis is written 'a':(before)size.
      const std::string_view after = axes.substr(at + equals);
      const Dims part = integers_in(after.substr(0, after.find(',')));
      if (groups.size == 1) groups.stride = stride;
      groups.size = product(groups.size, part.size() == 2 ? part[1] : size[0]);
    }
    stride = product(stride, size[0]);
  }
  if (device_ids.find('[') != npos) groups.stride = iota_distance(device_ids, groups.stride);
  return groups;
}

}  // namespace

std::string_view attribute(const Attributes& attributes, std::string_view key) {
  const auto found = std::ranges::find(attributes, key, &Attribute::key);
  return found == attributes.end() ? "" : found->value;
}

std::string_view unquoted(std::string_view text) {
  return text.size() >= 2 && text[0] == '"' ? text.substr(1, text.size() - 2) : text;
}

std::string_view word(const Instruction& instruction, std::string_view key) {
  return unquoted(attribute(instruction.attributes, key));
}

Dims integers_in(std::string_view text) {
  Dims numbers;
  const char* end = text.data() + text.size();
  for (const char* at = text.data(); at != end;) {
    if (!is_digit(*at)) {
      ++at;
      continue;
    }
    Count number = largest_integer;
    const bool negative = at != text.data() && at[-1] == '-';
    at = std::from_chars(at, end, number).ptr;
    numbers.push_back(std::min(number, largest_integer) * (negative ? -1 : 1));
  }
  return numbers;
}

Dims integers(const Instruction& instruction, std::string_view key) {
  return integers_in(attribute(instruction.attributes, key));
}

Count integer(const Instruction& instruction, std::string_view key, Count fallback) {
  const Dims numbers = integers(instruction, key);
  return numbers.empty() ? fallback : numbers[0];
}

std::string_view field(std::string_view braces, std::string_view key) {
  for (std::size_t at = 0; (at = braces.find(key, at)) != npos; at += key.size()) {
    if (at > 0 && in_key(braces[at - 1])) continue;
    const std::size_t sign = braces.find_first_not_of("\"\\ ", at + key.size());
    if (sign == npos || (braces[sign] != '=' && braces[sign] != ':')) continue;
    const std::size_t start = braces.find_first_not_of("\\ ", sign + 1);
    if (start == npos) break;
    const std::string_view rest = braces.substr(start);
    if (rest[0] == '"') return rest.substr(1, rest.find_first_of("\"\\", 1) - 1);
    if (rest[0] == '[') return between(rest, '[', ']');
    if (rest[0] == '{') return between(rest, '{', '}');
    return rest.substr(0, rest.find_first_of(" ,}"));
  }
  return "";
}

std::string_view annotation(const Attributes& attributes, std::string_view key) {
  const std::string_view all = attribute(attributes, "frontend_attributes");
  return all.empty() ? "" : field(all, "flopcast." + std::string(key));
}

bool has_values(const Instruction& constant) { return constant.literal.find("...") == npos; }

std::vector<double> literal_numbers(const Instruction& constant) {
  std::vector<double> numbers;
  for_each_element(constant,
                   [&](std::string_view text) { return read_whole(text, numbers.emplace_back()); });
  return numbers;
}

std::vector<Count> literal_integers(const Instruction& constant) {
  std::vector<Count> numbers;
  for_each_element(constant, [&](std::string_view text) {
    if (text.starts_with('-')) return read_whole(text, numbers.emplace_back());
    std::uint64_t magnitude = 0;
    const bool read = read_whole(text, magnitude);
    numbers.push_back(static_cast<Count>(magnitude));
    return read;
  });
  return numbers;
}

DotDims dot_dims(const Instruction& dot) {
  if (dot.opcode != Opcode::custom_call) {
    return {integers(dot, "lhs_batch_dims"), integers(dot, "lhs_contracting_dims"),
            integers(dot, "rhs_batch_dims"), integers(dot, "rhs_contracting_dims")};
  }
  const auto listed = [&](std::string_view key) {
    return integers_in(field(word(dot, "backend_config"), key));
  };
  return {listed("lhs_batch_dimensions"), listed("lhs_contracting_dimensions"),
          listed("rhs_batch_dimensions"), listed("rhs_contracting_dimensions")};
}

std::vector<WindowDim> window_dims(const Instruction& instruction) {
  const std::string_view text = word(instruction, "window");
  std::vector<WindowDim> window(integers_in(field(text, "size")).size());
  const auto listed = [&](std::string_view key, std::size_t each, Count fallback, Count least) {
    Dims numbers = integers_in(field(text, key));
    if (numbers.empty()) numbers.assign(window.size() * each, fallback);
    if (numbers.size() != window.size() * each ||
        std::ranges::any_of(numbers, [&](Count number) { return number < least; })) {
      refuse("the window's {} is malformed", key);
    }
    return numbers;
  };
  const Dims size = listed("size", 1, 1, 0), stride = listed("stride", 1, 1, 1);
  const Dims pad = listed("pad", 2, 0, -largest_integer), flip = listed("rhs_reversal", 1, 0, 0);
  const Dims input = listed("lhs_dilate", 1, 1, 1), taps = listed("rhs_dilate", 1, 1, 1);
  for (std::size_t i = 0; i < window.size(); ++i) {
    window[i] = {size[i], stride[i], pad[2 * i], pad[2 * i + 1], input[i], taps[i], flip[i] != 0};
  }
  return window;
}

ConvolutionDims convolution_dims(const Instruction& convolution) {
  const std::vector<std::string> labels = split(word(convolution, "dim_labels"), "_->");
  if (labels.size() != 3) refuse("dim_labels should look like b01f_01io->b01f");
  ConvolutionDims dims{.feature_groups = integer(convolution, "feature_group_count", 1),
                       .batch_groups = integer(convolution, "batch_group_count", 1)};
  if (std::min(dims.feature_groups, dims.batch_groups) < 1) refuse("a group count is below 1");
  read_labels(labels[0], 'b', dims.input_batch, 'f', dims.input_feature, dims.input_spatial);
  read_labels(labels[1], 'i', dims.kernel_input, 'o', dims.kernel_output, dims.kernel_spatial);
  read_labels(labels[2], 'b', dims.output_batch, 'f', dims.output_feature, dims.output_spatial);
  return dims;
}

std::vector<SliceDim> slice_dims(const Instruction& slice) {
  std::vector<SliceDim> dims;
  for (const std::string& range : split(word(slice, "slice"), "{,}")) {
    const Dims bounds = integers_in(range);
    if (bounds.size() < 2) refuse("a slice should look like [0:8] or [0:8:2]");
    dims.push_back({bounds[0], bounds[1], bounds.size() > 2 ? bounds[2] : 1});
  }
  return dims;
}

std::vector<PadDim> pad_dims(const Instruction& pad) {
  std::vector<PadDim> dims;
  for (const std::string& edges : split(word(pad, "padding"), "x")) {
    const Dims sizes = integers_in(edges);
    if (sizes.size() < 2) refuse("padding should look like 0_1x2_2");
    dims.push_back({sizes[0], sizes[1], sizes.size() > 2 ? sizes[2] : 0});
  }
  return dims;
}

ReplicaGroups replica_groups(const Instruction& collective, Count devices) {
  const bool pairs = collective.opcode == Opcode::collective_permute;
  const std::string_view text = word(collective, pairs ? "source_target_pairs" : "replica_groups");
  ReplicaGroups groups{.size = devices};
  if (text.starts_with("mesh")) {
    groups = mesh_groups(text, word(collective, "device_ids"));
  } else if (const std::size_t iota = text.find("<="); iota != npos) {
    const Dims counts = integers_in(text.substr(0, iota));
    if (counts.size() != 2) refuse("replica_groups is malformed");
    groups = {counts[1], iota_distance(text.substr(iota), 1)};
  } else if (const Dims first = integers_in(text.substr(0, text.find('}'))); !first.empty()) {
    groups = {Count(first.size()), first.size() > 1 ? std::abs(first[1] - first[0]) : 1};
    if (pairs && groups.stride == 0) groups.size = 1;
  }
  if (groups.size < 1) refuse("replica_groups is malformed");
  groups.stride = std::max<Count>(groups.stride, 1);
  return groups;
}

Count device_count(const Module& module) {
  Count devices = 1;
  for (const char* key : {"num_partitions", "replica_count"}) {
    for (const Count count : integers_in(attribute(module.attributes, key))) {
      devices = product(devices, std::max<Count>(count, 1));
    }
  }
  return devices;
}

Dims donated_parameters(const Module& module) {
  Dims numbers;
  for (const char* key : {"input_output_alias", "buffer_donor"}) {
    const std::string_view text = attribute(module.attributes, key);
    for (std::size_t at = 0; (at = text.find('(', at)) != npos; ++at) {
      const Dims first = integers_in(text.substr(at, text.find_first_of(",(", at + 1) - at));
      if (!first.empty()) numbers.push_back(first[0]);
    }
  }
  return numbers;
}

}  // namespace flopcast
