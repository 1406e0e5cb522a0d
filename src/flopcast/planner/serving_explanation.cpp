#include "flopcast/planner/serving_explanation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/serving/screen.hpp"

namespace flopcast {
namespace {

StepBreakdown breakdown(const Server& server, const EngineStep& step, std::string title) {
  const StepTime time = server.fit().time(step, server.work(step));
  return {std::move(title),
          {{"reading weights", time.weights},
           {"matrix arithmetic", time.matmuls},
           {"experts", time.experts},
           {"attention", time.attention},
           {"norms and sampling", time.passes},
           {"communication", time.exchanges},
           {"starting kernels", time.starts},
           {"waiting for the host", time.total - time.device}}};
}

std::string whole(double count) { return show_count(std::llround(count)); }

}  // namespace

std::vector<StepBreakdown> step_breakdowns(const Server& server, const Load& load, double batch) {
  const Steady state = steady_state(
      server, load, std::max(1.0, std::round(batch / static_cast<double>(server.rules().ranks))));
  std::vector<StepBreakdown> steps;
  if (state.decoding.decodes > 0) {
    steps.push_back(breakdown(server, state.decoding,
                              fmt::format("decoding {}", whole(state.decoding.decodes))));
  }
  if (state.prefilling.prompt_tokens > 0) {
    steps.push_back(
        breakdown(server, state.prefilling,
                  fmt::format("{}{} prompt tokens", state.prefilling.decodes > 0 ? "with " : "",
                              whole(state.prefilling.prompt_tokens))));
  }
  return steps;
}

std::vector<CurvePoint> cost_curve(const Server& server, const Load& load, const Offer& offer) {
  const Replica& replica = server.replica();
  const double chips = ratio(replica.layout.devices(), replica.chip->devices);
  const auto most = static_cast<Count>(largest_batch(server, load));
  std::vector<CurvePoint> curve;
  for (Count doubled = 1; doubled < 2 * most; doubled *= 2) {
    const Count batch = std::min(doubled, most);
    const Steady state = steady_state(server, load, static_cast<double>(batch));
    const double per_chip = state.rate.value() * load.output.mean / chips;
    curve.push_back({batch * server.rules().ranks, 1 / state.tpot.value(), per_chip,
                     offer.price * Seconds(1e6 / per_chip)});
  }
  return curve;
}

}  // namespace flopcast
