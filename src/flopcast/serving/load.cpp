#include "flopcast/serving/load.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

constexpr double narrow_width = 1.0 / 9;  // Benchmarks draw from 80% to 100% of a longest length.
constexpr double wide_width = 0.65;  // Reasoning answers on ML.ENERGY's leaderboard: 0.5 to 0.7.

// The standard's distributions differ between libraries; its engines do not.
class Draws {
 public:
  explicit Draws(std::uint64_t seed) : engine_(seed) {}

  double uniform() { return (static_cast<double>(engine_() >> 11U) + 0.5) * 0x1p-53; }
  double exponential() { return -std::log(uniform()); }
  double normal() {
    const double radius = std::sqrt(2 * exponential());
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

 private:
  std::mt19937_64 engine_;
};

// Scaled to the mean exactly, which takes most of the sampling noise out of a short run.
template <class Draw>
std::vector<double> with_mean(double mean, Count count, Draw draw) {
  std::vector<double> values(static_cast<std::size_t>(count));
  std::generate(values.begin(), values.end(), draw);
  const double scale =
      mean * static_cast<double>(count) / std::accumulate(values.begin(), values.end(), 0.0);
  for (double& value : values) value *= scale;
  return values;
}

std::vector<double> draw_lengths(const Lengths& lengths, Count count, Draws draws) {
  const double sigma = std::sqrt(std::log1p(lengths.width * lengths.width));
  return with_mean(lengths.mean, count, [&] {
    if (lengths.shape == Lengths::Shape::fixed) return 1.0;
    if (lengths.shape == Lengths::Shape::lognormal) return std::exp(sigma * draws.normal());
    return 1 + lengths.width * (2 * draws.uniform() - 1);
  });
}

std::int32_t whole_tokens(double length) {
  return static_cast<std::int32_t>(std::lround(std::clamp(length, 1.0, double{length_limit})));
}

std::string describe(const Lengths& lengths) {
  const auto tokens = [](double length) { return show_count(std::llround(length)); };
  if (lengths.shape == Lengths::Shape::fixed) return tokens(lengths.mean);
  if (lengths.shape == Lengths::Shape::lognormal) return "about " + tokens(lengths.mean);
  return tokens(lengths.mean * (1 - lengths.width)) + " to " +
         tokens(lengths.mean * (1 + lengths.width));
}

Lengths lengths_of(const std::vector<Request>& requests, std::int32_t Request::*field) {
  double total = 0, squares = 0;
  for (const Request& request : requests) {
    total += request.*field;
    squares += static_cast<double>(request.*field) * request.*field;
  }
  const auto count = static_cast<double>(requests.size());
  const double mean = total / count;
  return {mean, Lengths::Shape::lognormal,
          std::sqrt(std::max(0.0, squares / count - mean * mean)) / mean};
}

}  // namespace

Lengths named_lengths(double mean, std::string_view spread) {
  const std::array<Lengths, 3> kinds{{{mean, Lengths::Shape::fixed, 0},
                                      {mean, Lengths::Shape::uniform, narrow_width},
                                      {mean, Lengths::Shape::lognormal, wide_width}}};
  return kinds[choose("spread of lengths", spread, {"fixed", "narrow", "wide"})];
}

Load load_of(std::shared_ptr<const Trace> trace) {
  const std::vector<Request>& requests = trace->requests;
  const Seconds span = requests.back().arrival;
  return {.kind = LoadKind::trace,
          .input = lengths_of(requests, &Request::input),
          .output = lengths_of(requests, &Request::output),
          .rate = Hertz(span > Seconds{} ? static_cast<double>(requests.size()) / span.value() : 0),
          .requests = std::ssize(requests),
          .trace = std::move(trace)};
}

std::string describe(const Load& load) {
  const std::string lengths =
      fmt::format("{} tokens in and {} out", describe(load.input), describe(load.output));
  switch (load.kind) {
    case LoadKind::poisson:
      return fmt::format("{:g} requests a second at random, {}", load.rate.value(), lengths);
    case LoadKind::closed:
      return fmt::format("{} clients at once, {}", show_count(load.concurrency), lengths);
    case LoadKind::offline:
      return fmt::format("a job of {} requests, {}", show_count(load.requests), lengths);
    case LoadKind::batch:
      return fmt::format("one batch of {}, {}", show_count(load.concurrency), lengths);
    case LoadKind::trace:
      return fmt::format("{} requests over {} from {} ({} layout), {}", show_count(load.requests),
                         show(load.trace->requests.back().arrival), load.trace->origin,
                         load.trace->layout, lengths);
  }
  throw InternalError("a load has a kind");
}

std::vector<Request> draw_requests(const Load& load, Count count, Count context_limit) {
  const auto inputs = draw_lengths(load.input, count, Draws(load.seed));
  const auto outputs = draw_lengths(load.output, count, Draws(~load.seed));
  const bool clipped =
      context_limit > 0 && load.input.mean + load.output.mean <= static_cast<double>(context_limit);
  std::vector<Request> requests(inputs.size());
  for (std::size_t i = 0; i < requests.size(); ++i) {
    double input = inputs[i], output = outputs[i];
    if (clipped && input + output > static_cast<double>(context_limit)) {
      output =
          std::max(1.0, std::floor(output * static_cast<double>(context_limit) / (input + output)));
      input = static_cast<double>(context_limit) - output;
    }
    requests[i] = {.input = whole_tokens(input), .output = whole_tokens(output)};
  }
  if (load.kind != LoadKind::poisson) return requests;
  Draws draws(load.seed + 0x9e3779b97f4a7c15);
  const auto gaps = with_mean(1 / load.rate.value(), count, [&] { return draws.exponential(); });
  for (std::size_t i = 1; i < requests.size(); ++i) {
    requests[i].arrival = requests[i - 1].arrival + Seconds(gaps[i]);
  }
  return requests;
}

}  // namespace flopcast
