// Fits the parameters that a set of samples reads, by Levenberg-Marquardt on the robust log error.
// Only the scope that a sample names touches its forecast; ancestors follow through the priors.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "flopcast/evidence/least_squares.hpp"
#include "flopcast/evidence/samples.hpp"

namespace flopcast {

enum class Prior : std::uint8_t {
  hierarchy,    // Each scope near its parent, and the root near the physical starting value.
  current_fit,  // Only the samples' own scopes move, each near the value that it has now.
};

struct Move {
  std::string scope;
  Parameter parameter;
  double before = 0, after = 0;
};

// The samples and the calibration must outlive it. It starts from the calibration's values.
class Fitter {
 public:
  using Selection = std::function<bool(std::size_t sample)>;

  Fitter(std::span<const Sample> samples, const Calibration& calibration, Prior prior);

  // Returns how far the forecasts moved: the mean size of the change in their logarithm.
  double fit();

  // The fit to some samples alone, to first order about the present one. Safe between threads.
  Calibration linear_refit(const Selection& kept) const;

  // The same without the approximation: a whole new fit from the physical starting values.
  Calibration exact_refit(const Selection& kept) const;

  // The calibration that it was given, with the fitted values in place.
  Calibration calibration() const { return calibration_at(model_.at); }

  // The fitted scopes alone; a value that equals its parent's is left out.
  Calibration result() const;

  // The values that the fit has changed.
  std::vector<Move> moves() const;

 private:
  struct Name {
    std::string scope;
    Parameter parameter;
  };
  struct Observation {
    std::size_t sample, figure, peers;  // `peers` numbers the rows that together weigh one.
    double log_measured;
  };

  std::size_t unknown_for(const std::string& root, const std::string& scope,
                          const Parameter& parameter);
  std::vector<std::size_t> unknowns_of(const Case& prepared);
  Calibration calibration_at(std::span<const double> values) const;
  std::vector<double> weights(const Selection& kept) const;
  std::vector<double> block_errors(const EquationBlock& block, const Calibration& trial) const;
  std::vector<double> errors_at(std::span<const double> values) const;
  void linearise();
  void descend(std::span<const double> weights);

  std::span<const Sample> samples_;
  const Calibration* calibration_;
  Prior prior_;
  std::map<std::pair<std::string, std::string_view>, std::size_t> unknown_by_name_;
  std::vector<Name> names_;                // One an unknown.
  std::vector<Observation> observations_;  // One an equation.
  LinearModel model_;
};

}  // namespace flopcast
