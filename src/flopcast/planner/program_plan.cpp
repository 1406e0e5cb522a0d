#include "flopcast/planner/program_plan.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/compiler/source.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/economics/billing.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/planner/training_plan.hpp"

namespace flopcast {
namespace {

constexpr double count_growth = 1.03;  // Between the counts that a search tries.
constexpr double priced_samples = 1000;

template <class T, class Map>
auto across(const Ranged<T>& figure, Map map) {
  return Ranged<decltype(map(figure.value))>{map(figure.value), map(figure.low), map(figure.high)};
}

class ReplicaSearch {
 public:
  ReplicaSearch(const ProfiledChip& profiled, const ProgramJob& job, Count gradients,
                const Calibration& calibration)
      : profile_(profiled.profile),
        chip_(*profile_.target.chip),
        fixed_chips_(profiled.candidate.chip_count),
        job_(job),
        gradients_(gradients),
        calibration_(calibration),
        fit_(calibration, chip_, *profile_.target.stack) {}

  std::optional<ProgramPlan> cheapest(const std::vector<Offer>& offers) {
    std::optional<ProgramPlan> best;
    for (const Offer& offer : offers) {
      std::optional<ProgramPlan> plan = fewest(offer);
      if (plan && (!best || plan->cost.value < best->cost.value)) best = std::move(plan);
    }
    return best;
  }

  std::string obstacle() const {
    if (!quickest_ && !fixed_chips_ && least_chips() > 1) {
      return "no offer links as many of them as the job needs";
    }
    if (!quickest_) return "it cannot be rented in a shape that holds whole replicas";
    if (std::isinf(quickest_->value()))
      return "the chips that can be rented cannot carry this rate";
    return fmt::format("it cannot be sure to {} in less than {}", job_.trains ? "finish" : "answer",
                       show(*quickest_));
  }

 private:
  // Serving replicas need no network between them, so they come as several small instances.
  std::optional<Cluster> cluster_of(const Offer& offer, Count chips) const {
    if (job_.trains) return rentable_at_least(chip_, offer, chips);
    const auto unit = rentable_at_least(chip_, offer, ceil_div(profile_.devices, chip_.devices));
    if (!unit || unit->chips >= chips) return unit;
    return Cluster{.chips = round_up(chips, unit->chips)};
  }

  std::optional<ProgramPlan> fewest(const Offer& offer) {
    Count chips = fixed_chips_.value_or(least_chips());
    while (chips <= job_.most_chips) {
      const std::optional<Cluster> cluster = cluster_of(offer, chips);
      if (!cluster || cluster->chips > fixed_chips_.value_or(job_.most_chips)) break;
      const Count replicas = cluster->chips * chip_.devices / profile_.devices;
      if (replicas == 0) break;
      ProgramPlan plan{&chip_,
                       profile_.target.stack->name,
                       offer,
                       *cluster,
                       replicas,
                       profile_.confidence,
                       Bytes(profile_.memory.peak)};
      job_.trains ? train(plan) : serve(plan);
      const Seconds limit = job_.trains ? job_.deadline : job_.latency.value_or(Seconds(HUGE_VAL));
      if (plan.duration.high <= limit && std::isfinite(plan.duration.high.value())) return plan;
      quickest_ = std::min(quickest_.value_or(plan.duration.high), plan.duration.high);
      const bool saturated = job_.global_batch && replicas * job_.batch >= *job_.global_batch;
      if (fixed_chips_ || saturated || (!job_.trains && profile_.time.high > limit)) break;
      chips = std::max(cluster->chips + 1,
                       static_cast<Count>(count_growth * static_cast<double>(chips)));
    }
    return std::nullopt;
  }

  // If nothing but the calls took time.
  Count least_chips() const {
    const double samples_per_s =
        job_.trains ? job_.samples / job_.deadline.value() : job_.rate.value_or(Hertz{}).value();
    const double replicas =
        samples_per_s * profile_.time.value.value() / static_cast<double>(job_.batch);
    const double most = job_.global_batch ? ratio(*job_.global_batch, job_.batch) : HUGE_VAL;
    return static_cast<Count>(
        std::min(std::ceil(std::clamp(replicas, 1.0, std::max(most, 1.0)) * profile_.chips()),
                 static_cast<double>(job_.most_chips)));
  }

  void meter(ProgramPlan& plan, Seconds held, double calls) const {
    if (!has_power_figure(chip_)) return;
    const double devices = static_cast<double>(plan.cluster.chips * chip_.devices);
    const double busy = calls * static_cast<double>(profile_.devices);
    const Seconds idle = std::max(devices * held - busy * profile_.time.value, Seconds{});
    const Joules drawn = busy * profile_.energy + Device(chip_, calibration_).idle_power() * idle;
    plan.energy = meter_energy(chip_, plan.cluster.chips, held, drawn);
  }

