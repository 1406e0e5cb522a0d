#include "flopcast/systolic/layer.hpp"

#include <array>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr std::array<std::string_view, 3> short_names{"ws", "os", "is"};
constexpr std::array<std::string_view, 3> long_names{"weight-stationary", "output-stationary",
                                                     "input-stationary"};

Count windows(Count size, Count filter, Count stride) {
  return ceil_div(size - filter, stride) + 1;
}

Count touched(Count size, Count filter, Count stride) {
  return filter >= stride ? size : size / stride * filter + std::min(size % stride, filter);
}

}  // namespace

ArrayLayer gemm_layer(std::string name, const GemmShape& shape) {
  return {.name = std::move(name),
          .height = shape.m,
          .width = shape.k,
          .filter_width = shape.k,
          .filters = shape.n};
}

GemmShape lowered(const ArrayLayer& layer) {
  if (layer.filter_height > layer.height || layer.filter_width > layer.width) {
    refuse(
        "the {}x{} filter is larger than the {}x{} input; include the padding in the input's "
        "size",
        layer.filter_height, layer.filter_width, layer.height, layer.width);
  }
  return {.m = product(windows(layer.height, layer.filter_height, layer.stride),
                       windows(layer.width, layer.filter_width, layer.stride)),
          .n = layer.filters,
          .k = product(layer.filter_height, layer.filter_width, layer.channels)};
}

Count touched_inputs(const ArrayLayer& layer) {
  return product(touched(layer.height, layer.filter_height, layer.stride),
                 touched(layer.width, layer.filter_width, layer.stride), layer.channels);
}

std::string_view name(Dataflow dataflow) { return short_names[static_cast<std::size_t>(dataflow)]; }

std::string_view long_name(Dataflow dataflow) {
  return long_names[static_cast<std::size_t>(dataflow)];
}

Dataflow parse_dataflow(std::string_view text) {
  for (std::size_t i = 0; i < long_names.size(); ++i) {
    const std::string full = folded(long_names[i]);
    if (folded(text) == full || folded(text) + "stationary" == full)
      return static_cast<Dataflow>(i);
  }
  return static_cast<Dataflow>(choose("dataflow", text, {short_names.begin(), short_names.end()}));
}

}  // namespace flopcast
