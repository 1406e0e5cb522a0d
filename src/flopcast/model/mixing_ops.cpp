// The kernels that mix positions: attention, its indexer, and scans.
#include <algorithm>

#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

class Mixing {
 public:
  Mixing(const Pass& pass, Sequences sequences)
      : pass_(pass),
        sequences_(sequences),
        own_length_(ceil_div(sequences.q_len, pass.sharding.context.size)) {}

  Ops take() { return std::move(ops_); }

  void emit(std::monostate /*none*/) {}

  void emit(const GroupedAttention& attention) {
    Attention kernel = balanced(attention.window, attention.chunk);
    kernel.heads = share(attention.heads);
    kernel.kv_heads = share(attention.kv_heads);
    kernel.qk_dim = kernel.v_dim = attention.head_dim;
    kernel.causal = attention.causal;
    if (!attention.causal) kernel.paged = false;
    gather_context(2 * kernel.kv_heads * attention.head_dim, sequences_.kv_len);
    attend(kernel);
  }

  void emit(const LatentAttention& attention) {
    Attention kernel = balanced(attention.indexer.top_k, 0);
    kernel.heads = share(attention.heads);
    if (absorbs(attention, pass_.phase)) {
      kernel.qk_dim = attention.kv_rank + attention.rotary_dim;
      kernel.v_dim = attention.kv_rank;
      kernel.values_in_keys = true;
      gather_context(kernel.qk_dim, sequences_.kv_len);
    } else {
      kernel.kv_heads = kernel.heads;
      kernel.qk_dim = attention.plain_dim + attention.rotary_dim;
      kernel.v_dim = attention.v_dim;
      kernel.kv_format = kernel.format;
      kernel.paged = false;
      expand_cached(attention, kernel.heads);
      gather_context(kernel.heads * (kernel.qk_dim + kernel.v_dim), sequences_.kv_len);
    }
    select_keys(attention.indexer, balanced(0, 0));
    attend(kernel);
  }

  // The pooled past and the window are one unmasked pass over as many keys as the mean query sees.
  void emit(const CompressedAttention& attention) {
    Attention kernel = balanced(attention.window, 0);
    Count pooled = 0;
    if (attention.ratio > 0) {
      Attention all_pooled = balanced(0, 0);
      all_pooled.kv_len = ceil_div(mean_keys(all_pooled), attention.ratio);
      all_pooled.causal = false;
      select_keys(attention.indexer, all_pooled);
      pooled = mean_keys(balanced(attention.indexer.top_k * attention.ratio, 0)) / attention.ratio;
      kernel.kv_len = mean_keys(kernel) + pooled;
      kernel.window = 0;
      kernel.causal = false;
    }
    kernel.heads = share(attention.heads);
    kernel.qk_dim = kernel.v_dim = attention.head_dim;
    kernel.values_in_keys = true;
    gather_context(attention.head_dim, sequences_.kv_len);
    attend(kernel);
  }

  void emit(const Recurrence& recurrence) {
    const Scan scan{.batch = sequences_.batch,
                    .length = own_length_,
                    .heads = share(recurrence.heads),
                    .key_dim = recurrence.key_dim,
                    .value_dim = recurrence.value_dim,
                    .chunk = std::min(recurrence.chunk, own_length_),
                    .format = pass_.precision.base};
    // Context ranks exchange only the state at the end of their part.
    gather_context(2 * scan.heads * scan.key_dim * scan.value_dim, pass_.sharding.context.size);
    const Count inputs = convolved_channels(recurrence, pass_.sharding.tensor.size);
    ops_.push_back({.role = Role::attention,
                    .kernel = scan,
                    .output_bytes = token_bytes(scan.heads * scan.value_dim),
                    .kept_bytes = token_bytes(inputs)});
  }

 private:
  Count share(Count whole) const { return ceil_div(whole, pass_.sharding.tensor.size); }
  Count token_bytes(Count width) const {
    return bytes_of(product(sequences_.batch, own_length_, width), pass_.precision.base);
  }
  static Count mean_keys(const Attention& kernel) {
    return ceil_div(attended_pairs(kernel), kernel.q_len);
  }

