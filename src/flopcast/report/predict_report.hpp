// A table's forecasts, one record a row.
#pragma once

#include "flopcast/evidence/prediction.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document predict_report(const TableKind& kind, const std::vector<Prediction>& predictions);

}  // namespace flopcast
