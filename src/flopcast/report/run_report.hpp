// What `flopcast run` shows: each format's error beside its forecast time and cost.
#pragma once

#include "flopcast/catalog/offer.hpp"
#include "flopcast/execute/format_study.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct RunSetting {
  std::optional<Offer> offer;
  Count random_inputs = 0;
  std::optional<std::string> outputs;
};

Document run_report(const FormatRequest& request, const FormatStudy& study,
                    const RunSetting& setting);

}  // namespace flopcast
