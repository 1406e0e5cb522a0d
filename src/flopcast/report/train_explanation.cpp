#include "flopcast/report/train_explanation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "flopcast/core/show.hpp"
#include "flopcast/report/train_settings.hpp"

namespace flopcast {
namespace {

using namespace training;

template <class T>
using Shares = std::vector<std::pair<std::string, T>>;

Shares<Seconds> time_shares(const Step& step) {
  Shares<Seconds> shares;
  for (std::size_t i = 0; i < part_count; ++i) {
    shares.emplace_back(name(static_cast<Part>(i)), step.parts.at(i));
  }
  return shares;
}

Shares<Bytes> memory_shares(const Memory& memory) {
  return {{"weights", memory.weights},         {"gradients", memory.gradients},
          {"optimizer", memory.optimizer},     {"gathered layers", memory.gathered},
          {"activations", memory.activations}, {"working set", memory.working},
          {"runtime", memory.runtime}};
}

Shares<Dollars> money_shares(const TrainingPlan& plan) {
  const DollarRate rate = plan.offer.price * static_cast<double>(plan.cluster.chips);
  const Dollars running = rate * (plan.duration.value - plan.start_up);
  const Interruptions& lost = plan.interruptions;
  return {{"training", running * lost.goodput},
          {"start-up", rate * plan.start_up},
          {"checkpoints", running * lost.checkpoint_share},
          {"failures", running * (lost.lost_work_share + lost.restart_share)},
          {"unused commitment", plan.cost.value - rate * plan.duration.value}};
}

// A grid for the terminal, a bar for the page and an object for programs.
template <class T>
Value add_shares(Document& document, std::string title, Shares<T> shares, T whole, T unit,
                 std::string unit_name) {
  constexpr double too_small_to_show = 5e-4;
  std::ranges::stable_sort(shares, std::greater{}, &std::pair<std::string, T>::second);
  Grid grid{title, {"part", "amount", "share"}};
  Chart chart{.kind = Chart::Kind::stacked_bars,
              .title = std::move(title),
              .y_label = std::move(unit_name)};
  Value data = Value::object();
  T rest = whole;
  for (auto [part, amount] : shares) {
    rest -= amount;
    if (amount / whole >= too_small_to_show) {
      grid.rows.push_back({part, show(amount), show_percent(amount / whole)});
      chart.series.push_back({.name = part, .points = {{.y = amount / unit}}});
    }
    std::ranges::replace_if(
        part, [](char c) { return c == ' ' || c == '-'; }, '_');
    data.set(part, std::max(0.0, amount.value()));
  }
  if (rest / whole > too_small_to_show * static_cast<double>(shares.size())) {
    chart.series.push_back({.name = "free", .points = {{.y = rest / unit}}});
  }
  document.blocks.emplace_back(std::move(chart));
  document.blocks.emplace_back(std::move(grid));
  return data;
}

std::string remedy(Part part) {
  switch (part) {
    case Part::recomputation:
      return "more memory a chip, or more chips, would keep more activations";
    case Part::tensor_exchange:
    case Part::context_exchange:
      return "a larger global batch would let fewer chips share a sequence";
    case Part::expert_exchange:
      return "a larger scale-up domain would keep it off the slower network";
    case Part::weight_traffic:
    case Part::gradient_traffic: return "more tokens a chip in each step would hide it";
    case Part::pipeline: return "a larger global batch would shrink the bubble";
    case Part::offload: return "more memory a chip would avoid it";
    case Part::host: return "larger micro-batches or captured graphs would keep the chip fed";
    case Part::optimizer: return "a larger global batch would update less often";
    default: return "it grows slowly with the number of chips";
  }
}

std::string bound(const Step& step) {
  const auto first_loss = step.parts.begin() + static_cast<int>(Part::recomputation);
  const auto part_at = [&](auto position) {
    return static_cast<Part>(position - step.parts.begin());
  };
  const auto largest = std::ranges::max_element(step.parts);
  const auto loss = std::max_element(first_loss, step.parts.end());
  const std::string advice = remedy(part_at(loss));
  std::string text = fmt::format("The step is bound by {} ({})", name(part_at(largest)),
                                 show_percent(*largest / step.time));
  if (largest == loss) return fmt::format("{}: {}.", text, advice);
  return fmt::format("{}. The largest overhead is {} ({}): {}.", text, name(part_at(loss)),
                     show_percent(*loss / step.time), advice);
}

}  // namespace

void explain(Document& document, const TrainingPlan& plan, const TrainingRequest& request) {
  const Chip& chip = *plan.chip;
  const Bytes capacity = chip.memory / static_cast<double>(chip.devices);
  const Count micro_batches = plan.layout.micro_batches(request.job.global_batch);
  Facts facts{
      fmt::format("The plan on {}", chip.name),
      {{"chips", describe(chip, plan.cluster)},
       {"layout", fmt::format("{}, {} micro-batch{} a step", describe(plan.layout), micro_batches,
                              micro_batches == 1 ? "" : "es")},
       {"recomputation", name(plan.layout.recompute)},
       {"step", fmt::format("{} ({})", show(plan.step_time.value), show_range(plan.step_time))},
       {"range from", plan.confidence.basis},
       {"checkpoint", fmt::format("{} every {}", show(plan.checkpoint),
                                  show(plan.interruptions.checkpoint_interval))}}};
  if (plan.memory.on_host > Bytes{}) {
    facts.items.emplace_back("host memory", show(plan.memory.on_host) + " a device");
  }
  document.blocks.emplace_back(std::move(facts));
  document.blocks.emplace_back(Paragraph{bound(plan.step)});

  Value data = Value::object({{"chip", chip.id}, {"bound", bound(plan.step)}});
  data.set("time_s",
           add_shares(document, "Where a step's time goes (transfers count what is not hidden)",
                      time_shares(plan.step), plan.step.time, unit::second, "seconds"));
  data.set("memory_bytes", add_shares(document,
                                      fmt::format("Memory of the fullest device: {} of {}",
                                                  show(plan.memory.total()), show(capacity)),
                                      memory_shares(plan.memory), capacity, unit::GiB, "GiB"));
  if (priced(plan.offer)) {
    data.set("cost_usd", add_shares(document, "Where the money goes", money_shares(plan),
                                    plan.cost.value, Dollars(1), "US dollars"));
  }
  const std::string settings = launch_settings(plan, request.job);
  document.blocks.emplace_back(Verbatim{plan.software.stack->name + " settings", settings});
  document.data.set("explanation", data.set("settings", settings));
}

}  // namespace flopcast
