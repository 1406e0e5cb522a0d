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

// A row of the file names a score by table, figure, kind and held_out, and bounds it: see
// docs/accuracy.md. Limits of tables that were not given are passed over. A built-in fit that the
// study's refit moved is a breach too, since the scores are then not those of the product.
LimitCheck check_limits(const Study& study, std::span<const Score> scores, const std::string& path);

}  // namespace flopcast
