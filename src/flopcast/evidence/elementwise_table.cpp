// Passes over memory timed alone: copies, elementwise arithmetic and normalisations.
#include "flopcast/core/text.hpp"
#include "flopcast/evidence/kernel_bench.hpp"

namespace flopcast {
namespace {

struct Operation {
  std::string_view name;
  Count per_element = 1;  // Vector operations for each element written, in each pass.
  bool reduces = false;   // It needs a row's sum before it can write the row.
};

constexpr Operation operations[] = {{"read", 0},          {"copy", 0},
                                    {"swiglu", 6},        {"gelu", 8},
                                    {"rmsnorm", 2, true}, {"layernorm", 3, true},
                                    {"softmax", 4, true}};

Case prepare(const Row& cells, const Setting& setting) {
  const KernelRow row(cells, setting);
  const auto known = std::ranges::find(operations, folded(cells.text("op")), &Operation::name);
  const Operation operation = known == std::end(operations) ? Operation{} : *known;
  const Count read = cells.required_count("bytes_read", 0);
  const Count written = cells.required_count("bytes_written", 0);
  const Count elements = product(written, 8) / bits(format_in(cells, "dtype"));
  const Stream pass{read, written, product(elements, operation.per_element)};
  // On a TPU, XLA gives the reduction a kernel of its own; elsewhere the row waits on chip.
  const bool two_passes = operation.reduces && row.chip().kind == ChipKind::tpu;
  return row.timed(pass, [=](const KernelRow& timed, const Bench& bench, Trial& /*trial*/) {
    const double from_memory = timed.from_memory(bench, traffic(work(pass)));
    const Seconds sum = two_passes ? bench.time(Stream{read, 0, pass.operations}) : Seconds{};
    return timed.replay(bench) + sum + bench.time(pass, from_memory);
  });
}

}  // namespace

TableKind elementwise_table() {
  return {.name = "elementwise",
          .family = "kernels",
          .columns = {"chip", "op", "bytes_read", "bytes_written"},
          .figures = {{"time_us", 0.05}},
          .prepare = prepare};
}

}  // namespace flopcast
