// A team's whole situation: its work over a horizon, what it has today, and what it may use.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "flopcast/catalog/offer.hpp"
#include "flopcast/economics/failures.hpp"
#include "flopcast/economics/migration.hpp"
#include "flopcast/economics/ownership.hpp"
#include "flopcast/economics/traffic.hpp"
#include "flopcast/training/job.hpp"

namespace flopcast {

inline constexpr Count runs_limit = 1000;

// Reinforcement learning: the same chips take turns to generate a batch and to train on it.
struct Rollouts {
  Count count = 1;  // In one run.
  Count input = 1, output = 1, longest_output = 1;
  Count batch = 512;
  bool asynchronous = false;  // Updates do not wait for a batch's longest answer.
};

// A training job, repeated.
struct Runs {
  Count tokens = 0;
  Count sequence_length = 1, global_batch = 1;
  bool fine_tunes = false;  // It starts from trained weights.
  training::Method method = training::Method::full;
  Count adapter_rank = 16;
  std::optional<Rollouts> rollouts;
  Count count = 1;
  Seconds every, deadline;
  Bytes data;
};

struct ApiPrice {
  Dollars per_million_input, per_million_output;
};

struct Service {
  Traffic traffic;
  ReplicaPolicy policy;
  Count input = 1, output = 1;
  std::string lengths = "fixed";  // See `named_lengths`.
  std::optional<Seconds> ttft, tpot;
  double percentile = 0.9;
  bool interruptible = false;  // It may run on spot and flex capacity.
  std::optional<ApiPrice> api;
};

struct Needs {
  bool fp64 = false, graphics = false, cuda_only = false;
};

struct Workload {
  std::string name;
  std::shared_ptr<const Architecture> model;
  std::optional<Format> precision;  // Of training's arithmetic, or of the served weights.
  Seconds start;
  Needs needs;
  std::variant<Runs, Service> job;

  const Runs* runs() const { return std::get_if<Runs>(&job); }
  const Service* service() const { return std::get_if<Service>(&job); }
};

enum class Premises : std::uint8_t { cloud, on_premises, either };

struct Constraints {
  Premises premises = Premises::cloud;
  std::vector<std::string> chips, providers, regions;  // Empty: any.
  std::vector<Term> terms{Term::on_demand, Term::one_year, Term::three_year};
  bool multi_cloud = false;

  bool allows(Term term) const;
};

// A commitment that is already signed, or chips that are already owned.
struct Holding {
  const Chip* chip = nullptr;
  std::string provider, region;
  Count chips = 0;
  DollarRate price;
  Seconds remaining;
};

struct Quota {
  const Chip* chip = nullptr;
  std::string provider;  // Empty: all providers together.
  Count chips = 0;
};

// All are assumptions.
struct DataCosts {
  double usd_per_gb_month = 0.02, egress_usd_per_gb = 0.09;
  double checkpoints_kept = 3;
  double bytes_per_token_sent = 200;  // A streamed token is a small JSON event.
};

// The same situation with a smaller or narrower model.
struct WhatIf {
  std::string name;
  std::vector<Workload> workloads;
  Dollars one_off;
};

// It points into the catalogue that it was read with.
struct Scenario {
  std::string name;
  Seconds horizon = unit::year;
  std::vector<Workload> workloads;
  Team team;
  Constraints constraints;
  std::vector<Holding> holdings;
  std::vector<Quota> quotas;
  std::vector<std::pair<const Chip*, Dollars>> purchase_prices;
  Ownership ownership;
  Effort effort;
  DataCosts data;
  Reliability reliability;
  std::vector<WhatIf> what_ifs;

  Count months() const;                // The last may be a part of one.
  Count month_of(Seconds time) const;  // From 0, and never past the last.
  Seconds length_of(Count month) const;
};

// A figure that has a default, as a scenario file spells it.
struct Assumption {
  std::string_view section, key, meaning;
  std::variant<double*, Seconds*> member;
  double least = 0, most = 0;
  Seconds unit{};  // Of a time.

  double value() const;
  void set(double figure) const;
};

// They point into `scenario`, and are in the order of their sections.
std::vector<Assumption> assumptions(Scenario& scenario);

}  // namespace flopcast
