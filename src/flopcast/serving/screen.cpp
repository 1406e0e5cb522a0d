#include "flopcast/serving/screen.hpp"

#include <algorithm>
#include <cmath>

namespace flopcast {
namespace {

double real(Count count) { return static_cast<double>(count); }

double uncached_input(const Load& load) {
  return std::max(1.0, load.input.mean - real(load.shared_prefix));
}

double decode_steps(const Rules& rules, const Load& load) {
  return std::max(1.0, (load.output.mean - 1) / rules.tokens_per_step);
}

// Prompts that start in one step, on all ranks, when `arriving` come a step at random.
double prompts_together(const Rules& rules, double arriving) {
  const double polled = arriving * real(rules.poll_steps);
  const double aligned = std::min(real(rules.ranks), 1 + arriving * real(rules.align_steps));
  return std::max(polled / -std::expm1(-polled), aligned);
}

struct Prefill {
  EngineStep step;
  double steps = 1;  // For these prompts.
};

Prefill prefill_of(const Rules& rules, const Load& load, const EngineStep& beside, double prompts) {
  const double input = uncached_input(load), ranks = real(rules.ranks);
  const double own = std::max(1.0, prompts / ranks);
  // Ranks wait for the one with the longest prompts.
  const double deviation = load.input.shape == Lengths::Shape::lognormal ? load.input.width : 0;
  const double longest = 1 + deviation * std::sqrt(std::log(std::clamp(prompts, 1.0, ranks)) / own);
  const double tokens = own * input * longest;
  const double room = std::max(1.0, real(rules.step_tokens) - beside.tokens);
  const double budget =
      rules.chunks_prompts ? room : std::max(1.0, std::floor(room / input)) * input;
  Prefill prefill{beside, std::max(1.0, tokens / budget)};
  prefill.step.prompt_tokens = tokens / prefill.steps;
  prefill.step.prompt_reach = load.input.mean - input / 2;
  prefill.step.tokens += prefill.step.prompt_tokens;
  prefill.step.group_tokens += prompts * input / prefill.steps;
  prefill.step.samples += own / prefill.steps;
  return prefill;
}

// A prefill pool has no batch to keep: `batch` is the prompts that each rank takes together.
Steady prefill_state(const Server& server, const Load& load, double batch) {
  const double prompts = batch * real(server.rules().ranks);
  const Prefill prefill = prefill_of(server.rules(), load, {}, prompts);
  const Seconds time = prefill.steps * server.time(prefill.step);
  return {.batch = batch,
          .rate = Hertz(prompts / time.value()),
          .ttft = time + server.cache_transfer(load.input.mean) +
                  server.fit().first_token_lag(load.input.mean, {}),
          .prefilling = prefill.step};
}

}  // namespace

double largest_batch(const Server& server, const Load& load) {
  const Rules& rules = server.rules();
  const double input = uncached_input(load);
  const double length = input + load.output.mean * (1 + rules.output_reserve) / 2;
  const double held = std::min(real(rules.sequences), server.memory().sequences(length));
  if (server.replica().pool == Pool::prefill) {
    return std::max(1.0, std::min(held, real(rules.step_tokens) / input));
  }
  if (rules.prefilled || !rules.mixes_phases) return std::max(1.0, held);
  // Each step must also take in the prompts that replace the sequences that end.
  const double budget = std::max(real(rules.step_tokens), rules.chunks_prompts ? 0 : input);
  return std::max(1.0, std::min(held, budget / (input / decode_steps(rules, load) + 1)));
}

Steady steady_state(const Server& server, const Load& load, double batch) {
  if (server.replica().pool == Pool::prefill) return prefill_state(server, load, batch);
  const Rules& rules = server.rules();
  Steady state{.batch = batch,
               .decoding = decode_step(rules, batch, load.input.mean + load.output.mean / 2)};
  const Seconds decoding = server.time(state.decoding);
  const double arriving = batch * real(rules.ranks) / decode_steps(rules, load);
  Seconds step = decoding;
  if (!rules.prefilled) {
    const double together = prompts_together(rules, arriving);
    const Prefill prefill =
        prefill_of(rules, load, rules.mixes_phases ? state.decoding : EngineStep{}, together);
    const Seconds prefilling = server.time(prefill.step);
    const Seconds stall =
        rules.mixes_phases ? std::max(Seconds{}, prefilling - decoding) : prefilling;
    step += arriving / together * prefill.steps * stall;
    state.prefilling = prefill.step;
    // With a batch on every rank, a prompt waits for half of those that join it.
    const double waited = batch > 1 ? (together - 1) / (2 * arriving) : 0;
    state.ttft = waited * decoding + prefill.steps * prefilling +
                 server.fit().first_token_lag(load.input.mean, {});
  }
  state.tpot = step / rules.tokens_per_step;
  state.rate = Hertz(arriving / step.value());
  return state;
}

Steady lone_request(const Server& server, const Load& load) {
  const Rules& rules = server.rules();
  Steady state{.batch = 1, .rate = steady_state(server, load, 1).rate};
  if (server.replica().pool != Pool::prefill) {
    state.decoding = decode_step(rules, 1, load.input.mean + load.output.mean / 2);
    state.decoding.group_tokens = state.decoding.tokens;
    state.tpot = server.time(state.decoding) / rules.tokens_per_step;
  }
  if (rules.prefilled) return state;
  const Prefill prefill = prefill_of(rules, load, {}, 1);
  state.prefilling = prefill.step;
  state.ttft =
      prefill.steps * server.time(prefill.step) + server.fit().first_token_lag(load.input.mean, {});
  return state;
}

std::optional<Steady> busiest_state(const Server& server, const Load& load,
                                    std::optional<Seconds> ttft, std::optional<Seconds> tpot) {
  constexpr double close_enough = 1.05;
  const auto within = [&](const Steady& state) {
    return state.ttft <= ttft.value_or(state.ttft) &&
           (load.output.mean <= 1 || state.tpot <= tpot.value_or(state.tpot));
  };
  double too_many = largest_batch(server, load);
  if (const Steady full = steady_state(server, load, too_many); within(full)) return full;
  Steady best = lone_request(server, load);
  if (!within(best)) return std::nullopt;
  while (too_many > close_enough * best.batch) {
    const Steady middle = steady_state(server, load, std::sqrt(best.batch * too_many));
    if (within(middle)) {
      best = middle;
    } else {
      too_many = middle.batch;
    }
  }
  return best;
}

}  // namespace flopcast
