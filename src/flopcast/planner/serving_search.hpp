// The search over one chip's replicas: engines, sizes, layouts and limits. A formula screens them
// all, and only those that could still be cheapest are simulated.
#pragma once

#include <cmath>
#include <deque>
#include <map>
#include <tuple>

#include "flopcast/planner/serving_trial.hpp"

namespace flopcast {

// So many of one replica, in whole instances or slices.
struct ReplicaFleet {
  ReplicaTrial* trial = nullptr;
  Count replicas = 0, chips = 0;
  double chips_per_speed = 0;  // What is made least: chips over the tokens that they make.
};

// Replicas are rented in groups: an instance or a slice that holds several, or several that hold
// one.
struct RentalGroup {
  Count chips = 1, replicas = 1;
};
std::optional<RentalGroup> rental_group(const Chip& chip, const Offer& offer, Count devices);

// The least count from `least` to `most` that holds, to within 2%, where more never hold less.
std::optional<Count> fewest_that_hold(Count least, Count most,
                                      const std::function<bool(Count)>& holds);

class ServingSearch {
 public:
  // The request and the calibration must outlive it, and it the fleets that it returns.
  ServingSearch(const ServingRequest& request, const Chip& chip, Engines engines,
                const Calibration& calibration, const LoadFacts& facts);

  // The best fleet on an offer, if it is better than `ceiling`. With `chips`, it has that many.
  std::optional<ReplicaFleet> best(const Offer& offer, Pool pool, std::optional<Count> chips,
                                   double ceiling = HUGE_VAL);

  // On given chips, the fleet that came closest to the limits without holding them.
  const std::optional<ReplicaFleet>& nearest_miss() const { return nearest_; }
  std::string why_none() const;

  std::vector<Count> sizes() const;  // Of replica, in devices.
  std::deque<ReplicaTrial>& trials(const Offer& offer, Pool pool, Count devices);

 private:
  struct Finalist {
    ReplicaTrial* trial;
    RentalGroup group;
    Count fewest_groups;
    double least_cost, crowding;
  };

  std::vector<ReplicaLayout> layouts(const Engine& engine, Count devices) const;
  void add_trials(Replica replica, std::deque<ReplicaTrial>& trials);
  std::vector<Finalist> screen(const Offer& offer, Pool pool, Count devices,
                               std::optional<Count> chips);
  std::optional<ReplicaFleet> fewest(const Finalist& finalist, double ceiling);
  std::optional<ReplicaFleet> fleet_of(const Finalist& finalist, Count groups);

  const ServingRequest* request_;
  const Chip* chip_;
  Engines engines_;
  const Calibration* calibration_;
  LoadFacts facts_;
  Precision precision_;
  std::map<std::tuple<Pool, Count, Bandwidth>, std::deque<ReplicaTrial>> trials_;

  // How far the search got, for `why_none`.
  Count largest_rentable_ = 0;
  bool divides_ = false, fits_ = false, screened_ = false;
  std::optional<Steady> quickest_;  // Of lone requests, at the slow end; each figure's best.
  std::optional<ReplicaFleet> nearest_;
  Miss miss_ = Miss::none;
};

}  // namespace flopcast
