// The linear step of the fit: robust least squares with a tree of priors and a box of bounds.
// Everything is in logarithms, so errors are ratios and parameters stay positive.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace flopcast {

// Expected within `spread` of its parent or, if it has none, of `centre`.
struct Unknown {
  std::optional<std::size_t> parent;
  double centre = 0, spread = 1;
  double low = 0, high = 0;
};

struct Equation {
  double error = 0;  // log(forecast / measured)
  double noise = 1;
  std::vector<double> slopes;  // Of the error, by the unknowns of its block.
};

// A run of equations that depend on the same unknowns.
struct EquationBlock {
  std::vector<std::size_t> unknowns;
  std::size_t first = 0, end = 0;
};

struct LinearModel {
  std::vector<Unknown> unknowns;
  std::vector<double> at;  // Where the errors and slopes were taken.
  std::vector<EquationBlock> blocks;
  std::vector<Equation> equations;
};

// Pseudo-Huber: a square near zero and a line beyond `noise`. It is convex, so the least of a
// linear model does not depend on where the search starts.
double robust_loss(double error, double noise);
double prior_loss(std::span<const Unknown> unknowns, std::span<const double> values);

// The values with the least loss, given a weight for each equation. `damping` holds them near `at`.
std::vector<double> minimise(const LinearModel& model, std::span<const double> weights,
                             double damping);

}  // namespace flopcast
