#include "flopcast/planner/serving_search.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "flopcast/core/show.hpp"
#include "flopcast/serving/fewest.hpp"

namespace flopcast {
namespace {

constexpr int fruitless_sizes = 2;     // Doublings tried after the screen's best size.
constexpr int most_challengers = 4;    // Finalists of one kind simulated in a row without a gain.
constexpr double close_enough = 1.02;  // For the count of a large fleet.
constexpr double most_spare = 32;      // Times the screen's count, before a replica is given up.
constexpr double most_chunks = 16;     // Of a mean prompt, at a budget below the usual one.
constexpr Count least_sequences = 8;

double real(Count count) { return static_cast<double>(count); }

// The more ranks step together, the more the screen flatters them. So one rank, two, and more each
// have their own finalists.
constexpr std::size_t kinds = 3;
std::size_t kind_of(const ReplicaTrial& trial) {
  return std::min(kinds, static_cast<std::size_t>(trial.server().rules().ranks)) - 1;
}

// The engine's own, and smaller ones: they stall decodes less and waste less of a compiled bucket.
std::vector<Count> budgets_of(const Replica& replica, const ServingRequest& request,
                              Count longest) {
  const Engine& engine = *replica.engine;
  const Count prompt =
      request.load.trace ? longest : longest - std::llround(request.load.output.mean);
  if (const auto budget = request.fixed.step_tokens) {
    return engine.chunks_prompts || prompt <= *budget ? std::vector{*budget} : std::vector<Count>{};
  }
  if (!engine.chunks_prompts)
    return {std::max(replica.step_tokens, one_prompt_tokens(real(prompt), 0))};
  std::vector<Count> budgets{replica.step_tokens};
  for (const Count budget : {2048, 1024, 512}) {
    const bool sensible = request.load.input.mean <= most_chunks * real(budget);
    if (sensible && budget < replica.step_tokens && (budget == 2048 || engine.smallest_bucket > 0))
      budgets.push_back(budget);
  }
  return budgets;
}

}  // namespace

std::optional<RentalGroup> rental_group(const Chip& chip, const Offer& offer, Count devices) {
  const auto cluster = rentable_at_least(chip, offer, ceil_div(devices, chip.devices));
  if (!cluster || cluster->slices > 1) return std::nullopt;
  return RentalGroup{cluster->chips, cluster->chips * chip.devices / devices};
}

std::optional<Count> fewest_that_hold(Count least, Count most,
                                      const std::function<bool(Count)>& holds) {
  Count too_few = least - 1, enough = least;
  for (double growth = 0.25; !holds(enough); growth *= 2) {
    if (enough >= most) return std::nullopt;
    too_few = enough;
    enough = std::min<Count>(most, enough + std::llround(std::ceil(growth * real(enough))));
  }
  while (enough > too_few + 1 && real(enough) > close_enough * real(too_few)) {
    const Count middle = (too_few + enough) / 2;
    (holds(middle) ? enough : too_few) = middle;
  }
  return enough;
}

ServingSearch::ServingSearch(const ServingRequest& request, const Chip& chip, Engines engines,
                             const Calibration& calibration, const LoadFacts& facts)
    : request_(&request),
      chip_(&chip),
      engines_(std::move(engines)),
      calibration_(&calibration),
      facts_(facts),
      precision_(serving_precision(request.model, chip, request.quantisation)) {}

// As on an engine's command line, a stated tensor degree leaves the other degrees at one.
std::vector<Count> ServingSearch::sizes() const {
  const ServingChoices& fixed = request_->fixed;
  const Count others = fixed.pp.value_or(1) * fixed.dp.value_or(1);
  if (fixed.tp) return {*fixed.tp * others};
  std::vector<Count> sizes = replica_sizes(*chip_);
  const Count most = sizes.back();
  for (Count& size : sizes) size *= others;
  std::erase_if(sizes, [&](Count size) { return size > std::max(most, others); });
  return sizes;
}

std::vector<ReplicaLayout> ServingSearch::layouts(const Engine& engine, Count devices) const {
  const ServingChoices& fixed = request_->fixed;
  std::vector<ReplicaLayout> found;
  if (fixed.tp || fixed.pp || fixed.dp) {
    const Count pp = fixed.pp.value_or(1), dp = fixed.dp.value_or(1), stage = devices / pp;
    if ((pp > 1 && !engine.pipelines) || (dp > 1 && !engine.splits_attention)) return {};
    if (dp == 1 || fixed.ep) found.push_back({stage / dp, pp, dp, fixed.ep.value_or(1)});
    if (!fixed.ep && stage > 1) found.push_back({stage / dp, pp, dp, stage});
  } else {
    found = layouts_of(request_->model, *chip_, engine, devices);
    if (fixed.ep) found.push_back({devices, 1, 1, *fixed.ep});
  }
  std::erase_if(found, [&](const ReplicaLayout& layout) {
    return layout.ep != fixed.ep.value_or(layout.ep) || !can_serve(request_->model, layout);
  });
  return found;
}

// The sequence limit is lowered to what the cache holds, which frees the sampler's memory and
// spares preemptions.
void ServingSearch::add_trials(Replica replica, std::deque<ReplicaTrial>& trials) {
  const ServingRequest& request = *request_;
  const Load& load = request.load;
  const Count usual_sequences = replica.sequences;
  std::optional<Server> first;
  std::optional<ServingConfidence> confidence;
  for (const Count budget : budgets_of(replica, request, facts_.longest)) {
    divides_ = true;
    replica.step_tokens = budget;
    replica.sequences = request.fixed.sequences.value_or(least_sequences);
    const ServingMemory memory = serving_memory(request.model, replica);
    if (!memory.holds(real(facts_.longest) + replica.speculation.tokens_per_step())) continue;
    if (!request.fixed.sequences) {
      const double length = load.input.mean - real(load.shared_prefix) + load.output.mean / 2;
      const double held =
          real(replica.layout.pp) * memory.sequences(length) * (1 + load.input.width);
      const Count most =
          std::min<Count>({usual_sequences, budget, std::llround(std::min(held, 1e9)) + 1});
      replica.sequences = round_up(most, least_sequences);
      while (replica.sequences > least_sequences &&
             serving_memory(request.model, replica).cache <
                 std::max(memory.cache / 2, real(replica.layout.pp) *
                                                memory.room.needed(real(facts_.longest + 64)))) {
        replica.sequences = round_up(replica.sequences / 2, least_sequences);
      }
    }
    fits_ = true;
    if (!first) first.emplace(request.model, replica, *calibration_);
    if (!confidence) confidence = serving_confidence(request, replica, *calibration_);
    trials.emplace_back(request, first->with_limits(budget, replica.sequences), *confidence,
                        facts_);
  }
}

std::deque<ReplicaTrial>& ServingSearch::trials(const Offer& offer, Pool pool, Count devices) {
  const bool networked =
      pool != Pool::both || devices > chip_->interconnect.domain_chips * chip_->devices;
  const Bandwidth network = networked ? offer.scale_out : Bandwidth{};
  const auto [entry, is_new] = trials_.try_emplace({pool, devices, network});
  if (!is_new) return entry->second;
  const bool offline =
      request_->load.kind == LoadKind::offline || request_->load.kind == LoadKind::batch;
  for (const auto& engine : engines_) {
    for (const ReplicaLayout& layout : layouts(*engine, devices)) {
      Replica replica = usual_replica(*chip_, engine, layout, precision_, offline);
      replica.memory_fraction = request_->fixed.memory_fraction.value_or(replica.memory_fraction);
      replica.scale_out = network;
      replica.pool = pool;
      if (pool != Pool::prefill) replica.speculation = request_->speculation;
      add_trials(replica, entry->second);
      if (pool != Pool::both || engine->crowded_poll_steps <= replica.poll_steps) continue;
      replica.poll_steps = engine->crowded_poll_steps;
      add_trials(std::move(replica), entry->second);
    }
  }
  return entry->second;
}

std::vector<ServingSearch::Finalist> ServingSearch::screen(const Offer& offer, Pool pool,
                                                           Count devices,
                                                           std::optional<Count> chips) {
  const auto group = rental_group(*chip_, offer, devices);
  if (!group || (chips && *chips % group->chips != 0)) return {};
  largest_rentable_ = std::max(largest_rentable_, group->chips);
  std::vector<Finalist> finalists;
  for (ReplicaTrial& trial : trials(offer, pool, devices)) {
    if (!trial.screened()) {
      const Seconds ttft = trial.alone().ttft, tpot = trial.alone().tpot;
      quickest_ = Steady{.ttft = std::min(ttft, quickest_ ? quickest_->ttft : ttft),
                         .tpot = std::min(tpot, quickest_ ? quickest_->tpot : tpot)};
      continue;
    }
    screened_ = true;
    const double needed = trial.fewest_replicas() / real(group->replicas);
    if (!chips && needed * real(group->chips) > real(chips_limit)) continue;
    Count groups = request_->exhaustive
                       ? 1
                       : std::max<Count>(1, std::llround(std::ceil(std::min(needed, 1e9))));
    if (chips) groups = *chips / group->chips;
    const double cost =
        real(groups * group->chips) / trial.promised_tokens_per_s(groups * group->replicas);
    finalists.push_back(
        {&trial, *group, groups, request_->exhaustive ? 0 : cost, needed / real(groups)});
  }
  return finalists;
}

std::optional<ReplicaFleet> ServingSearch::fleet_of(const Finalist& finalist, Count groups) {
  const Count replicas = groups * finalist.group.replicas, chips = groups * finalist.group.chips;
  const Judgement& judgement = finalist.trial->judge(replicas);
  if (judgement.miss == Miss::none)
    return ReplicaFleet{finalist.trial, replicas, chips,
                        real(chips) / judgement.output_tokens_per_s};
  if (miss_ == Miss::none) miss_ = judgement.miss;
  return std::nullopt;
}

std::optional<ReplicaFleet> ServingSearch::fewest(const Finalist& finalist, double ceiling) {
  const bool bounded = is_open(request_->load) && std::isfinite(ceiling);
  double most = std::min(most_spare * std::max(1.0, finalist.trial->fewest_replicas()),
                         ratio(chips_limit, finalist.group.chips));
  if (bounded) most = std::min(most, std::ceil(ceiling / real(finalist.group.chips)) - 1);
  const auto limit = static_cast<Count>(most);
  const auto holds = [&](Count groups) { return fleet_of(finalist, groups).has_value(); };
  if (limit < finalist.fewest_groups || (bounded && !holds(limit))) return std::nullopt;
  const auto groups = fewest_that_hold(finalist.fewest_groups, limit, holds);
  return groups ? fleet_of(finalist, *groups) : std::nullopt;
}

std::optional<ReplicaFleet> ServingSearch::best(const Offer& offer, Pool pool,
                                                std::optional<Count> chips, double ceiling) {
  std::optional<ReplicaFleet> found;
  std::vector<Finalist> finalists;
  const auto simulate = [&] {
    std::ranges::stable_sort(
        finalists, {}, [](const Finalist& one) { return std::pair(one.least_cost, one.crowding); });
    std::array<int, kinds> challengers{};
    for (const Finalist& finalist : finalists) {
      if (finalist.least_cost >= ceiling) break;
      const bool tired =
          std::isfinite(ceiling) && ++challengers[kind_of(*finalist.trial)] > most_challengers;
      if (tired && !request_->exhaustive) continue;
      if (chips && !nearest_)
        nearest_ = {finalist.trial, finalist.fewest_groups * finalist.group.replicas, *chips};
      std::optional<ReplicaFleet> fleet;
      do {
        fleet = chips ? fleet_of(finalist, finalist.fewest_groups) : fewest(finalist, ceiling);
      } while (fleet && fleet->chips_per_speed < ceiling &&
               !fleet->trial->confirm(fleet->replicas));
      if (!fleet || fleet->chips_per_speed >= ceiling) continue;
      found = fleet;
      challengers = {};
      ceiling = fleet->chips_per_speed;
    }
    finalists.clear();
  };
  std::array<std::pair<double, double>, kinds> least;
  least.fill({HUGE_VAL, HUGE_VAL});
  const auto least_cost = [&] { return std::ranges::min(least).first; };
  int fruitless = 0;
  for (const Count devices : sizes()) {
    if (is_open(request_->load) && ratio(devices, chip_->devices) >= ceiling) break;
    fruitless += std::isfinite(least_cost()) ? 1 : 0;
    for (const Finalist& finalist : screen(offer, pool, devices, chips)) {
      finalists.push_back(finalist);
      auto& best_of_kind = least[kind_of(*finalist.trial)];
      if (const std::pair merit(finalist.least_cost, finalist.crowding); merit < best_of_kind) {
        best_of_kind = merit;
        fruitless = 0;
      }
    }
    if (fruitless < fruitless_sizes || request_->exhaustive || chips) continue;
    simulate();
    if (found || least_cost() >= ceiling) break;
  }
  simulate();
  return found;
}

std::string ServingSearch::why_none() const {
  const ServingLimits& limits = request_->limits;
  if (largest_rentable_ == 0) return "it is not rented in such a size";
  if (!divides_) return "no engine on it takes that layout and those limits";
  if (!fits_) {
    return fmt::format(
        "the model and one request of {} tokens do not fit on {} chip{}, the most that can be "
        "linked here",
        show_count(facts_.longest), largest_rentable_, largest_rentable_ == 1 ? "" : "s");
  }
  if (!screened_) {
    if (limits.tpot && quickest_->tpot > *limits.tpot) {
      return fmt::format("even a lone request may take {} a token", show(quickest_->tpot));
    }
    if (limits.ttft && quickest_->ttft > *limits.ttft) {
      return fmt::format("even a lone request may wait {} for its first token",
                         show(quickest_->ttft));
    }
    return "no one layout is quick enough for both limits";
  }
  if (nearest_ && is_open(request_->load)) {
    ReplicaTrial& trial = *nearest_->trial;
    const double slower = std::exp(trial.confidence().speed.log_spread);
    if (trial.overloaded(nearest_->replicas, slower)) {
      const double most = real(nearest_->replicas) * trial.capacity(nearest_->replicas).value();
      return fmt::format(
          "overloaded{}: flat out it serves {} requests a second ({} to {})",
          trial.overloaded(nearest_->replicas) ? "" : " at the slow end of its range",
          show_figure(most), show_figure(most / slower), show_figure(most * slower));
    }
  }
  switch (miss_) {
    case Miss::overloaded: return "overloaded";
    case Miss::crowded: return "its cache or batch limit cannot hold that many requests at once";
    case Miss::ttft: return "under this load it may miss the TTFT limit";
    case Miss::tpot: return "under this load it may miss the TPOT limit";
    case Miss::deadline: return "it may miss the deadline";
    case Miss::none: break;
  }
  return fmt::format("it would take over {} chips", show_count(chips_limit));
}

}  // namespace flopcast
