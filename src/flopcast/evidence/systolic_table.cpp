// SCALE-Sim's cycle and access counts. They are exact, so nothing is fitted.
#include "flopcast/evidence/table_kind.hpp"
#include "flopcast/systolic/traffic.hpp"

namespace flopcast {
namespace {

ArrayLayer layer_of(const Row& row) {
  const auto size = [&](std::string_view column) { return row.required_count(column); };
  const std::string kind = row.word("kind");
  if (kind == "gemm" || (kind.empty() && row.count("m"))) {
    return gemm_layer("", {size("m"), size("n"), size("k")});
  }
  if (kind != "conv" && !kind.empty()) row.refuse_cell("kind", "must be gemm or conv");
  return {"",
          size("ifmap_h"),
          size("ifmap_w"),
          size("filter_h"),
          size("filter_w"),
          size("channels"),
          size("filters"),
          size("stride")};
}

Case prepare(const Row& row, const Setting&) {
  const SystolicArray array{row.required_count("rows"), row.required_count("cols"),
                            parse_dataflow(row.text("dataflow"))};
  const LayerCost cost =
      layer_cost({.array = array, .convention = Convention::scalesim}, layer_of(row));
  const std::vector<Count> counts{cost.compute_cycles, cost.sram.input, cost.sram.filter,
                                  cost.sram.output};
  return {
      .chip = std::string(long_name(array.dataflow)),
      .stack = "scale-sim",
      .forecast = [counts](Trial&) { return std::vector<double>(counts.begin(), counts.end()); }};
}

}  // namespace

TableKind systolic_table() {
  return {.name = "systolic",
          .family = "systolic",
          .columns = {"dataflow", "rows", "cols"},
          .figures = {{"compute_cycles"},
                      {"sram_ifmap_reads"},
                      {"sram_filter_reads"},
                      {"sram_ofmap_writes"}},
          .prepare = prepare};
}

}  // namespace flopcast
