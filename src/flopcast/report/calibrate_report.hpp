// What a fit changed, and how to use it.
#pragma once

#include "flopcast/evidence/calibrate.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document calibrate_report(const BuiltinRefit& refit);

Document calibrate_report(const UserFit& fit, const std::string& path);

}  // namespace flopcast
