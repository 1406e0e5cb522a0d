// The traffic that a deployment faces, and the requests that it turns into. Seeded: one load always
// gives the same requests.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

inline constexpr Count length_limit = 100'000'000;  // Tokens in one prompt or answer.

struct Request {
  Seconds arrival;
  std::int32_t input = 1, output = 1;
  std::int32_t cached = 0;  // Tokens of the input that the prefix cache already holds.
};

// Requests as they were logged, by rising arrival from zero.
struct Trace {
  std::string origin, layout;
  std::vector<Request> requests;
  Count failed = 0;  // Lines left out because the request had no input or no answer.

  // Where the log names the blocks of each prompt: request i has blocks[starts[i] .. starts[i +
  // 1]).
  std::vector<std::uint64_t> blocks;
  std::vector<std::size_t> block_starts;
  Count block_tokens = 512;
};

struct Lengths {
  enum class Shape : std::uint8_t { fixed, uniform, lognormal };

  double mean = 1;
  Shape shape = Shape::fixed;
  double width = 0;  // Over the mean: half the range if uniform, the deviation if lognormal.
};

// "fixed", "narrow" (uniform within 11%) or "wide" (chat traffic, heavy-tailed).
Lengths named_lengths(double mean, std::string_view spread);

enum class LoadKind : std::uint8_t {
  poisson,  // `rate` requests a second, at random.
  closed,   // `concurrency` clients, each of which asks again as soon as it is answered.
  offline,  // `requests` queued at once.
  batch,    // One batch of `concurrency`, started together.
  trace,
};

struct Load {
  LoadKind kind = LoadKind::poisson;
  Lengths input, output;
  Hertz rate;
  Count concurrency = 0, requests = 0;
  Count shared_prefix = 0;  // Tokens at the start of every prompt that are the same.
  std::shared_ptr<const Trace> trace;
  std::uint64_t seed = 1;
};

// With the trace's mean lengths and rate.
Load load_of(std::shared_ptr<const Trace> trace);

std::string describe(const Load& load);

// Their means are the load's. Only Poisson arrivals are later than zero. Drawn lengths are kept
// within `context_limit` if their means are.
std::vector<Request> draw_requests(const Load& load, Count count, Count context_limit = 0);

}  // namespace flopcast
