// One family of tables, fitted and then cross-validated. Both `calibrate` and `validate` are this.
#pragma once

#include "flopcast/evidence/fitter.hpp"
#include "flopcast/evidence/residuals.hpp"
#include "flopcast/evidence/samples.hpp"

namespace flopcast {

enum class Folds : std::uint8_t {
  none,
  linear,  // Each fold refits the model's linearisation; held-out rows are forecast in full.
  exact,   // Each fold is a whole new fit.
};

struct StudyPlan {
  std::string models;
  Prior prior = Prior::hierarchy;
  Folds folds = Folds::linear;
  std::vector<HeldOut> tests;  // Empty for every test that suits a table.
};

struct RowError {
  std::string table, id, error;
};

struct Study {
  Calibration fit;     // The family's own scopes.
  Calibration ranges;  // From the held-out residuals.
  std::vector<Residual> residuals;
  std::vector<RowError> errors;
  std::vector<Move> moves;
  std::map<std::string, double> drift;  // By family: the mean log change that the fit made.

  void append(Study other);
};

// `background` rows are fitted, but neither held out nor scored.
Study study(std::vector<Measurements> tables, const std::vector<Measurements>& background,
            Catalog catalog, const StudyPlan& plan);

// The residuals of the catalogue as it is.
Study study_unfitted(std::span<const Measurements> tables, const Setting& setting);

// In the order that they are fitted.
std::vector<std::vector<Measurements>> by_family(std::vector<Measurements> tables);

}  // namespace flopcast
