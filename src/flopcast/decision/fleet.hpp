// The cost and energy of one supply's chips, under all the workloads that share them.
#pragma once

#include "flopcast/decision/bill.hpp"
#include "flopcast/decision/usage.hpp"

namespace flopcast {

// What is held is used first. The rest is bought, or committed to and rented by the hour in the
// cheapest mix.
void add_fleet(Bill& bill, const Problem& problem, std::size_t supply, Term term,
               const std::vector<Usage>& usages);

}  // namespace flopcast
