#include "flopcast/decision/sizing.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/planner/serving_plan.hpp"
#include "flopcast/planner/training_plan.hpp"
#include "flopcast/serving/server.hpp"

namespace flopcast {
namespace {

struct Machines {
  const Chip& chip;
  Offer offer;
  bool divisible = false;
  const Calibration& calibration;
};

TrainingRequest training_request(const Scenario& scenario, const Workload& workload) {
  const Runs& runs = *workload.runs();
  return {.job = {.model = workload.model.get(),
                  .sequence_length = runs.sequence_length,
                  .global_batch = runs.global_batch,
                  .precision = workload.precision.value_or(Format::bf16),
                  .method = runs.method,
                  .adapter_rank = runs.adapter_rank},
          .tokens = runs.tokens,
          .fine_tunes = runs.fine_tunes,
          .deadline = runs.deadline,
          .reliability = scenario.reliability};
}

Sizing sizing_from(const TrainingPlan& plan, const Architecture& model) {
  return {.stack = plan.software.stack->id,
          .layout = describe(plan.layout),
          .framework = plan.software.stack->framework,
          .chips = plan.cluster.chips,
          .chip_power = plan.step.energy / plan.step.time * static_cast<double>(plan.chip->devices),
          .weights = Bytes(weight_bytes(model, {}, {})),
          .checkpoint = plan.checkpoint,
          .run_time = plan.start_up + plan.step.time * static_cast<double>(plan.steps),
          .log_spread = plan.confidence.log_spread,
          .measured = plan.confidence.measurements > 0};
}

// Throws NoAnswer with the reason if there is none.
std::vector<Sizing> size_training(const Machines& on, TrainingRequest request,
                                  const std::string& own_framework) {
  std::vector<Sizing> ways;
  const auto add = [&] {
    if (on.divisible && on.offer.chips_per_instance > 1) {
      TrainingRequest part = request;
      part.most_chips = on.offer.chips_per_instance - 1;
      for (const auto& plan :
           training_plans_by_count(on.calibration, on.chip, unpriced_offer(on.chip), part)) {
        ways.push_back(sizing_from(plan, *request.job.model));
      }
    }
    for (const auto& plan : training_plans_by_count(on.calibration, on.chip, on.offer, request)) {
      ways.push_back(sizing_from(plan, *request.job.model));
    }
  };
  add();
  if (ways.empty()) {
    const Candidate candidate{.chip = &on.chip, .offers = {on.offer}};
    return {sizing_from(plan_training_on(on.calibration, candidate, request), *request.job.model)};
  }
  const auto foreign = [&](const Sizing& way) { return way.framework != own_framework; };
  if (!own_framework.empty() && std::ranges::any_of(ways, foreign)) {
    request.framework = own_framework;
    add();
  }
  return ways;
}

std::vector<ReplicaChoice> replicas_for(const Machines& on, const Workload& workload, Count input,
                                        Count output, const std::string& lengths,
                                        const ServingLimits& limits) {
  const ServingRequest request{
      .model = *workload.model,
      .load = {.input = named_lengths(static_cast<double>(input), lengths),
               .output = named_lengths(static_cast<double>(output), lengths)},
      .limits = limits,
      .quantisation = {.weights = workload.precision}};
  return replica_choices(request, on.chip, on.offer, on.calibration);
}

Sizing sizing_from(const ReplicaChoice& choice, const Architecture& model, Count output) {
  return {.stack = choice.replica.engine->id,
          .layout = describe(choice.replica.layout),
          .chips = choice.replica.chips(),
          .chip_power = choice.chip_power,
          .weights = Bytes(weight_bytes(model, {}, choice.replica.precision)),
          .capacity = choice.rate,
          .request_time = choice.ttft + choice.tpot * static_cast<double>(output - 1),
          .log_spread = choice.confidence.log_spread,
          .measured = choice.confidence.measurements > 0};
}

std::vector<Sizing> size_service(const Machines& on, const Workload& workload) {
  const Service& service = *workload.service();
  std::vector<Sizing> ways;
  for (const ReplicaChoice& choice :
       replicas_for(on, workload, service.input, service.output, service.lengths,
                    {service.ttft, service.tpot, service.percentile})) {
    ways.push_back(sizing_from(choice, *workload.model, service.output));
  }
  return ways;
}

// One way to generate rollouts, and the pace of an answer once its batch has drained.
struct Generator {
  Sizing replica;
  Seconds lone_token;
};

// The time to generate one batch on `chips`, and to hand the replicas the new weights.
Seconds rollout_time(const Generator& generator, const Rollouts& rollouts, const Chip& chip,
                     Count chips) {
  const auto& [replica, lone_token] = generator;
  const auto replicas = static_cast<double>(std::min(chips / replica.chips, rollouts.batch));
  const Seconds flat_out(static_cast<double>(rollouts.batch) / replicas / replica.capacity.value());
  const Seconds handover = replica.weights / (chip.host_link * static_cast<double>(replica.chips));
  // No batch is quicker than one answer of the mean length.
  const Seconds batch = std::max(flat_out, lone_token * static_cast<double>(rollouts.output));
  if (rollouts.asynchronous) return handover + flat_out;
  return handover + batch +
         lone_token * static_cast<double>(rollouts.longest_output - rollouts.output);
}

Sizing with_rollouts(Sizing updates, const std::vector<Generator>& generators,
                     const Rollouts& rollouts, const Chip& chip) {
  // Assumed, in log units: no published run of reinforcement learning backs the forecast.
  constexpr double unmeasured_loop = 0.25;
  // An update also runs the old policy and the reference forward: two passes beside a step's three.
  constexpr double with_forward_passes = 5.0 / 3;
  const Generator* best = nullptr;
  Seconds each(HUGE_VAL);
  for (const Generator& generator : generators) {
    if (generator.replica.chips > updates.chips) continue;
    const Seconds time = rollout_time(generator, rollouts, chip, updates.chips);
    if (time < each) std::tie(best, each) = std::pair(&generator, time);
  }
  const Seconds training = updates.run_time * with_forward_passes;
  const Seconds generating = each * static_cast<double>(ceil_div(rollouts.count, rollouts.batch));
  updates.run_time = training + generating;
  if (best == nullptr) return updates;
  const double share = generating / updates.run_time;
  updates.stack += " and " + best->replica.stack;
  updates.layout +=
      fmt::format("; rollouts {}, {} of the time", best->replica.layout, show_percent(share));
  updates.chip_power = updates.chip_power * (1 - share) + best->replica.chip_power * share;
  updates.log_spread = std::hypot(updates.log_spread * (1 - share),
                                  best->replica.log_spread * share, unmeasured_loop);
  updates.measured = updates.measured && best->replica.measured;
  return updates;
}

std::vector<Sizing> size_rl(const Machines& on, const Scenario& scenario,
                            const Workload& workload) {
  const Runs& runs = *workload.runs();
  const Rollouts& rollouts = *runs.rollouts;
  std::vector<Generator> generators;
  for (const ReplicaChoice& choice :
       replicas_for(on, workload, rollouts.input, rollouts.output, "fixed", {})) {
    const Server server(*workload.model, choice.replica, on.calibration);
    const auto context = static_cast<double>(rollouts.input + rollouts.output);
    generators.push_back({sizing_from(choice, *workload.model, rollouts.output),
                          server.time(decode_step(server.rules(), 1, context))});
    generators.back().replica.capacity = choice.capacity;  // The queue is never empty.
  }
  if (generators.empty()) throw NoAnswer("no replica of it can generate the rollouts");
  // Rollouts may need many more chips than updates, which a tighter deadline for those brings in.
  TrainingRequest request = training_request(scenario, workload);
  for (const double share : {1.0 / 2, 1.0 / 16}) {
    request.deadline = runs.deadline * share;
    std::vector<Sizing> ways;
    for (const Sizing& updates : size_training(on, request, scenario.team.framework)) {
      Sizing way = with_rollouts(updates, generators, rollouts, on.chip);
      if (way.run_time * std::exp(way.log_spread) <= runs.deadline) ways.push_back(std::move(way));
    }
    if (!ways.empty()) return ways;
  }
  return {};
}

}  // namespace

Sizings size_workload(const Scenario& scenario, const Workload& workload, const Supply& supply,
                      const Calibration& calibration) {
  // The planners get one price and term for all, since the real ones are applied later.
  Machines on{*supply.chip, supply.offer, supply.divisible(), calibration};
  on.offer.term = Term::on_demand;
  on.offer.price = unit::usd_per_hour;
  const Runs* runs = workload.runs();
  try {
    if (runs == nullptr) {
      return {size_service(on, workload),
              "no replica holds the model and meets the latency limits"};
    }
    if (!runs->rollouts) {
      return {size_training(on, training_request(scenario, workload), scenario.team.framework)};
    }
    return {size_rl(on, scenario, workload),
            fmt::format("rollouts and updates cannot finish within {}; a larger batch or "
                        "asynchronous = true may help",
                        show(runs->deadline))};
  } catch (const NoAnswer& obstacle) {
    return {.why_none = obstacle.what()};
  }
}

}  // namespace flopcast
