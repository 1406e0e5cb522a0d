#include "flopcast/model/emitter.hpp"

namespace flopcast {
namespace {

constexpr std::size_t usual_ops_in_layer = 32;

}  // namespace

Emitter::Emitter(const Architecture& model, const Pass& pass, Count tokens)
    : model(model),
      pass(pass),
      tokens(tokens),
      own_tokens(pass.sharding.sequence_parallel ? share(tokens) : tokens) {
  ops.reserve(usual_ops_in_layer);
}

Count Emitter::bytes(Count rows, Count width) const {
  return bytes_of(product(rows, width), pass.precision.base);
}

void Emitter::linear(const Linear& linear) {
  const Precision& precision = pass.precision;
  const Format activations = linear.wide ? precision.base : precision.activations;
  const bool narrowed = bits(activations) < 16;
  const Count rows = linear.rows > 0 ? linear.rows : tokens;
  const Count outputs = product(linear.batch, linear.outputs);

  Count kept_rows = rows;
  if (linear.input == Linear::Input::gathered) kept_rows = own_tokens;
  if (linear.input == Linear::Input::kept && !narrowed) kept_rows = 0;

  ops.push_back(
      {.role = linear.role,
       .kernel = Matmul{.batch = linear.batch,
                        .m = rows,
                        .n = linear.outputs,
                        .k = linear.inputs,
                        .activations = activations,
                        .weights = linear.wide ? precision.base : precision.weights,
                        .output = precision.base,
                        .scaling = linear.wide ? Scaling::tensor : precision.scaling,
                        .quantises_input = narrowed},
       .parameters = product(outputs, linear.inputs + (linear.bias ? 1 : 0)),
       .output_bytes = bytes(rows, outputs),
       .kept_bytes = bytes_of(product(kept_rows, linear.batch, linear.inputs), activations)});
}

void Emitter::elementwise(const Elementwise& work) {
  const Count rows = work.rows > 0 ? work.rows : tokens;
  const Count written = bytes(rows, work.writes);
  ops.push_back({.role = work.role,
                 .kernel = Stream{bytes(rows, work.reads), written,
                                  product(rows, work.writes, work.operations)},
                 .parameters = work.parameters,
                 .output_bytes = written,
                 .kept_bytes = bytes(rows, work.keeps)});
}

void Emitter::exchange(Role role, CollectiveOp op, Count buffer_bytes, Axis axis) {
  if (axis.size == 1) return;
  const bool scatters = op == CollectiveOp::reduce_scatter;
  ops.push_back({.role = role,
                 .kernel = Collective{op, buffer_bytes, axis.size, axis.stride},
                 .routed = role == Role::expert_exchange,
                 .output_bytes = scatters ? ceil_div(buffer_bytes, axis.size) : buffer_bytes});
}

void Emitter::write_cache(Count width) {
  if (training()) return;
  const Count elements = product(tokens, width);
  ops.push_back(
      {.role = Role::positions,
       .kernel = Stream{bytes(tokens, width), bytes_of(elements, pass.precision.cache), elements}});
}

void Emitter::hidden_norm() {
  elementwise({.role = Role::norm,
               .reads = model.hidden,
               .writes = model.hidden,
               .operations = norm_operations,
               .keeps = model.hidden,
               .parameters = model.hidden * model.norm_vectors,
               .rows = own_tokens});
}

void Emitter::gather_tokens(Count width) {
  if (!pass.sharding.sequence_parallel) return;
  exchange(Role::tensor_exchange, CollectiveOp::all_gather, bytes(tokens, width),
           pass.sharding.tensor);
}

void Emitter::reduce_tokens(Count width) {
  const bool scatters = pass.sharding.sequence_parallel;
  exchange(Role::tensor_exchange,
           scatters ? CollectiveOp::reduce_scatter : CollectiveOp::all_reduce, bytes(tokens, width),
           pass.sharding.tensor);
}

}  // namespace flopcast
