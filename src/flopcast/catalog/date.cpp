#include "flopcast/catalog/date.hpp"

#include <fmt/core.h>

#include <ctime>
#include <set>

namespace flopcast {

std::optional<std::string> read_date(std::string_view text) {
  const std::string whole(text);
  std::set<std::string> readings;
  for (const char* form : {"%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y",
                           "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y", "%b %d %Y"}) {
    std::tm day{};
    const char* rest = strptime(whole.c_str(), form, &day);
    // A time of day may follow. A two-digit year reads as one of the first century.
    if (rest == nullptr || (*rest != '\0' && *rest != ' ' && *rest != 'T') || day.tm_year < 0)
      continue;
    readings.insert(fmt::format("{}-{:02}-{:02}", day.tm_year + 1900, day.tm_mon + 1, day.tm_mday));
  }
  if (readings.size() != 1) return std::nullopt;
  return *readings.begin();
}

std::optional<Count> age_in_days(const std::string& date) {
  std::tm day{};
  if (strptime(date.c_str(), "%Y-%m-%d", &day) == nullptr) return std::nullopt;
  return (std::time(nullptr) - timegm(&day)) / 86400;
}

}  // namespace flopcast
