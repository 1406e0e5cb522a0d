// A network's cycles on a systolic array: by layer, by design in a sweep, and drawn cycle by cycle.
#pragma once

#include "flopcast/report/document.hpp"
#include "flopcast/systolic/study.hpp"

namespace flopcast {

Document array_report(const ArrayRequest& request, const ArrayStudy& study);

}  // namespace flopcast
