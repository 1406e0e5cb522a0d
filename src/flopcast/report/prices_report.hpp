// Offers and their age: the cheapest of each chip and term, or every one.
#pragma once

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {

Document prices_report(const Catalog& catalog, std::vector<Offer> offers, bool every_offer);

}  // namespace flopcast
