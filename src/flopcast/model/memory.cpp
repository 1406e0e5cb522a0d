#include "flopcast/model/memory.hpp"

#include <algorithm>

#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

Count parameters_in(const Ops& ops) {
  Count total = 0;
  for (const Op& op : ops) total = sum(total, op.parameters);
  return total;
}

Count matrix_bytes(const Matmul& matmul, Count matrices, Scales scales) {
  const Count weights = bytes_of(product(matrices, matmul.n, matmul.k), matmul.weights);
  if (bits(matmul.weights) >= 16) return weights;
  if (scales.inputs == 0) scales = usual_scales(matmul.weights, matmul.scaling);
  const Count blocks =
      product(matrices, ceil_div(matmul.k, scales.inputs), ceil_div(matmul.n, scales.outputs));
  return sum(weights, ceil_div(product(blocks, scales.bits), 8));
}

// Matrices are stored in their own format; biases and every other vector in the base format.
Count stored_bytes(const Ops& ops, const Precision& precision, Count experts_held = 0) {
  Count total = 0;
  for (const Op& op : ops) {
    Count vectors = op.parameters;
    const auto* matmul = std::get_if<Matmul>(&op.kernel);
    if (matmul != nullptr && matmul->weights != precision.base) {
      const Count matrices = op.routed ? experts_held : matmul->batch;
      vectors -= product(matrices, matmul->n, matmul->k);
      total = sum(total, matrix_bytes(*matmul, matrices,
                                      op.routed ? precision.expert_scales : precision.scales));
    }
    total = sum(total, bytes_of(vectors, precision.base));
  }
  return total;
}

struct CacheOf {
  Count ranks;
  const CacheLayout& layout;
  Count length;

  Count held(Count window) const {
    return window > 0 && !layout.whole_windows ? std::min(window, length) : length;
  }
  Count bytes(Count positions, Count heads, Count head_dim) const {
    return bytes_of(product(positions, heads, round_up(head_dim, layout.head_multiple)),
                    layout.format);
  }

  Count operator()(std::monostate /*none*/) const { return 0; }

  Count operator()(const GroupedAttention& attention) const {
    if (attention.borrows_cache) return 0;
    const Count in_word = layout.packs_words ? std::max(1, 32 / bits(layout.format)) : 1;
    return bytes(held(std::max(attention.window, attention.chunk)),
                 round_up(2 * ceil_div(attention.kv_heads, ranks), in_word), attention.head_dim);
  }

  Count operator()(const LatentAttention& attention) const {
    return sum(bytes(length, 1, attention.kv_rank + attention.rotary_dim),
               bytes(length, 1, attention.indexer.head_dim));
  }

  Count operator()(const CompressedAttention& attention) const {
    const Count pooled = attention.ratio > 0 ? length / attention.ratio : 0;
    return sum(bytes(sum(held(attention.window), pooled), 1, attention.head_dim),
               bytes(pooled, 1, attention.indexer.head_dim));
  }

  // The state is fp32, and the convolution's last inputs 16-bit, whatever the cache's format.
  Count operator()(const Recurrence& recurrence) const {
    const Count state =
        product(ceil_div(recurrence.heads, ranks), recurrence.key_dim, recurrence.value_dim);
    const Count inputs = product(recurrence.convolution - 1, convolved_channels(recurrence, ranks));
    return sum(bytes_of(state, Format::fp32), bytes_of(inputs, Format::bf16));
  }
};

double weight_flops(const Ops& ops, Count top_k = 0) {
  double total = 0;
  for (const Op& op : ops) {
    const auto* matmul = std::get_if<Matmul>(&op.kernel);
    if (matmul == nullptr) continue;
    total +=
        static_cast<double>(product(2, op.routed ? top_k : matmul->batch, matmul->n, matmul->k));
  }
  return total;
}

}  // namespace

