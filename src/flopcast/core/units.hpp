// Quantities that carry their dimension, so that bytes / bandwidth is a time and bytes + time does
// not compile. All are held in base units; a quotient without dimension is a plain double.
#pragma once

#include <compare>
#include <cstdint>

namespace flopcast {

template <int Time, int Data, int Work, int Energy, int Money>
class Quantity {
 public:
  constexpr Quantity() = default;
  template <class Number>
  constexpr explicit Quantity(Number value) : value_(static_cast<double>(value)) {}

  constexpr double value() const { return value_; }
  constexpr auto operator<=>(const Quantity&) const = default;

  constexpr Quantity& operator+=(Quantity other) { return *this = *this + other; }
  constexpr Quantity& operator-=(Quantity other) { return *this = *this - other; }
  constexpr Quantity& operator*=(double factor) { return *this = *this * factor; }
  friend constexpr Quantity operator+(Quantity a, Quantity b) {
    return Quantity(a.value_ + b.value_);
  }
  friend constexpr Quantity operator-(Quantity a, Quantity b) {
    return Quantity(a.value_ - b.value_);
  }
  friend constexpr Quantity operator*(Quantity a, double b) { return Quantity(a.value_ * b); }
  friend constexpr Quantity operator*(double a, Quantity b) { return Quantity(a * b.value_); }
  friend constexpr Quantity operator/(Quantity a, double b) { return Quantity(a.value_ / b); }

 private:
  double value_ = 0;
};

template <int... Exponents>
constexpr auto with_dimension(double value) {
  if constexpr (((Exponents == 0) && ...)) {
    return value;
  } else {
    return Quantity<Exponents...>(value);
  }
}

template <int T, int D, int W, int E, int M, int t, int d, int w, int e, int m>
constexpr auto operator*(Quantity<T, D, W, E, M> a, Quantity<t, d, w, e, m> b) {
  return with_dimension<T + t, D + d, W + w, E + e, M + m>(a.value() * b.value());
}

template <int T, int D, int W, int E, int M, int t, int d, int w, int e, int m>
constexpr auto operator/(Quantity<T, D, W, E, M> a, Quantity<t, d, w, e, m> b) {
  return with_dimension<T - t, D - d, W - w, E - e, M - m>(a.value() / b.value());
}

using Seconds = Quantity<1, 0, 0, 0, 0>;
using Hertz = Quantity<-1, 0, 0, 0, 0>;
using Bytes = Quantity<0, 1, 0, 0, 0>;
using Bandwidth = Quantity<-1, 1, 0, 0, 0>;
using Flops = Quantity<0, 0, 1, 0, 0>;
using FlopRate = Quantity<-1, 0, 1, 0, 0>;
using Joules = Quantity<0, 0, 0, 1, 0>;
using Watts = Quantity<-1, 0, 0, 1, 0>;
using Dollars = Quantity<0, 0, 0, 0, 1>;
using DollarRate = Quantity<-1, 0, 0, 0, 1>;

namespace unit {
inline constexpr Seconds us{1e-6}, ms{1e-3}, second{1}, minute{60}, hour{3600}, day{86400};
inline constexpr Seconds year = 365.25 * day, month = year / 12;
inline constexpr Bytes KiB{1 << 10}, MiB{1 << 20}, GiB{1 << 30}, MB{1e6}, GB{1e9};
inline constexpr Bandwidth GB_per_s{1e9}, Gbit_per_s{1e9 / 8};
inline constexpr FlopRate TFLOP_per_s{1e12};
inline constexpr Joules kWh{3.6e6};
inline constexpr DollarRate usd_per_hour{1.0 / 3600};
}  // namespace unit

// A forecast with its 80% range.
template <class T>
struct Ranged {
  T value{}, low{}, high{};
};

}  // namespace flopcast
