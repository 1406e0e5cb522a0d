#include "flopcast/planner/training_search.hpp"

#include <algorithm>
#include <bit>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/economics/billing.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/training/state.hpp"

namespace flopcast {
namespace {

using namespace training;

// A search favours the layouts on which the model errs low: this is how far its winners scatter
// about the best published layouts.
constexpr double chosen_layout_spread = 0.07;

// Assumed: a plan is seldom like the one or two runs that were measured on its chip.
constexpr double lone_run_spread = 0.2;

// Assumed errors, in log units, of what no published run in the fit covers.
constexpr double adapter_spread = 0.2, uneven_routing_spread = 0.1, unusual_layer_spread = 0.15;

bool is_power_of_two(Count n) { return std::has_single_bit(static_cast<std::uint64_t>(n)); }

DollarRate price_or_one(const Offer& offer) {
  return priced(offer) ? offer.price : unit::usd_per_hour;
}

bool allows(const TrainingRequest& request, const Stack& stack, const Chip& chip) {
  if (std::ranges::count(stack.methods, request.job.method) == 0) return false;
  if (!request.framework.empty() && request.framework != stack.framework) return false;
  if (request.pins.pp > 1 && !stack.pipelines) return false;
  return stack.planned_on(chip) && (request.stack.empty() || request.stack == stack.id);
}

Confidence confidence_of(const Calibration& calibration, const Chip& chip, const Stack& stack,
                         const Job& job) {
  Confidence known = confidence(calibration, "training/step_time_s", chip, stack.family);
  known = known.widened(chosen_layout_spread);
  if (known.measurements > 0) {
    known = known.widened(lone_run_spread / std::sqrt(static_cast<double>(known.measurements)));
  }
  if (job.method != Method::full) known = known.widened(adapter_spread);
  if (routed_experts(*job.model) > 0) known = known.widened(uneven_routing_spread);
  const bool unusual = std::ranges::any_of(job.model->layers, [](const Layer& layer) {
    const auto* latent = std::get_if<LatentAttention>(&layer.mixer);
    return latent != nullptr ? latent->indexer.top_k > 0
                             : !std::holds_alternative<GroupedAttention>(layer.mixer);
  });
  return unusual ? known.widened(unusual_layer_spread) : known;
}

}  // namespace

double objective(const TrainingRequest& request, const TrainingPlan& plan) {
  if (request.budget) return plan.duration.value.value();
  if (priced(plan.offer)) return plan.cost.value.value();
  return (price_or_one(plan.offer) * plan.duration.value).value() *
         static_cast<double>(plan.cluster.chips);
}

TrainingSearch::TrainingSearch(const Calibration& calibration, const Chip& chip,
                               const TrainingRequest& request)
    : calibration_(calibration),
      chip_(chip),
      request_(request),
      precision_(precision_on(chip, request.job.precision)),
      device_(chip, calibration),
      cache_(request.job, device_),
      useful_(useful_flops_per_step(request.job)),
      parameters_(static_cast<double>(count_parameters(*request.job.model).total)) {
  if (!precision_) return;
  for (const Stack& stack : stacks()) {
    if (!allows(request, stack, chip)) continue;
    const Software software = current(stack);
    runners_.push_back({software, step_fit(calibration, chip, software, *precision_),
                        confidence_of(calibration, chip, stack, request.job)});
  }
  // Beside measured stacks, the search would pick whichever guess happened to be the most hopeful.
  const auto guessed = [](const Runner& runner) { return runner.confidence.measurements == 0; };
  if (!std::ranges::all_of(runners_, guessed)) std::erase_if(runners_, guessed);
}

// Powers of two, and the counts between them that pipelines of three and five stages use; of whole
// instances where those are racks of 72.
std::vector<Cluster> TrainingSearch::clusters(const Offer& offer,
                                              std::optional<Count> chips) const {
  std::vector<Cluster> found;
  const auto add = [&](Count count) {
    const std::optional<Cluster> cluster = rentable(chip_, offer, count);
    if (cluster && count <= request_.most_chips) found.push_back(*cluster);
  };
  if (chips) {
    add(*chips);
    return found;
  }
  const Count unit = is_power_of_two(offer.chips_per_instance) ? 1 : offer.chips_per_instance;
  for (Count count = 1; count * unit <= request_.most_chips; count *= 2) {
    add(unit * count);
    if (count >= 4) add(unit * count / 4 * 5);
    if (count >= 2) add(unit * count / 2 * 3);
  }
  return found;
}

Seconds TrainingSearch::slowest_useful_step(const TrainingPlan& plan, double to_beat) const {
  const DollarRate rate = price_or_one(plan.offer) * static_cast<double>(plan.cluster.chips);
  Seconds likely = request_.budget ? Seconds(to_beat) : Dollars(to_beat) / rate;
  Seconds slow(HUGE_VAL);
  if (request_.deadline && !ignores_limits_) slow = *request_.deadline;
  if (request_.budget && !ignores_limits_) slow = std::min(slow, *request_.budget / rate);
  const Seconds running = std::min(likely - plan.start_up,
                                   (slow - plan.start_up) / std::exp(plan.confidence.log_spread));
  return running / static_cast<double>(plan.steps);
}

void TrainingSearch::complete(TrainingPlan& plan) const {
  const Count chips = plan.cluster.chips;
  const auto devices = static_cast<double>(chips * chip_.devices);
  plan.interruptions =
      interruptions(chip_, chips, plan.offer.term, plan.checkpoint, request_.reliability);
  const double repeats = static_cast<double>(plan.steps) / plan.interruptions.goodput;
  plan.step_time = plan.confidence.range(plan.step.time);
  plan.duration = {plan.start_up + plan.step_time.value * repeats,
                   plan.start_up / start_up_doubt + plan.step_time.low * repeats,
                   plan.start_up * start_up_doubt + plan.step_time.high * repeats};
  const auto rent = [&](Seconds held) { return rental_cost(plan.offer, chips, held); };
  plan.cost = {rent(plan.duration.value), rent(plan.duration.low), rent(plan.duration.high)};
  const FlopRate peak = chip_.peak(chip_.has(plan.precision) ? plan.precision : Format::bf16);
  plan.utilisation = useful_ / (peak * plan.step.time * static_cast<double>(chips));
  if (!has_power_figure(chip_)) return;

  const double computed =
      repeats * (plan.interruptions.goodput + plan.interruptions.lost_work_share);
  const Seconds idle = plan.duration.value - plan.step.time * computed;
  const Joules drawn = devices * (plan.step.energy * computed + device_.idle_power() * idle);
  const Ranged<Joules> metered = meter_energy(chip_, chips, plan.duration.value, drawn);
  plan.energy =
      plan.confidence.widened(std::log(metered.high / metered.value)).range(metered.value);
}

bool TrainingSearch::meets_limits(const TrainingPlan& plan) const {
  if (!std::isfinite(plan.duration.high.value())) return false;
  return ignores_limits_ || (plan.duration.high <= request_.deadline.value_or(Seconds(HUGE_VAL)) &&
                             plan.cost.high <= request_.budget.value_or(Dollars(HUGE_VAL)));
}

std::optional<TrainingPlan> TrainingSearch::best_on(const Offer& offer, const Cluster& cluster,
                                                    double to_beat) {
  const Job& job = request_.job;
  const auto chips = static_cast<double>(cluster.chips);
  const Seconds at_peak = useful_ / (chips * *std::ranges::max_element(chip_.peaks));
  const Bytes weights(request_.fine_tunes ? 2 * parameters_ : 0);
  std::optional<Machine> machine;
  std::optional<TrainingPlan> best;
  for (const auto& [software, fit, confidence] : runners_) {
    const Stack& stack = *software.stack;
    if (least_state(job, stack, parameters_) > chips * chip_.memory) continue;
    TrainingPlan plan{
        .chip = &chip_,
        .offer = offer,
        .cluster = cluster,
        .software = software,
        .precision = *precision_,
        .confidence = confidence,
        .steps = ceil_div(request_.tokens, job.tokens_per_step()),
        .start_up = provisioning_time + stack.compile_time + weights / weight_loading};
    const SearchRules rules{.pins = request_.pins,
                            .slowest_step = slowest_useful_step(plan, to_beat),
                            .uneven_batch = pads_batch_,
                            .first_found = ignores_limits_};
    if (rules.slowest_step < at_peak) continue;
    if (!machine) machine = {device_, Fabric(chip_, calibration_, cluster)};
    const auto found = search_layouts({job, stack, *machine, fit}, cache_, rules).best;
    if (!found) continue;
    plan.layout = found->layout;
    plan.step = found->step;
    plan.memory = found->memory;
    plan.checkpoint = checkpoint_size(job, stack, cache_.of(plan.layout), plan.layout);
    complete(plan);
    if (!meets_limits(plan) || objective(request_, plan) >= to_beat) continue;
    to_beat = objective(request_, plan);
    best = std::move(plan);
  }
  return best;
}

std::optional<TrainingPlan> TrainingSearch::best(const std::vector<Offer>& offers,
                                                 std::optional<Count> chips) {
  std::optional<TrainingPlan> best;
  // The batch is padded only where no layout shares it evenly.
  const bool may_pad = chips || !is_power_of_two(request_.job.global_batch);
  for (const bool pads : {false, true}) {
    if (pads && (best || !may_pad)) break;
    pads_batch_ = pads;
    for (const Offer& offer : offers) {
      for (const Cluster& cluster : clusters(offer, chips)) {
        auto plan = best_on(offer, cluster, best ? objective(request_, *best) : HUGE_VAL);
        if (plan && ignores_limits_) return plan;
        if (plan) best = std::move(plan);
      }
    }
  }
  return best;
}

std::vector<TrainingPlan> TrainingSearch::by_count(const Offer& offer) {
  std::vector<TrainingPlan> plans;
  double least = HUGE_VAL;
  Count cheapest_count = chips_limit;
  for (const Cluster& cluster : clusters(offer, {})) {
    if (cluster.chips > 16 * cheapest_count) break;
    auto plan = best_on(offer, cluster, request_.budget ? HUGE_VAL : 2 * least);
    if (!plan) continue;
    if (objective(request_, *plan) < least) cheapest_count = cluster.chips;
    least = std::min(least, objective(request_, *plan));
    plans.push_back(std::move(*plan));
  }
  return plans;
}

std::string TrainingSearch::obstacle(const std::vector<Offer>& offers, std::optional<Count> chips) {
  if (!precision_) return "no floating-point matrix units, so it cannot train";
  if (runners_.empty())
    return request_.pins.pp > 1 && chip_.kind == ChipKind::tpu
               ? "pipelines are not modelled on TPUs"
               : "no stack that is modelled on it has that framework and method";
  if (std::ranges::all_of(offers, [&](const Offer& one) { return clusters(one, chips).empty(); })) {
    Count next = chips_limit + 1;
    for (const Offer& offer : offers) {
      const auto larger = rentable_at_least(chip_, offer, chips.value_or(1));
      if (larger) next = std::min(next, larger->chips);
    }
    if (next > chips_limit) return "no offer links that many of them";
    return fmt::format("no offer rents that many; the next size is {}", show_count(next));
  }
  const bool networked =
      std::ranges::any_of(offers, [](const Offer& one) { return one.scale_out > Bandwidth{}; });
  const std::string_view where =
      chips ? " on that many chips" : (networked ? "" : " on one host, and no offer links hosts");
  ignores_limits_ = true;
  const bool fits = best(offers, chips).has_value();
  ignores_limits_ = false;
  if (!fits) return fmt::format("no layout divides the model and fits in memory{}", where);
  std::vector<std::string> limits;
  if (request_.deadline) limits.push_back(show(*request_.deadline));
  if (request_.budget) limits.push_back(show(*request_.budget));
  return fmt::format("cannot finish within {}{}", join(limits, " and "), where);
}

}  // namespace flopcast
