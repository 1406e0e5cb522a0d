#include "flopcast/device/device.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/device/model.hpp"

namespace flopcast {
namespace {

Format matrix_format(const Matmul& matmul) { return matmul.activations; }
Format matrix_format(const Attention& attention) { return attention.format; }
Format matrix_format(const Scan& scan) { return scan.format; }
Format matrix_format(const auto& /*kernel*/) { return Format::bf16; }

template <class Kind>
KernelCost price(const DeviceModel& model, const Kind& kernel) {
  const Work needed = work(kernel);
  if (needed.bytes_read + needed.bytes_written + needed.vector_operations == 0) return {};
  KernelCost cost = model.time(kernel, needed);
  const Resources& device = model.resources;
  cost.energy = model.power.energy(
      cost.time, {.matrix = Flops(needed.matrix_flops) / device.peak(matrix_format(kernel)),
                  .vector = Flops(needed.vector_operations) / device.vector_rate,
                  .memory = traffic(needed) / device.bandwidth});
  return cost;
}

KernelCost price(const DeviceModel& /*model*/, const Collective& /*collective*/) {
  throw InternalError("collectives are priced by the fabric");
}

}  // namespace

std::string_view name(Bound bound) {
  constexpr std::array names{"matrix", "vector", "memory", "latency", "network"};
  return names[static_cast<std::size_t>(bound)];
}

Device::Device(const Chip& chip, const Calibration& calibration, std::string_view library)
    : chip_(&chip), model_(device_model(chip, calibration, library)) {}

KernelCost Device::cost(const Kernel& kernel) const {
  return std::visit([&](const auto& kind) { return price(*model_, kind); }, kernel);
}

Format Device::arithmetic(Format wanted) const { return model_->resources.arithmetic(wanted); }

Watts Device::idle_power() const { return model_->power.idle(); }

}  // namespace flopcast
