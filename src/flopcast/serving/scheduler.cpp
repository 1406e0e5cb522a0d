#include "flopcast/serving/scheduler.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "flopcast/core/work_loop.hpp"
#include "flopcast/serving/rank.hpp"

namespace flopcast {
namespace {

constexpr std::size_t progress_requests = 1 << 17;

void join_ranks(EngineStep& all, const EngineStep& rank) {
  all.group_tokens += rank.tokens;
  all.tokens = std::max(all.tokens, rank.tokens);
  all.samples = std::max(all.samples, rank.samples);
  if (rank.decodes * rank.context > all.decodes * all.context) {
    all.decodes = rank.decodes;
    all.context = rank.context;
  }
  if (rank.prompt_tokens > all.prompt_tokens) {
    all.prompt_tokens = rank.prompt_tokens;
    all.prompt_reach = rank.prompt_reach;
  }
}

class Scheduler {
 public:
  Scheduler(const Rules& rules, std::span<const Request> requests, Count clients,
            const Stepping& stepping)
      : rules_(rules),
        requests_(requests),
        stepping_(stepping),
        closed_(clients > 0),
        ranks_(static_cast<std::size_t>(rules.ranks), Rank(rules, requests, run_)),
        sent_(closed_ ? std::min(requests.size(), static_cast<std::size_t>(clients))
                      : requests.size()) {
    run_.served.reserve(requests.size());
    for (const Request& request : requests) run_.served.push_back({.arrival = request.arrival});
  }

  Run run() && {
    while (arrived_ < sent_ || present_ > 0) {
      take_arrivals();
      if (present_ > 0) take_steps();
    }
    run_.end = now_;
    return std::move(run_);
  }

 private:
  Seconds next_arrival() const {
    return arrived_ < sent_ ? run_.served[arrived_].arrival
                            : Seconds(std::numeric_limits<double>::infinity());
  }

  void answer_clients(Count clients) {
    for (; closed_ && clients > 0 && sent_ < requests_.size(); --clients)
      run_.served[sent_++].arrival = now_;
  }

  void accept(Count from_step) {
    const std::size_t index = arrived_++;
    if (arrived_ % progress_requests == 0)
      report_progress("Simulating", ratio(Count(arrived_), std::ssize(requests_)));
    const Count length = requests_[index].input + requests_[index].output;
    const double most = static_cast<double>(length) + rules_.tokens_per_step - 1;
    if ((rules_.context_limit > 0 && length > rules_.context_limit) ||
        rules_.cache.needed(most) > rules_.cache.capacity) {
      run_.served[index].rejected = true;
      answer_clients(1);
      return;
    }
    const auto emptiest = std::min_element(
        ranks_.begin(), ranks_.end(),
        [](const Rank& a, const Rank& b) { return a.sequences() < b.sequences(); });
    emptiest->enqueue(index, from_step);
    ++present_;
  }

  // A client's next request misses the step that starts as its last one ends, and of several that
  // reach an idle engine together the first starts alone.
  void take_arrivals() {
    if (present_ > 0) {
      const Count polled = polled_ + round_up(run_.steps - polled_, rules_.poll_steps);
      while (next_arrival() < now_) accept(polled + rules_.admission_steps);
      return;
    }
    started_.clear();
    now_ = std::max(now_, next_arrival());
    do {
      accept(run_.steps);
    } while (next_arrival() < now_ || (!closed_ && next_arrival() <= now_));
  }

  // The step before which no prompt is admitted, so that the ranks can run theirs together.
  Count aligned_step() const {
    if (rules_.align_steps == 0) return 0;
    Count earliest = std::numeric_limits<Count>::max(), with_prompts = 0;
    for (const Rank& rank : ranks_) {
      if (rank.decodes() == 0 || rank.is_mid_prompt()) return 0;
      if (const auto step = rank.next_admission_step()) {
        earliest = std::min(earliest, *step);
        ++with_prompts;
      }
    }
    return with_prompts == 0 || with_prompts == rules_.ranks ? 0 : earliest + rules_.align_steps;
  }

  Count most_repeats(Count aligned) const {
    Count most = std::numeric_limits<Count>::max();
    for (const Rank& rank : ranks_) {
      most = std::min(most, rank.repeats());
      const Count admission = std::max(rank.next_admission_step().value_or(0), aligned);
      if (admission > run_.steps) most = std::min(most, admission - run_.steps);
    }
    return most;
  }

  Count steps_until_arrival(Seconds step_time, Count most) const {
    return static_cast<Count>(
        std::min((next_arrival() - now_) / step_time + 1, static_cast<double>(most)));
  }

  // Decode steps repeat until something happens, and are priced at their mean context.
  Stretch stretch_of(const EngineStep& step, Count most) const {
    constexpr Count priced_once = 8;
    Stretch stretch{step, 1, now_, stepping_.time(step)};
    stretch.steps = steps_until_arrival(stretch.step_time, most);
    if (stretch.steps <= priced_once) return stretch;
    stretch.step.context += static_cast<double>(stretch.steps - 1) / 2 * rules_.tokens_per_step;
    stretch.step_time = stepping_.time(stretch.step);
    stretch.steps = steps_until_arrival(stretch.step_time, stretch.steps);
    return stretch;
  }

  void take_steps() {
    const Count aligned = aligned_step();
    EngineStep step;
    for (Rank& rank : ranks_) join_ranks(step, rank.plan(now_, aligned <= run_.steps));
    if (step.tokens == 0) {  // Nothing was planned ahead, so nothing holds the queue up.
      ++run_.steps;
      return;
    }
    const Stretch stretch = stretch_of(step, step.prompt_tokens > 0 ? 1 : most_repeats(aligned));
    if (stepping_.observe) stepping_.observe(stretch);
    for (const std::size_t request : started_) {
      run_.served[request].next_step_s = static_cast<float>(stretch.step_time.value());
    }
    started_.clear();
    now_ += static_cast<double>(stretch.steps) * stretch.step_time;
    run_.steps += stretch.steps;
    if (step.prompt_tokens > 0) polled_ = run_.steps;
    for (Rank& rank : ranks_) {
      const Count finished = rank.advance(stretch.steps, now_, started_);
      present_ -= finished;
      answer_clients(finished);
    }
  }

  const Rules& rules_;
  std::span<const Request> requests_;
  const Stepping& stepping_;
  bool closed_;
  Run run_;
  std::vector<Rank> ranks_;
  std::vector<std::size_t> started_;  // Got their first token in the last step.
  std::size_t sent_, arrived_ = 0;
  Count present_ = 0;
  Count polled_ = 0;  // A step with a prompt is always followed by a look for requests.
  Seconds now_;
};

}  // namespace

Bytes CacheRoom::fixed(double length) const {
  Bytes room = per_sequence;
  for (const Window& window : windows)
    room += std::min(length, static_cast<double>(window.length)) * window.per_token;
  return room;
}

Run schedule(const Rules& rules, std::span<const Request> requests, Count clients,
             const Stepping& stepping) {
  return Scheduler(rules, requests, clients, stepping).run();
}

}  // namespace flopcast
