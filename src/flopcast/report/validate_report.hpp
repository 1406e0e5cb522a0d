// Forecast error: headline scores, their breakdowns and the worst rows.
#pragma once

#include "flopcast/evidence/validate.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct Validation {
  Study study;
  std::vector<Score> scores;
  std::optional<LimitCheck> limits;
  std::vector<std::string> breakdowns;  // Of "chip", "stack" and "group".
  Count worst = 10;
};

Document validate_report(const Validation& validation);

// The parts that `calibrate` shows too.
std::vector<Block> headline_scores(std::span<const Score> scores);
Value score_records(std::span<const Score> scores);
void add_row_errors(const std::vector<RowError>& errors, Document& document);

}  // namespace flopcast
