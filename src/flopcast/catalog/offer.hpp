// One way to rent a chip, host included.
#pragma once

#include <string>

#include "flopcast/core/count.hpp"
#include "flopcast/core/units.hpp"

namespace flopcast {

enum class Term : std::uint8_t { on_demand, spot, flex, one_year, three_year };

struct Offer {
  std::string chip;  // Its id.
  std::string provider, region, instance;
  Term term = Term::on_demand;
  Count chips_per_instance = 1;
  Bandwidth scale_out;  // Per chip; zero means one instance at most.
  DollarRate price;     // Per chip, always positive: an offer without a price is not an offer.
  std::string date;     // YYYY-MM-DD
  std::string source;
  bool quoted = false;   // The user's own.
  Count idle_chips = 0;  // The rest of the instance, unused; `price` pays for them too.
};

std::string_view name(Term term);
Term parse_term(std::string_view text);

// A provider as the catalogue spells it: "Google Cloud" is "gcp". Any other is only lower-cased.
std::string provider_id(std::string_view text);

}  // namespace flopcast
