// Narrowing the offers to those that a user may take.
#pragma once

#include "flopcast/catalog/catalog.hpp"

namespace flopcast {

// Names are as the user typed them. An empty list allows all.
struct OfferFilter {
  std::vector<std::string> chips, providers;
  std::vector<std::string> regions;  // Beginnings: "eu" allows europe-west4 and eu-north-1.
  std::vector<Term> terms;
};

// Refuses a chip, provider or region that no offer has. A quote that names no provider or region
// passes those tests; a built-in offer without a region does not.
std::vector<Offer> matching_offers(const Catalog& catalog, const OfferFilter& filter);

}  // namespace flopcast