  void train(ProgramPlan& plan) const {
    const Count at_once = product(plan.replicas, job_.batch);
    const Count global_batch = job_.global_batch.value_or(at_once);
    const auto passes = static_cast<double>(ceil_div(global_batch, at_once));
    const Collective sum_of_gradients{CollectiveOp::all_reduce, gradients_, plan.replicas,
                                      profile_.devices};
    const Seconds all_reduce =
        Fabric(chip_, calibration_, plan.cluster).cost(sum_of_gradients).time;
    const Seconds call = profile_.time.value;
    const Seconds step = (passes - 1) * call + fit_.with_all_reduce(call, all_reduce);
    const double steps = std::ceil(job_.samples / static_cast<double>(global_batch));
    const double goodput =
        interruptions(chip_, plan.cluster.chips, plan.offer.term,
                      Bytes(profile_.memory.arguments) * static_cast<double>(profile_.devices))
            .goodput;
    plan.step_time = plan.confidence.range(step);
    plan.samples = Hertz(static_cast<double>(global_batch) / step.value());
    plan.duration = across(
        plan.step_time, [&](Seconds time) { return provisioning_time + steps * time / goodput; });
    plan.cost = across(plan.duration, [&](Seconds held) {
      return rental_cost(plan.offer, plan.cluster.chips, held);
    });
    meter(plan, plan.duration.value, steps * passes * static_cast<double>(plan.replicas));
  }

  void serve(ProgramPlan& plan) const {
    const double at_once = static_cast<double>(plan.replicas) * static_cast<double>(job_.batch);
    const DollarRate rent = static_cast<double>(plan.cluster.chips) * plan.offer.price;
    plan.step_time = plan.duration = profile_.time;
    plan.samples = Hertz(at_once / profile_.time.value.value());
    const Seconds held(priced_samples / job_.rate.value_or(plan.samples).value());
    plan.cost = plan.confidence.range(rent * held);
    if (job_.rate) {
      const Hertz each = *job_.rate / static_cast<double>(plan.replicas);
      plan.duration = across(profile_.time, [&](Seconds call) {
        return queued_latency(call, job_.batch, each, job_.percentile);
      });
      plan.cost.high = plan.cost.value;  // The chips already suffice at the slow end.
    }
    // Under light load a call does not wait for a full batch.
    const double most_calls = static_cast<double>(plan.replicas) * (held / profile_.time.value);
    meter(plan, held, std::min(priced_samples, most_calls));
  }

  const Profile& profile_;
  const Chip& chip_;
  std::optional<Count> fixed_chips_;
  const ProgramJob& job_;
  Count gradients_;
  const Calibration& calibration_;
  ProgramFit fit_;
  std::optional<Seconds> quickest_;  // Of the plans that missed the limit.
};

Contender contender(const ProgramPlan& plan) {
  return {plan.chip, plan.stack, plan.offer, plan.cost, plan.confidence.measurements > 0};
}

}  // namespace

// The wait's tail is C exp(-x t / d), where d is the work of one sample and load (e^x - 1) = x
// (Cramér and Lundberg's asymptote for M/D/1). A batch adds the rest of the call in progress.
Seconds queued_latency(Seconds call, Count batch, Hertz rate, double percentile) {
  const Seconds work = call / static_cast<double>(batch);
  const double load = rate * work;
  if (load >= 1) return Seconds(HUGE_VAL);
  const double busy = std::min(1.0, rate * call), late = 1 - percentile;
  if (busy <= late) return call;
  double low = 0, high = 64;
  for (int i = 0; i < 60; ++i) {
    const double x = (low + high) / 2;
    (load * std::expm1(x) < x ? low : high) = x;
  }
  const double weight = (1 - load) / (load * std::exp(high) - 1);
  const Seconds queued = work * std::max(0.0, std::log(weight / late) / high);
  const Seconds in_progress = call * (1 - late / busy);
  return call + (batch > 1 ? in_progress + queued : std::max(in_progress, queued));
}

ProgramAnswer plan_program(const Module& program, const ProgramJob& job, const Target& settings,
                           const Catalog& catalog, const Market& market) {
  const ProgramComparison comparison = compare_chips(program, settings, catalog, market);
  ProgramAnswer answer{.rejected = comparison.rejected};
  const Count gradients = gradient_bytes(program);
  std::vector<Contender> anywhere, at_google;
  for (const ProfiledChip& profiled : comparison.chips) {
    const Chip& chip = *profiled.candidate.chip;
    std::vector<Offer> offers = profiled.candidate.offers;
    if (offers.empty()) offers.push_back(unpriced_offer(chip));
    try {
      if (const std::string why = profiled.profile.obstacle(); !why.empty()) throw NoAnswer(why);
      ReplicaSearch search(profiled, job, gradients, catalog.calibration);
      const std::optional<ProgramPlan> plan = search.cheapest(offers);
      if (!plan) throw NoAnswer(search.obstacle());
      answer.plans.push_back(*plan);
      std::erase_if(offers, [](const Offer& offer) { return offer.provider != google_cloud; });
      if (const auto rented = search.cheapest(offers)) at_google.push_back(contender(*rented));
    } catch (const NoAnswer& obstacle) {
      answer.rejected.push_back({chip.id, obstacle.what()});
    }
  }
  if (answer.plans.empty()) {
    give_up_on(job.trains ? "no chip can train this program within the limits"
                          : "no chip can serve this program within the limits",
               answer.rejected);
  }
  std::ranges::stable_sort(answer.plans, {}, [](const ProgramPlan& plan) {
    return std::tuple(!priced(plan.offer), plan.cost.value, plan.duration.value);
  });
  for (const ProgramPlan& plan : answer.plans) {
    if (priced(plan.offer)) anywhere.push_back(contender(plan));
  }
  if (!anywhere.empty()) {
    answer.verdict = judge(std::move(anywhere), at_google);
    answer.recommended = answer.verdict->winner;
  }
  for (const ProfiledChip& profiled : comparison.chips) {
    if (profiled.candidate.chip == answer.plans[answer.recommended].chip)
      answer.profile = profiled.profile;
  }
  return answer;
}

}  // namespace flopcast
