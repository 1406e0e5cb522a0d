#include "flopcast/evidence/least_squares.hpp"

#include <Eigen/SparseCholesky>
#include <algorithm>
#include <cmath>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

constexpr int most_reweightings = 12;
constexpr double settled_step = 3e-3;

// The gradient of the loss, and the lower triangle of a curvature that bounds it from above.
struct Quadratic {
  std::vector<double> gradient;
  std::vector<Eigen::Triplet<double>> curvature;

  void add(std::size_t i, std::size_t j, double value) {
    curvature.emplace_back(static_cast<int>(std::max(i, j)), static_cast<int>(std::min(i, j)),
                           value);
  }
};

double offset(const Unknown& unknown, double value, std::span<const double> values) {
  return value - (unknown.parent ? values[*unknown.parent] : unknown.centre);
}

void add_priors(const LinearModel& model, std::span<const double> values, double damping,
                Quadratic& sum) {
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Unknown& unknown = model.unknowns[i];
    const double stiffness = 1 / (unknown.spread * unknown.spread);
    const double pull = stiffness * offset(unknown, values[i], values);
    sum.gradient[i] += pull + damping * stiffness * (values[i] - model.at[i]);
    sum.add(i, i, (1 + damping) * stiffness);
    if (!unknown.parent) continue;
    sum.gradient[*unknown.parent] -= pull;
    sum.add(*unknown.parent, *unknown.parent, stiffness);
    sum.add(i, *unknown.parent, -stiffness);
  }
}

void add_block(const LinearModel& model, const EquationBlock& block,
               std::span<const double> weights, std::span<const double> values, Quadratic& sum) {
  const std::size_t width = block.unknowns.size();
  std::vector<double> moved, products(width * width);
  for (const std::size_t unknown : block.unknowns) {
    moved.push_back(values[unknown] - model.at[unknown]);
  }
  for (std::size_t e = block.first; e < block.end; ++e) {
    if (weights[e] == 0) continue;
    const auto& [error_at, noise, slopes] = model.equations[e];
    double error = error_at;
    for (std::size_t i = 0; i < width; ++i) error += slopes[i] * moved[i];
    const double weight = weights[e] / (noise * std::sqrt(noise * noise + error * error));
    for (std::size_t i = 0; i < width; ++i) {
      const double scaled = weight * slopes[i];
      if (scaled == 0) continue;
      sum.gradient[block.unknowns[i]] += scaled * error;
      for (std::size_t j = 0; j <= i; ++j) products[i * width + j] += scaled * slopes[j];
    }
  }
  for (std::size_t i = 0; i < width; ++i) {
    for (std::size_t j = 0; j <= i; ++j) {
      const double product = products[i * width + j];
      if (product != 0) sum.add(block.unknowns[i], block.unknowns[j], product);
    }
  }
}

// Newton's step within the box. An unknown that would leave it is held at its bound, by a stiff
// spring, and the others are solved again.
std::vector<double> bounded_step(const LinearModel& model, const Quadratic& sum,
                                 std::span<const double> values) {
  constexpr double spring = 1e12;
  const auto size = static_cast<Eigen::Index>(values.size());
  Eigen::SparseMatrix<double> curvature(size, size);
  curvature.setFromTriplets(sum.curvature.begin(), sum.curvature.end());
  Eigen::VectorXd downhill = -Eigen::Map<const Eigen::VectorXd>(sum.gradient.data(), size);
  std::vector<bool> held(values.size());
  const auto hold = [&](std::size_t i, double bound) {
    const auto index = static_cast<Eigen::Index>(i);
    held[i] = true;
    curvature.coeffRef(index, index) += spring;
    downhill[index] += spring * (bound - values[i]);
  };
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Unknown& unknown = model.unknowns[i];
    if (values[i] < unknown.low + 1e-6 && sum.gradient[i] > 0) hold(i, unknown.low);
    if (values[i] > unknown.high - 1e-6 && sum.gradient[i] < 0) hold(i, unknown.high);
  }

  Eigen::SimplicialLDLT<Eigen::SparseMatrix<double>> solver;
  solver.analyzePattern(curvature);
  std::vector<double> next(values.size());
  for (bool inside = false; !inside;) {
    solver.factorize(curvature);
    ensure(solver.info() == Eigen::Success, "priors keep the normal equations definite");
    const Eigen::VectorXd step = solver.solve(downhill);
    inside = true;
    for (std::size_t i = 0; i < values.size(); ++i) {
      const double wanted = values[i] + step[static_cast<Eigen::Index>(i)];
      next[i] = std::clamp(wanted, model.unknowns[i].low, model.unknowns[i].high);
      if (held[i] || std::abs(next[i] - wanted) < settled_step) continue;
      hold(i, next[i]);
      inside = false;
    }
  }
  return next;
}

}  // namespace

double robust_loss(double error, double noise) { return std::hypot(1, error / noise) - 1; }

double prior_loss(std::span<const Unknown> unknowns, std::span<const double> values) {
  double loss = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    loss += std::pow(offset(unknowns[i], values[i], values) / unknowns[i].spread, 2) / 2;
  }
  return loss;
}

std::vector<double> minimise(const LinearModel& model, std::span<const double> weights,
                             double damping) {
  std::vector<double> values = model.at;
  for (int round = 0; round < most_reweightings && !values.empty(); ++round) {
    Quadratic sum{std::vector<double>(values.size())};
    add_priors(model, values, damping, sum);
    for (const EquationBlock& block : model.blocks) add_block(model, block, weights, values, sum);
    const std::vector<double> next = bounded_step(model, sum, values);
    const bool settled = std::ranges::equal(
        next, values, [](double a, double b) { return std::abs(a - b) < settled_step; });
    values = next;
    if (settled) break;
  }
  return values;
}

}  // namespace flopcast
