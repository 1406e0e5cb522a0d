// The catalogue of chips, and one chip's datasheet with its sources.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document chips_report(const Catalog& catalog);
Document chip_report(const Catalog& catalog, const NamedChips& named);

}  // namespace flopcast
