// A step's kernels on one device, priced alone and summed by what they do. They are priced on a
// grid of sizes, when first needed, and interpolated between. How an engine runs them is left out.
#pragma once

#include <array>
#include <vector>

#include "flopcast/serving/replica.hpp"
#include "flopcast/timeline/machine.hpp"

namespace flopcast {

enum class Part : std::uint8_t {
  weight_reads,  // Dense matmuls, as far as memory would bound them on the datasheet ...
  matmuls,       // ... and as far as arithmetic would.
  expert_reads,
  expert_matmuls,
  permutes,
  decode_attention,
  prompt_attention,
  recurrence,
  passes,  // Norms, activations and other elementwise work.
  sampling,
  starts,  // The time that does not grow with a kernel's size, and quantising its input.
  attention_starts,
  exchange_starts,
  exchanges,

  // At the datasheet's rates: the weight reads, the expert reads, the decode attention, and the
  // expert matmuls with the prompt attention.
  weight_floor,
  expert_floor,
  cache_floor,
  arithmetic_floor,
  matrix_busy,  // See Activity.
  vector_busy,
  memory_busy,

  kernels,  // A count; all the others are seconds.
};

struct StepWork {
  std::array<double, static_cast<std::size_t>(Part::kernels) + 1> amounts{};

  double& operator[](Part part) { return amounts[static_cast<std::size_t>(part)]; }
  double operator[](Part part) const { return amounts[static_cast<std::size_t>(part)]; }
  void add(const StepWork& other, double times) {
    const auto addend = other.amounts;
    for (std::size_t i = 0; i < amounts.size(); ++i) amounts[i] += times * addend[i];
  }
};

// The sizes that a step is really run at: those of its graph, or of its compiled bucket.
double padded_tokens(const Engine& engine, const EngineStep& step, double tokens);
bool is_graph(const Engine& engine, const EngineStep& step);

// Not safe to share between threads. The model must outlive it.
class StepKernels {
 public:
  StepKernels(const Architecture& model, const Replica& replica, const Calibration& calibration,
              double routing_skew);

  StepWork work(const EngineStep& step);
  const Machine& machine() const { return machine_; }

 private:
  enum class Table : std::uint8_t {
    decode_tokens,
    prompt_tokens,
    routed_tokens,
    head,
    decode_mixing,
    prompt_mixing
  };

  void add_line(StepWork& total, Table table, double size, double times = 1);
  void add_plane(StepWork& total, Table table, double size, double length);
  void add_experts(StepWork& total, const EngineStep& step, double padded);
  const StepWork& node(Table table, std::size_t slot, Count size, Count length);
  StepWork price(Table table, Count size, Count length) const;
  void add_ops(StepWork& total, Ops ops, double copies, Table table) const;

  const Architecture* model_;
  Replica replica_;
  Pass pass_;
  Machine machine_;
  bool has_experts_;
  std::array<std::vector<std::uint16_t>, 6> slots_;  // Into `nodes_`; 0 until it is priced.
  std::vector<StepWork> nodes_;
  std::shared_ptr<const Architecture> draft_model_;
  std::unique_ptr<StepKernels> draft_;
};

}  // namespace flopcast
