#include "flopcast/catalog/calibration.hpp"

#include <algorithm>

namespace flopcast {

std::optional<double> Calibration::find(std::string_view scope, std::string_view name) const {
  for (;;) {
    if (const auto values = scopes_.find(scope); values != scopes_.end()) {
      if (const auto value = values->second.find(name); value != values->second.end()) {
        return value->second;
      }
    }
    const std::size_t slash = scope.rfind('/');
    if (slash == std::string_view::npos) return std::nullopt;
    scope = scope.substr(0, slash);
  }
}

double Calibration::value(std::string_view scope, const Parameter& parameter) const {
  return std::clamp(find(scope, parameter.name).value_or(parameter.start), parameter.low,
                    parameter.high);
}

void Calibration::set(std::string_view scope, std::string_view name, double value) {
  auto values = scopes_.find(scope);
  if (values == scopes_.end()) values = scopes_.try_emplace(std::string(scope)).first;
  // Files are sorted, so a name mostly belongs at the end.
  values->second.insert_or_assign(values->second.end(), std::string(name), value);
}

void Calibration::overlay(const Calibration& other) {
  for (const auto& [scope, values] : other.scopes_) {
    for (const auto& [name, value] : values) set(scope, name, value);
  }
}

}  // namespace flopcast
