// A kernel's time and energy on one device, run alone with its operands in memory. What the host
// spends to issue it belongs to the timeline, and collectives to the fabric.
#pragma once

#include <memory>

#include "flopcast/catalog/calibration.hpp"
#include "flopcast/catalog/chip.hpp"
#include "flopcast/kernel/kernel.hpp"

namespace flopcast {

enum class Bound : std::uint8_t { matrix, vector, memory, latency, network };

std::string_view name(Bound bound);

struct KernelCost {
  Seconds time;
  Seconds compute, memory, latency;  // What each would take alone; they partly overlap.
  Bound bound = Bound::latency;
  Joules energy;  // Of the device, its idle power included.
};

class DeviceModel;

// Cheap to copy and safe to share between threads. The chip must outlive it.
class Device {
 public:
  // Without a kernel library's name, the kernels are those of the best current usual library.
  Device(const Chip& chip, const Calibration& calibration, std::string_view library = {});

  // Not for collectives.
  KernelCost cost(const Kernel& kernel) const;

  // The format that the arithmetic really runs in: fp8 on an A100 is bf16.
  Format arithmetic(Format wanted) const;

  const Chip& chip() const { return *chip_; }
  Bytes memory() const { return chip_->memory / static_cast<double>(chip_->devices); }
  Watts idle_power() const;

 private:
  const Chip* chip_;
  std::shared_ptr<const DeviceModel> model_;
};

}  // namespace flopcast
