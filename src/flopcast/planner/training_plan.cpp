#include "flopcast/planner/training_plan.hpp"

#include <algorithm>
#include <atomic>
#include <bit>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/work_loop.hpp"
#include "flopcast/planner/training_search.hpp"

namespace flopcast {
namespace {

struct Outcome {
  std::optional<TrainingPlan> anywhere, at_google;
  std::string obstacle;
};

Outcome plan_candidate(const Calibration& calibration, const Candidate& candidate,
                       const TrainingRequest& request) {
  std::vector<Offer> offers = candidate.offers;
  if (offers.empty()) {
    if (!candidate.named || request.budget) return {.obstacle = candidate.why_unpriced};
    offers.push_back(unpriced_offer(*candidate.chip));
  }
  TrainingSearch search(calibration, *candidate.chip, request);
  Outcome outcome{.anywhere = search.best(offers, candidate.chip_count)};
  if (!outcome.anywhere) return {.obstacle = search.obstacle(offers, candidate.chip_count)};
  std::erase_if(offers, [](const Offer& offer) { return offer.provider != google_cloud; });
  outcome.at_google = outcome.anywhere->offer.provider == google_cloud
                          ? outcome.anywhere
                          : search.best(offers, candidate.chip_count);
  return outcome;
}

std::vector<Outcome> plan_all(const Calibration& calibration,
                              const std::vector<Candidate>& candidates,
                              const TrainingRequest& request) {
  std::vector<Outcome> outcomes(candidates.size());
  std::atomic<Count> done = 0;
  parallel_for(candidates.size(), [&](std::size_t i) {
    try {
      outcomes[i] = plan_candidate(calibration, candidates[i], request);
    } catch (const NoAnswer& obstacle) {
      outcomes[i].obstacle = obstacle.what();
    }
    report_progress("Planning", ratio(++done, std::ssize(candidates)));
  });
  return outcomes;
}

Contender contender(const TrainingPlan& plan) {
  return {plan.chip, plan.software.stack->id, plan.offer, plan.cost,
          plan.confidence.measurements > 0};
}

// Says which limit to loosen, and how far.
[[noreturn]] void give_up(const Calibration& calibration, const std::vector<Candidate>& candidates,
                          const TrainingRequest& request, const std::vector<Rejection>& rejected) {
  const auto nearest = [&](TrainingRequest loosened) {
    std::optional<TrainingPlan> best;
    for (Outcome& outcome : plan_all(calibration, candidates, loosened)) {
      if (!outcome.anywhere) continue;
      if (!best || objective(loosened, *outcome.anywhere) < objective(loosened, *best)) {
        best = std::move(outcome.anywhere);
      }
    }
    return best;
  };
  const auto on = [](const TrainingPlan& plan) {
    return fmt::format("{} {}", show_count(plan.cluster.chips), plan.chip->id);
  };
  TrainingRequest loosened = request;
  loosened.budget.reset();
  if (const auto plan = request.budget ? nearest(loosened) : std::nullopt;
      plan && priced(plan->offer)) {
    throw NoAnswer(fmt::format(
        "no plan is sure to cost under {}. The cheapest, on {}, costs {} and at worst {}: raise "
        "--budget to that, or train on fewer tokens",
        show(*request.budget), on(*plan), show(plan->cost.value), show(plan->cost.high)));
  }
  loosened.deadline.reset();
  loosened.budget = Dollars(HUGE_VAL);
  if (const auto plan = request.deadline ? nearest(loosened) : std::nullopt) {
    throw NoAnswer(fmt::format(
        "no plan is sure to finish within {}. The quickest, on {}, takes {} and at worst {}: raise "
        "--deadline, train on fewer tokens, or raise --global-batch so that more chips can work",
        show(*request.deadline), on(*plan), show(plan->duration.value), show(plan->duration.high)));
  }
  std::string reasons;
  for (const auto& [chip, reason] : rejected) {
    const auto candidate =
        std::ranges::find(candidates, chip, [](const Candidate& one) { return one.chip->id; });
    const bool news = !candidate->offers.empty() && reasons.find(reason) == std::string::npos;
    if (candidate->named || news) reasons += fmt::format("\n  {}: {}", chip, reason);
  }
  throw NoAnswer("no plan meets the request; change the chips or their count, or pin less." +
                 reasons);
}

}  // namespace

training::Job usual_job(const Architecture& model, bool fine_tunes,
                        std::optional<Count> sequence_length) {
  constexpr Count pretraining_step = 1 << 22, fine_tuning_batch = 64;
  Count length = fine_tunes ? 2048 : 8192;
  if (model.context_limit > 0) length = std::min(length, model.context_limit);
  length = sequence_length.value_or(length);
  const auto batch = std::bit_floor(static_cast<std::uint64_t>(ceil_div(pretraining_step, length)));
  return {.model = &model,
          .sequence_length = length,
          .global_batch = fine_tunes ? fine_tuning_batch : static_cast<Count>(batch)};
}

TrainingAnswer plan_training(const Catalog& catalog, const Market& market,
                             const TrainingRequest& request) {
  const std::vector<Candidate> chips = candidates(catalog, market);
  std::vector<Outcome> outcomes = plan_all(catalog.calibration, chips, request);
  TrainingAnswer answer;
  std::vector<Contender> anywhere, at_google;
  for (std::size_t i = 0; i < chips.size(); ++i) {
    Outcome& outcome = outcomes[i];
    if (outcome.at_google) at_google.push_back(contender(*outcome.at_google));
    if (outcome.anywhere) {
      answer.plans.push_back(std::move(*outcome.anywhere));
    } else {
      answer.rejected.push_back({chips[i].chip->id, std::move(outcome.obstacle)});
    }
  }
  if (answer.plans.empty()) give_up(catalog.calibration, chips, request, answer.rejected);
  std::ranges::stable_sort(answer.plans, {}, [](const TrainingPlan& plan) {
    return std::tuple(!priced(plan.offer), plan.cost.value, plan.duration.value);
  });
  for (const TrainingPlan& plan : answer.plans) {
    if (priced(plan.offer)) anywhere.push_back(contender(plan));
  }
  if (request.budget || anywhere.empty()) {
    const auto quickest = std::ranges::min_element(answer.plans, {}, [](const TrainingPlan& plan) {
      return std::pair(plan.confidence.measurements == 0, plan.duration.value);
    });
    answer.recommended = static_cast<std::size_t>(quickest - answer.plans.begin());
  } else {
    answer.verdict = judge(std::move(anywhere), at_google);
    answer.recommended = answer.verdict->winner;
  }
  return answer;
}

TrainingPlan plan_training_on(const Calibration& calibration, const Candidate& candidate,
                              const TrainingRequest& request) {
  Outcome outcome = plan_candidate(calibration, candidate, request);
  if (!outcome.anywhere) throw NoAnswer(outcome.obstacle);
  return std::move(*outcome.anywhere);
}

std::vector<TrainingPlan> training_plans_by_count(const Calibration& calibration, const Chip& chip,
                                                  const Offer& offer,
                                                  const TrainingRequest& request) {
  return TrainingSearch(calibration, chip, request).by_count(offer);
}

std::vector<TrainingPlan> training_frontier(const Calibration& calibration,
                                            const TrainingRequest& request,
                                            const std::vector<TrainingPlan>& plans) {
  TrainingRequest loosened = request;
  loosened.budget.reset();
  if (loosened.deadline) *loosened.deadline *= 4;
  std::vector<std::vector<TrainingPlan>> each(plans.size());
  parallel_for(plans.size(), [&](std::size_t i) {
    each[i] = training_plans_by_count(calibration, *plans[i].chip, plans[i].offer, loosened);
  });
  std::vector<TrainingPlan> all, frontier;
  for (const auto& some : each) all.insert(all.end(), some.begin(), some.end());
  std::ranges::stable_sort(all, {}, [](const TrainingPlan& plan) { return plan.duration.value; });
  for (TrainingPlan& plan : all) {
    if (frontier.empty() || plan.cost.value < frontier.back().cost.value) {
      frontier.push_back(std::move(plan));
    }
  }
  return frontier;
}

}  // namespace flopcast
