// What an engine makes of a step's kernels: it fuses some, runs others less well than they were
// timed alone, and adds its host's work. Its parameters are those fitted to whole serving runs.
#pragma once

#include "flopcast/device/power.hpp"
#include "flopcast/serving/serving_parameters.hpp"
#include "flopcast/serving/step_work.hpp"

namespace flopcast {

struct StepTime {
  Seconds weights, matmuls, experts, attention, passes, exchanges, starts;  // They sum to `device`.
  Seconds device, total;  // The rest of the total is spent waiting for the host.
};

class EngineFit {
 public:
  // Adds the parameters that it reads to `read`, if that is given.
  EngineFit(const Architecture& model, const Replica& replica, const Calibration& calibration,
            std::vector<FitScope>* read = nullptr);

  StepTime time(const EngineStep& step, const StepWork& work) const;

  Joules energy(const EngineStep& step, const StepWork& work,
                const StepTime& time) const;  // Of one device.
  Watts idle_power() const { return power_.idle(); }

  // Outside the scheduler: reading and tokenising a request, and handing its first token back while
  // the next step is issued.
  Seconds first_token_lag(double input, Seconds next_step) const;

  double routing_skew() const { return fit_.routing_skew; }

 private:
  const Engine* engine_;
  ServingFit fit_;
  PowerModel power_;
  double stages_;
  double older_kernels_ = 1, older_experts_ = 1, older_exchanges_ = 1;
  Seconds padded_experts_, layer_starts_, eager_layers_, request_;
};

}  // namespace flopcast
