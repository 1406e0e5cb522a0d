// The projections and elementwise work around each kind of attention and recurrence.
#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

using Input = Linear::Input;

void rotate(Emitter& out, Count width) {
  if (width > 0) out.elementwise({Role::positions, width, width, rotary_operations});
}

void normalise(Emitter& out, Count width, Count parameters, Count rows = 0) {
  out.elementwise({Role::norm, width, width, norm_operations, width, parameters, rows});
}

// result * f(gate)
void apply_gate(Emitter& out, Count width, Count parameters) {
  out.elementwise(
      {Role::positions, 2 * width, width, activation_operations, 2 * width, parameters});
}

void project_in(Emitter& out, const Layer& layer, Linear linear) {
  linear.wide |= out.left_wide(layer.wide.mixer_in);
  out.linear(linear);
}

void project_out(Emitter& out, const Layer& layer, Count width, Input input, bool bias) {
  out.linear(
      {Role::out, width, out.model.hidden, input, bias, out.left_wide(layer.wide.mixer_out)});
}

// The low-rank projection that every tensor rank holds whole. Each applies it to its own tokens,
// so that only the narrow result is gathered.
void project_down(Emitter& out, const Layer& layer, Count outputs, Count normalised,
                  Count vectors) {
  project_in(
      out, layer,
      {.role = Role::qkv, .inputs = out.model.hidden, .outputs = outputs, .rows = out.own_tokens});
  normalise(out, normalised, normalised + vectors, out.own_tokens);
  out.gather_tokens(outputs);
}

Count qk_norm_parameters(const GroupedAttention& attention, Count heads, Count norm_vectors) {
  const Count norms = attention.borrows_cache ? 1 : 2;
  if (attention.qk_norm == QkNorm::shared) return norms * attention.head_dim * norm_vectors;
  return attention.qk_norm == QkNorm::per_head ? heads * attention.head_dim : 0;
}

void emit(Emitter& /*out*/, const Layer& /*layer*/, std::monostate /*none*/) {}

void emit(Emitter& out, const Layer& layer, const GroupedAttention& attention) {
  const Count heads = out.share(attention.heads);
  const Count kv_heads = attention.borrows_cache ? 0 : out.share(attention.kv_heads);
  const Count queries = heads * attention.head_dim, keys = kv_heads * attention.head_dim;
  const Count outputs =
      queries * (attention.output_gate ? 2 : 1) + keys * (attention.keys_are_values ? 1 : 2);

  out.gather_tokens(out.model.hidden);
  project_in(out, layer,
             {Role::qkv, out.model.hidden, outputs, Input::gathered, attention.qkv_bias});
  if (attention.sinks) out.ops.back().parameters += heads;
  if (attention.qk_norm != QkNorm::none) {
    normalise(out, queries + keys,
              qk_norm_parameters(attention, heads + kv_heads, out.model.norm_vectors));
  }
  rotate(out, (heads + kv_heads) * attention.rotary_dim);
  if (attention.causal && keys > 0) out.write_cache(2 * keys);
  if (attention.output_gate) apply_gate(out, queries, 0);
  project_out(out, layer, queries, attention.output_gate ? Input::local : Input::kept,
              attention.out_bias);
}

void emit(Emitter& out, const Layer& layer, const LatentAttention& attention) {
  const Indexer& indexer = attention.indexer;
  const Count heads = out.share(attention.heads);
  const Count queries = heads * (attention.plain_dim + attention.rotary_dim);
  const Count cached = attention.kv_rank + attention.rotary_dim;
  const Count biases = attention.bias ? attention.q_rank + cached : 0;

  if (attention.q_rank > 0) {
    const Count index_key_norm = 2 * indexer.head_dim;
    project_down(out, layer, attention.q_rank + cached + indexer.head_dim + indexer.heads,
                 attention.q_rank + attention.kv_rank, biases + index_key_norm);
    project_in(
        out, layer,
        {Role::qkv, attention.q_rank, queries + indexer.heads * indexer.head_dim, Input::gathered});
  } else {
    out.gather_tokens(out.model.hidden);
    project_in(out, layer, {Role::qkv, out.model.hidden, queries + cached, Input::gathered});
    normalise(out, attention.kv_rank, attention.kv_rank + biases);
  }
  rotate(out, (heads + 1 + indexer.heads) * attention.rotary_dim);
  out.write_cache(cached + indexer.head_dim);

  if (absorbs(attention, out.pass.phase)) {
    project_in(out, layer,
               {.role = Role::qkv,
                .inputs = attention.plain_dim,
                .outputs = attention.kv_rank,
                .batch = heads});
    project_in(out, layer,
               {.role = Role::out,
                .inputs = attention.kv_rank,
                .outputs = attention.v_dim,
                .batch = heads});
  } else {
    project_in(out, layer,
               {Role::qkv, attention.kv_rank, heads * (attention.plain_dim + attention.v_dim),
                Input::gathered});
    // Each head's key is joined to the one rotary key.
    out.elementwise({Role::positions, heads * attention.plain_dim + attention.rotary_dim, queries});
  }
  project_out(out, layer, heads * attention.v_dim, Input::kept, attention.bias);
}

