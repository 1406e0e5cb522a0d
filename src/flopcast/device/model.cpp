#include "flopcast/device/model.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/device/cpu.hpp"
#include "flopcast/device/gpu.hpp"
#include "flopcast/device/tpu.hpp"

namespace flopcast {

std::shared_ptr<const DeviceModel> device_model(const Chip& chip, const Calibration& calibration,
                                                std::string_view library) {
  switch (chip.kind) {
    case ChipKind::tpu: return std::make_shared<TpuModel>(chip, calibration, library);
    case ChipKind::gpu: return std::make_shared<GpuModel>(chip, calibration);
    case ChipKind::cpu: return std::make_shared<CpuModel>(chip, calibration);
  }
  throw InternalError("a chip is a TPU, a GPU or a CPU");
}

std::vector<FitScope> parameters_read(const Chip& chip, const Kernel& kernel,
                                      std::string_view library) {
  switch (chip.kind) {
    case ChipKind::tpu: return tpu_parameters(chip, kernel, library);
    case ChipKind::gpu: return gpu_parameters(chip, kernel);
    case ChipKind::cpu: return {cpu_parameters(chip)};
  }
  throw InternalError("a chip is a TPU, a GPU or a CPU");
}

}  // namespace flopcast
