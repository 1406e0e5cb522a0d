#include "flopcast/economics/billing.hpp"

#include <algorithm>
#include <cmath>

namespace flopcast {

Seconds commitment_length(Term term) {
  if (term == Term::one_year) return unit::year;
  return term == Term::three_year ? 3 * unit::year : Seconds{};
}

Seconds billed_time(Term term, Seconds held) {
  const Seconds length = commitment_length(term);
  if (length == Seconds{}) return held;
  // A day's grace, so that "366d" is one year and not two.
  return length * std::max(1.0, std::ceil((held - unit::day) / length));
}

Dollars rental_cost(const Offer& offer, Count chips, Seconds held) {
  return offer.price * billed_time(offer.term, held) * static_cast<double>(chips);
}

}  // namespace flopcast
