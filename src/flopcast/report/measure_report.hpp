// Forecasts against what was measured on the user's own device.
#pragma once

#include "flopcast/core/units.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct MeasuredFunction {
  std::string name;
  Seconds measured, before, after;  // Forecast without and with the new calibration.
};

struct SustainedRun {
  std::string format;
  FlopRate rate;
  std::optional<double> watts, clock_mhz;
};

struct Measurement {
  std::string folder, chip;
  std::string options;  // That make another command use the fit.
  Value kernels;        // The rows of `calibrate`'s result.
  std::vector<MeasuredFunction> functions;
  std::vector<SustainedRun> sustained;
};

Document measure_report(const Measurement& measurement);

}  // namespace flopcast
