// SCALE-Sim's three reports, under its file and column names and in its punctuation.
#pragma once

#include <string>
#include <vector>

#include "flopcast/systolic/traffic.hpp"

namespace flopcast {

struct ReportFile {
  std::string name, text;
};

std::vector<ReportFile> scalesim_reports(const ArrayDesign& design,
                                         const std::vector<LayerCost>& layers);

}  // namespace flopcast
