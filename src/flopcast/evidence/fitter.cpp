#include "flopcast/evidence/fitter.hpp"

#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"
#include "flopcast/core/work_loop.hpp"

namespace flopcast {
namespace {

constexpr int most_linearisations = 20, most_steps_on_same_slopes = 3;
constexpr double settled_gain = 1e-3;  // Share of the loss.
constexpr double first_damping = 1, most_damping = 1e5;
constexpr double difference_step = 0.01;
constexpr double unmoved = 1e-3;
constexpr std::size_t samples_per_block = 512;  // Blocks are the unit of parallel work.

// Stands for a forecast that some trial values make impossible.
constexpr double lost_error = 10;

bool is_forecast(double value) { return std::isfinite(value) && value > 0; }

bool keep_all(std::size_t /*sample*/) { return true; }

// A scope that is already fitted is known to within half of a parameter's spread. Each level that
// it borrows across adds a whole one.
double share_of_spread_left(const Calibration& calibration, const std::string& root,
                            std::string scope) {
  double variance = 0.25;
  for (; !calibration.scopes().contains(scope); scope.resize(scope.rfind('/'))) {
    variance += 1;
    if (scope == root) break;
  }
  return std::sqrt(variance);
}

}  // namespace

Fitter::Fitter(std::span<const Sample> samples, const Calibration& calibration, Prior prior)
    : samples_(samples), calibration_(&calibration), prior_(prior) {
  std::map<std::vector<std::size_t>, std::vector<std::size_t>> by_unknowns;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    const Sample& sample = samples[i];
    if (!sample.error.empty() || sample.prepared.scopes.empty()) continue;
    if (sample.prepared.weight > 0) by_unknowns[unknowns_of(sample.prepared)].push_back(i);
  }
  std::map<std::pair<const Figure*, std::string>, std::size_t> peers;
  for (const auto& [unknowns, members] : by_unknowns) {
    for (std::size_t m = 0; m < members.size(); ++m) {
      if (m % samples_per_block == 0) model_.blocks.push_back({unknowns, observations_.size()});
      const Sample& sample = samples[members[m]];
      for (std::size_t f = 0; f < sample.forecast.size(); ++f) {
        const Figure& figure = sample.kind->figures[f];
        const std::optional<double> measured = sample.measured(f);
        if (!measured || figure.noise == 0 || !is_forecast(sample.forecast[f])) continue;
        const auto peer = peers.try_emplace({&figure, sample.weighed_with()}, peers.size()).first;
        observations_.push_back({members[m], f, peer->second, std::log(*measured)});
        model_.equations.push_back({.error = std::log(sample.forecast[f] / *measured),
                                    .noise = figure.noise,
                                    .slopes = std::vector<double>(unknowns.size())});
      }
      model_.blocks.back().end = observations_.size();
    }
  }
}

std::size_t Fitter::unknown_for(const std::string& root, const std::string& scope,
                                const Parameter& parameter) {
  const auto known = unknown_by_name_.find({scope, parameter.name});
  if (known != unknown_by_name_.end()) return known->second;
  ensure(scope == root || scope.starts_with(root + "/"), "a fitted scope lies under its root");
  const double now = std::log(calibration_->value(scope, parameter));
  Unknown unknown{.centre = std::log(parameter.start),
                  .spread = parameter.spread,
                  .low = std::log(parameter.low),
                  .high = std::log(parameter.high)};
  if (prior_ == Prior::current_fit) {
    unknown.centre = now;
    unknown.spread *= share_of_spread_left(*calibration_, root, scope);
  } else if (scope != root) {
    unknown.parent = unknown_for(root, scope.substr(0, scope.rfind('/')), parameter);
  }
  model_.unknowns.push_back(unknown);
  model_.at.push_back(now);
  names_.push_back({scope, parameter});
  return unknown_by_name_[{scope, parameter.name}] = names_.size() - 1;
}

std::vector<std::size_t> Fitter::unknowns_of(const Case& prepared) {
  std::vector<std::size_t> unknowns;
  for (const auto& [root, scope, parameters] : prepared.scopes) {
    for (const Parameter& parameter : parameters) {
      const bool free = parameter.spread > 0 && parameter.low < parameter.high;
      if (free) unknowns.push_back(unknown_for(root, scope, parameter));
    }
  }
  std::ranges::sort(unknowns);
  unknowns.erase(std::unique(unknowns.begin(), unknowns.end()), unknowns.end());
  return unknowns;
}

Calibration Fitter::calibration_at(std::span<const double> values) const {
  Calibration calibration = *calibration_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    calibration.set(names_[i].scope, names_[i].parameter.name, std::exp(values[i]));
  }
  return calibration;
}

std::vector<double> Fitter::weights(const Selection& kept) const {
  std::vector<double> rows(observations_.size()), weights;
  for (const Observation& seen : observations_) rows[seen.peers] += kept(seen.sample) ? 1 : 0;
  for (const Observation& seen : observations_) {
    const Sample& sample = samples_[seen.sample];
    const double share = std::min(1.0, sample.kind->rows_per_group / rows[seen.peers]);
    weights.push_back(kept(seen.sample) ? share * sample.prepared.weight : 0);
  }
  return weights;
}

