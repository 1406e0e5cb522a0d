// The narrow waist: every workload becomes kernels, and every chip prices them. A kernel is one
// device's share of an operation. It knows its work, never its time.
#pragma once

#include <variant>

#include "flopcast/core/count.hpp"
#include "flopcast/core/format.hpp"

namespace flopcast {

// How a narrow format is scaled. Block scales are applied inside the inner loop, which costs time.
enum class Scaling : std::uint8_t { tensor, block };

// C[m,n] = A[m,k] B[k,n], `batch` times; m counts the tokens and B is the weights.
struct Matmul {
  Count batch = 1, m = 1, n = 1, k = 1;
  Format activations = Format::bf16;  // Of A and of the arithmetic; narrower weights are widened.
  Format weights = Format::bf16;
  Format output = Format::bf16;
  Scaling scaling = Scaling::tensor;
  bool quantises_input = false;  // A arrives in 16 bits and is narrowed first.
  Count groups = 1;              // Experts: the m rows are shared among this many B matrices.
  Count window = 1;              // Convolution: each input element stands this often in A.
  Count fused_bytes = 0;         // Other operands and results of elementwise work fused into it.
  bool routed = false;           // An expert layer's, even if a single expert has all the rows.
};

// Fused softmax attention. The q_len queries are the last of the kv_len positions.
struct Attention {
  Count batch = 1, q_len = 1, kv_len = 1;
  Count heads = 1, kv_heads = 1;
  Count qk_dim = 128, v_dim = 128;
  bool causal = true;
  Count window = 0;  // A query sees at most this many keys (sliding or selected); 0 is all.
  Count chunk = 0;   // A query sees only its own chunk of this many positions; 0 is all.
  Format format = Format::bf16, kv_format = Format::bf16;
  bool values_in_keys = false;  // Latent attention: the values are a part of the cached keys.
  bool paged = false;           // A serving engine's ragged kernel over a paged cache.
  bool backward = false;
};

// A recurrence with a key_dim x value_dim state a head: state-space layers and linear attention.
struct Scan {
  Count batch = 1, length = 1, heads = 1, key_dim = 1, value_dim = 1;
  Count chunk = 1;  // Positions taken together as matmuls; 1 is a purely sequential scan.
  Format format = Format::bf16, state_format = Format::fp32;
  bool backward = false;
};

// One pass over memory: elementwise work, norms, reductions, optimizer updates.
struct Stream {
  Count bytes_read = 0, bytes_written = 0;
  Count operations = 0;  // On the vector units.
};

// Rows moved by index: embeddings, expert dispatch.
struct Gather {
  Count rows = 0, row_bytes = 0;
  bool scatter = false;
};

enum class CollectiveOp : std::uint8_t { all_reduce, all_gather, reduce_scatter, all_to_all, send };

// Devices are numbered so that neighbours share a chip, then a host, then a scale-up domain or
// slice. A group is `ranks` devices `stride` apart, and all such groups communicate at once.
struct Collective {
  CollectiveOp op = CollectiveOp::all_reduce;
  Count bytes = 0;  // The full, unsharded buffer; for all_to_all and send, what one rank holds.
  Count ranks = 1;
  Count stride = 1;
};

using Kernel = std::variant<Matmul, Attention, Scan, Stream, Gather, Collective>;

// The least that any implementation does: masked pairs and padding are not work.
struct Work {
  Count matrix_flops = 0;  // A multiply-add is two.
  Count vector_operations = 0;
  Count bytes_read = 0, bytes_written = 0;
};

Work work(const Matmul& matmul);
Work work(const Attention& attention);
Work work(const Scan& scan);
Work work(const Stream& stream);
Work work(const Gather& gather);
Work work(const Collective& collective);
Work work(const Kernel& kernel);

// Query-key pairs that the mask leaves, and keys that any query sees, for one head of one sequence.
Count attended_pairs(const Attention& attention);
Count visible_keys(const Attention& attention);

}  // namespace flopcast
