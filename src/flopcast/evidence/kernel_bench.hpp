// What the kernel tables share. A kernel is measured in a loop, which differs from a real program:
// each replay has a cost of its own, and operands that are used again stay on chip. That is
// modelled here, so that the device's parameters stand for a kernel whose operands are in memory.
#pragma once

#include "flopcast/device/model.hpp"
#include "flopcast/evidence/table_kind.hpp"

namespace flopcast {

struct LoopFit {
  double replay_us, cache_share, prefetched_share;
};

// One device under one set of parameter values.
struct Bench {
  std::shared_ptr<const DeviceModel> model;
  LoopFit loop;

  // `from_memory` is the share of the kernel's traffic that is not served on chip.
  template <class Kind>
  Seconds time(const Kind& kernel, double from_memory = 1) const {
    Work moved = work(kernel);
    moved.bytes_read = static_cast<Count>(from_memory * real(moved.bytes_read));
    moved.bytes_written = static_cast<Count>(from_memory * real(moved.bytes_written));
    return model->time(kernel, moved).time;
  }
};

// The columns that every kernel table has: chip, library and options. The kernel runs on one
// device.
class KernelRow {
 public:
  KernelRow(const Row& row, const Setting& setting);

  const Chip& chip() const { return *chip_; }
  const std::string& library() const { return library_; }
  bool has(std::string_view option) const;

  // Inference engines' GPU kernels are timed by replaying a CUDA graph.
  bool replayed() const;

  // Of one replay, if there is one.
  Seconds replay(const Bench& bench) const;

  // The share of a loop's traffic that comes from memory, when it touches `footprint` in all.
  double from_memory(const Bench& bench, Bytes footprint) const;

  using Timing = std::function<Seconds(const KernelRow&, const Bench&, Trial&)>;

  // The case of a row whose time is that of `kernel` and of lighter ones around it.
  Case timed(const Kernel& kernel, Timing timing) const;

 private:
  const Chip* chip_;
  std::string library_;
  std::vector<std::string> options_;
};

// A cell's number format; `otherwise` if it is empty.
Format format_in(const Row& row, std::string_view column, Format otherwise = Format::bf16);

// Of activations and weights, from the dtype column: "int8w" is int8 weights and bf16 arithmetic.
std::pair<Format, Format> operand_formats(const Row& row);

}  // namespace flopcast