  // Context ranks take queries from both ends of a sequence, so that all do equal work. Queries
  // from its middle attend just as many pairs.
  Attention balanced(Count window, Count chunk) const {
    Count end = sequences_.kv_len - (sequences_.q_len - own_length_) / 2;
    if (chunk > 0 && own_length_ < sequences_.q_len && sequences_.q_len > chunk) {
      end = std::max(own_length_, (chunk + own_length_) / 2);
    }
    const bool serving = pass_.phase != Phase::training;
    return {.batch = sequences_.batch,
            .q_len = own_length_,
            .kv_len = end,
            .window = window,
            .chunk = chunk,
            .format = pass_.precision.attention,
            .kv_format = serving ? pass_.precision.cache : pass_.precision.attention,
            .paged = serving};
  }

  void gather_context(Count width, Count positions) {
    const Axis axis = pass_.sharding.context;
    if (axis.size == 1) return;
    const Count bytes = bytes_of(product(sequences_.batch, positions, width), pass_.precision.base);
    ops_.push_back({.role = Role::context_exchange,
                    .kernel = Collective{CollectiveOp::all_gather, bytes, axis.size, axis.stride},
                    .output_bytes = bytes});
  }

  // A later chunk of a prompt needs the keys and values of what is cached in latent form.
  void expand_cached(const LatentAttention& attention, Count heads) {
    const Count cached = product(sequences_.batch, sequences_.kv_len - sequences_.q_len);
    if (cached <= 0) return;
    const Format base = pass_.precision.base;
    const Count outputs = heads * (attention.plain_dim + attention.v_dim);
    ops_.push_back({.role = Role::qkv,
                    .kernel = Matmul{1, cached, outputs, attention.kv_rank, base, base, base},
                    .output_bytes = bytes_of(product(cached, outputs), base)});
  }

  // Every tensor rank scores all keys with all the indexer's heads, and keeps the best.
  void select_keys(const Indexer& indexer, Attention scores) {
    if (indexer.heads == 0 || scores.kv_len <= indexer.top_k) return;
    scores.heads = indexer.heads;
    scores.qk_dim = indexer.head_dim;
    scores.v_dim = 1;
    scores.values_in_keys = true;
    const Count pairs = product(scores.batch, attended_pairs(scores));
    const Count chosen = product(scores.batch, scores.q_len, indexer.top_k, 4);
    ops_.push_back({.role = Role::attention, .kernel = scores});
    ops_.push_back({.role = Role::attention,
                    .kernel = Stream{bytes_of(pairs, Format::fp32), chosen, product(4, pairs)},
                    .output_bytes = chosen,
                    .kept_bytes = chosen});
  }

  // Flash attention keeps its queries, keys, values and result, and one fp32 sum a query.
  void attend(const Attention& kernel) {
    const Count results = kernel.heads * kernel.v_dim;
    const Count cached = kernel.qk_dim + (kernel.values_in_keys ? 0 : kernel.v_dim);
    const Count kept = kernel.heads * kernel.qk_dim + kernel.kv_heads * cached + results;
    const Count sums = bytes_of(product(kernel.batch, kernel.q_len, kernel.heads), Format::fp32);
    ops_.push_back({.role = Role::attention,
                    .kernel = kernel,
                    .output_bytes = token_bytes(results),
                    .kept_bytes = sum(token_bytes(kept), sums)});
  }

  const Pass& pass_;
  Sequences sequences_;
  Count own_length_;
  Ops ops_;
};

}  // namespace

Ops mixing_ops(const Architecture& /*model*/, const Layer& layer, const Pass& pass,
               Sequences sequences) {
  Mixing mixing(pass, sequences);
  std::visit([&](const auto& mixer) { mixing.emit(mixer); }, layer.mixer);
  return mixing.take();
}

}  // namespace flopcast
