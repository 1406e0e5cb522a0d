// The cost and energy of one supply's chips, under all the workloads that share them.
#pragma once

#include "flopcast/decision/bill.hpp"

namespace flopcast {

// Fills a blank bill. What is held is used first. The rest is bought, or committed to and rented by
// the hour in the cheapest mix.
void add_fleet(Bill& bill, const Problem& problem, std::size_t supply, Term term,
               const Placements& sharing);

}  // namespace flopcast
