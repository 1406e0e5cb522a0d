#include "flopcast/kernel/kernel.hpp"

#include <algorithm>

namespace flopcast {
namespace {

constexpr Count softmax_operations = 5;  // Scale, maximum, subtract, exponential, sum.

Count triangle(Count n) { return product(n, n + 1) / 2; }

// Pairs that the first n positions of a causal sequence attend.
Count causal_pairs(Count n, const Attention& mask) {
  if (mask.chunk > 0) {
    return sum(product(n / mask.chunk, triangle(mask.chunk)), triangle(n % mask.chunk));
  }
  if (mask.window == 0 || n <= mask.window) return triangle(n);
  return sum(triangle(mask.window), product(n - mask.window, mask.window));
}

}  // namespace

Count attended_pairs(const Attention& a) {
  if (a.causal && a.q_len <= a.kv_len) {
    return causal_pairs(a.kv_len, a) - causal_pairs(a.kv_len - a.q_len, a);
  }
  const Count reach = std::max(a.window, a.chunk);
  return product(a.q_len, reach > 0 ? std::min(reach, a.kv_len) : a.kv_len);
}

Count visible_keys(const Attention& a) {
  if (a.q_len >= a.kv_len) return a.kv_len;
  if (a.chunk > 0) return a.q_len + (a.kv_len - a.q_len) % a.chunk;
  return a.window > 0 ? std::min(a.kv_len, a.window + a.q_len - 1) : a.kv_len;
}

Work work(const Matmul& m) {
  const Format input = m.quantises_input ? Format::bf16 : m.activations;
  return {
      .matrix_flops = product(2, m.batch, m.m, m.n, m.k),
      .bytes_read = sum(bytes_of(product(m.batch, m.m, m.k) / m.window, input),
                        bytes_of(product(m.batch, m.groups, m.k, m.n), m.weights), m.fused_bytes),
      .bytes_written = bytes_of(product(m.batch, m.m, m.n), m.output)};
}

Work work(const Attention& a) {
  const Count pairs = product(a.batch, a.heads, attended_pairs(a));
  const Count queries = product(a.batch, a.heads, a.q_len);
  const Count cached_width = a.qk_dim + (a.values_in_keys ? 0 : a.v_dim);
  const Count q = bytes_of(product(queries, a.qk_dim), a.format);
  const Count out = bytes_of(product(queries, a.v_dim), a.format);
  const Count kv =
      bytes_of(product(a.batch, a.kv_heads, visible_keys(a), cached_width), a.kv_format);
  const Count flops = product(2, pairs, a.qk_dim + a.v_dim);
  const Count softmax = product(pairs, softmax_operations);
  if (!a.backward) return {flops, softmax, sum(q, kv), out};
  return {product(2, flops), softmax, sum(q, kv, out, out), sum(q, kv)};
}

Work work(const Scan& s) {
  const Count heads = product(s.batch, s.heads), steps = product(heads, s.length);
  const Count state = product(s.key_dim, s.value_dim), passes = s.backward ? 2 : 1;
  const Count chunk = std::min(s.chunk, s.length);
  // Chunks pass their states through memory; a sequential scan keeps its own on chip.
  const Count states = product(heads, chunk > 1 ? ceil_div(s.length, chunk) : 1);
  const Count state_bytes = bytes_of(product(states, state), s.state_format);
  const Count values = bytes_of(product(steps, s.value_dim), s.format);
  Work result{.bytes_read = product(passes, sum(values, values, state_bytes)),
              .bytes_written = product(passes, sum(values, state_bytes))};
  if (chunk == 1) {
    result.vector_operations = product(passes, steps, state, 5);  // Decay, update, read out.
  } else {
    result.matrix_flops = product(passes, steps, sum(4 * state, chunk * (s.key_dim + s.value_dim)));
    result.vector_operations =
        product(passes, sum(product(steps, chunk), product(2, states, state)));
  }
  return result;
}

Work work(const Stream& s) { return {0, s.operations, s.bytes_read, s.bytes_written}; }

Work work(const Gather& g) {
  const Count bytes = product(g.rows, g.row_bytes);
  return {.bytes_read = bytes, .bytes_written = bytes};
}

Work work(const Collective& c) { return {.bytes_read = c.bytes, .bytes_written = c.bytes}; }

Work work(const Kernel& kernel) {
  return std::visit([](const auto& kind) { return work(kind); }, kernel);
}

}  // namespace flopcast
