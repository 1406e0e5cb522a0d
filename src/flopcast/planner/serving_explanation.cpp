#include "flopcast/planner/serving_explanation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/serving/screen.hpp"

namespace flopcast {
namespace {

StepBreakdown breakdown(const Server& server, const Step& step, std::string title) {
  using enum Part;
  const StepWork work = server.work(step);
  const StepTime time = server.fit().time(step, work);
  StepBreakdown result{std::move(title)};
  Seconds rest = time.device;
  const auto add = [&](const char* name, std::initializer_list<Part> parts) {
    Seconds total;
    for (const Part part : parts) total += server.fit().part(work, part);
    result.parts.emplace_back(name, total);
    rest -= total;
  };
  add("reading weights", {weight_reads});
  add("matrix arithmetic", {matmuls});
  add("experts", {expert_reads, expert_matmuls, permutes});
  add("attention", {decode_attention, prompt_attention, recurrence});
  add("norms and sampling", {passes, sampling, quantising});
  add("communication", {exchange_starts, exchanges});
  result.parts.emplace_back("starting kernels", rest);
  result.parts.emplace_back("waiting for the host", time.total - time.device);
  return result;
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
