// The published runs nearest to a plan, with their links.
#pragma once

#include "flopcast/evidence/nearest.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Notes nearest_notes(std::string title, const std::vector<PublishedRun>& runs);
Value nearest_records(const std::vector<PublishedRun>& runs);

}  // namespace flopcast
