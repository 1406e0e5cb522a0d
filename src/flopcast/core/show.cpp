#include "flopcast/core/show.hpp"

#include <fmt/core.h>

#include <cmath>
#include <initializer_list>

namespace flopcast {
namespace {

struct Scale {
  double from;  // Used for values of this size and up.
  double size;
  std::string_view unit;
};

std::string in_best_scale(double value, std::initializer_list<Scale> scales) {
  const Scale* best = scales.begin();
  for (const Scale& scale : scales) {
    if (std::abs(value) >= scale.from * 0.9995) best = &scale;
  }
  return show_figure(value / best->size).append(best->unit);
}

std::string with_prefix(double value, std::string_view unit) {
  return in_best_scale(value, {{0, 1, " "},
                               {1e3, 1e3, " k"},
                               {1e6, 1e6, " M"},
                               {1e9, 1e9, " G"},
                               {1e12, 1e12, " T"},
                               {1e15, 1e15, " P"},
                               {1e18, 1e18, " E"},
                               {1e21, 1e21, " Z"},
                               {1e24, 1e24, " Y"}})
      .append(unit);
}

}  // namespace

std::string show_count(Count count) {
  std::string digits = std::to_string(count);
  const std::size_t first = count < 0 ? 1 : 0;
  for (std::size_t end = digits.size(); end > first + 3; end -= 3) digits.insert(end - 3, ",");
  return digits;
}

std::string show_figure(double number) {
  const double size = std::abs(number);
  if (size == 0) return "0";
  if (!(size >= 1e-5 && size < 1e15)) return fmt::format("{:.3g}", number);
  if (size >= 99.95) return show_count(std::llround(number));
  return fmt::format("{:.{}f}", number,
                     2 - static_cast<int>(std::floor(std::log10(size * 1.0005))));
}

std::string show(Seconds time) {
  return in_best_scale(time.value(), {{0, 1e-9, " ns"},
                                      {1e-6, 1e-6, " µs"},
                                      {1e-3, 1e-3, " ms"},
                                      {1, 1, " s"},
                                      {120, 60, " min"},
                                      {7200, 3600, " h"},
                                      {2 * unit::day.value(), unit::day.value(), " days"},
                                      {2 * unit::year.value(), unit::year.value(), " years"}});
}

std::string show(Bytes size) {
  if (std::abs(size.value()) < 1024) return fmt::format("{:.0f} B", size.value());
  return in_best_scale(size.value(), {{0, 0x1p10, " KiB"},
                                      {0x1p20, 0x1p20, " MiB"},
                                      {0x1p30, 0x1p30, " GiB"},
                                      {0x1p40, 0x1p40, " TiB"},
                                      {0x1p50, 0x1p50, " PiB"}});
}

std::string show(Bandwidth bandwidth) { return with_prefix(bandwidth.value(), "B/s"); }
std::string show(Flops work) { return with_prefix(work.value(), "FLOP"); }
std::string show(FlopRate rate) { return with_prefix(rate.value(), "FLOP/s"); }
std::string show(Watts power) { return with_prefix(power.value(), "W"); }

std::string show(Joules energy) {
  return in_best_scale(energy.value(), {{0, 1e-6, " µJ"},
                                        {1e-3, 1e-3, " mJ"},
                                        {1, 1, " J"},
                                        {3600, 3600, " Wh"},
                                        {3.6e6, 3.6e6, " kWh"},
                                        {3.6e9, 3.6e9, " MWh"},
                                        {3.6e12, 3.6e12, " GWh"}});
}

std::string show(Dollars money) {
  const double size = std::abs(money.value());
  const std::string figure =
      size >= 0.1 && size < 99.5
          ? fmt::format("{:.2f}", size)
          : in_best_scale(size, {{0, 1, ""}, {1e4, 1e3, "k"}, {1e6, 1e6, "M"}, {1e9, 1e9, "B"}});
  return (money < Dollars{} ? "-$" : "$") + figure;
}

std::string show_short(double count) {
  if (std::abs(count) < 1000 && count == std::round(count)) return show_count(std::llround(count));
  return in_best_scale(
      count, {{0, 1, ""}, {1e3, 1e3, "k"}, {1e6, 1e6, "M"}, {1e9, 1e9, "B"}, {1e12, 1e12, "T"}});
}

std::string show_percent(double share) {
  return fmt::format("{:.{}f}%", 100 * share, std::abs(share) < 0.0995 && share != 0 ? 1 : 0);
}

}  // namespace flopcast
