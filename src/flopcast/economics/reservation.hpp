// How many chips to commit to, and for how long. Each layer of demand, from the chip that is always
// busy to the one needed only at the peak, is bought in its cheapest way.
#pragma once

#include <optional>
#include <vector>

#include "flopcast/catalog/offer.hpp"

namespace flopcast {

// Within one month, this many chips are needed for this long.
struct Spell {
  Count month = 0, chips = 0;
  Seconds time;
};

struct Rates {
  std::optional<DollarRate> hourly, one_year, three_year;
};

struct Reservation {
  Term term = Term::one_year;
  Count first_month = 0, chips = 0;

  Count months() const { return term == Term::one_year ? 12 : 36; }
  bool covers(Count month) const { return month >= first_month && month < first_month + months(); }
};

// Commitments begin with the first demand or on its anniversaries. What they leave is rented by the
// hour, and is nothing if there is no hourly rate.
std::vector<Reservation> cheapest_reservations(std::vector<Spell> demand, const Rates& rates);

}  // namespace flopcast
