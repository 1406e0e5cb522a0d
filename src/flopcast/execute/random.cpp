// The counter-based generators of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3"
// (2011), with their bits laid out as XLA does.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "flopcast/execute/operations.hpp"

namespace flopcast {
namespace {

using Word = std::uint32_t;
using Wide = std::uint64_t;

Wide joined(Word low, Word high) { return Wide{high} << 32 | low; }

std::array<Word, 4> philox(Wide key, Wide low, Wide high) {
  std::array x{Word(low), Word(low >> 32), Word(high), Word(high >> 32)};
  std::array keys{Word(key), Word(key >> 32)};
  for (int round = 0; round < 10; ++round) {
    const Wide first = Wide{0xD2511F53} * x[0], second = Wide{0xCD9E8D57} * x[2];
    x = {Word(second >> 32) ^ x[1] ^ keys[0], Word(second), Word(first >> 32) ^ x[3] ^ keys[1],
         Word(first)};
    keys = {keys[0] + 0x9E3779B9, keys[1] + 0xBB67AE85};
  }
  return x;
}

std::array<Word, 2> threefry(Wide key, Wide counter) {
  constexpr std::array rotations{13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys{Word(key), Word(key >> 32), Word(key) ^ Word(key >> 32) ^ 0x1BD11BDA};
  std::array x{Word(counter) + keys[0], Word(counter >> 32) + keys[1]};
  for (Word round = 0; round < 20; ++round) {
    x[0] += x[1];
    x[1] = std::rotl(x[1], rotations[round % 8]) ^ x[0];
    const Word injection = round / 4 + 1;
    if (round % 4 == 3)
      x = {x[0] + keys[injection % 3], x[1] + keys[(injection + 1) % 3] + injection};
  }
  return x;
}

// Both return how far they moved the counter.
Wide fill_by_philox(const Tensor& result, Wide key, Wide low, Wide high) {
  const Count each = bits(result.type) == 64 ? 2 : 4, size = result.elements();
  for (Count first = 0; first < size; first += each) {
    const Wide counter = low + Wide(first / each);
    const auto x = philox(key, counter, high + (counter < low ? 1 : 0));
    for (Count i = 0; i < std::min(each, size - first); ++i) {
      from_bits(result.type, each == 2 ? joined(x[2 * i], x[2 * i + 1]) : x[i],
                result.at(first + i));
    }
  }
  return ceil_div(size, each);
}

// A counter's two words go to neighbours along the first even axis, or else the longest.
Wide fill_by_threefry(const Tensor& result, Wide key, Wide counter) {
  const Count size = result.elements();
  if (bits(result.type) == 64 || size <= 1) {
    for (Count i = 0; i < size; ++i) {
      const auto x = threefry(key, counter + Wide(i));
      from_bits(result.type, joined(x[0], x[1]), result.at(i));
    }
    return size;
  }
  auto axis = std::ranges::find_if(result.dims, [](Count length) { return length % 2 == 0; });
  if (axis == result.dims.end()) axis = std::ranges::max_element(result.dims);
  const Count length = *axis, pairs = ceil_div(length, 2),
              inner = result.strides[axis - result.dims.begin()];
  for (Count i = 0; i < size; ++i) {
    const Count along = i / inner % length;
    const Count pair = (i / inner / length * pairs + along / 2) * inner + i % inner;
    from_bits(result.type, threefry(key, counter + Wide(pair))[along % 2], result.at(i));
  }
  return size / length * pairs;
}

}  // namespace

Tensor random_bits(Call& call) {
  expect(call.operands[0].type == ElementType::u64 && call.operands[0].elements() >= 2,
         "its state is not two or three u64");
  expect(is_integer(call.shape(1).type), "it gives only integers");
  const Tensor state = owned(call.operands[0]), result = allocate(call.type(1), call.shape(1).dims);
  Wide* words = state.data<Wide>();
  const bool long_counter = state.elements() > 2;
  if (word(call.instruction, "algorithm") == "rng_three_fry") {
    words[1] += fill_by_threefry(result, words[0], words[1]);
  } else {
    const Wide used = fill_by_philox(result, words[0], words[1], words[long_counter ? 2 : 0]);
    if ((words[1] += used) < used && long_counter) ++words[2];
  }
  return tuple_of({state, result});
}

Tensor random_numbers(Call& call, std::uint64_t stream) {
  expect(call.operands.size() == 2, "it needs two scalars");
  const auto bound = [&](std::size_t i) {
    expect(call.operands[i].rank() == 0, "it needs two scalars");
    return *converted(call.operands[i], ElementType::f64).data<double>();
  };
  const double a = bound(0), b = bound(1);
  const bool normal = word(call.instruction, "distribution") == "rng_normal";
  const Tensor values = allocate(ElementType::f64, call.shape().dims);
  // No finer than the type, so that rounding cannot reach the upper bound of [0, 1).
  const int digits = is_float(call.shape().type) && !normal
                         ? encoding_of(call.shape().type).mantissa_bits + 1
                         : 32;
  for_pieces(values.elements(), elements_per_task, [&](Count first, Count count) {
    for (Count i = first; i < first + count; ++i) {
      const auto x = philox(0, Wide(i), stream);
      const double uniform = std::ldexp(x[0] >> (32 - digits), -digits);
      const double draw = normal ? a + b * std::sqrt(-2 * std::log1p(-uniform)) *
                                           std::cos(std::numbers::pi * x[1] * 0x1p-31)
                                 : a + (b - a) * uniform;
      values.data<double>()[i] = is_float(call.type()) ? draw : std::floor(draw);
    }
  });
  return converted(values, call.type(), &call.tally);
}

}  // namespace flopcast
