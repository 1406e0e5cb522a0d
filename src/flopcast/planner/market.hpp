// What may be rented for a request: which chips, on which offers, in which shapes.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/fabric/fabric.hpp"

namespace flopcast {

inline constexpr std::string_view google_cloud = "gcp";  // It rents both TPUs and GPUs.
inline constexpr Count chips_limit = 1 << 20;

// The user's filters. An empty list allows all.
struct Market {
  std::vector<std::string> chips;  // Names, slice names, or a kind: "tpu", "gpu", "cpu".
  std::optional<Count> chip_count;
  std::vector<std::string> providers, regions;
  Term term = Term::on_demand;
};

struct Candidate {
  const Chip* chip = nullptr;
  std::optional<Count> chip_count;
  bool named = false;  // Asked for by name, so it is planned even without a price.
  // Cheapest first, and only those that could win anywhere or within Google Cloud.
  std::vector<Offer> offers;
  std::string why_unpriced;  // Set when there are no offers.
};

struct Rejection {
  std::string chip, reason;
};

std::vector<Candidate> candidates(const Catalog& catalog, const Market& market);

// Stands in for an offer where a chip has no price: its usual host and network, at a price of zero.
Offer unpriced_offer(const Chip& chip);
inline bool priced(const Offer& offer) { return offer.price > DollarRate{}; }

// Whole instances or valid slices, and many hosts only with a scale-out network.
std::optional<Cluster> rentable(const Chip& chip, const Offer& offer, Count chips);

// The smallest rentable cluster with at least this many chips.
std::optional<Cluster> rentable_at_least(const Chip& chip, const Offer& offer, Count chips);

// "256 (4x8x8)", "512 (2 x 16x16)", "64"
std::string describe(const Chip& chip, const Cluster& cluster);

}  // namespace flopcast
