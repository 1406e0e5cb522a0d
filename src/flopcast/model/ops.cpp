// How blocks are joined by norms, residuals and exchanges, and the model's two ends.
#include "flopcast/model/ops.hpp"

#include <algorithm>

#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

using Input = Linear::Input;

// A small matrix that every tensor rank holds whole and applies to its own tokens.
void replicated_linear(Emitter& out, Role role, Count inputs, Count outputs) {
  out.linear(
      {.role = role, .inputs = inputs, .outputs = outputs, .wide = true, .rows = out.own_tokens});
}

// Hyper-connections: learned weights for each token merge the residual streams into one input.
void merge_streams(Emitter& out, Count weights, Count scales) {
  const Count streams = out.model.residual_streams, all = streams * out.model.hidden;
  if (streams == 1) return;
  replicated_linear(out, Role::residual, all, weights);
  out.elementwise(
      {Role::residual, all, out.model.hidden, 2 * streams, 0, weights + scales, out.own_tokens});
}

// Serving engines add a block's result to the residual inside the norm that follows.
bool fuses_residual(const Emitter& out, const Layer& layer) {
  return !out.training() && layer.norms_before && out.model.residual_streams == 1;
}

void open_block(Emitter& out, const Layer& layer) {
  const Count streams = out.model.residual_streams;
  merge_streams(out, (2 + streams) * streams, 3);
  if (!layer.norms_before) return;
  out.hidden_norm();
  if (!fuses_residual(out, layer)) return;
  auto& norm = std::get<Stream>(out.ops.back().kernel);
  norm.bytes_read *= 2;
  norm.bytes_written *= 2;
}

void close_block(Emitter& out, const Layer& layer, bool norm_after) {
  if (norm_after) out.hidden_norm();
  if (fuses_residual(out, layer)) return;
  const Count streams = out.model.residual_streams, hidden = out.model.hidden;
  out.elementwise({.role = Role::residual,
                   .reads = (streams + 1) * hidden,
                   .writes = streams * hidden,
                   .operations = streams,
                   .rows = out.own_tokens});
}

// In a parallel block the mixer has gathered the input, and its partial result is still to reduce.
void emit_feed_forward(Emitter& out, const Layer& layer) {
  const Sharding& sharding = out.pass.sharding;
  const Count hidden = out.model.hidden;
  const bool routed = layer.experts.count > 0;
  const bool tensor_parallel =
      layer.parallel || layer.mlp.width > 0 || experts_share_tokens(sharding);

  if (tensor_parallel && !layer.parallel) out.gather_tokens(hidden);
  if (layer.mlp.width > 0) {
    emit_dense_mlp(out, layer, layer.one_norm ? Input::kept : Input::gathered);
  }
  if (routed) emit_experts(out, layer);
  for (Count norm = 0; norm < layer.extra_norms; ++norm) out.hidden_norm();
  if (tensor_parallel) {
    out.reduce_tokens(hidden);
  } else if (!sharding.sequence_parallel) {
    out.exchange(Role::tensor_exchange, CollectiveOp::all_gather, out.bytes(out.tokens, hidden),
                 sharding.tensor);
  }
}

void mix_in_side_input(Emitter& out, const Layer& layer) {
  const Count side = layer.side_input;
  replicated_linear(out, Role::residual, out.model.hidden, side);
  out.elementwise(
      {Role::activation, 2 * side, side, activation_operations, 2 * side, 0, out.own_tokens});
  replicated_linear(out, Role::residual, side, out.model.hidden);
  close_block(out, layer, true);
}

// A prediction layer joins the trunk's result to the next token's embedding, and has its own
// final norm.
void merge_inputs(Emitter& out, Count inputs) {
  for (Count norm = 0; norm <= inputs; ++norm) out.hidden_norm();
  out.gather_tokens(inputs * out.model.hidden);
  out.linear({.role = Role::qkv,
              .inputs = inputs * out.model.hidden,
              .outputs = out.share(out.model.hidden),
              .input = Input::gathered,
              .wide = true});
}

// Each rank holds a part of the vocabulary, so their rows are summed.
void look_up(Emitter& out, Count vocabulary, Count width) {
  out.ops.push_back({.role = Role::embedding,
                     .kernel = Gather{out.tokens, out.bytes(1, width)},
                     .parameters = product(out.share(vocabulary), width),
                     .output_bytes = out.bytes(out.tokens, width)});
  out.reduce_tokens(width);
}

Count token_width(const Architecture& model) {
  return model.embedding_width > 0 ? model.embedding_width : model.hidden;
}

// Cross-entropy reads the logits for their maximum and sum, and overwrites them with the gradient.
void emit_loss(Emitter& out, Count logits) {
  out.elementwise({Role::loss, 2 * logits, logits, activation_operations, logits});
  out.exchange(Role::tensor_exchange, CollectiveOp::all_reduce,
               bytes_of(3 * out.tokens, Format::fp32), out.pass.sharding.tensor);
}

// Sampling gathers the logits, widens them to fp32 and reads those again.
void emit_sampling(Emitter& out) {
  const Count logits = out.bytes(out.tokens, out.model.vocabulary);
  const Count elements = product(out.tokens, out.model.vocabulary);
  const Count widened = bytes_of(elements, Format::fp32);
  out.exchange(Role::tensor_exchange, CollectiveOp::all_gather, logits, out.pass.sharding.tensor);
  out.ops.push_back(
      {.role = Role::loss,
       .kernel = Stream{sum(logits, widened), widened, product(elements, activation_operations)},
       .output_bytes = widened});
}

