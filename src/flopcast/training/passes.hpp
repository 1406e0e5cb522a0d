// One micro-batch through the model on one device, as priced kernels. The model gives the forward
// ops; the backward pass, adapters and recomputation are derived here. Nothing in it is fitted end
// to end or depends on the stack, so a search prices it once for a chip and a sharding.
#pragma once

#include <array>
#include <map>
#include <vector>

#include "flopcast/model/ops.hpp"
#include "flopcast/timeline/machine.hpp"
#include "flopcast/training/stack.hpp"

namespace flopcast::training {

// A value for each member of an enumeration.
template <class Key, class T, std::size_t size>
struct By : std::array<T, size> {
  T& operator[](Key key) { return this->data()[static_cast<std::size_t>(key)]; }
  const T& operator[](Key key) const { return this->data()[static_cast<std::size_t>(key)]; }
};

// Kinds of work that a stack does with different skill.
enum class Effort : std::uint8_t {
  matmul,
  narrow_matmul,  // In fp8 or fp4.
  experts,
  attention,
  narrow_attention,  // Kernels are tuned for heads of 128.
  wide_attention,
  streaming,
  casts,
  weight_passes,  // Over the weights of a micro-batch: copies, casts and adding up gradients.
  routing,        // All that surrounds the experts' matmuls.
  tensor_exchange,
  remote_tensor_exchange,  // Past the scale-up domain, where no library overlaps it.
  context_exchange,
  expert_exchange,
};
inline constexpr std::size_t effort_count = 14;

struct Tally {
  By<Effort, Seconds, effort_count> time{};
  Joules energy;  // Of the kernels that compute.
  double kernels = 0, expert_matmuls = 0;

  void add(const Tally& other, double times = 1) {
    for (std::size_t i = 0; i < effort_count; ++i) time.at(i) += times * other.time.at(i);
    energy += times * other.energy;
    kernels += times * other.kernels;
    expert_matmuls += times * other.expert_matmuls;
  }
};

// Where work is tallied: the forward pass by the tensor that it makes, and the backward pass.
// Glue is the norms and other elementwise work, whose results no stack keeps by name.
enum class Slot : std::uint8_t {
  glue,
  qkv,
  context,
  out,
  mlp_in,
  mlp_out,
  unused_out,  // No gradient needs these two results.
  unused_mlp_out,
  backward,
};
inline constexpr std::size_t slot_count = 9;

// One collective, and how often each slot runs it.
struct Exchange {
  Collective collective;
  Effort effort;
  Count copies = 1;  // Of each token, bound for different experts.
  By<Slot, double, slot_count> times{};
};

// Some layers, or one end of the model, summed. Parameters are this device's before any data
// sharding; activations are one micro-batch's.
struct Section {
  By<Slot, Tally, slot_count> work{};
  std::vector<Exchange> exchanges;  // Not in `work` until `connected`.
  By<Tensor, Bytes, all_tensors.size()> sizes{};
  Bytes kept, scores;  // Without recomputation; the scores of unfused attention are among them.
  double dense_parameters = 0, routed_parameters = 0, adapter_parameters = 0;

  double parameters() const { return dense_parameters + routed_parameters; }
};

struct Passes {
  Section layers, embedding, head;
  Count depth = 1;  // Prediction layers included.
  double logits = 0;
  double largest_layer_parameters = 0;
  Bytes largest_layer_kept, boundary;  // What one pipeline stage hands to the next.
  Format precision = Format::bf16;
};

// Whether the model divides as the layout's tp, cp and ep ask.
bool divides(const Job& job, const Layout& layout);

// How the model is asked for its forward ops, with the layers' matmuls in `format`.
Pass pass_of(const Job& job, const Layout& layout, Format format);

// Priced passes for one job on one chip, shared by its stacks and clusters. Not for threads.
class PassesCache {
 public:
  PassesCache(const Job& job, const Device& device) : job_(job), device_(device) {}

  // Reads only the layout's tp, cp, ep and micro-batch.
  const Passes& of(const Layout& layout);

  // Shardings have most of their matmuls in common.
  KernelCost cost(const Kernel& kernel);

  const Chip& chip() const { return device_.chip(); }

 private:
  const Job& job_;
  const Device& device_;
  std::map<std::array<Count, 4>, Passes> passes_;
  std::map<std::array<Count, 6>, KernelCost> matmuls_;
};

// With the exchanges inside the layers priced on a cluster.
Passes connected(const Passes& passes, const Machine& machine, const Stack& stack);

}  // namespace flopcast::training
