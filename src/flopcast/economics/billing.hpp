// What a rental costs. A commitment is paid for to its end, whether it is used or not.
#pragma once

#include "flopcast/catalog/offer.hpp"

namespace flopcast {

// Zero for a term that is paid by the hour.
Seconds commitment_length(Term term);

// The time paid for in order to hold chips for `held`: whole commitments, one after another.
Seconds billed_time(Term term, Seconds held);

Dollars rental_cost(const Offer& offer, Count chips, Seconds held);

}  // namespace flopcast
