#include "flopcast/model/architecture.hpp"

#include <algorithm>

namespace flopcast {
namespace {

template <class Measure>
Count most(const Architecture& model, Measure measure) {
  Count found = 0;
  for (const Layer& layer : model.layers) found = std::max(found, measure(layer));
  return found;
}

}  // namespace

void append_layer(Architecture& model, Layer layer) {
  for (std::size_t index = 0; index < model.layers.size(); ++index) {
    layer.count = model.layers[index].count;
    if (layer != model.layers[index]) continue;
    ++model.layers[index].count;
    model.order.push_back(index);
    return;
  }
  layer.count = 1;
  model.order.push_back(model.layers.size());
  model.layers.push_back(layer);
}

Count routed_experts(const Architecture& model) {
  return most(model, [](const Layer& layer) { return layer.experts.count; });
}

Count query_heads(const Architecture& model) {
  return most(model, [](const Layer& layer) -> Count {
    if (const auto* grouped = std::get_if<GroupedAttention>(&layer.mixer)) return grouped->heads;
    if (const auto* latent = std::get_if<LatentAttention>(&layer.mixer)) return latent->heads;
    if (const auto* pooled = std::get_if<CompressedAttention>(&layer.mixer)) return pooled->heads;
    return 0;
  });
}

Count cache_heads(const Architecture& model) {
  const Count grouped_heads = most(model, [](const Layer& layer) {
    const auto* grouped = std::get_if<GroupedAttention>(&layer.mixer);
    return grouped != nullptr ? grouped->kv_heads : 0;
  });
  return std::max(grouped_heads, std::min<Count>(query_heads(model), 1));
}

}  // namespace flopcast
