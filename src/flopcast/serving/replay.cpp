#include "flopcast/serving/replay.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

// A median is taken as the mean of the middle fifth, which moves smoothly with the parameters.
constexpr double middle_from = 0.4, middle_to = 0.6;

constexpr std::array step_fields{&EngineStep::tokens,        &EngineStep::group_tokens,
                                 &EngineStep::decodes,       &EngineStep::context,
                                 &EngineStep::prompt_tokens, &EngineStep::prompt_reach,
                                 &EngineStep::samples};

double real(Count count) { return static_cast<double>(count); }

// Turns each item's weight into its share of the mean, or of the median, of the values.
void weigh(std::vector<double>& weights, const std::vector<double>& values, bool median) {
  std::vector<std::pair<double, std::size_t>> order;
  double total = 0, below = 0;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    if (weights[i] > 0) order.emplace_back(values[i], i);
    total += weights[i];
  }
  if (median) std::ranges::sort(order);
  for (const auto& [value, i] : order) {
    const double share = weights[i] / total;
    const double inside = std::min(below + share, middle_to) - std::max(below, middle_from);
    weights[i] = median ? std::max(0.0, inside) / (middle_to - middle_from) : share;
    below += share;
  }
}

// How often a step of each stretch counts in a weighted sum of intervals.
class Coverage {
 public:
  explicit Coverage(const std::vector<Stretch>& stretches)
      : stretches_(stretches), opened_(stretches.size() + 1), partial_(stretches.size() + 1) {}

  void add(Seconds from, Seconds to, double weight) {
    if (weight == 0) return;
    open(from, weight);
    open(to, -weight);
  }

  std::vector<double> steps() const {
    std::vector<double> counted;
    double weight = 0;
    for (std::size_t i = 0; i < stretches_.size(); ++i) {
      weight += opened_[i];
      counted.push_back(std::max(0.0, weight * real(stretches_[i].steps) + partial_[i]));
    }
    return counted;
  }

 private:
  void open(Seconds time, double weight) {
    const auto next = std::ranges::lower_bound(stretches_, time, {}, &Stretch::start);
    const auto index = static_cast<std::size_t>(next - stretches_.begin());
    opened_[index] += weight;
    if (index == 0) return;
    const Stretch& running = stretches_[index - 1];
    partial_[index - 1] +=
        weight * std::max(0.0, real(running.steps) - (time - running.start) / running.step_time);
  }

  const std::vector<Stretch>& stretches_;
  std::vector<double> opened_, partial_;
};

struct Weights {  // One a stretch.
  std::vector<double> duration, ttft, next_step, tpot;
};

void weigh_first_tokens(const Server& server, std::span<const Request> requests, const Run& run,
                        const std::vector<Stretch>& stretches, Reading reading, Weights& weights) {
  std::vector<double> shares, values;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    shares.push_back(run.served[i].rejected ? 0 : 1);
    values.push_back(server.ttft(requests[i], run.served[i]).value());
  }
  weigh(shares, values, reading.median);
  Coverage waiting(stretches), following(stretches);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Served& served = run.served[i];
    waiting.add(served.arrival, served.first_token, shares[i]);
    following.add(served.first_token, served.first_token + Seconds(served.next_step_s), shares[i]);
  }
  weights.ttft = waiting.steps();
  weights.next_step = following.steps();
}

std::vector<double> weigh_decodes(std::span<const Request> requests, const Run& run,
                                  const std::vector<Stretch>& stretches, Reading reading) {
  std::vector<double> shares, values;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    shares.push_back(run.served[i].rejected || requests[i].output == 1 ? 0 : 1);
    values.push_back(tpot_of(requests[i], run.served[i]).value());
  }
  weigh(shares, values, reading.median);
  Coverage decoding(stretches);
  for (std::size_t i = 0; i < requests.size(); ++i) {
    decoding.add(run.served[i].first_token, run.served[i].finish,
                 shares[i] / std::max(1, requests[i].output - 1));
  }
  return decoding.steps();
}

std::vector<double> weigh_gaps(const std::vector<Stretch>& stretches,
                               const std::vector<double>& steps, Reading reading) {
  std::vector<double> shares, values;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    shares.push_back(steps[i] * stretches[i].step.decodes);
    values.push_back(stretches[i].step_time.value());
  }
  weigh(shares, values, reading.median);
  return shares;
}

// Steps of one kind are within an octave in size and context.
auto kind_of(const Engine& engine, const EngineStep& step) {
  const auto octave = [](double size) { return std::ilogb(std::max(0.5, size - 0.5)); };
  return std::tuple(is_graph(engine, step), step.prompt_tokens > 0, octave(step.tokens),
                    octave(step.context * step.decodes / 1024));
}