bool splits_or_replicates(Count parts, Count ranks) {
  return parts % ranks == 0 || ranks % parts == 0;
}

bool can_split(std::monostate /*none*/, Count /*ranks*/) { return true; }
bool can_split(const GroupedAttention& mixer, Count ranks) {
  return mixer.heads % ranks == 0 && splits_or_replicates(mixer.kv_heads, ranks);
}
bool can_split(const LatentAttention& mixer, Count ranks) { return mixer.heads % ranks == 0; }
bool can_split(const CompressedAttention& mixer, Count ranks) {
  return mixer.heads % ranks == 0 && splits_or_replicates(mixer.out_groups, ranks);
}
bool can_split(const Recurrence& mixer, Count ranks) {
  return mixer.heads % ranks == 0 && splits_or_replicates(mixer.groups, ranks);
}

}  // namespace

Ops token_ops(const Architecture& model, const Layer& layer, const Pass& pass, Count tokens) {
  Emitter out(model, pass, tokens);
  if (layer.merged_inputs > 0) merge_inputs(out, layer.merged_inputs);
  if (!std::holds_alternative<std::monostate>(layer.mixer)) {
    open_block(out, layer);
    emit_mixer(out, layer);
    if (!layer.parallel) {
      out.reduce_tokens(model.hidden);
      close_block(out, layer, layer.norm_after_mixer);
    }
  }
  if (layer.mlp.width > 0 || layer.experts.count > 0) {
    if (!layer.one_norm) open_block(out, layer);
    emit_feed_forward(out, layer);
    close_block(out, layer, layer.norm_after_mlp);
  }
  if (layer.side_input > 0) mix_in_side_input(out, layer);
  return std::move(out.ops);
}

Ops embedding_ops(const Architecture& model, const Pass& pass, Count tokens) {
  Emitter out(model, pass, tokens);
  look_up(out, model.vocabulary, token_width(model));
  if (model.embedding_width > 0) {
    replicated_linear(out, Role::embedding, model.embedding_width, model.hidden);
  }
  if (model.learned_positions > 0) {
    out.elementwise({.role = Role::embedding,
                     .reads = 2 * model.hidden,
                     .writes = model.hidden,
                     .parameters = product(model.learned_positions, model.hidden),
                     .rows = out.own_tokens});
  }
  if (model.side_vocabulary > 0) {
    const Count side = model.layers.front().side_input, all = side * depth(model);
    look_up(out, model.side_vocabulary, all);
    replicated_linear(out, Role::embedding, model.hidden, all);
    out.elementwise({Role::norm, 2 * all, all, norm_operations, all, side, out.own_tokens});
  }
  return std::move(out.ops);
}

Ops head_ops(const Architecture& model, const Pass& pass, Count tokens) {
  Emitter out(model, pass, tokens);
  const Count width = token_width(model), logits = out.share(model.vocabulary);
  merge_streams(out, model.residual_streams, 1);
  if (model.final_norm) out.hidden_norm();
  if (model.embedding_width > 0) replicated_linear(out, Role::head, model.hidden, width);
  out.gather_tokens(width);
  out.linear({Role::head, width, logits, Input::gathered, model.head_bias, true});
  if (model.tied_embeddings) out.ops.back().parameters -= width * logits;
  if (out.training()) {
    emit_loss(out, logits);
  } else {
    emit_sampling(out);
  }
  return std::move(out.ops);
}

Ops vision_ops(const Architecture& model, const Pass& pass, Count images) {
  if (!model.vision) return {};
  const Tower& tower = *model.vision;
  const Architecture encoder{.hidden = tower.hidden, .norm_vectors = tower.norm_vectors};
  const Format base = pass.precision.base;
  const Pass whole{.phase = pass.phase, .precision = {base, base, base, base, base, base, base}};
  const Count patches = product(images, tower.patches);

  Emitter out(encoder, whole, patches);
  const auto project = [&](const Tower::Projection& projection) {
    out.linear({.role = Role::embedding,
                .inputs = projection.inputs,
                .outputs = projection.outputs,
                .bias = projection.bias,
                .rows = ceil_div(patches, projection.pooled)});
  };
  Ops layer = token_ops(encoder, tower.layer, whole, patches);
  const Ops mixing =
      mixing_ops(encoder, tower.layer, whole, {images, tower.patches, tower.patches});
  layer.insert(layer.end(), mixing.begin(), mixing.end());

  project(tower.projections.front());
  out.elementwise({Role::embedding, 2 * tower.hidden, tower.hidden, 1, 0, tower.other_parameters});
  for (Count copy = 0; copy < tower.layer.count; ++copy) {
    out.ops.insert(out.ops.end(), layer.begin(), layer.end());
  }
  std::for_each(tower.projections.begin() + 1, tower.projections.end(), project);
  return std::move(out.ops);
}

bool can_shard(const Architecture& model, const Sharding& sharding) {
  const Count ranks = sharding.tensor.size;
  return std::all_of(model.layers.begin(), model.layers.end(), [&](const Layer& layer) {
    return std::visit([&](const auto& mixer) { return can_split(mixer, ranks); }, layer.mixer) &&
           layer.mlp.width % ranks == 0 && layer.experts.count % sharding.expert.size == 0 &&
           layer.experts.each.width % sharding.expert_tensor.size == 0;
  });
}

}  // namespace flopcast
