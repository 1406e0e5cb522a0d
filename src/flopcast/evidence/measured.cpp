#include "flopcast/evidence/measured.hpp"

#include <algorithm>
#include <map>

#include "flopcast/core/error.hpp"
#include "flopcast/core/format.hpp"
#include "flopcast/core/table.hpp"

namespace flopcast {
namespace {

// No datasheet gives these peaks, so they lie this far above the best that was measured, and the
// fitted efficiencies take up the rest.
constexpr double headroom = 1.25;
constexpr double usual_clock_mhz = 3000, usual_l2_bytes = 1 << 20, watts_per_core = 5;

std::map<Format, double> best_tflops(const std::string& path) {
  std::map<Format, double> best;
  for (const Row& row : read_table(path, {{"dtype", "batch", "m", "n", "k", "time_us"}}).rows) {
    const double flops = 2 * row.required_number("batch") * row.required_number("m") *
                         row.required_number("n") * row.required_number("k");
    double& rate = best[parse_format(row.text("dtype"))];
    rate = std::max(rate, flops / row.required_number("time_us") / 1e6);
  }
  if (best.empty()) refuse("{} has no rows", path);
  return best;
}

double best_gb_per_s(const std::string& path) {
  double best = 0;
  for (const Row& row : read_table(path, {{"bytes_read", "bytes_written", "time_us"}}).rows) {
    if (row.word("options") == "warm") continue;
    const double bytes = row.required_number("bytes_read") + row.required_number("bytes_written");
    best = std::max(best, bytes / row.required_number("time_us") / 1e3);
  }
  if (best == 0) refuse("{} has no row whose operands outgrow the cache", path);
  return best;
}

}  // namespace

std::string measured_cpu_file(const std::string& folder) {
  const Table facts = read_table(folder + "/cpu.csv", {{"cores", "memory_bytes"}});
  if (facts.rows.empty()) refuse("{}/cpu.csv has no rows", folder);
  const Row& cpu = facts.rows.front();
  const Count cores = cpu.required_count("cores");
  const double l2 = cpu.number("l2_bytes").value_or(0);
  const std::map<Format, double> rates = best_tflops(folder + "/gemm.csv");
  std::string peaks;
  for (const auto& [format, rate] : rates) {
    peaks += fmt::format("{} = {:.6f}\n", name(format), rate * headroom);
  }
  const auto fp32 = rates.find(Format::fp32);
  const double vector = (fp32 == rates.end() ? rates.begin() : fp32)->second;
  return fmt::format(
      R"(# Written by `flopcast measure`.
format_version = 1
id = "{0}"
name = "The measured CPU"
kind = "cpu"
vendor = "measured"
family = "measured"
cores = {1}
clock_mhz = {2:.0f}
vector_tflops = {3:.6f}
memory_gb_per_s = {4:.3f}
memory_gib = {5:.3f}
core_memory_kib = {6:.0f}
shared_cache_mib = {7:.3f}
power_limit_w = {8:.0f}
chips_per_host = 1
host_link_gb_per_s = {4:.3f}

[peak_tflops]
{9}
[[sources]]
fields = ["vector_tflops", "memory_gb_per_s"]
basis = "derived"
source = "{10} times the best that flopcast measure saw, as the peaks are"

[[sources]]
fields = ["power_limit_w"]
basis = "estimate"
source = "{11} W a core"
)",
      measured_cpu_id, cores, cpu.number("clock_mhz").value_or(usual_clock_mhz), vector * headroom,
      best_gb_per_s(folder + "/elementwise.csv") * headroom,
      cpu.required_number("memory_bytes") / (1 << 30), (l2 > 0 ? l2 : usual_l2_bytes) / 1024,
      cpu.number("l3_bytes").value_or(0) / (1 << 20), watts_per_core * static_cast<double>(cores),
      peaks, headroom, watts_per_core);
}

}  // namespace flopcast
