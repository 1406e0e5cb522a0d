// How one training step is spread over devices, and which activations it keeps.
#pragma once

#include <array>
#include <initializer_list>
#include <optional>
#include <string>
#include <vector>

#include "flopcast/core/count.hpp"

namespace flopcast::training {

// The results inside a layer that a stack can keep by name.
enum class Tensor : std::uint8_t { input, qkv, context, out, mlp_in, mlp_out };
inline constexpr std::array all_tensors{Tensor::input, Tensor::qkv,    Tensor::context,
                                        Tensor::out,   Tensor::mlp_in, Tensor::mlp_out};

class Tensors {
 public:
  constexpr Tensors(std::initializer_list<Tensor> tensors = {}) {
    for (const Tensor tensor : tensors) add(tensor);
  }
  constexpr void add(Tensor tensor) { bits_ |= 1U << static_cast<unsigned>(tensor); }
  constexpr bool has(Tensor tensor) const { return (bits_ >> static_cast<unsigned>(tensor)) & 1U; }
  constexpr bool empty() const { return bits_ == 0; }
  bool operator==(const Tensors&) const = default;

 private:
  unsigned bits_ = 0;
};

// A recomputing layer keeps its input and the named tensors, and makes the rest again in the
// backward pass. The other layers keep everything.
struct Recompute {
  double share_of_layers = 0;
  Tensors saved, offloaded;     // On the device; on the host.
  bool attention_only = false;  // Everything is kept but the attention's scores and result.

  bool operator==(const Recompute&) const = default;
};

// dp x fsdp x tp x cp x pp is the number of devices, and neighbours differ in tp, then cp, fsdp, dp
// and pp. The expert ranks are carved out of one pipeline stage's devices.
struct Layout {
  Count dp = 1, fsdp = 1, tp = 1, cp = 1, pp = 1;
  Count ep = 1;
  Count vp = 1;  // Interleaved chunks of layers on each pipeline stage.
  Count micro_batch = 1;
  Recompute recompute;
  bool offloads_optimizer = false;

  Count data_ranks() const { return dp * fsdp; }
  Count stage_devices() const { return dp * fsdp * tp * cp; }
  Count micro_batches(Count global_batch) const {
    return ceil_div(global_batch, data_ranks() * micro_batch);
  }
  bool operator==(const Layout&) const = default;
};

// The parts of a layout that the user has fixed.
struct Pins {
  std::optional<Count> dp, fsdp, tp, cp, pp, ep, vp, micro_batch;
  std::vector<Recompute> recompute;  // To choose among; empty for the stack's own.
  bool offloads_optimizer = false;
};

// "q k v out": any of q, k and v stands for all three.
Tensors parse_tensors(std::string_view text);

// "none", "selective",  "full", "25%" of the layers, or
// "save=qkv,out" and "offload=input,qkv", joined by "+". `name` writes the same.
Recompute parse_recompute(std::string_view text);
std::string name(const Recompute& recompute);

// "dp4 tp8 pp4x5 mb1"
std::string describe(const Layout& layout);

}  // namespace flopcast::training
