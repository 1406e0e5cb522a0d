#include "flopcast/evidence/kernel_options.hpp"

#include <algorithm>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr std::size_t most_named = 5;

const std::vector<std::string> effective{"best-case",       "block-scaled", "max-clock",
                                         "no-output-write", "page-128",     "quant-in",
                                         "two-groups",      "warm"};

// As published tables have them. "x" is a shape, such as 128x4096.
const std::vector<std::string> descriptive{"bytes-from-shape", "dense-kv",   "half-chip",
                                           "kv-mean",          "no-offload", "no-wraparound",
                                           "one-digit",        "paged",      "sparsecore-offload",
                                           "vmem-limit-MiB",   "x"};

std::string letters(std::string_view word) {
  std::string result = folded(word);
  std::erase_if(result, [](char c) { return c <= '9'; });
  return result;
}

bool is_known(std::string_view word) {
  const auto same = [given = letters(word)](const std::string& known) {
    return letters(known) == given;
  };
  return std::ranges::any_of(effective, same) || std::ranges::any_of(descriptive, same);
}

}  // namespace

void warn_of_unknown_options(const Measurements& measurements, std::vector<std::string>& warnings) {
  if (measurements.kind->level != Level::kernel) return;
  std::vector<std::string> unknown, named;
  for (const Row& row : measurements.table.rows) {
    for (const std::string& word : split(row.text("options"), " ,;")) {
      if (named.size() == most_named || std::ranges::count(unknown, word) > 0 || is_known(word))
        continue;
      unknown.push_back(word);
      named.push_back(fmt::format("'{:.40}' (line {})", word, row.line));
    }
  }
  if (named.empty()) return;
  warnings.push_back(
      fmt::format("{}: the forecasts ignore {} in the options column. They follow {}",
                  measurements.table.header->origin, join(named), join(effective)));
}

}  // namespace flopcast
