#include "flopcast/serving/server.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace flopcast {
namespace {

constexpr double network_efficiency = 0.9;  // Of the line rate, for transfers of megabytes.

double real(Count count) { return static_cast<double>(count); }

// Power needs no more than an even sample of a long run's steps.
struct StretchSample {
  static constexpr std::size_t most = 6000, thinning = 3;  // Odd, since steps often alternate.

  std::vector<Stretch> kept;
  std::size_t seen = 0, stride = 1;
  Seconds busy;

  void add(const Stretch& stretch) {
    busy += real(stretch.steps) * stretch.step_time;
    if (seen++ % stride == 0) kept.push_back(stretch);
    if (kept.size() < most) return;
    for (std::size_t i = 0; i < most / thinning; ++i) kept[i] = kept[thinning * i];
    kept.resize(most / thinning);
    stride *= thinning;
  }
};

Latencies latencies_of(std::vector<double>& seconds, double percentile) {
  if (seconds.empty()) return {};
  const auto count = static_cast<double>(seconds.size());
  const auto at = [&](double share) { return Seconds(quantile(seconds, share)); };
  return {Seconds(std::accumulate(seconds.begin(), seconds.end(), 0.0) / count), at(0.5), at(0.9),
          at(0.99), at(percentile)};
}

}  // namespace

Server::Server(const Architecture& model, const Replica& replica, const Calibration& calibration)
    : model_(&model),
      replica_(replica),
      memory_(serving_memory(model, replica)),
      rules_(rules_of(model, replica, memory_)),
      fit_(model, replica, calibration),
      kernels_(std::make_shared<StepKernels>(model, replica, calibration, fit_.routing_skew())) {}

Server Server::with_limits(Count step_tokens, Count sequences) const {
  Server other = *this;
  other.replica_.step_tokens = step_tokens;
  other.replica_.sequences = sequences;
  other.memory_ = serving_memory(*model_, other.replica_);
  other.rules_ = rules_of(*model_, other.replica_, other.memory_);
  other.rules_.shared_prefix = rules_.shared_prefix;
  return other;
}

// A prefill pool sends one step's caches while it computes the next.
Seconds Server::time(const EngineStep& step) const {
  const Seconds computing = fit_.time(step, work(step)).total;
  if (replica_.pool != Pool::prefill) return computing;
  return std::max(computing, cache_transfer(step.prompt_tokens));
}

Seconds Server::cache_transfer(double tokens) const {
  const Bandwidth network = kernels_->machine().fabric.cluster().scale_out;
  return memory_.room.needed(tokens) * real(replica_.chip->devices) /
         (network * network_efficiency);
}

Run Server::run(std::span<const Request> requests, Count clients, double slowdown,
                std::function<void(const Stretch&)> observe) const {
  const auto slowed = [&](const EngineStep& step) { return slowdown * time(step); };
  return schedule(rules_, requests, clients, {slowed, std::move(observe)});
}

Seconds Server::ttft(const Request& request, const Served& served) const {
  if (replica_.pool == Pool::decode) return {};
  const Seconds moved = replica_.pool == Pool::prefill ? cache_transfer(request.input) : Seconds{};
  return served.first_token - served.arrival + moved +
         fit_.first_token_lag(request.input, Seconds(served.next_step_s));
}

Outcome Server::measure(std::span<const Request> requests, Count clients, std::size_t first,
                        std::size_t last, double percentile, double slowdown) const {
  StretchSample sample;
  const Run done =
      run(requests, clients, slowdown, [&](const Stretch& stretch) { sample.add(stretch); });
  const Seconds from = first == 0 ? Seconds{} : done.served[first].arrival;
  const Seconds to = last == requests.size() ? done.end : done.served[last].arrival;
  Outcome outcome{.requests = static_cast<Count>(last - first),
                  .preemptions = done.preemptions,
                  .duration = to - from,
                  .peak_cache_share = done.peak_cache / rules_.cache.capacity};

  std::vector<double> ttfts, tpots;
  double input = 0, cached = 0, output = 0;
  Seconds decoding;
  for (std::size_t i = first; i < last; ++i) {
    const Served& served = done.served[i];
    outcome.rejected += served.rejected ? 1 : 0;
    if (served.rejected) continue;
    ttfts.push_back(ttft(requests[i], served).value());
    if (requests[i].output > 1) tpots.push_back(tpot_of(requests[i], served).value());
    input += requests[i].input;
    cached += requests[i].cached;
    output += requests[i].output;
    decoding += served.finish - served.first_token;
  }
  if (ttfts.empty()) return outcome;
  outcome.ttft = latencies_of(ttfts, percentile);
  outcome.tpot = latencies_of(tpots, percentile);
  outcome.cached_input_share = cached / input;
  outcome.output_tokens_per_s = output / outcome.duration.value();
  outcome.mean_batch = decoding / outcome.duration;

  Joules above_idle;
  Seconds sampled;
  for (const auto& [step, steps, start, step_time] : sample.kept) {
    const Seconds length = real(steps) * step_time,
                  inside = std::min(to, start + length) - std::max(from, start);
    sampled += length;
    if (inside <= Seconds{}) continue;
    const StepWork kernels = work(step);
    const StepTime taken = fit_.time(step, kernels);
    above_idle += inside * (fit_.energy(step, kernels, taken) / taken.total - fit_.idle_power());
  }
  const Watts working =
      sampled > Seconds{} ? sample.busy / sampled * above_idle / outcome.duration : Watts{};
  outcome.power = real(replica_.chip->devices) * (fit_.idle_power() + working);
  return outcome;
}

double quantile(std::vector<double>& values, double share) {
  const double rank = std::ceil(share * static_cast<double>(values.size()) - 1e-9);
  const auto at = values.begin() + std::max<Count>(0, std::llround(rank) - 1);
  std::nth_element(values.begin(), at, values.end());
  return *at;
}

Seconds tpot_of(const Request& request, const Served& served) {
  return (served.finish - served.first_token) / std::max(1, request.output - 1);
}

EngineStep decode_step(const Rules& rules, double decodes, double context) {
  const double tokens = decodes * real(rules.draft_tokens + 1);
  return {tokens, tokens * real(rules.ranks), decodes, context, 0, 0, decodes};
}

}  // namespace flopcast
