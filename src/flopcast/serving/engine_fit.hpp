// What an engine makes of a step's kernels: it fuses some, runs others less well than they were
// timed alone, and adds its host's work. These are the parameters fitted to whole serving runs.
#pragma once

#include <string>
#include <vector>

#include "flopcast/device/power.hpp"
#include "flopcast/serving/step_work.hpp"

namespace flopcast {

// Parameters that a replica reads at `scope`, which inherits from everything up to `root`.
struct ServingScope {
  std::string root, scope;
  std::vector<Parameter> parameters;
};

struct StepTime {
  Seconds device, total;  // The rest of the total is the host's.
};

class EngineFit {
 public:
  // Adds the parameters that it reads to `read`, if that is given.
  EngineFit(const Architecture& model, const Replica& replica, const Calibration& calibration,
            std::vector<ServingScope>* read = nullptr);

  StepTime time(const Step& step, const StepWork& work) const;
  Seconds part(const StepWork& work, Part part) const;

  Joules energy(const Step& step, const StepWork& work, StepTime time) const;  // Of one device.
  Watts idle_power() const { return power_.idle(); }

  // Outside the scheduler: reading and tokenising a request, and handing its first token back while
  // the next step is issued.
  Seconds first_token_lag(double input, Seconds next_step) const;

  double routing_skew() const { return routing_skew_; }

 private:
  const Engine* engine_;
  PowerModel power_;
  std::array<double, timed_parts> factors_{};
  Seconds layers_, step_, sequence_, eager_kernel_, request_, input_token_;
  double delivery_steps_ = 0, routing_skew_ = 0, stages_ = 1;
};

}  // namespace flopcast
