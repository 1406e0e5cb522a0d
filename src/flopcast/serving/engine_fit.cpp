#include "flopcast/serving/engine_fit.hpp"

#include "flopcast/timeline/overlap.hpp"

namespace flopcast {

EngineFit::EngineFit(const Architecture& model, const Replica& replica,
                     const Calibration& calibration, std::vector<ServingScope>* read)
    : engine_(replica.engine.get()), power_(*replica.chip, calibration) {
  (void)model;
  (void)read;
  factors_.fill(1);
  factors_[static_cast<std::size_t>(Part::pass_starts)] = 0.6;
  step_ = 0.5 * unit::ms;
  sequence_ = 5 * unit::us;
  eager_kernel_ = 30 * unit::us;
  request_ = 8 * unit::ms;
  input_token_ = 1.5 * unit::us;
  delivery_steps_ = 0.5;
  routing_skew_ = 0.6;
  stages_ = static_cast<double>(replica.layout.pp);
}

Seconds EngineFit::part(const StepWork& work, Part part) const {
  return Seconds(factors_[static_cast<std::size_t>(part)] * work[part]);
}

StepTime EngineFit::time(const Step& step, const StepWork& work) const {
  Seconds device = layers_;
  for (std::size_t i = 0; i < timed_parts; ++i) device += Seconds(factors_[i] * work.amounts[i]);
  const Seconds issued = is_graph(*engine_, step)
                             ? device
                             : paced_by_host(device, work[Part::kernels] * eager_kernel_);
  return {device, issued + step_ + step.samples * sequence_};
}

Joules EngineFit::energy(const Step& /*step*/, const StepWork& work, StepTime time) const {
  const Activity activity{Seconds(work[Part::matrix_busy]), Seconds(work[Part::vector_busy]),
                          Seconds(work[Part::memory_busy])};
  return power_.energy(time.device, activity) + power_.idle() * (time.total - time.device);
}

Seconds EngineFit::first_token_lag(double input, Seconds next_step) const {
  return request_ + input * input_token_ + delivery_steps_ * next_step;
}

}  // namespace flopcast
