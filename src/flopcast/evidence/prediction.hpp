// A table's rows forecast with the catalogue as it is, and nothing fitted.
#pragma once

#include "flopcast/evidence/residuals.hpp"
#include "flopcast/evidence/samples.hpp"

namespace flopcast {

struct Prediction {
  std::string id;
  std::vector<std::optional<Ranged<double>>> figures;  // In the order of the table kind's.
  bool fits = true;
  std::string error;
};

// Reads no group, source, note or measured cell.
std::vector<Prediction> predict(const Measurements& table, const Setting& setting);

// One for each figure of the sample that is both measured and forecast.
std::vector<Residual> residuals_of(const Sample& sample, const Catalog& catalog, HeldOut held_out);

// The chip that a case names; null for a table without chips.
const Chip* chip_of(std::string_view id, const Catalog& catalog);

}  // namespace flopcast
