// The two fits that are written to files: the built-in one, and a user's on top of it.
#pragma once

#include "flopcast/evidence/study.hpp"

namespace flopcast {

struct BuiltinRefit {
  std::vector<std::string> files;     // Written.
  std::vector<std::string> warnings;  // Families that were left as they are, and why.
  Study study;
};

// Rewrites <folder>/<family>.toml for each family whose tables are all given, on top of the other
// files there. It starts from the file's values, or if `fresh` from the physical ones.
BuiltinRefit refit_builtin(std::vector<Measurements> tables, const std::string& folder, bool fresh,
                           Catalog catalog, const StudyPlan& plan);

struct UserFit {
  Calibration changes;  // To lay over the catalogue that it was fitted on.
  std::vector<Residual> before, after;
  std::vector<RowError> errors;
  std::vector<Move> moves;  // The largest first.
};

// A few rows move the fit a little and many rows move it far; an outlier among them moves it least.
UserFit fit_users_rows(std::vector<Measurements> tables, Catalog catalog,
                       const std::string& models);

}  // namespace flopcast
