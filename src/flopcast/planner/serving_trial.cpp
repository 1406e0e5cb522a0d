#include "flopcast/planner/serving_trial.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "flopcast/serving/prefix_cache.hpp"

namespace flopcast {
namespace {

constexpr double screen_slack = 1.1;  // A simulation is seldom this much better than the formula.

// A run is cut into batches, whose means are nearly independent; Student's t is for 95%, one-sided.
constexpr std::size_t batches = 8;
constexpr double student_t = 1.895;

// A run of the usual length expects this many late requests, and replaces its batch this often.
constexpr double late_requests_wanted = 20, fewest_requests = 500, turnovers = 4;
constexpr std::array run_lengths{0.25, 1.0, 4.0};
constexpr double hopeless = 3;  // A pilot with this many times the late requests allowed is enough.

constexpr Count trace_windows = 16;
constexpr Count most_traced = 30'000;  // Further replicas' shares of a trace are left out.

// Assumed errors, in log units, of what no published run has.
constexpr double speculation_spread = 0.2, pools_spread = 0.15, hosts_spread = 0.15,
                 ranks_spread = 0.15;
constexpr double experts_spread = 0.2;  // About how far the fitted expert kernels lie apart.

double real(Count count) { return static_cast<double>(count); }

// A run of it is one sample of endless traffic; any other load is simulated as it is.
bool is_sampled(const Load& load) {
  return load.kind == LoadKind::poisson || load.kind == LoadKind::closed;
}

// The first requests end at evenly spaced times, as if they had been running already.
void stagger(std::vector<Request>& requests, Count running) {
  for (Count i = 0; i < std::min(running, std::ssize(requests)); ++i) {
    auto& output = requests[static_cast<std::size_t>(i)].output;
    output = static_cast<std::int32_t>(ceil_div(output * (i + 1), running));
  }
}

// Whether the share of late requests is below the allowed one; empty if the run cannot tell.
std::optional<bool> holds(const std::array<double, batches>& late, double allowed, bool sampled) {
  const double mean = std::accumulate(late.begin(), late.end(), 0.0) / batches;
  double variance = 0;
  for (const double share : late) variance += (share - mean) * (share - mean) / (batches - 1);
  const double margin = sampled ? student_t * std::sqrt(variance / batches) : 0;
  if (mean + margin <= allowed + 1e-9) return true;
  return mean - margin > allowed ? std::optional(false) : std::nullopt;
}

}  // namespace

ServingConfidence serving_confidence(const ServingRequest& request, const Replica& replica,
                                     const Calibration& calibration) {
  const Chip& chip = *replica.chip;
  ServingConfidence result;
  double extra = 0;
  const auto unbacked = [&](bool used, const char* feature, double spread) {
    if (!used) return;
    result.unbacked.emplace_back(feature);
    extra = std::hypot(extra, spread);
  };
  const auto& trace = request.load.trace;
  const bool shares = request.load.shared_prefix > 0 || (trace && !trace->blocks.empty());
  unbacked(replica.speculation.draft_tokens > 0, "speculative decoding", speculation_spread);
  unbacked(has_unfitted_experts(request.model, replica, calibration),
           "experts in this format on this design of chip", experts_spread);
  unbacked(has_unfitted_ranks(replica, calibration), "data-parallel attention on this engine",
           ranks_spread);
  unbacked(replica.pool != Pool::both, "separate prefill and decode pools", pools_spread);
  unbacked(chip.kind != ChipKind::tpu && replica.chips() > chip.chips_per_host,
           "a replica that spans hosts", hosts_spread);
  unbacked(shares && request.prefix_caching && replica.engine->caches_prefixes, "prefix caching",
           0);
  const auto of = [&](std::string_view figure) {
    return confidence(calibration, figure, chip, replica.engine->family).widened(extra);
  };
  result.speed = of("serving/output_tokens_per_s");
  result.ttft = of("serving/ttft_ms");
  result.tpot = of("serving/tpot_ms");
  result.power = of("serving/watts_per_chip");
  // Runs that report only TPOT are evidence of speed too.
  if (result.tpot.measurements > result.speed.measurements) result.speed = result.tpot;
  if (result.tpot.measurements == 0 && result.speed.measurements > 0) result.tpot = result.speed;
  return result;
}

LoadFacts facts_of(const ServingRequest& request) {
  constexpr Count large_cache = 4'000'000, drawn = 4000;
  const Load& load = request.load;
  const Count limit =
      request.model.context_limit > 0 ? request.model.context_limit : 2 * length_limit;
  const auto most = [](const Lengths& lengths) -> Count {
    constexpr double tail_deviations = 5;
    const double reach = lengths.shape == Lengths::Shape::lognormal ? tail_deviations : 1;
    return std::llround(std::ceil(lengths.mean * (1 + reach * lengths.width)));
  };
  LoadFacts facts{.longest =
                      load.trace ? 1 : std::min(limit, most(load.input) + most(load.output))};
  const std::vector<Request> requests =
      load.trace ? share_of_trace(*load.trace, 0, 1, request.prefix_caching ? large_cache : 0)
                 : draw_requests(load, drawn, facts.longest);
  std::vector<double> inputs;
  for (const Request& one : requests) {
    if (one.input + one.output > limit) continue;
    if (load.trace) facts.longest = std::max<Count>(facts.longest, one.input + one.output);
    facts.cached += one.cached;
    inputs.push_back(std::max(1.0, real(one.input - one.cached - load.shared_prefix)));
  }
  facts.cached = load.shared_prefix + facts.cached / std::ssize(requests);
  if (!inputs.empty()) facts.long_input = quantile(inputs, request.limits.percentile);
  return facts;
}

ReplicaTrial::ReplicaTrial(const ServingRequest& request, Server server,
                           ServingConfidence confidence, const LoadFacts& facts)
    : request_(&request),
      server_(std::move(server)),
      confidence_(std::move(confidence)),
      load_(request.load),
      longest_(facts.longest) {
  const bool caches = request.prefix_caching && server_.replica().engine->caches_prefixes;
  load_.shared_prefix = caches ? facts.cached : 0;
  server_.rules().shared_prefix = load_.trace ? 0 : load_.shared_prefix;

  alone_.ttft =
      slowdown() * ttft_margin() * lone_request(server_, {.input = {facts.long_input}}).ttft;
  if (load_.output.mean > 1) alone_.tpot = slowdown() * lone_request(server_, load_).tpot;
  const ServingLimits& limits = request.limits;
  if (alone_.ttft > limits.ttft.value_or(alone_.ttft)) return;
  const auto at_slow_end = [&](std::optional<Seconds> limit, double margin) {
    return limit ? std::optional(*limit / (slowdown() * margin)) : std::nullopt;
  };
  screened_ = busiest_state(server_, load_, at_slow_end(limits.ttft, ttft_margin()),
                            at_slow_end(limits.tpot, 1));
}

double ReplicaTrial::slowdown() const { return std::exp(confidence_.tpot.log_spread); }

double ReplicaTrial::ttft_margin() const {
  return std::max(1.0, std::exp(confidence_.ttft.log_spread) / slowdown());
}

double ReplicaTrial::resident() const {
  return largest_batch(server_, load_) * real(server_.rules().ranks);
}

Count ReplicaTrial::own_requests(Count replicas) const {
  const bool clients = load_.kind == LoadKind::closed || load_.kind == LoadKind::batch;
  return ceil_div(clients ? load_.concurrency : load_.requests, replicas);
}

double ReplicaTrial::fewest_replicas() const {
  if (load_.kind == LoadKind::closed || load_.kind == LoadKind::batch) {
    return real(load_.concurrency) /
           (screen_slack * screened_->batch * real(server_.rules().ranks));
  }
  const auto deadline = request_->limits.deadline;
  const Hertz wanted =
      is_open(load_) ? load_.rate : Hertz(deadline ? real(load_.requests) / deadline->value() : 0);
  return wanted * slowdown() / (screen_slack * screened_->rate);
}

double ReplicaTrial::promised_tokens_per_s(Count replicas) const {
  if (is_open(load_)) return 1;  // The same for every deployment, and a trace may have no rate.
  const double ranks = real(server_.rules().ranks), own = real(own_requests(replicas));
  const double batch = std::clamp(own / ranks, 1.0, largest_batch(server_, load_));
  const double busy = std::min(1.0, own / ranks) * real(std::min(replicas, own_requests(1)));
  return screen_slack * busy * steady_state(server_, load_, batch).rate.value() * load_.output.mean;
}

std::vector<Request> ReplicaTrial::drawn(Count count, Count replicas) const {
  Load share = load_;
  share.rate = load_.rate / real(replicas);
  std::vector<Request> requests = draw_requests(share, count, longest_);
  for (Request& request : requests) {
    request.cached =
        static_cast<std::int32_t>(std::min<Count>(load_.shared_prefix, request.input - 1));
    if (server_.replica().pool == Pool::prefill) request.output = 1;
  }
  return requests;
}

// Several replicas' shares are played one after another, far enough apart not to meet. Unless it
// must be whole, a long share is stood for by windows spread over it.
std::vector<Request> ReplicaTrial::traced(Count replicas, Count shares, bool whole) const {
  const Trace& trace = *load_.trace;
  const Rules& rules = server_.rules();
  const bool caches =
      request_->prefix_caching && server_.replica().engine->caches_prefixes && !rules.prefilled;
  const double room = std::min(rules.cache.capacity / rules.cache.per_token, 1e12);
  const Seconds period = 2 * trace.requests.back().arrival + unit::day;
  std::vector<Request> requests;
  const bool windows = !whole && own_requests(replicas) > most_traced;
  const Count window =
      std::max<Count>(most_traced / trace_windows / 2, std::llround(turnovers * resident()));
  for (Count share = 0; share < (windows ? trace_windows : shares); ++share) {
    const auto first =
        static_cast<std::size_t>(windows ? share * load_.requests / trace_windows : share);
    for (Request request : share_of_trace(trace, first, static_cast<std::size_t>(replicas),
                                          caches ? std::llround(room) : 0,
                                          windows ? static_cast<std::size_t>(window) : SIZE_MAX)) {
      request.arrival += real(share) * period;
      const bool served = request.input + request.output <= longest_;
      if (served && server_.replica().pool == Pool::prefill) request.output = 1;
      requests.push_back(request);
    }
  }
  return requests;
}

ReplicaTrial::Sample ReplicaTrial::sample(Count replicas, RunLength length) const {
  const double scale = run_lengths[static_cast<std::size_t>(length)];
  const double least =
      std::max(fewest_requests, late_requests_wanted / (1 - request_->limits.percentile));
  const auto measured = [&](double present) -> Count {
    return std::llround(scale * std::max(least, turnovers * present));
  };
  Sample sample;
  Count lead = 0, trail = 0;
  if (load_.kind == LoadKind::trace) {
    sample.requests =
        traced(replicas, std::clamp<Count>(most_traced / own_requests(replicas), 1, replicas),
               length == RunLength::longer);
  } else if (load_.kind == LoadKind::poisson) {
    const Seconds stay = screened_
                             ? slowdown() * (screened_->ttft + load_.output.mean * screened_->tpot)
                             : unit::day;
    const double present = std::min(resident(), stay * load_.rate / real(replicas));
    trail = std::llround(present) + 1;
    lead = 2 * trail;
    sample.requests = drawn(lead + measured(present) + trail, replicas);
  } else if (load_.kind == LoadKind::closed) {
    sample.clients = trail = own_requests(replicas);
    lead = 2 * trail;
    sample.requests = drawn(lead + measured(real(trail)) + trail, replicas);
    stagger(sample.requests, sample.clients);
  } else {
    sample.requests = drawn(std::min(own_requests(replicas), measured(resident())), replicas);
  }
  sample.first = static_cast<std::size_t>(lead);
  sample.last = sample.requests.size() - static_cast<std::size_t>(trail);
  return sample;
}

Hertz ReplicaTrial::capacity(Count replicas) {
  if (capacity_ && !load_.trace) return *capacity_;
  constexpr Count fewest_counted = 256;
  const Count lead = std::llround(1.5 * resident()),
              count = lead + std::max(2 * lead, fewest_counted);
  std::vector<Request> requests;
  if (load_.trace) {
    std::vector<Request> share = traced(replicas, 1, false);
    std::erase_if(share, [&](const Request& one) { return one.input + one.output > longest_; });
    if (share.empty()) return Hertz(HUGE_VAL);
    constexpr std::size_t scatter = 1'000'003;  // A prime, so that all of the trace is sampled.
    const std::size_t wanted =
        std::max(static_cast<std::size_t>(count), std::min<std::size_t>(share.size(), 2000));
    for (std::size_t i = 0; i < wanted; ++i) requests.push_back(share[i * scatter % share.size()]);
  } else {
    requests = drawn(count, replicas);
  }
  for (Request& request : requests) request.arrival = {};
  if (server_.rules().continuous) stagger(requests, std::llround(resident()));
  const Run run = server_.run(requests, 0);
  const double span =
      run.served.back().queued_s - run.served[static_cast<std::size_t>(lead)].queued_s;
  const bool flows = server_.rules().continuous && span > 0;
  capacity_ = Hertz(flows ? real(std::ssize(requests) - 1 - lead) / span
                          : real(std::ssize(requests)) / run.end.value());
  return *capacity_;
}

bool ReplicaTrial::overloaded(Count replicas, double slowdown) {
  constexpr double surely_light = 0.5;  // Of the formula's capacity.
  if (!is_open(load_) || (load_.trace && real(own_requests(replicas)) <= resident())) return false;
  const Hertz asked = slowdown * load_.rate / real(replicas);
  const Hertz roughly = steady_state(server_, load_, largest_batch(server_, load_)).rate;
  return asked > surely_light * roughly && asked >= capacity(replicas);
}

std::optional<Miss> ReplicaTrial::latency_miss(Count replicas, RunLength length) const {
  const ServingLimits& limits = request_->limits;
  const Sample sample = this->sample(replicas, length);
  const Run run = server_.run(sample.requests, sample.clients, slowdown());
  std::array<double, batches> late_first{}, late_rest{};
  double answered = 0, decoded = 0;
  for (std::size_t i = sample.first; i < sample.last; ++i) {
    const Request& request = sample.requests[i];
    const Served& served = run.served[i];
    if (served.rejected) continue;
    const std::size_t batch = (i - sample.first) * batches / (sample.last - sample.first);
    answered += 1;
    decoded += request.output > 1 ? 1 : 0;
    if (limits.ttft && ttft_margin() * server_.ttft(request, served) > *limits.ttft)
      ++late_first[batch];
    if (limits.tpot && request.output > 1 && tpot_of(request, served) > *limits.tpot)
      ++late_rest[batch];
  }
  for (double& late : late_first) late *= batches / std::max(1.0, answered);
  for (double& late : late_rest) late *= batches / std::max(1.0, decoded);
  const bool pilot = length == RunLength::pilot;
  const double allowed = (pilot ? hopeless : 1) * (1 - limits.percentile);
  const bool sampled = is_sampled(load_) && !pilot;
  const auto first = holds(late_first, allowed, sampled), rest = holds(late_rest, allowed, sampled);
  if (rest == false) return Miss::tpot;
  if (first == false) return Miss::ttft;
  if (first && rest) return pilot ? std::nullopt : std::optional(Miss::none);
  return length == RunLength::longer ? std::optional(rest ? Miss::ttft : Miss::tpot) : std::nullopt;
}

Judgement ReplicaTrial::try_out(Count replicas) {
  const ServingLimits& limits = request_->limits;
  const bool waits = load_.kind == LoadKind::closed || load_.kind == LoadKind::batch;
  if (waits && real(own_requests(replicas)) > resident()) return {Miss::crowded};
  if (limits.ttft || limits.tpot) {
    std::optional<Miss> miss;
    if (is_sampled(load_)) miss = latency_miss(replicas, RunLength::pilot);
    if (!miss) miss = latency_miss(replicas, RunLength::usual);
    if (!miss) miss = latency_miss(replicas, RunLength::longer);
    if (miss != Miss::none) return {*miss};
  }
  const double slower = std::exp(confidence_.speed.log_spread);
  if (is_open(load_)) return {overloaded(replicas, slower) ? Miss::overloaded : Miss::none, 1};
  const Outcome result = outcome(replicas);
  const bool late = limits.deadline && slower * result.duration > *limits.deadline;
  return {late ? Miss::deadline : Miss::none, result.output_tokens_per_s};
}

const Judgement& ReplicaTrial::judge(Count replicas) {
  auto found = judged_.find(replicas);
  if (found == judged_.end()) found = judged_.emplace(replicas, try_out(replicas)).first;
  return found->second;
}

bool ReplicaTrial::confirm(Count replicas) {
  const ServingLimits& limits = request_->limits;
  if (!limits.ttft && !limits.tpot) return true;
  const Outcome& slow = outcome(replicas, true);
  Miss& miss = judged_.at(replicas).miss;
  if (limits.ttft && ttft_margin() * slow.ttft.at_percentile > *limits.ttft) miss = Miss::ttft;
  if (limits.tpot && slow.tpot.at_percentile > *limits.tpot) miss = Miss::tpot;
  return miss == Miss::none;
}

const Outcome& ReplicaTrial::outcome(Count replicas, bool slow) {
  auto found = outcomes_.find({replicas, slow});
  if (found == outcomes_.end())
    found = outcomes_.emplace(std::pair(replicas, slow), measure(replicas, slow)).first;
  return found->second;
}

Outcome ReplicaTrial::measure(Count replicas, bool slow) {
  const auto simulate = [&](const Sample& one) {
    return server_.measure(one.requests, one.clients, one.first, one.last,
                           request_->limits.percentile, slow ? slowdown() : 1);
  };
  const Sample run = sample(replicas, is_open(load_) ? RunLength::longer : RunLength::usual);
  Outcome result = simulate(run);
  const Count own = own_requests(replicas);
  if (load_.kind == LoadKind::poisson) {
    result.output_tokens_per_s = load_.rate.value() * load_.output.mean;
  } else if (load_.kind == LoadKind::closed) {
    result.output_tokens_per_s *= ratio(load_.concurrency, own);
  } else if (load_.kind == LoadKind::trace) {
    if (std::ssize(run.requests) > own) {
      const Outcome first = simulate({traced(replicas, 1), 0, 0, static_cast<std::size_t>(own)});
      result.duration = first.duration;
      result.power = first.power;
      result.mean_batch = first.mean_batch;
    }
    result.duration = std::max(result.duration, load_.trace->requests.back().arrival);
    double tokens = 0;
    for (const Request& one : load_.trace->requests)
      tokens += one.input + one.output <= longest_ ? one.output : 0;
    result.output_tokens_per_s = tokens / result.duration.value();
  } else {
    if (const Count left = own - result.requests; left > 0) {
      // The rest of a long job flows at the replica's capacity, and waits its turn.
      const Seconds more((slow ? slowdown() : 1) * real(left) / capacity(replicas).value());
      for (const auto field : {&Latencies::mean, &Latencies::median, &Latencies::p90,
                               &Latencies::p99, &Latencies::at_percentile}) {
        result.ttft.*field *= ratio(own, result.requests);
      }
      result.duration += more;
    }
    result.output_tokens_per_s =
        real(own_requests(1)) * load_.output.mean / result.duration.value();
  }
  return result;
}

}  // namespace flopcast
