#include "flopcast/evidence/kernel_bench.hpp"

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr Fitted<LoopFit> loop_parameters[] = {
    {&LoopFit::replay_us, {"replay_us", 3.5, 0.5, 8, 0.15, "Starting one replay of a graph"}},
    {&LoopFit::cache_share,
     {"cache_share", 0.4, 0.05, 1.2, 0.25, "Share of L2 that keeps a loop's operands"}},
    {&LoopFit::prefetched_share,
     {"prefetched_share", 0.8, 0.02, 1, 0.6,
      "Share of a repeated XLA program's largest operand that is in VMEM when it starts"}},
};

constexpr Parameter best_case_gain{"best_case_gain",
                                   1.1,
                                   1,
                                   1.3,
                                   0.05,
                                   "Speed of the best shape or a pinned clock over the usual"};

std::string loop_scope(const Chip& chip) { return "loop/" + chip.lineage(); }

Format parsed_format(const Row& row, std::string_view column, std::string_view text) {
  try {
    return parse_format(text);
  } catch (const UserError& error) {
    refuse("{}, {}: {}", row.where(), column, error.what());
  }
}

}  // namespace

KernelRow::KernelRow(const Row& row, const Setting& setting)
    : chip_(&setting.catalog.chip(row.text("chip"))),
      library_(row.word("library")),
      options_(split(row.word("options"), " ,;")) {
  for (std::string& option : options_) option = folded(option);
}

bool KernelRow::has(std::string_view option) const {
  return std::ranges::find(options_, folded(option)) != options_.end();
}

bool KernelRow::replayed() const {
  return chip_->kind == ChipKind::gpu &&
         (library_.starts_with("trtllm") || library_.starts_with("vllm") ||
          library_.starts_with("sglang"));
}

Seconds KernelRow::replay(const Bench& bench) const {
  return replayed() ? bench.loop.replay_us * unit::us : Seconds{};
}

double KernelRow::from_memory(const Bench& bench, Bytes footprint) const {
  if (chip_->kind == ChipKind::tpu || !(replayed() || has("warm"))) return 1;
  return cache_misses(footprint, bench.loop.cache_share * bench.model->resources.shared_cache);
}

Case KernelRow::timed(const Kernel& kernel, Timing timing) const {
  Case result{
      .chip = chip_->id, .stack = library_, .scopes = parameters_read(*chip_, kernel, library_)};
  const std::string root = fmt::format("loop/{}", name(chip_->kind));
  result.scopes.push_back(fit_scope(root, loop_scope(*chip_), loop_parameters));
  const bool best_case = has("best-case") || has("max-clock");
  if (best_case) result.scopes.push_back({root, root, {best_case_gain}});

  result.forecast = [row = *this, timing = std::move(timing), root, best_case,
                     key = fmt::format("bench {} {}", chip_->id, library_)](Trial& trial) {
    const Calibration& calibration = trial.calibration();
    const Bench& bench = trial.once(key, [&] {
      return Bench{device_model(row.chip(), calibration, row.library()),
                   calibration.resolve<LoopFit>(loop_scope(row.chip()), loop_parameters)};
    });
    const double gain = best_case ? calibration.value(root, best_case_gain) : 1;
    return std::vector{timing(row, bench, trial) / unit::us / gain};
  };
  return result;
}

Format format_in(const Row& row, std::string_view column, Format otherwise) {
  return row.text(column).empty() ? otherwise : parsed_format(row, column, row.text(column));
}

std::pair<Format, Format> operand_formats(const Row& row) {
  const std::string text = row.word("dtype");
  if (text.ends_with('w')) {
    return {Format::bf16, parsed_format(row, "dtype", text.substr(0, text.size() - 1))};
  }
  const Format format = format_in(row, "dtype");
  return {format, format};
}

}  // namespace flopcast
