// The queue, batch and cache of one rank of a scheduler.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "flopcast/serving/scheduler.hpp"

namespace flopcast {

class Rank {
 public:
  Rank(const Rules& rules, std::span<const Request> requests, Run& run)
      : rules_(&rules), requests_(requests), run_(&run) {}

  // It can be admitted from step number `from_step`.
  void enqueue(std::size_t request, Count from_step) {
    waiting_.push_back({request, 0, from_step});
  }

  Count sequences() const { return decodes() + std::ssize(waiting_) + (prompt_ ? 1 : 0); }
  Count decodes() const { return std::ssize(running_); }
  bool is_mid_prompt() const { return prompt_.has_value(); }
  std::optional<Count> next_admission_step() const {
    return waiting_.empty() ? std::nullopt : std::optional(waiting_.front().from_step);
  }

  // Makes room, admits what it may, and returns this rank's part of the next step.
  EngineStep plan(Seconds now, bool admits);

  // How often a step of decodes alone can repeat before one finishes or the cache is full.
  Count repeats() const;

  // Runs the planned step `steps` times, until `now`. Adds requests that got their first token to
  // `started`, and returns how many finished.
  Count advance(Count steps, Seconds now, std::vector<std::size_t>& started);

 private:
  struct Waiting {
    std::size_t request = 0;
    Count generated = 0;  // Above zero once it has been preempted.
    Count from_step = 0;
  };
  struct Prompt {
    Waiting origin;
    Count done = 0, length = 0;
  };
  struct Running {
    Count last_step = 0, first_step = 0;  // On this rank's count of decode steps.
    Count generated = 0;                  // At `first_step`.
    Count admission = 0;
    std::size_t request = 0;

    bool operator<(const Running& other) const { return last_step > other.last_step; }
  };

  Bytes fixed_room(std::size_t request) const;
  double context(const Running& running) const;
  Bytes used() const;
  bool has_room_for(const Waiting& next) const;
  void preempt_newest();
  void admit(Seconds now);
  void take_chunk(Count tokens, EngineStep& step);
  void start_decoding(std::size_t request, Count generated);
  void release(const Running& running);
  void finish(std::size_t request, Seconds now);

  const Rules* rules_;
  std::span<const Request> requests_;
  Run* run_;

  std::deque<Waiting> waiting_;
  std::optional<Prompt> prompt_;    // Begun, and not yet whole.
  std::vector<Waiting> finishing_;  // Their prompts end in the planned step.
  std::vector<Running> running_;    // A heap: the first to finish is at the front.
  bool decoding_ = false;           // In the planned step.
  Count clock_ = 0, admissions_ = 0;
  Count steps_left_ = 0;  // Summed over the running.
  double context_ = 0;    // Summed over the running.
  Bytes held_;            // Besides the running sequences' tokens.
  Bytes promised_;        // For the output of those in prefill.
};

}  // namespace flopcast
