#include "flopcast/core/parse.hpp"

#include <charconv>
#include <cmath>
#include <span>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

struct Suffix {
  std::string_view spellings;  // Each between spaces.
  double factor;
};

constexpr Suffix magnitudes[] = {{"  ", 1},
                                 {" k thousand ", 1e3},
                                 {" m million ", 1e6},
                                 {" b g bn billion ", 1e9},
                                 {" t trillion ", 1e12},
                                 {" ki ", 1 << 10},
                                 {" mi ", 1 << 20},
                                 {" % ", 0.01}};

constexpr Suffix time_units[] = {{" us µs ", 1e-6},
                                 {" ms msec ", 1e-3},
                                 {" s sec secs second seconds ", 1},
                                 {" min mins minute minutes ", 60},
                                 {" h hr hrs hour hours ", unit::hour.value()},
                                 {" d day days ", unit::day.value()},
                                 {" w wk week weeks ", 7 * unit::day.value()},
                                 {" mo month months ", unit::month.value()},
                                 {" y yr year years ", unit::year.value()}};

constexpr Suffix size_units[] = {{"  b bytes ", 1}, {" kb k ", 1e3},   {" mb m ", 1e6},
                                 {" gb g ", 1e9},   {" tb t ", 1e12},  {" kib ", 0x1p10},
                                 {" mib ", 0x1p20}, {" gib ", 0x1p30}, {" tib ", 0x1p40}};

// The length of the mark at the start of `rest`, if it stands before exactly three digits.
std::size_t group_mark(std::string_view rest) {
  for (const std::string_view mark : {",", " ", "'", "\u00A0", "\u202F", "\u2019"}) {
    if (!rest.starts_with(mark)) continue;
    const std::size_t end =
        std::min(rest.find_first_not_of("0123456789", mark.size()), rest.size());
    return end == mark.size() + 3 ? mark.size() : 0;
  }
  return 0;
}

// Without its digit groups: 1,000,000, 1 000 or 1_000.
std::string ungrouped(std::string_view text) {
  std::string digits;
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (!digits.empty() && digits != "0") i += group_mark(text.substr(i));
    if (text[i] != '_') digits += text[i];
  }
  return digits;
}

std::optional<double> scaled(std::string_view text, std::span<const Suffix> suffixes) {
  const std::string plain = lower(ungrouped(trim(text)));
  double number = 0;
  const char* begin = plain.data() + (plain.starts_with('+') ? 1 : 0);
  const auto [end, error] = std::from_chars(begin, plain.data() + plain.size(), number);
  if (error != std::errc{}) return std::nullopt;
  const std::string word = fmt::format(" {} ", trim(end));
  for (const auto& [spellings, factor] : suffixes) {
    if (spellings.find(word) != std::string_view::npos && std::isfinite(number * factor)) {
      return number * factor;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> to_number(std::string_view text) {
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size() || !std::isfinite(number)) return {};
  return number;
}

double parse_number(std::string_view text, std::string_view what) {
  const auto number = scaled(text.starts_with('$') ? text.substr(1) : text, magnitudes);
  if (!number)
    refuse("{}: '{:.60}' is not a number. Write it like 250, 0.9, 15e12 or 1T", what, text);
  return *number;
}

Count parse_count(std::string_view text, std::string_view what, Count least) {
  constexpr double most = 1e18;
  const double number = parse_number(text, what), whole = std::round(number);
  if (std::abs(number - whole) > 1e-12 * std::abs(number)) {
    refuse("{}: '{:.60}' must be a whole number", what, text);
  }
  if (whole < static_cast<double>(least))
    refuse("{}: '{:.60}' must be at least {}", what, text, least);
  if (whole > most) refuse("{}: '{:.60}' is too large; the limit is 1e18", what, text);
  return static_cast<Count>(whole);
}

Seconds parse_duration(std::string_view text, std::string_view what) {
  const auto time = scaled(text, time_units);
  if (!time) {
    refuse(
        "{}: '{:.60}' is not a time with a unit. Write it like 40ms, 1.5s, 90min, 12h, 30d or 6mo",
        what, text);
  }
  if (*time <= 0) refuse("{}: '{:.60}' must be longer than zero", what, text);
  return Seconds(*time);
}

Bytes parse_bytes(std::string_view text, std::string_view what) {
  const auto size = scaled(text, size_units);
  if (!size || *size < 0) {
    refuse("{}: '{:.60}' is not a size. Write it like 4096, 100MB or 80GiB", what, text);
  }
  return Bytes(*size);
}

bool parse_flag(std::string_view text, std::string_view what) {
  const std::string word = lower(trim(text));
  if (word == "yes" || word == "y" || word == "true" || word == "on" || word == "1") return true;
  if (word == "no" || word == "n" || word == "false" || word == "off" || word == "0") return false;
  refuse("{}: '{:.60}' must be yes or no", what, text);
}

}  // namespace flopcast
