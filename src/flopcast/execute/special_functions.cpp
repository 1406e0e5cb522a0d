// The functions that StableHLO text keeps whole, and HLO spells out. They are worked in fp64.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

using std::numbers::pi;

// Winitzki's approximation, then Newton's method.
double erf_inverse(double y) {
  const double size = std::abs(y);
  if (!(size < 1)) return size == 1 ? y * HUGE_VAL : NAN;
  constexpr double a = 0.147;
  const double log_rest = std::log1p(-size * size), middle = 2 / (pi * a) + log_rest / 2;
  double x = std::sqrt(std::max(std::sqrt(middle * middle - log_rest / a) - middle, 0.0));
  for (int step = 0; step < 5; ++step) {
    const double excess = size < 0.5 ? std::erf(x) - size : (1 - size) - std::erfc(x);
    x -= excess * std::sqrt(pi) / 2 * std::exp(x * x);
  }
  return std::copysign(x, y);
}

// By reflection and recurrence, up to where the asymptotic series is exact.
double digamma(double x) {
  if (x <= 0) return x == std::floor(x) ? NAN : digamma(1 - x) - pi / std::tan(pi * x);
  double total = 0;
  for (; x < 30; ++x) total -= 1 / x;
  const double u = 1 / (x * x);
  return total + std::log(x) - 0.5 / x - u * (1. / 12 - u * (1. / 120 - u * (1. / 252 - u / 240)));
}

struct SpecialFunction {
  std::string_view name;
  double (*value)(double);
};

constexpr SpecialFunction special_functions[] = {
    {"chlo.atan", [](double x) { return std::atan(x); }},
    {"chlo.erfc", [](double x) { return std::erfc(x); }},
    {"chlo.erf_inv", erf_inverse},
    {"chlo.digamma", digamma},
    {"chlo.lgamma", [](double x) {
       int sign = 0;
       return lgamma_r(x, &sign);
     }}};

}  // namespace

std::optional<Tensor> special_function(const Call& call) {
  const auto* known =
      std::ranges::find(special_functions, call.instruction.literal, &SpecialFunction::name);
  if (known == std::end(special_functions) || call.operands.size() != 1 || !is_float(call.type()))
    return std::nullopt;
  const Tensor values = owned(converted(call.operands[0], ElementType::f64));
  for_pieces(values.elements(), elements_per_task, [&](Count first, Count count) {
    for (double& value : std::span(values.data<double>() + first, count))
      value = known->value(value);
  });
  return converted(values, call.type(), &call.tally);
}

}  // namespace flopcast