std::vector<double> Fitter::block_errors(const EquationBlock& block,
                                         const Calibration& calibration) const {
  Trial trial(calibration);
  std::vector<double> errors, forecast;
  for (std::size_t e = block.first; e < block.end; ++e) {
    const Observation& seen = observations_[e];
    if (e == block.first || observations_[e - 1].sample != seen.sample) {
      forecast = samples_[seen.sample].prepared.forecast(trial);
    }
    const double value = forecast[seen.figure];
    errors.push_back(is_forecast(value) ? std::log(value) - seen.log_measured : lost_error);
  }
  return errors;
}

std::vector<double> Fitter::errors_at(std::span<const double> values) const {
  const Calibration calibration = calibration_at(values);
  std::vector<double> errors(observations_.size());
  parallel_for(model_.blocks.size(), [&](std::size_t b) {
    const EquationBlock& block = model_.blocks[b];
    std::ranges::copy(block_errors(block, calibration), errors.data() + block.first);
  });
  return errors;
}

void Fitter::linearise() {
  const Calibration present = calibration_at(model_.at);
  parallel_for(model_.blocks.size(), [&](std::size_t b) {
    const EquationBlock& block = model_.blocks[b];
    Calibration nudged = present;
    for (std::size_t column = 0; column < block.unknowns.size(); ++column) {
      const std::size_t unknown = block.unknowns[column];
      const auto& [scope, parameter] = names_[unknown];
      const double value = model_.at[unknown];
      const bool room_above = value + difference_step <= model_.unknowns[unknown].high;
      const double step = room_above ? difference_step : -difference_step;
      nudged.set(scope, parameter.name, std::exp(value + step));
      const std::vector<double> errors = block_errors(block, nudged);
      nudged.set(scope, parameter.name, std::exp(value));
      for (std::size_t e = 0; e < errors.size(); ++e) {
        Equation& equation = model_.equations[block.first + e];
        const bool lost = errors[e] == lost_error || equation.error == lost_error;
        equation.slopes[column] = lost ? 0 : (errors[e] - equation.error) / step;
      }
    }
  });
}

void Fitter::descend(std::span<const double> weights) {
  const auto loss_of = [&](std::span<const double> values, std::span<const double> errors) {
    double loss = prior_loss(model_.unknowns, values);
    for (std::size_t e = 0; e < errors.size(); ++e) {
      loss += weights[e] * robust_loss(errors[e], model_.equations[e].noise);
    }
    return loss;
  };
  const auto move_to = [&](std::vector<double> values, std::span<const double> errors) {
    model_.at = std::move(values);
    for (std::size_t e = 0; e < errors.size(); ++e) model_.equations[e].error = errors[e];
  };
  std::vector<double> errors = errors_at(model_.at);
  double loss = loss_of(model_.at, errors), damping = first_damping;
  move_to(model_.at, errors);

  // Slopes cost a forecast for every parameter and a step only one, so slopes serve several steps.
  for (int round = 0; round < most_linearisations; ++round) {
    linearise();
    const double loss_before = loss;
    for (int steps = 0; steps < most_steps_on_same_slopes && damping < most_damping;) {
      report_progress("Fitting", ratio(round, most_linearisations));
      std::vector<double> values = minimise(model_, weights, damping);
      errors = errors_at(values);
      const double gain = loss - loss_of(values, errors);
      if (gain <= 0 && steps > 0) break;
      if (gain <= 0) {
        damping *= 8;
        continue;
      }
      move_to(std::move(values), errors);
      loss -= gain;
      damping /= 4;
      ++steps;
      if (gain < settled_gain * loss) break;
    }
    if (loss_before - loss <= settled_gain * loss) break;
  }
}

double Fitter::fit() {
  std::vector<double> before;
  for (const Equation& equation : model_.equations) before.push_back(equation.error);
  descend(weights(keep_all));
  double moved = 0;
  for (std::size_t e = 0; e < before.size(); ++e) {
    moved += std::abs(model_.equations[e].error - before[e]) / static_cast<double>(before.size());
  }
  return moved;
}

Calibration Fitter::linear_refit(const Selection& kept) const {
  return calibration_at(minimise(model_, weights(kept), 0));
}

Calibration Fitter::exact_refit(const Selection& kept) const {
  Fitter afresh = *this;
  for (std::size_t i = 0; i < names_.size(); ++i) afresh.model_.at[i] = model_.unknowns[i].centre;
  afresh.descend(weights(kept));
  return calibration_at(afresh.model_.at);
}

Calibration Fitter::result() const {
  Calibration fitted;
  std::vector<double> kept = model_.at;  // Parents come before their children.
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const Unknown& unknown = model_.unknowns[i];
    const double inherited = unknown.parent ? kept[*unknown.parent] : unknown.centre;
    const bool is_root = prior_ == Prior::hierarchy && !unknown.parent;
    if (!is_root && std::abs(kept[i] - inherited) < unmoved) {
      kept[i] = inherited;
      continue;
    }
    fitted.set(names_[i].scope, names_[i].parameter.name, std::exp(kept[i]));
  }
  return fitted;
}

std::vector<Move> Fitter::moves() const {
  std::vector<Move> moves;
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const auto& [scope, parameter] = names_[i];
    const double before = calibration_->value(scope, parameter), after = std::exp(model_.at[i]);
    if (std::abs(std::log(after / before)) < unmoved) continue;
    moves.push_back({scope, parameter, before, after});
  }
  return moves;
}

}  // namespace flopcast
