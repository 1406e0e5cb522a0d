#include "flopcast/catalog/confidence.hpp"

#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// Assumed where nothing of the kind has been measured: within a factor of about 1.65.
constexpr double unmeasured_spread = 0.5;

// Assumed extra error where no chip of the same design, or no run of the stack, is measured. The
// first is about what separates designs' efficiencies, the second what separates stacks on a chip.
constexpr double new_family_spread = 0.15, new_stack_spread = 0.25;

// The value at exactly this scope: a count is never borrowed from a parent.
std::optional<double> own(const Calibration& calibration, const std::string& scope,
                          std::string_view key) {
  const auto values = calibration.scopes().find(scope);
  if (values == calibration.scopes().end()) return std::nullopt;
  const auto value = values->second.find(key);
  return value == values->second.end() ? std::nullopt : std::optional(value->second);
}

}  // namespace

Ranged<double> Confidence::range(double forecast) const {
  const double factor = std::exp(log_spread);
  return {forecast, forecast / factor, forecast * factor};
}

Confidence Confidence::widened(double extra_log_spread) const {
  return {std::hypot(log_spread, extra_log_spread), measurements, basis};
}

std::string range_scope(std::string_view figure, ChipKind kind, std::string_view chip,
                        std::string_view stack) {
  const std::string base = fmt::format("range/{}/{}", figure, name(kind));
  if (chip.empty() && stack.empty()) return base;
  return fmt::format("{}/{}/{}", base, stack.empty() ? "any" : lower(stack),
                     chip.empty() ? "any" : chip);
}

std::string family_range_scope(std::string_view figure, ChipKind kind, std::string_view family) {
  return fmt::format("{}/families/{}", range_scope(figure, kind, "", ""), family);
}

Confidence confidence(const Calibration& calibration, std::string_view figure, const Chip& chip,
                      std::string_view stack) {
  const auto scope = [&](std::string_view id, std::string_view software) {
    return range_scope(figure, chip.kind, id, software);
  };
  const auto rows = [&](std::string_view id, std::string_view software) {
    return static_cast<Count>(
        own(calibration, scope(id, software), range_key::measurements).value_or(0));
  };
  const std::optional<double> usual = own(calibration, scope("", ""), range_key::spread);
  if (!usual) return {unmeasured_spread, 0, "no measurement on this kind of chip"};

  if (const Count runs = rows(chip.id, stack); runs > 0) {
    return {own(calibration, scope(chip.id, stack), range_key::spread).value_or(*usual), runs,
            fmt::format("{} run{} on this chip and stack", runs, runs == 1 ? "" : "s")};
  }
  const bool chip_known = rows(chip.id, "") > 0, stack_known = stack.empty() || rows("", stack) > 0;
  const double unfamiliar =
      own(calibration, scope("", ""), range_key::unfamiliar_spread).value_or(*usual);
  const std::optional<double> new_chip =
      own(calibration, scope("", ""), range_key::new_chip_spread);
  const bool has_relative =
      new_chip &&
      own(calibration, family_range_scope(figure, chip.kind, chip.family), range_key::measurements);
  const Confidence untried{chip_known ? unfamiliar : new_chip.value_or(unfamiliar), 0,
                           chip_known && stack_known
                               ? "runs of this chip and of this stack, but none together"
                           : chip_known  ? "runs of this chip on other stacks only"
                           : stack_known ? "runs of this stack on other chips only"
                                         : "runs of other chips and stacks only"};
  return untried.widened(std::hypot(chip_known || has_relative ? 0 : new_family_spread,
                                    stack_known ? 0 : new_stack_spread));
}

}  // namespace flopcast
