#include "flopcast/serving/rank.hpp"

#include <algorithm>
#include <cmath>

namespace flopcast {
namespace {

double real(Count count) { return static_cast<double>(count); }

}  // namespace

Bytes Rank::fixed_room(std::size_t request) const {
  const Request& asked = requests_[request];
  const Count shared = std::min<Count>(rules_->shared_prefix, asked.cached);
  return rules_->cache.fixed(asked.input + asked.output) - real(shared) * rules_->cache.per_token;
}

double Rank::context(const Running& running) const {
  return real(requests_[running.request].input + running.generated) +
         real(clock_ - running.first_step) * rules_->tokens_per_step;
}

// Once the next decode step has run.
Bytes Rank::used() const {
  const double tokens =
      context_ + real(decodes()) * rules_->tokens_per_step + real(rules_->shared_prefix);
  return held_ + tokens * rules_->cache.per_token;
}

bool Rank::has_room_for(const Waiting& next) const {
  const Count admitted = decodes() + std::ssize(finishing_);
  if (admitted == 0) return true;
  if (admitted >= rules_->sequences) return false;
  const Request& asked = requests_[next.request];
  const double future =
      real(steps_left_) * rules_->tokens_per_step + real(asked.output - next.generated);
  const double tokens = real(asked.input + next.generated + 1) + rules_->output_reserve * future +
                        (rules_->prefilled ? rules_->tokens_per_step : 0);
  return used() + promised_ + fixed_room(next.request) + tokens * rules_->cache.per_token <=
         rules_->cache.capacity;
}

void Rank::release(const Running& running) {
  context_ -= context(running);
  steps_left_ -= running.last_step - clock_;
  held_ -= fixed_room(running.request);
}

void Rank::preempt_newest() {
  ++run_->preemptions;
  if (prompt_) {
    held_ -=
        fixed_room(prompt_->origin.request) + real(prompt_->length + 1) * rules_->cache.per_token;
    promised_ = {};
    waiting_.push_front(prompt_->origin);
    prompt_.reset();
    return;
  }
  const auto newest = std::max_element(
      running_.begin(), running_.end(),
      [](const Running& a, const Running& b) { return a.admission < b.admission; });
  const auto generated = static_cast<Count>(context(*newest)) - requests_[newest->request].input;
  release(*newest);
  waiting_.push_front({newest->request, generated, 0});
  running_.erase(newest);
  std::make_heap(running_.begin(), running_.end());
}

void Rank::start_decoding(std::size_t request, Count generated) {
  const Request& asked = requests_[request];
  const auto steps =
      static_cast<Count>(std::ceil(real(asked.output - generated) / rules_->tokens_per_step));
  running_.push_back({clock_ + steps, clock_, generated, ++admissions_, request});
  std::push_heap(running_.begin(), running_.end());
  context_ += real(asked.input + generated);
  steps_left_ += steps;
}

void Rank::admit(Seconds now) {
  const Waiting next = waiting_.front();
  waiting_.pop_front();
  const Request& asked = requests_[next.request];
  held_ += fixed_room(next.request);
  if (next.generated == 0) {
    Served& served = run_->served[next.request];
    served.queued_s = static_cast<float>((now - served.arrival).value());
    served.held_back = run_->steps > next.from_step + rules_->align_steps;
    if (rules_->prefilled) {
      served.first_token = served.arrival;
      start_decoding(next.request, 1);
      return;
    }
  }
  prompt_ = {next, asked.cached, asked.input + next.generated};
  held_ += real(prompt_->length + 1) * rules_->cache.per_token;
  promised_ +=
      rules_->output_reserve * real(asked.output - next.generated) * rules_->cache.per_token;
}

void Rank::take_chunk(Count tokens, EngineStep& step) {
  step.prompt_reach += real(tokens) * (real(prompt_->done) + real(tokens + 1) / 2);
  step.prompt_tokens += real(tokens);
  run_->prompt_tokens += tokens;
  prompt_->done += tokens;
  if (prompt_->done < prompt_->length) return;
  finishing_.push_back(prompt_->origin);
  prompt_.reset();
}

EngineStep Rank::plan(Seconds now, bool admits) {
  while (used() > rules_->cache.capacity && decodes() + (prompt_ ? 1 : 0) > 1) {
    preempt_newest();
    admits = false;
  }
  admits =
      admits && (rules_->continuous || running_.empty() || running_.front().first_step == clock_);
  const Count width = rules_->draft_tokens + 1;
  EngineStep step;
  for (Count budget = rules_->step_tokens - (rules_->mixes_phases ? decodes() * width : 0);
       budget > 0;) {
    if (!prompt_) {
      if (!admits || waiting_.empty()) break;
      const Waiting& next = waiting_.front();
      const Request& asked = requests_[next.request];
      const bool whole =
          asked.input + next.generated - asked.cached <= budget || step.prompt_tokens == 0;
      if (next.from_step > run_->steps || !(rules_->chunks_prompts || whole) || !has_room_for(next))
        break;
      admit(now);
      if (!prompt_) {  // It came with its cache, and decodes at once.
        budget -= width;
        continue;
      }
    }
    const Count left = prompt_->length - prompt_->done;
    const Count chunk = rules_->chunks_prompts ? std::min(left, budget) : left;
    take_chunk(chunk, step);
    budget -= chunk;
  }
  if (step.prompt_tokens > 0) step.prompt_reach /= step.prompt_tokens;
  decoding_ = !running_.empty() && (rules_->mixes_phases || step.prompt_tokens == 0);
  if (decoding_) {
    step.decodes = real(decodes());
    step.context = context_ / step.decodes;
  }
  step.tokens = step.prompt_tokens + step.decodes * real(width);
  step.samples = step.decodes + real(std::ssize(finishing_));
  return step;
}

Count Rank::repeats() const {
  constexpr double longest = 256;  // So that the mean context stands for the whole stretch.
  if (running_.empty()) return static_cast<Count>(longest);
  const Bytes growth = real(decodes()) * rules_->tokens_per_step * rules_->cache.per_token;
  const double until_full =
      growth > Bytes{} ? (rules_->cache.capacity - used()) / growth + 1 : longest;
  return std::min(running_.front().last_step - clock_,
                  static_cast<Count>(std::clamp(until_full, 1.0, longest)));
}

void Rank::finish(std::size_t request, Seconds now) {
  run_->served[request].finish = now;
  run_->output_tokens += requests_[request].output;
}

Count Rank::advance(Count steps, Seconds now, std::vector<std::size_t>& started) {
  Count finished = 0;
  if (decoding_) {
    clock_ += steps;
    steps_left_ -= steps * decodes();
    context_ += real(steps * decodes()) * rules_->tokens_per_step;
  }
  run_->peak_cache = std::max(
      run_->peak_cache, held_ + (context_ + real(rules_->shared_prefix)) * rules_->cache.per_token);
  for (; !running_.empty() && running_.front().last_step <= clock_; ++finished) {
    release(running_.front());
    finish(running_.front().request, now);
    std::pop_heap(running_.begin(), running_.end());
    running_.pop_back();
  }
  for (const Waiting& whole : finishing_) {
    const Request& asked = requests_[whole.request];
    const Count generated = whole.generated + 1;
    held_ -= real(asked.input + generated) * rules_->cache.per_token;
    promised_ -=
        rules_->output_reserve * real(asked.output - whole.generated) * rules_->cache.per_token;
    if (whole.generated == 0) {
      run_->served[whole.request].first_token = now;
      started.push_back(whole.request);
    }
    if (generated < asked.output) {
      start_decoding(whole.request, generated);
      continue;
    }
    held_ -= fixed_room(whole.request);
    finish(whole.request, now);
    ++finished;
  }
  finishing_.clear();
  return finished;
}

}  // namespace flopcast