void emit(Emitter& out, const Layer& layer, const CompressedAttention& attention) {
  const Indexer& indexer = attention.indexer;
  const Count heads = out.share(attention.heads), groups = out.share(attention.out_groups);
  const Count queries = heads * attention.head_dim;
  // Indexed layers pool over overlapping spans, which doubles the pooled projections.
  const Count pooled_dim = attention.ratio > 0 ? attention.head_dim + indexer.head_dim : 0;
  const Count pooled = pooled_dim * (indexer.heads > 0 ? 2 : 1);

  project_down(out, layer, attention.q_rank + attention.head_dim + 2 * pooled + indexer.heads,
               attention.q_rank + attention.head_dim, 0);
  project_in(
      out, layer,
      {Role::qkv, attention.q_rank, queries + indexer.heads * indexer.head_dim, Input::gathered});
  const Count sinks = heads;
  normalise(out, queries, sinks);
  rotate(out, (2 * heads + 1 + indexer.heads) * attention.rotary_dim);  // Results turn back.
  if (pooled > 0) {
    out.elementwise({Role::positions, 2 * pooled, ceil_div(pooled_dim, attention.ratio),
                     attention.ratio * activation_operations, 2 * pooled,
                     attention.ratio * pooled + pooled_dim});
  }
  out.write_cache(attention.head_dim);
  out.linear({.role = Role::out,
              .inputs = queries / groups,
              .outputs = attention.out_rank,
              .input = Input::kept,
              .wide = out.left_wide(layer.wide.mixer_out),
              .batch = groups});
  project_out(out, layer, groups * attention.out_rank, Input::local, false);
}

// Mamba makes its time step, B and C from the convolved channels, of which each rank has a part.
void select_from_channels(Emitter& out, const Recurrence& recurrence, Count channels) {
  const Count selected = recurrence.step_rank + 2 * recurrence.key_dim;
  out.linear({.role = Role::qkv, .inputs = channels, .outputs = selected, .wide = true});
  out.exchange(Role::tensor_exchange, CollectiveOp::all_reduce, out.bytes(out.tokens, selected),
               out.pass.sharding.tensor);
  out.linear({Role::qkv, recurrence.step_rank, channels, Input::local, true, true});
}

void emit(Emitter& out, const Layer& layer, const Recurrence& recurrence) {
  const Count heads = out.share(recurrence.heads), values = heads * recurrence.value_dim;
  const Count channels = convolved_channels(recurrence, out.pass.sharding.tensor.size);
  Count scalars = 0, vectors = 0;  // Projected for each token; and learned: decays, skips, norm.
  switch (recurrence.kind) {
    case Recurrence::Kind::mamba: vectors = heads * (recurrence.key_dim + 1); break;
    case Recurrence::Kind::mamba2:
      scalars = heads;
      vectors = 3 * heads + values;
      break;
    case Recurrence::Kind::gated_delta:
      scalars = 2 * heads;
      vectors = 2 * heads + recurrence.value_dim;
      break;
  }

  out.gather_tokens(out.model.hidden);
  project_in(
      out, layer,
      {Role::qkv, out.model.hidden, channels + values + scalars, Input::gathered, recurrence.bias});
  out.elementwise({Role::positions, channels, channels,
                   2 * recurrence.convolution + activation_operations, channels,
                   channels * (recurrence.convolution + (recurrence.convolution_bias ? 1 : 0))});
  if (recurrence.kind == Recurrence::Kind::mamba) select_from_channels(out, recurrence, channels);
  apply_gate(out, values, vectors);
  project_out(out, layer, values, Input::local, recurrence.bias);
}

}  // namespace

Count convolved_channels(const Recurrence& recurrence, Count ranks) {
  const Count values = ceil_div(recurrence.heads, ranks) * recurrence.value_dim;
  if (recurrence.kind == Recurrence::Kind::mamba) return values;
  return values + 2 * ceil_div(recurrence.groups, ranks) * recurrence.key_dim;
}

void emit_mixer(Emitter& out, const Layer& layer) {
  std::visit([&](const auto& mixer) { emit(out, layer, mixer); }, layer.mixer);
}

}  // namespace flopcast
