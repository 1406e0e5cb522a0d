// Fitted parameters. Each has a physical meaning and bounds, and belongs to a scope: a path such as
// "device/gpu/nvidia/hopper/h100-sxm" or "training/megatron". A scope without a value of its own
// borrows its parent's, and the root's is the physical starting value.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace flopcast {

struct Parameter {
  std::string_view name;    // With its unit: "launch_us".
  double start, low, high;  // 0 < low <= start <= high
  double spread;            // How far a scope is expected to lie from its parent, in log units.
  std::string_view meaning;
};

// A parameter and the member of a model's plain struct that holds it.
template <class Fit>
struct Fitted {
  double Fit::*member;
  Parameter parameter;
};

class Calibration {
 public:
  using Values = std::map<std::string, double, std::less<>>;
  using Scopes = std::map<std::string, Values, std::less<>>;

  // The value at `scope` or its nearest ancestor.
  std::optional<double> find(std::string_view scope, std::string_view name) const;
  // The same, or else the starting value; never outside the parameter's bounds.
  double value(std::string_view scope, const Parameter& parameter) const;
  void set(std::string_view scope, std::string_view name, double value);
  const Scopes& scopes() const { return scopes_; }

  // Takes every value of `other` in place of its own.
  void overlay(const Calibration& other);

  template <class Fit>
  Fit resolve(std::string_view scope, std::span<const Fitted<Fit>> table) const {
    Fit fit{};
    for (const auto& [member, parameter] : table) fit.*member = value(scope, parameter);
    return fit;
  }

 private:
  Scopes scopes_;
};

}  // namespace flopcast
