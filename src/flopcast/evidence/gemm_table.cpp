// Matmuls timed alone.
#include "flopcast/evidence/kernel_bench.hpp"

namespace flopcast {
namespace {

// A replayed graph holds up to this many matmuls, each with its own weights, to outgrow L2.
constexpr double most_weight_copies = 5;

// XLA keeps a parameter in VMEM from run to run only if it leaves room for the kernel's blocks.
constexpr double prefetch_room = 0.375;

Bytes weights_of(const Matmul& matmul) {
  return Bytes(bytes_of(product(matmul.batch, matmul.k, matmul.n), matmul.weights));
}

Seconds on_tpu(const KernelRow& row, const Bench& bench, const Matmul& matmul) {
  Work moved = work(matmul);
  if (row.has("no-output-write")) {  // One step of a longer program, which reduces the result.
    moved.bytes_written = 0;
    return bench.model->time(matmul, moved).time;
  }
  const Bytes largest = std::max(weights_of(matmul), Bytes(moved.bytes_read) - weights_of(matmul));
  if (largest <= prefetch_room * bench.model->resources.core_memory) {
    const double share = row.has("warm") ? 1 : bench.loop.prefetched_share;
    moved.bytes_read -= static_cast<Count>(share * largest.value());
  }
  return bench.model->time(matmul, moved).time;
}

Seconds in_loop(const KernelRow& row, const Bench& bench, const Matmul& matmul) {
  if (row.chip().kind == ChipKind::tpu) return on_tpu(row, bench, matmul);
  const Bytes weights = weights_of(matmul);
  const double to_outgrow = std::ceil(bench.model->resources.shared_cache / weights);
  const double copies = row.replayed() ? std::clamp(to_outgrow, 1.0, most_weight_copies) : 1;
  const Bytes footprint = traffic(work(matmul)) + (copies - 1) * weights;
  return row.replay(bench) / copies + bench.time(matmul, row.from_memory(bench, footprint));
}

Case prepare(const Row& cells, const Setting& setting) {
  const KernelRow row(cells, setting);
  const auto [activations, weights] = operand_formats(cells);
  const Matmul matmul{.batch = cells.count("batch").value_or(1),
                      .m = cells.required_count("m"),
                      .n = cells.required_count("n"),
                      .k = cells.required_count("k"),
                      .activations = activations,
                      .weights = weights,
                      .output = bits(activations) < 16 ? Format::bf16 : activations,
                      .scaling = row.has("block-scaled") ? Scaling::block : Scaling::tensor,
                      .quantises_input = row.has("quant-in")};
  return row.timed(matmul, [matmul](const KernelRow& timed, const Bench& bench, Trial& /*trial*/) {
    return in_loop(timed, bench, matmul);
  });
}

}  // namespace

TableKind gemm_table() {
  return {.name = "gemm",
          .family = "kernels",
          .columns = {"chip", "dtype", "m", "n", "k"},
          .figures = {{"time_us", 0.05}},
          .rows_per_group = 600,
          .prepare = prepare};
}

}  // namespace flopcast
