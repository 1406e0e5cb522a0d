#include "flopcast/catalog/date.hpp"

#include <fmt/core.h>

#include <ctime>
#include <set>

#include "flopcast/core/parse.hpp"

namespace flopcast {
namespace {

constexpr Count seconds_a_day = 86'400;

std::string iso(const std::tm& day) {
  return fmt::format("{}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday);
}

}  // namespace

std::optional<std::string> read_date(std::string_view text) {
  const std::string whole(text);
  if (const auto serial = to_number(text); serial > 40'000 && serial < 80'000) {
    constexpr double unix_epoch = 25'569;  // As spreadsheets count days.
    const auto time = static_cast<std::time_t>((*serial - unix_epoch) * seconds_a_day);
    std::tm day{};
    return iso(*gmtime_r(&time, &day));
  }
  std::set<std::string> readings;
  for (const char* form : {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
                           "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"}) {
    std::tm day{};
    const char* rest = strptime(whole.c_str(), form, &day);
    // A time of day may follow. A two-digit year reads as one of the first century.
    if (rest == nullptr || (*rest != '\0' && *rest != ' ' && *rest != 'T') || day.tm_year < 0)
      continue;
    readings.insert(iso(day));
  }
  if (readings.size() != 1) return std::nullopt;
  return *readings.begin();
}

std::optional<Count> age_in_days(const std::string& date) {
  std::tm day{};
  if (strptime(date.c_str(), "%Y-%m-%d", &day) == nullptr) return std::nullopt;
  return (std::time(nullptr) - timegm(&day)) / seconds_a_day;
}

}  // namespace flopcast
