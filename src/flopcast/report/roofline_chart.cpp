#include "flopcast/report/roofline_chart.hpp"

#include <algorithm>

#include "flopcast/core/show.hpp"

namespace flopcast {

Chart roofline_chart(const Roofline& roofline) {
  const Chip& chip = *roofline.chip;
  const Bandwidth bandwidth = chip.memory_bandwidth / static_cast<double>(chip.devices);
  Chart chart{.kind = Chart::Kind::roofline,
              .title = (chip.devices > 1 ? "Roofline on one device of " : "Roofline on ") + chip.id,
              .x_label = "operations for each byte moved",
              .y_label = "TFLOP/s",
              .log_x = true,
              .log_y = true,
              .series = {{"roof"}}};
  const double ridge = roofline.peak.value() / bandwidth.value();
  double least = 1, most = 4 * ridge;
  for (const auto& [phase, kernels] : roofline.phases) {
    Chart::Series& series = chart.series.emplace_back(phase, std::string(name(chip.kind)));
    for (const auto& [kernel, done, time] : kernels) {
      const Flops operations(done.matrix_flops > 0 ? done.matrix_flops : done.vector_operations);
      const Bytes moved = Bytes(done.bytes_read) + Bytes(done.bytes_written);
      if (operations <= Flops{} || moved <= Bytes{}) continue;
      const double intensity = operations.value() / moved.value();
      series.points.push_back({kernel, intensity, operations / time / unit::TFLOP_per_s});
      least = std::min(least, intensity / 2);
      most = std::max(most, intensity * 2);
    }
  }
  const double peak = roofline.peak / unit::TFLOP_per_s;
  chart.series.front().points = {{"memory, " + show(bandwidth), least, peak * least / ridge},
                                 {"ridge", ridge, peak},
                                 {"arithmetic, " + show(roofline.peak), most, peak}};
  return chart;
}

}  // namespace flopcast
