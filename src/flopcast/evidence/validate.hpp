// Cross-validated error of the model as it is now, and its check against recorded limits.
#pragma once

#include "flopcast/evidence/study.hpp"

namespace flopcast {

// Each family is refitted and scored on its own, on top of the catalogue's fit of the others.
// Published rows that the tables lack are fitted too, so that a user's few rows can be scored.
Study validate(std::vector<Measurements> tables, const Catalog& catalog, const StudyPlan& plan);

struct LimitCheck {
  Count checked = 0;
  std::vector<std::string> breaches;
};

// The file's columns are table, figure, kind, held_out, rows, median_percent and p90_percent.
// Limits of tables that were not scored are passed over.
LimitCheck check_limits(std::span<const Score> scores, const std::string& path);

}  // namespace flopcast
