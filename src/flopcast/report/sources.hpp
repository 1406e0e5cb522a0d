// Where the prices and the chips' figures in a result come from.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

struct Sources {
  Grid prices, chips;  // The last column of each is the source.
};

// Of every record in `data` that names a `chip`, other than those left out for a `reason`.
Sources sources_of(const Value& data, const Catalog& catalog);

}  // namespace flopcast
