// One model in detail, and the list of presets.
#pragma once

#include "flopcast/planner/inspection.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document inspect_report(const Inspection& inspection);
Document models_report(const std::vector<Inspection>& presets);

}  // namespace flopcast
