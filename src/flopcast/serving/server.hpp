// One replica, ready to be simulated: its scheduler's rules and what each step costs.
#pragma once

#include <memory>
#include <span>

#include "flopcast/serving/engine_fit.hpp"
#include "flopcast/serving/outcome.hpp"

namespace flopcast {

// Not safe to share between threads, nor are its copies, which share its priced kernels.
// The model must outlive it.
class Server {
 public:
  Server(const Architecture& model, const Replica& replica, const Calibration& calibration);

  // The same replica with other limits on a step.
  Server with_limits(Count step_tokens, Count sequences) const;

  const Replica& replica() const { return replica_; }
  const ServingMemory& memory() const { return memory_; }
  const EngineFit& fit() const { return fit_; }
  const Rules& rules() const { return rules_; }
  Rules& rules() { return rules_; }

  StepWork work(const EngineStep& step) const { return kernels_->work(step); }
  Seconds time(const EngineStep& step) const;

  // Moving one prompt's cache to a decode pool, each device sending its own share.
  Seconds cache_transfer(double tokens) const;

  // Every step is `slowdown` times as long. See `schedule` for `clients`.
  Run run(std::span<const Request> requests, Count clients, double slowdown = 1,
          std::function<void(const Stretch&)> observe = {}) const;

  Seconds ttft(const Request& request, const Served& served) const;

  // Runs the requests and sums up those from `first` to before `last`, and the time in which they
  // arrived; where they are all of them, the whole run.
  Outcome measure(std::span<const Request> requests, Count clients, std::size_t first,
                  std::size_t last, double percentile, double slowdown = 1) const;

 private:
  const Architecture* model_;
  Replica replica_;
  ServingMemory memory_;
  Rules rules_;
  EngineFit fit_;
  std::shared_ptr<StepKernels> kernels_;
};

// The least value that `share` of them do not exceed. It reorders them.
double quantile(std::vector<double>& values, double share);

// Decode time over tokens, stalls included; zero for an answer of one token.
Seconds tpot_of(const Request& request, const Served& served);

EngineStep decode_step(const Rules& rules, double decodes, double context);

}  // namespace flopcast