void price(Replay::Kind& kind, const Server& server, StepKernels* skewed) {
  kind.work = server.work(kind.step);
  if (skewed == nullptr) return;
  kind.per_skew = skewed->work(kind.step);
  kind.per_skew.add(kind.work, -1);
}

// Each kind's weights are scaled so that its mean step stands exactly for the steps in it.
std::vector<Replay::Kind> gather(const Server& server, StepKernels* skewed,
                                 const std::vector<Stretch>& stretches, const Weights& weights) {
  std::map<decltype(kind_of({}, {})), std::pair<Replay::Kind, double>> sums;
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    const Stretch& stretch = stretches[i];
    auto& [kind, steps] = sums[kind_of(*server.replica().engine, stretch.step)];
    for (const auto field : step_fields)
      kind.step.*field += real(stretch.steps) * stretch.step.*field;
    steps += real(stretch.steps);
    const double time = stretch.step_time.value();
    kind.duration += weights.duration[i] * time;
    kind.ttft += weights.ttft[i] * time;
    kind.next_step += weights.next_step[i] * time;
    kind.tpot += weights.tpot[i] * time;
  }
  std::vector<Replay::Kind> kinds;
  for (auto& [key, entry] : sums) {
    auto& [kind, steps] = entry;
    for (const auto field : step_fields) kind.step.*field /= steps;
    price(kind, server, skewed);
    const double time = server.time(kind.step).value();
    for (double* weight : {&kind.duration, &kind.ttft, &kind.next_step, &kind.tpot})
      *weight /= time;
    kinds.push_back(kind);
  }
  return kinds;
}

}  // namespace

RunFigures Replay::figures(const EngineFit& fit) const {
  const double doublings = routing_skew > 0 ? fit.routing_skew() / routing_skew - 1 : 0;
  Seconds duration = idle + requests_in_turn * fit.first_token_lag(input, {}), ttft, next_step,
          tpot;
  Joules energy = fit.idle_power() * duration;
  for (const Kind& kind : kinds) {
    StepWork work = kind.work;
    if (doublings != 0) work.add(kind.per_skew, doublings);
    const StepTime time = fit.time(kind.step, work);
    duration += kind.duration * time.total;
    ttft += kind.ttft * time.total;
    next_step += kind.next_step * time.total;
    tpot += kind.tpot * time.total;
    energy += kind.duration * fit.energy(kind.step, work, time);
  }
  return {output_tokens / duration.value(), ttft + fit.first_token_lag(input, next_step), tpot,
          energy / duration};
}

Replay record(const Server& server, StepKernels* skewed, std::span<const Request> requests,
              Count clients, Reading reading) {
  std::vector<Stretch> stretches;
  const Run run =
      server.run(requests, clients, 1, [&](const Stretch& s) { stretches.push_back(s); });
  if (stretches.empty()) throw NoAnswer("no request fits the cache");
  const Seconds last_arrival = run.served.back().arrival;
  const bool cut = reading.steady && last_arrival > Seconds{};
  const Seconds end = cut ? last_arrival : run.end;

  Coverage measured(stretches);
  measured.add({}, end, 1);
  Weights weights{measured.steps()};
  weigh_first_tokens(server, requests, run, stretches, reading, weights);
  weights.tpot = reading.gap ? weigh_gaps(stretches, weights.duration, reading)
                             : weigh_decodes(requests, run, stretches, reading);

  Replay replay{.kinds = gather(server, skewed, stretches, weights),
                .routing_skew = skewed != nullptr ? server.fit().routing_skew() : 0,
                .requests_in_turn = clients > 0 ? ratio(std::ssize(requests), clients) : 0,
                .idle = end};
  for (std::size_t i = 0; i < stretches.size(); ++i) {
    replay.idle -= weights.duration[i] * stretches[i].step_time;
  }
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Served& served = run.served[i];
    replay.input += ratio(requests[i].input, std::ssize(requests));
    if (served.rejected || served.first_token > end) continue;
    const double share = served.finish <= end
                             ? 1
                             : (end - served.first_token) / (served.finish - served.first_token);
    replay.output_tokens += share * requests[i].output;
  }
  return replay;
}

Replay record_step(const Server& server, StepKernels* skewed, const EngineStep& step) {
  Replay::Kind kind{.step = step, .duration = 1, .tpot = 1};
  price(kind, server, skewed);
  return {.kinds = {kind},
          .routing_skew = skewed != nullptr ? server.fit().routing_skew() : 0,
          .output_tokens = step.group_tokens};
}

}  // namespace flopcast
