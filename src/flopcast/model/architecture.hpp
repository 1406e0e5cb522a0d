// A decoder-only language model as the shapes of its parts, whatever family it came from. It holds
// what costs time or memory, and nothing that only changes the numbers (rotary base, epsilons).
#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "flopcast/model/precision.hpp"

namespace flopcast {

// Which weights the norms of queries and keys have: none, one head's, or every head's own.
enum class QkNorm : std::uint8_t { none, weightless, shared, per_head };

// Softmax attention in which groups of query heads share a cached key and value.
struct GroupedAttention {
  Count heads = 1, kv_heads = 1, head_dim = 1;
  Count window = 0, chunk = 0;  // As in Attention.
  Count rotary_dim = 0;         // The part of each head that is rotated.
  bool causal = true;
  bool qkv_bias = false, out_bias = false;
  bool output_gate = false;      // The query projection also makes a gate for the result.
  bool keys_are_values = false;  // One projection makes both; both are still cached.
  bool borrows_cache = false;    // It reads an earlier layer's keys and values and makes none.
  bool sinks = false;            // A learned logit a head.
  QkNorm qk_norm = QkNorm::none;

  bool operator==(const GroupedAttention&) const = default;
};

// Scores every cached position cheaply and lets attention see only the best `top_k`.
struct Indexer {
  Count heads = 0, head_dim = 0, top_k = 0;  // With top_k but no heads, it reuses a selection.

  bool operator==(const Indexer&) const = default;
};

// Attention that caches one low-rank vector a token for all heads.
struct LatentAttention {
  Count heads = 1;
  Count q_rank = 0;  // 0: queries are not compressed.
  Count kv_rank = 1;
  Count plain_dim = 1, rotary_dim = 0, v_dim = 1;  // A head's query is plain_dim + rotary_dim.
  bool bias = false;
  Indexer indexer;

  bool operator==(const LatentAttention&) const = default;
};

// One shared key-value head over a short window, and over the whole past pooled `ratio` to one.
struct CompressedAttention {
  Count heads = 1, head_dim = 1, rotary_dim = 0, q_rank = 1;
  Count out_groups = 1, out_rank = 1;  // The output projection is low-rank, a group at a time.
  Count window = 1;
  Count ratio = 0;  // 0: the window alone.
  Indexer indexer;

  bool operator==(const CompressedAttention&) const = default;
};

// A layer whose memory is a fixed key_dim x value_dim state a head, behind a short convolution.
struct Recurrence {
  enum class Kind : std::uint8_t { mamba, mamba2, gated_delta };

  Kind kind = Kind::mamba2;
  Count heads = 1, key_dim = 1, value_dim = 1;
  Count groups = 1;  // Heads share this many keys and queries (B and C).
  Count convolution = 4, chunk = 1;
  Count step_rank = 0;  // Mamba's low-rank time step.
  bool bias = false, convolution_bias = false;

  bool operator==(const Recurrence&) const = default;
};

using Mixer = std::variant<std::monostate, GroupedAttention, LatentAttention, CompressedAttention,
                           Recurrence>;

struct Mlp {
  Count width = 0;  // 0: there is none.
  bool gated = true, bias = false;

  bool operator==(const Mlp&) const = default;
};

struct Experts {
  Count count = 0, top_k = 0;  // 0: the layer is dense.
  Mlp each;
  Count latent = 0;           // Above zero, the experts work in a space of this width.
  Count router_extras = 0;    // The router's parameters besides its matrix.
  bool gates_shared = false;  // A learned scalar weighs the shared expert.

  bool operator==(const Experts&) const = default;
};

// The matrices of a layer that a quantised checkpoint left in its base format.
struct WideParts {
  bool mixer_in = false, mixer_out = false, mlp = false, experts = false;

  bool operator==(const WideParts&) const = default;
};

struct Layer {
  Count count = 1;  // How often it stands in the model.
  Mixer mixer;
  Mlp mlp;  // Beside routed experts, this is the shared expert.
  Experts experts;
  bool parallel = false;  // The mixer and the MLP read one input and share one exchange.
  bool one_norm = false;  // In a parallel block, they also share its norm.
  bool norm_after_mixer = false, norm_after_mlp = false;
  bool norms_before = true;
  Count extra_norms = 0;    // Further norms of the hidden width, around the experts.
  Count side_input = 0;     // The width of the layer's own embedding, which it mixes in at its end.
  Count merged_inputs = 0;  // A prediction layer first projects this many hidden vectors to one.
  WideParts wide;

  bool operator==(const Layer&) const = default;
};

// An image encoder and its projection into the language model.
struct Tower {
  struct Projection {
    Count inputs = 1, outputs = 1;
    bool bias = true;
    Count pooled = 1;  // It runs once for this many patches.
  };

  Count hidden = 1, norm_vectors = 2;
  Layer layer;
  std::vector<Projection> projections;  // The patch embedding, then those after the layers.
  Count other_parameters = 0;           // Position tables and the norms outside the layers.
  Count patches = 1;                    // In one image of its usual size.
};

struct Architecture {
  std::string name;
  std::string family;  // The config's model_type.
  Count hidden = 1, vocabulary = 1;
  Count context_limit = 0;  // 0: none is stated.
  bool tied_embeddings = false, head_bias = false;
  Count norm_vectors = 1;  // Learned vectors in a norm: 1 for RMSNorm, 2 for LayerNorm.
  bool final_norm = true;
  Count learned_positions = 0;
  Count embedding_width = 0;   // Above zero, embeddings have this width and are projected.
  Count side_vocabulary = 0;   // Of the table that feeds Layer::side_input.
  Count residual_streams = 1;  // Hyper-connections keep several and mix them around each block.

  std::vector<Layer> layers;       // Each distinct layer once.
  std::vector<std::size_t> order;  // Indices into `layers`, first to last.
  // Multi-token prediction: in no count or size. Each also runs the embedding and the head again.
  std::vector<Layer> prediction_layers;
  std::optional<Tower> vision;
  Count audio_parameters = 0;  // Stored, never run.

  Precision checkpoint;            // The formats that it is published in.
  std::string quantisation;        // "fp8", "awq", ...; empty if there is none.
  std::vector<std::string> notes;  // What was assumed in reading it, for the user.
};

inline Count depth(const Architecture& model) { return static_cast<Count>(model.order.size()); }

// Puts `layer` after the last one.
void append_layer(Architecture& model, Layer layer);

// The most in any layer; 0 where the model has none.
Count routed_experts(const Architecture& model);
Count query_heads(const Architecture& model);
Count cache_heads(const Architecture& model);  // 1 for latent attention.

}  // namespace flopcast
