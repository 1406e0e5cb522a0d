// Dense MLPs, and routed experts with the exchanges that bring them their tokens.
#include <algorithm>
#include <cmath>

#include "flopcast/kernel/experts.hpp"
#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

void route(Emitter& out, const Layer& layer, Count tokens) {
  const Experts& experts = layer.experts;
  out.linear({.role = Role::router,
              .inputs = out.model.hidden,
              .outputs = experts.count + (experts.gates_shared ? 1 : 0),
              .input = layer.mlp.width > 0 ? Linear::Input::kept : Linear::Input::gathered,
              .wide = true,
              .rows = tokens});
  const Count scores = product(tokens, experts.count);
  const Count choices = product(tokens, experts.top_k, 8);  // An index and a weight.
  out.ops.push_back({.role = Role::router,
                     .kernel = Stream{out.bytes(tokens, experts.count), choices,
                                      product(scores, activation_operations + experts.top_k)},
                     .parameters = experts.router_extras,
                     .output_bytes = choices,
                     .kept_bytes = sum(bytes_of(scores, Format::fp32), choices)});
}

ExpertLayer expert_layer(const Emitter& out, const Layer& layer, Count tokens, Count hidden) {
  const Sharding& sharding = out.pass.sharding;
  const Precision& precision = out.pass.precision;
  const bool wide = out.left_wide(layer.wide.experts);
  return {.tokens = tokens,
          .hidden = hidden,
          .width = ceil_div(layer.experts.each.width, sharding.expert_tensor.size),
          .experts = layer.experts.count,
          .top_k = layer.experts.top_k,
          .expert_ranks = sharding.expert.size,
          .gated = layer.experts.each.gated,
          .skew = out.pass.routing_skew,
          .capacity_factor = out.pass.capacity_factor,
          .activations = wide ? precision.base : precision.expert_activations,
          .weights = wide ? precision.base : precision.expert_weights,
          .scaling = wide ? Scaling::tensor : precision.scaling};
}

Op expert_matmul(const Emitter& out, Role role, const Matmul& matmul, Count held, bool bias) {
  const Count rows = product(matmul.batch, matmul.m);
  return {.role = role,
          .kernel = matmul,
          .routed = true,
          .parameters = product(held, matmul.n, matmul.k + (bias ? 1 : 0)),
          .output_bytes = out.bytes(rows, matmul.n),
          .kept_bytes = bytes_of(product(rows, matmul.k), matmul.activations)};
}

Op permutation(const Gather& gather) {
  return {Role::permute, gather, true, 0, product(gather.rows, gather.row_bytes)};
}

}  // namespace

bool experts_share_tokens(const Sharding& sharding) {
  return !sharding.exchanges_tokens ||
         (sharding.expert.size == 1 && sharding.expert_tensor.size == sharding.tensor.size);
}

void emit_dense_mlp(Emitter& out, const Layer& layer, Linear::Input input) {
  const Mlp& mlp = layer.mlp;
  const Count width = out.share(mlp.width), inner = mlp.gated ? 2 * width : width;
  const bool wide = out.left_wide(layer.wide.mlp);
  out.linear({Role::mlp_in, out.model.hidden, inner, input, mlp.bias, wide});
  out.elementwise({Role::activation, inner, width, activation_operations, inner});
  out.linear({Role::mlp_out, width, out.model.hidden, Linear::Input::local, mlp.bias, wide});
}

void emit_experts(Emitter& out, const Layer& layer) {
  const Experts& experts = layer.experts;
  const Sharding& sharding = out.pass.sharding;
  const bool exchanges = !experts_share_tokens(sharding);
  const Count own = exchanges ? out.share(out.tokens) : out.tokens;
  const Count senders = exchanges ? sharding.expert.size * sharding.expert_tensor.size : 1;
  const Count hidden = experts.latent > 0 ? experts.latent : out.model.hidden;
  const ExpertLayer shape = expert_layer(out, layer, product(own, senders), hidden);
  const ExpertKernels kernels = expand(shape);

  const double padding = std::max(1.0, out.pass.capacity_factor);
  const Count copies = std::llround(padding * static_cast<double>(product(own, experts.top_k)));
  const Count returned = out.bytes(copies, hidden);
  // Serving engines narrow tokens before sending them; training stacks send them as they are.
  const Count sent = out.training() ? returned : bytes_of(copies * hidden, shape.activations);
  const auto exchange = [&](CollectiveOp op, Count bytes, Axis axis) {
    if (exchanges) out.exchange(Role::expert_exchange, op, bytes, axis);
  };
  const auto change_width = [&](Role role, Count from, Count to) {
    if (experts.latent == 0) return;
    out.linear({.role = role,
                .inputs = from,
                .outputs = to,
                .bias = layer.mlp.bias,
                .wide = out.left_wide(layer.wide.mlp),
                .rows = own});
  };
  const Count held = ceil_div(experts.count, sharding.expert.size);
  const Axis split = sharding.expert_tensor;

  route(out, layer, own);
  change_width(Role::mlp_in, out.model.hidden, hidden);
  out.ops.push_back(permutation(kernels.dispatch));
  exchange(CollectiveOp::all_to_all, sent, sharding.expert);
  exchange(CollectiveOp::all_gather, product(sent, split.size), split);
  out.ops.push_back(expert_matmul(out, Role::mlp_in, kernels.up, held, experts.each.bias));
  out.ops.push_back({Role::activation, kernels.activation, true, 0,
                     kernels.activation.bytes_written, kernels.activation.bytes_read});
  out.ops.push_back(expert_matmul(out, Role::mlp_out, kernels.down, held, experts.each.bias));
  exchange(CollectiveOp::reduce_scatter, product(returned, split.size), split);
  exchange(CollectiveOp::all_to_all, returned, sharding.expert);
  out.ops.push_back(permutation(kernels.combine));
  change_width(Role::mlp_out, hidden, out.model.hidden);
}

}  // namespace flopcast