ParameterCounts count_parameters(const Architecture& model) {
  const Pass pass;
  const Count ends =
      sum(parameters_in(embedding_ops(model, pass, 1)), parameters_in(head_ops(model, pass, 1)));
  const Count width = model.embedding_width > 0 ? model.embedding_width : model.hidden;
  ParameterCounts counts{
      .embedding = sum(product(model.vocabulary, width, model.tied_embeddings ? 1 : 2),
                       product(model.side_vocabulary, depth(model), model.layers[0].side_input)),
      .towers = sum(parameters_in(vision_ops(model, pass, 1)), model.audio_parameters)};
  counts.total = sum(ends, counts.towers);
  counts.active = ends;
  for (const Layer& layer : model.layers) {
    for (const Op& op : token_ops(model, layer, pass, 1)) {
      const Count all = product(layer.count, op.parameters);
      counts.total = sum(counts.total, all);
      counts.routed += op.routed ? all : 0;
      counts.active += op.routed ? all / layer.experts.count * layer.experts.top_k : all;
    }
  }
  for (const Layer& layer : model.prediction_layers) {
    counts.prediction = sum(counts.prediction,
                            product(layer.count, parameters_in(token_ops(model, layer, pass, 1))));
  }
  return counts;
}

Scales usual_scales(Format format, Scaling scaling) {
  if (format == Format::fp4) return {16, 1, 8};     // NVFP4: an fp8 scale for 16 weights.
  if (format == Format::int4) return {128, 1, 20};  // AWQ, GPTQ: an fp16 scale and a zero point.
  if (scaling == Scaling::block) return {128, 128, 32};  // As DeepSeek-V3 is published.
  return {Scales::whole, 1, 32};
}

Count weight_bytes(const Architecture& model, const Layer& layer, const Sharding& sharding,
                   const Precision& precision) {
  return stored_bytes(token_ops(model, layer, {Phase::prefill, sharding, precision}, 1), precision,
                      ceil_div(layer.experts.count, sharding.expert.size));
}

Count weight_bytes(const Architecture& model, const Sharding& sharding,
                   const Precision& precision) {
  const Pass pass{Phase::prefill, sharding, precision};
  const Count towers = sum(parameters_in(vision_ops(model, pass, 1)), model.audio_parameters);
  Count total = sum(stored_bytes(embedding_ops(model, pass, 1), precision),
                    stored_bytes(head_ops(model, pass, 1), precision),
                    bytes_of(ceil_div(towers, sharding.tensor.size), precision.base));
  for (const Layer& layer : model.layers) {
    total = sum(total, product(layer.count, weight_bytes(model, layer, sharding, precision)));
  }
  return total;
}

Count cache_bytes(const Layer& layer, const Sharding& sharding, const CacheLayout& layout,
                  Count length) {
  return std::visit(CacheOf{sharding.tensor.size, layout, length}, layer.mixer);
}

Count cache_bytes(const Architecture& model, const Sharding& sharding, const CacheLayout& layout,
                  Count length) {
  Count total = 0;
  for (const Layer& layer : model.layers) {
    total = sum(total, product(layer.count, cache_bytes(layer, sharding, layout, length)));
  }
  return total;
}

Count cache_bytes_per_token(const Architecture& model, const Sharding& sharding,
                            const CacheLayout& layout) {
  constexpr Count span = 4096;  // A multiple of every pooling ratio.
  CacheLayout unbounded = layout;
  unbounded.whole_windows = true;
  return ceil_div(
      cache_bytes(model, sharding, unbounded, span) - cache_bytes(model, sharding, unbounded, 0),
      span);
}

TokenFlops flops_per_token(const Architecture& model, Count sequence_length) {
  const Pass pass;
  TokenFlops flops{weight_flops(embedding_ops(model, pass, 1)) +
                   weight_flops(head_ops(model, pass, 1))};
  for (const Layer& layer : model.layers) {
    const auto copies = static_cast<double>(layer.count);
    flops.weights += copies * weight_flops(token_ops(model, layer, pass, 1), layer.experts.top_k);
    for (const Op& op : mixing_ops(model, layer, pass, {1, sequence_length, sequence_length})) {
      flops.mixing += copies * ratio(work(op.kernel).matrix_flops, sequence_length);
    }
  }
  return flops;
}

}  // namespace flopcast
