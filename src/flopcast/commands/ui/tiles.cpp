#include "flopcast/commands/ui/tiles.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/device/tiling.hpp"
#include "flopcast/planner/kernel_comparison.hpp"
#include "flopcast/systolic/registers.hpp"

namespace flopcast::ui {
namespace {

constexpr Count drawn_side = 16, most_drawn_rows = 40, stripes = 6;

char cell_of(const Frame& frame, std::size_t cell) {
  const char sign = frame.activity[cell];
  if (sign == '.' || sign == 'v') return sign;
  if (frame.held[cell] == 0 || frame.across[cell] == 0) return 'p';
  return static_cast<char>('0' + static_cast<Count>(frame.across[cell] - 1) % stripes);
}

// The last two tiles each way, where any padding is. Every weight is 1, and an input is its row's
// number, so that the registers tell work from padding.
Value close_up(const Matmul& matmul, const TpuTiling& tiling) {
  const Count scale = ceil_div(tiling.side, drawn_side);
  const auto corner = [&](Count size) {
    const Count whole_tiles = std::max<Count>(0, ceil_div(size, tiling.side) - 2);
    return ceil_div(size - whole_tiles * tiling.side, scale);
  };
  const Count rows = ceil_div(tiling.rows, scale);
  const GemmShape shape{std::min(rows, most_drawn_rows), corner(matmul.n), corner(matmul.k)};
  std::vector<float> inputs, weights(shape.k * shape.n, 1);
  for (Count row = 1; row <= shape.m; ++row) {
    inputs.insert(inputs.end(), shape.k, static_cast<float>(row));
  }
  const SystolicArray array{drawn_side, drawn_side, Dataflow::weight_stationary, true};
  Value frames = Value::array();
  for (const Frame& frame : run_registers<float>(array, shape, inputs, weights, true).frames) {
    std::string cells;
    for (std::size_t i = 0; i < frame.activity.size(); ++i) cells += cell_of(frame, i);
    frames.push(std::move(cells));
  }
  return Value::object({{"side", drawn_side},
                        {"scale", scale},
                        {"tiles", fold(array, shape).folds()},
                        {"shortened", rows > shape.m},
                        {"frames", std::move(frames)}});
}

KernelOnChip forecast(const Fields& request, const Matmul& matmul, ChipKind kind) {
  const Catalog& catalog = builtin_catalog();
  const Chip& chip = catalog.chip(request.text(name(kind)));
  if (chip.kind != kind) refuse("{} is no {}", chip.id, name(kind));
  return compare_kernel(matmul, catalog, {.chips = {chip.id}}).chips.front();
}

Value record(const KernelOnChip& result) {
  const auto& share = std::get<Matmul>(result.share);
  const FlopRate peak =
      result.chip->peak(result.arithmetic) / static_cast<double>(result.chip->devices);
  return Value::object(
      {{"name", result.chip->name},
       {"devices", result.chip->devices},
       {"m", share.m},
       {"n", share.n},
       {"k", share.k},
       {"seconds", result.cost.time.value()},
       {"startSeconds", result.cost.latency.value()},
       {"time", show(result.cost.time)},
       {"bound", name(result.cost.bound)},
       {"shareOfPeak", show_percent(Flops(work(share).matrix_flops) / result.cost.time / peak)}});
}

}  // namespace

Value tiles(const Fields& request) {
  request.allow_only({"m", "n", "k", "precision", "tpu", "gpu"});
  const Format format = parse_format(request.text("precision", "bf16"));
  const Matmul matmul{.m = request.count("m"),
                      .n = request.count("n"),
                      .k = request.count("k"),
                      .activations = format,
                      .weights = format,
                      .output = bits(format) < 16 ? Format::bf16 : format};
  const KernelOnChip tpu = forecast(request, matmul, ChipKind::tpu);
  const KernelOnChip gpu = forecast(request, matmul, ChipKind::gpu);
  const TpuTiling arrays = tpu_tiling(*tpu.chip, std::get<Matmul>(tpu.share));
  const GpuTiling cores =
      gpu_tiling(*gpu.chip, builtin_catalog().calibration, std::get<Matmul>(gpu.share));
  return Value::object(
      {{"tpu", record(tpu)
                   .append("side", arrays.side)
                   .append("arrays", arrays.arrays)
                   .append("rows", arrays.rows)
                   .append("closeUp", close_up(std::get<Matmul>(tpu.share), arrays))},
       {"gpu", record(gpu)
                   .append("tileRows", cores.rows)
                   .append("tileColumns", cores.columns)
                   .append("splits", cores.splits)
                   .append("cores", cores.cores)}});
}

}  // namespace flopcast::ui
