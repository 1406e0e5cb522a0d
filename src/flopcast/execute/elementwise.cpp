#include "flopcast/execute/elementwise.hpp"

#include <algorithm>
#include <cstring>

#include "flopcast/core/error.hpp"
#include "flopcast/core/vectorised.hpp"
#include "flopcast/execute/vector_math.hpp"

// A macro, because a lambda would not be compiled for the vector instructions of its caller.
#define EACH(expression)                              \
  _Pragma("omp simd") for (Count i = 0; i < n; ++i) { \
    [[maybe_unused]] const auto x = first[i];         \
    [[maybe_unused]] const auto y = second[i];        \
    out[i] = (expression);                            \
  }                                                   \
  return true

namespace flopcast {
namespace {

using enum Opcode;
using Unsigned = std::uint64_t;

template <class Element>
const Element* as(const std::byte* elements) {
  return reinterpret_cast<const Element*>(elements);
}

template <class Element>
Element* as(std::byte* elements) {
  return reinterpret_cast<Element*>(elements);
}

// The C library's function, for those that are too rare to need vector instructions.
double (*rare_function(Opcode opcode))(double) {
  switch (opcode) {
    case acos: return std::acos;
    case acosh: return std::acosh;
    case asin: return std::asin;
    case asinh: return std::asinh;
    case atanh: return std::atanh;
    case cbrt: return std::cbrt;
    case ceil: return std::ceil;
    case cosh: return std::cosh;
    case cosine: return std::cos;
    case exponential_minus_one: return std::expm1;
    case floor: return std::floor;
    case log: return std::log;
    case log_plus_one: return std::log1p;
    case round_nearest_afz: return std::round;
    case round_nearest_even: return std::nearbyint;
    case sine: return std::sin;
    case sinh: return std::sinh;
    case tan: return std::tan;
    default: return nullptr;
  }
}

template <class Real>
FLOPCAST_VECTORISED bool on_reals(Opcode opcode, Count n, const Real* first, const Real* second,
                                  Real* out) {
  const auto exponents_are = [&](Real value) { return std::count(second, second + n, value) == n; };
  switch (opcode) {
    case add: EACH(x + y);
    case subtract: EACH(x - y);
    case multiply: EACH(x * y);
    case divide: EACH(x / y);
    case maximum: EACH((x > y) | (x != x) ? x : y);
    case minimum: EACH((x < y) | (x != x) ? x : y);
    case negate: EACH(-x);
    case abs: EACH(std::abs(x));
    case sign: EACH(x > 0 ? 1 : x < 0 ? -1 : x);
    case real: EACH(x);
    case imag: EACH(0);
    case sqrt: EACH(std::sqrt(x));
    case rsqrt: EACH(1 / std::sqrt(x));
    case exponential: EACH(vector_math::exp(x));
    case logistic: EACH(1 / (1 + vector_math::exp(-x)));
    case tanh: EACH(vector_math::tanh(x));
    case erf: EACH(vector_math::erf(x));
    case atan2: EACH(std::atan2(x, y));
    case remainder: EACH(std::fmod(x, y));
    case power:
      if (exponents_are(2)) {
        EACH(x * x);
      }
      if (exponents_are(3)) {
        EACH(x * x * x);
      }
      EACH(std::pow(x, y));
    default:
      const auto function = rare_function(opcode);
      if (function == nullptr) return false;
      EACH(static_cast<Real>(function(x)));
  }
}

Unsigned integer_power(Unsigned base, Unsigned exponent, bool negative) {
  if (negative) return base == 1 ? 1 : base == ~Unsigned{0} ? (exponent % 2 == 0 ? 1 : base) : 0;
  Unsigned result = 1;
  for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

// Sums and products wrap, a division by zero gives all ones, and a long shift loses every bit.
FLOPCAST_VECTORISED bool on_integers(Opcode opcode, ElementType type, Count n,
                                     const Unsigned* first, const Unsigned* second, Unsigned* out) {
  const Unsigned width = type == ElementType::pred ? 1 : bits(type), unused = 64 - width;
  const Unsigned ones = ~Unsigned{0}, mask = ones >> unused;
  const bool has_sign = is_signed(type);
  const Unsigned flip = has_sign ? Unsigned{1} << 63 : 0;  // Makes unsigned order the right one.
  switch (opcode) {
    case add: EACH(type == ElementType::pred ? x | y : x + y);
    case subtract: EACH(x - y);
    case multiply: EACH(x * y);
    case divide:
      EACH(y == 0 ? ones : !has_sign ? x / y : y == ones ? -x : Unsigned(Count(x) / Count(y)));
    case remainder:
      EACH(y == 0 ? x : !has_sign ? x % y : y == ones ? 0 : Unsigned(Count(x) % Count(y)));
    case power: EACH(integer_power(x, y, (y & flip) != 0));
    case maximum: EACH((x ^ flip) > (y ^ flip) ? x : y);
    case minimum: EACH((x ^ flip) < (y ^ flip) ? x : y);
    case negate: EACH(-x);
    case abs: EACH((x & flip) != 0 ? -x : x);
    case sign: EACH((x & flip) != 0 ? ones : Unsigned(x != 0));
    case and_: EACH(x & y);
    case or_: EACH(x | y);
    case xor_: EACH(x ^ y);
    case not_: EACH(~x);
    case popcnt: EACH(std::popcount(x & mask));
    case count_leading_zeros: EACH(std::countl_zero(x & mask) - unused);
    case shift_left: EACH(y < width ? x << y : 0);
    case shift_right_logical: EACH(y < width ? (x & mask) >> y : 0);
    case shift_right_arithmetic: EACH(Count(x << unused) >> (y < width ? unused + y : 63));
    default: return false;
  }
}

Complex on_complex(Opcode opcode, Complex x, Complex y) {
  switch (opcode) {
    case add: return x + y;
    case subtract: return x - y;
    case multiply: return x * y;
    case divide: return x / y;
    case power: return y == 0.0 ? 1 : std::pow(x, y);
    case negate: return -x;
    case abs: return std::abs(x);
    case sign: return x == 0.0 ? x : x / std::abs(x);
    case real: return x.real();
    case imag: return x.imag();
    case sqrt: return std::sqrt(x);
    case rsqrt: return 1.0 / std::sqrt(x);
    case exponential: return std::exp(x);
    case exponential_minus_one: return std::exp(x) - 1.0;
    case log: return std::log(x);
    case log_plus_one: return std::log(x + 1.0);
    case logistic: return 1.0 / (1.0 + std::exp(-x));
    case sine: return std::sin(x);
    case cosine: return std::cos(x);
    case tan: return std::tan(x);
    case tanh: return std::tanh(x);
    default: refuse("{} does not take complex numbers", name(opcode));
  }
}

template <class Element>
FLOPCAST_VECTORISED bool compare_values(Comparison comparison, Count n, const Element* first,
                                        const Element* second, Count* out) {
  switch (comparison) {
    case Comparison::eq: EACH(x == y);
    case Comparison::ne: EACH(x != y);
    case Comparison::ge: std::swap(first, second); [[fallthrough]];
    case Comparison::le: EACH(x <= y);
    case Comparison::gt: std::swap(first, second); [[fallthrough]];
    default: EACH(x < y);
  }
}

template <class Element>
FLOPCAST_VECTORISED bool choose_values(Count n, const Count* flags, const Element* first,
                                       const Element* second, Element* out) {
  EACH(flags[i] != 0 ? x : y);
}

double real_at(ElementType type, const std::byte* elements, Count i) {
  return type == ElementType::f64 ? as<double>(elements)[i] : as<float>(elements)[i];
}

void compare_all(const Operation& operation, Count n, const Operands3& in, Count* out) {
  const auto with = [&]<class Element>(Element) {
    compare_values(operation.comparison, n, as<Element>(in[0]), as<Element>(in[1]), out);
  };
  const ElementType type = operation.from;
  if (type == ElementType::u64) return with(Unsigned{});
  if (storage_of(type) == Storage::integer) return with(Count{});
  if (is_float(type) && !operation.total_order) {
    return type == ElementType::f64 ? with(0.0) : with(0.0F);
  }
  for (Count i = 0; i < n; ++i) {
    if (is_float(type)) {
      const Count x = order_key(real_at(type, in[0], i)), y = order_key(real_at(type, in[1], i));
      compare_values(operation.comparison, 1, &x, &y, out + i);
    } else {
      const bool equal = as<Complex>(in[0])[i] == as<Complex>(in[1])[i];
      out[i] = equal == (operation.comparison == Comparison::eq) ? 1 : 0;
    }
  }
}

// Values that the exponent cannot reach become infinite or zero; there are no subnormals.
double reduced_precision(const Operation& operation, double value) {
  if (!std::isfinite(value) || value == 0) return value;
  const int mantissa = std::min(operation.mantissa_bits, 52);
  if (mantissa < 52) {
    const Unsigned unit = Unsigned{1} << (52 - mantissa), raw = std::bit_cast<Unsigned>(value);
    value = std::bit_cast<double>((raw + unit / 2 - 1 + raw / unit % 2) & ~(unit - 1));
  }
  if (operation.exponent_bits >= (operation.written_from == ElementType::f64 ? 11 : 8))
    return value;
  const int highest = (1 << (operation.exponent_bits - 1)) - 1, exponent = std::ilogb(value);
  if (exponent > highest) return std::copysign(HUGE_VAL, value);
  return exponent <= -highest ? std::copysign(0.0, value) : value;
}

// The size rounds up if the random number is below its fraction.
double stochastically_rounded(double value, Unsigned random, int random_bits) {
  const double whole = std::floor(std::abs(value));
  const bool up = double(random) < std::floor(std::ldexp(std::abs(value) - whole, random_bits));
  return std::copysign(whole + (up ? 1 : 0), value);
}

// Operations on floats whose results are of another kind, or that need settings.
void mix_types(const Operation& operation, Count n, const Operands3& in, std::byte* out) {
  if (!is_float(operation.from)) refuse("{} takes floats", name(operation.opcode));
  for (Count i = 0; i < n; ++i) {
    const double x = real_at(operation.from, in[0], i);
    Complex result = std::isfinite(x) ? 1 : 0;
    if (operation.opcode == complex) result = {x, real_at(operation.from, in[1], i)};
    if (operation.opcode == reduce_precision) result = reduced_precision(operation, x);
    if (operation.opcode == stochastic_convert) {
      result = stochastically_rounded(x, as<Unsigned>(in[1])[i], operation.random_bits);
    }
    flopcast::convert(ElementType::c128, operation.to, 1, reinterpret_cast<std::byte*>(&result),
                      out + i * stored_bytes(operation.to), operation.tally);
  }
}

void reinterpret(const Operation& operation, Count n, const std::byte* in, std::byte* out) {
  const ElementType from = operation.written_from, to = operation.written_to;
  for (Count i = 0; i < n; ++i) {
    alignas(Complex) std::byte written[sizeof(Complex)];
    const std::byte* source = in + i * stored_bytes(operation.from);
    if (operation.from != from)
      flopcast::convert(operation.from, from, 1, source, written, nullptr);
    std::byte* target = out + i * stored_bytes(operation.to);
    from_bits(to, to_bits(from, operation.from == from ? source : written),
              operation.to == to ? target : written);
    if (operation.to != to) flopcast::convert(to, operation.to, 1, written, target, nullptr);
  }
}

bool compute(const Operation& operation, Opcode opcode, Count n, const std::byte* x,
             const std::byte* y, std::byte* out) {
  switch (storage_of(operation.from)) {
    case Storage::single: return on_reals(opcode, n, as<float>(x), as<float>(y), as<float>(out));
    case Storage::wide: return on_reals(opcode, n, as<double>(x), as<double>(y), as<double>(out));
    case Storage::integer:
      return on_integers(opcode, operation.from, n, as<Unsigned>(x), as<Unsigned>(y),
                         as<Unsigned>(out));
    case Storage::complex: break;
  }
  for (Count i = 0; i < n; ++i) {
    Complex result = on_complex(opcode, as<Complex>(x)[i], as<Complex>(y)[i]);
    flopcast::convert(ElementType::c128, operation.to, 1, reinterpret_cast<std::byte*>(&result),
                      out + i * stored_bytes(operation.to), operation.tally);
  }
  return true;
}

void select_all(Count width, Count n, const Operands3& in, std::byte* out) {
  const auto with = [&]<class Word>(Word) {
    choose_values(n, as<Count>(in[0]), as<Word>(in[1]), as<Word>(in[2]), as<Word>(out));
  };
  if (width == 4) return with(0.0F);
  if (width == 8) return with(Count{});
  with(std::array<Count, 2>{});
}

}  // namespace

void apply(const Operation& operation, Count n, const Operands3& in, std::byte* out) {
  bool known = true;
  switch (operation.opcode) {
    case copy: return void(std::memcpy(out, in[0], n * stored_bytes(operation.to)));
    case Opcode::convert:
      return flopcast::convert(operation.from, operation.to, n, in[0], out, operation.tally);
    case bitcast_convert: return reinterpret(operation, n, in[0], out);
    case compare: return compare_all(operation, n, in, as<Count>(out));
    case select: return select_all(stored_bytes(operation.to), n, in, out);
    case is_finite:
    case complex:
    case reduce_precision:
    case stochastic_convert: return mix_types(operation, n, in, out);
    case clamp:
      known = compute(operation, maximum, n, in[0], in[1], out) &&
              compute(operation, minimum, n, out, in[2], out);
      break;
    default: known = compute(operation, operation.opcode, n, in[0], in[1], out);
  }
  if (!known) refuse("{} does not take {}", name(operation.opcode), name(operation.written_from));
  settle(operation.to, n, out, operation.tally);
}

}  // namespace flopcast
