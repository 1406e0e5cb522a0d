#include "flopcast/serving/timestamp.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <chrono>

#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// Reads the fields in turn; `good` stays true while all is as expected.
struct Reader {
  std::string_view rest;
  bool good = true;

  bool at_digit() const { return !rest.empty() && rest.front() >= '0' && rest.front() <= '9'; }
  bool at_letter() const {
    return !rest.empty() && std::isalpha(static_cast<unsigned char>(rest.front())) != 0;
  }

  bool take(std::string_view any_of) {
    const bool found = !rest.empty() && any_of.find(rest.front()) != std::string_view::npos;
    if (found) rest.remove_prefix(1);
    return found;
  }
  int number(int most_digits, int most) {
    good = good && at_digit();
    int value = 0;
    for (; most_digits > 0 && at_digit(); --most_digits, rest.remove_prefix(1))
      value = 10 * value + (rest.front() - '0');
    good = good && value <= most;
    return value;
  }
  std::string word() {
    const std::string_view from = rest;
    while (at_letter()) rest.remove_prefix(1);
    return lower(from.substr(0, from.size() - rest.size()));
  }
  double fraction() {
    double value = 0;
    if (!take(".,")) return 0;
    for (double place = 0.1; at_digit(); place /= 10) value += place * number(1, 9);
    return value;
  }
};

int month_named(Reader& in) {
  constexpr std::array<std::string_view, 12> months{"jan", "feb", "mar", "apr", "may", "jun",
                                                    "jul", "aug", "sep", "oct", "nov", "dec"};
  const auto* const month = std::ranges::find(months, in.word().substr(0, 3));
  in.good = in.good && month != months.end();
  return static_cast<int>(month - months.begin()) + 1;
}

// Since midnight in UTC, or in whatever zone the whole log is in.
double time_of_day(Reader& in) {
  int hour = in.number(2, 23);
  in.good = in.good && in.take(":");
  const int minute = in.number(2, 59), second = in.take(":") ? in.number(2, 60) : 0;
  const double fraction = in.fraction();
  in.take(" ");
  if (const std::string word = in.word(); word == "am" || word == "pm") {
    hour = hour % 12 + (word == "pm" ? 12 : 0);
  } else {
    in.good = in.good && (word.empty() || word == "z" || word == "utc" || word == "gmt");
  }
  int offset = 0;
  if (const int sign = in.rest.starts_with('-') ? -1 : 1; in.take("+-")) {
    const int hours = in.number(2, 14);
    in.take(":");
    offset = sign * (3600 * hours + (in.rest.empty() ? 0 : 60 * in.number(2, 59)));
  }
  return 3600 * hour + 60 * minute + second - offset + fraction;
}

}  // namespace

std::optional<Timestamp> parse_timestamp(std::string_view text) {
  if (text.find(':') == std::string_view::npos) return std::nullopt;
  Reader in{text};
  std::array<int, 3> fields{};
  std::optional<std::size_t> named_month;
  for (std::size_t i = 0; i < fields.size(); ++i) {
    if (in.at_letter()) named_month = i;
    fields[i] = named_month == i ? month_named(in) : in.number(4, 9999);
    in.take(",");
    in.good = in.good && in.take(i < 2 ? "-/. " : "T ");
  }
  const double time = time_of_day(in);
  if (!in.good || !in.rest.empty()) return std::nullopt;

  const auto on = [&](int year, int month, int day) -> std::optional<double> {
    namespace chrono = std::chrono;
    if (year < 1000 || month > 12 || day > 31) return std::nullopt;
    const auto date = chrono::year(year) / month / day;
    if (!date.ok()) return std::nullopt;
    return 86400 * static_cast<double>(chrono::sys_days(date).time_since_epoch().count()) + time;
  };
  const auto [first, second, third] = fields;
  Timestamp stamp{on(third, second, first), on(third, first, second)};
  if (first >= 1000) stamp.day_first = stamp.month_first = on(first, second, third);
  if (named_month == 0) stamp.day_first = stamp.month_first;
  if (named_month == 1) stamp.month_first = stamp.day_first;
  return stamp.day_first || stamp.month_first ? std::optional(stamp) : std::nullopt;
}

}  // namespace flopcast
