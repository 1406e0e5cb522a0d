#include "flopcast/planner/market.hpp"

#include <algorithm>

#include "flopcast/catalog/offer_filter.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/text.hpp"

namespace flopcast {
namespace {

// Whether `cheaper` can rent every cluster that `other` can, on as fast a network.
bool covers(const Offer& cheaper, const Offer& other) {
  return cheaper.scale_out >= other.scale_out &&
         other.chips_per_instance % cheaper.chips_per_instance == 0 &&
         (cheaper.scale_out > Bandwidth{} ||
          cheaper.chips_per_instance == other.chips_per_instance) &&
         (other.provider != google_cloud || cheaper.provider == google_cloud);
}

void add_offers(const Catalog& catalog, const std::vector<Offer>& matching, const Market& market,
                Candidate& candidate) {
  std::vector<const Offer*> allowed;
  std::vector<std::string> other_terms;
  for (const Offer& offer : matching) {
    if (offer.chip != candidate.chip->id) continue;
    const std::string term(name(offer.term));
    if (offer.term == market.term) {
      allowed.push_back(&offer);
    } else if (std::find(other_terms.begin(), other_terms.end(), term) == other_terms.end()) {
      other_terms.push_back(term);
    }
  }
  std::stable_sort(allowed.begin(), allowed.end(), [](const Offer* a, const Offer* b) {
    return a->price != b->price ? a->price < b->price : a->scale_out > b->scale_out;
  });
  for (const Offer* offer : allowed) {
    const auto beats = [&](const Offer& kept) { return covers(kept, *offer); };
    if (std::none_of(candidate.offers.begin(), candidate.offers.end(), beats)) {
      candidate.offers.push_back(*offer);
    }
  }
  if (!allowed.empty()) return;
  if (!other_terms.empty()) {
    candidate.why_unpriced =
        fmt::format("no {} price; try --term {}", name(market.term), other_terms[0]);
  } else {
    const bool any = std::ranges::count(catalog.offers, candidate.chip->id, &Offer::chip) > 0;
    candidate.why_unpriced = any ? "not offered by the chosen providers and regions"
                                 : "no published rental price; give yours with --prices";
  }
}

// GPUs that the user names and counts, within one host, are planned even if nobody rents just that
// many: on a larger instance that is paid for whole, or else without a price.
void fit_offers_to_count(Candidate& candidate) {
  const Chip& chip = *candidate.chip;
  const Count chips = *candidate.chip_count;
  const auto rents = [&](const Offer& offer) { return rentable(chip, offer, chips).has_value(); };
  if (chip.kind == ChipKind::tpu || chips > chip.chips_per_host || candidate.offers.empty() ||
      std::ranges::any_of(candidate.offers, rents)) {
    return;
  }
  std::erase_if(candidate.offers,
                [&](const Offer& offer) { return offer.chips_per_instance < chips; });
  for (Offer& offer : candidate.offers) {
    offer.idle_chips = offer.chips_per_instance - chips;
    offer.price *= ratio(offer.chips_per_instance, chips);
    offer.chips_per_instance = chips;
    offer.scale_out = {};
  }
  std::ranges::stable_sort(candidate.offers, {}, &Offer::price);
  if (candidate.offers.empty()) candidate.why_unpriced = "no offer links that many of them";
}

std::vector<Candidate> named_candidates(const Catalog& catalog, const Market& market) {
  std::vector<Candidate> found;
  const auto add = [&](Candidate candidate) {
    for (Candidate& other : found) {
      if (other.chip != candidate.chip) continue;
      other.named |= candidate.named;
      if (other.chip_count == candidate.chip_count) return;
      refuse("--chip names {} in two sizes; compare them in two runs", other.chip->id);
    }
    found.push_back(std::move(candidate));
  };
  for (const std::string& given : market.chips) {
    if (const std::string kind = folded(given); kind == "tpu" || kind == "gpu" || kind == "cpu") {
      for (const Chip& chip : catalog.chips) {
        if (name(chip.kind) == kind) add({&chip, market.chip_count});
      }
      continue;
    }
    const auto [chip, count] = catalog.resolve(given);
    if (count && market.chip_count && *count != *market.chip_count) {
      refuse("{} is {} chips, but --chips says {}; give only one of them", given, *count,
             *market.chip_count);
    }
    add({chip, count ? count : market.chip_count, true});
  }
  return found;
}

Count volume(const std::array<Count, 3>& shape) { return shape[0] * shape[1] * shape[2]; }

// The fewest equal slices that make up the count.
std::optional<Cluster> slices_of(const Chip& chip, const Offer& offer, Count chips) {
  constexpr Count most_slices = 256;
  const bool networked = offer.scale_out > Bandwidth{};
  // An offer without a network is one instance. A chip without a price has no instances.
  const bool whole = networked ? chips % offer.chips_per_instance == 0
                               : chips == offer.chips_per_instance || !priced(offer);
  if (!whole) return std::nullopt;
  std::optional<Cluster> best;
  for (const auto& shape : chip.interconnect.slice_shapes) {
    const Count size = volume(shape), slices = chips / size;
    if (chips % size != 0 || slices > most_slices || (best && slices == best->slices)) continue;
    const bool joinable = networked && size >= 2 * chip.chips_per_host;
    if (slices == 1 || joinable) best = Cluster{chips, slices, shape, offer.scale_out};
  }
  return best;
}

}  // namespace

std::vector<Candidate> candidates(const Catalog& catalog, const Market& market) {
  if (market.chip_count > chips_limit) {
    refuse("--chips: {} is past the limit of {}", show_count(*market.chip_count),
           show_count(chips_limit));
  }
  const std::vector<Offer> matching =
      matching_offers(catalog, {.providers = market.providers, .regions = market.regions});
  std::vector<Candidate> found = named_candidates(catalog, market);
  if (market.chips.empty()) {
    for (const Chip& chip : catalog.chips) found.push_back({&chip, market.chip_count});
  }
  for (Candidate& candidate : found) {
    add_offers(catalog, matching, market, candidate);
    if (candidate.named && candidate.chip_count) fit_offers_to_count(candidate);
  }
  return found;
}

Offer unpriced_offer(const Chip& chip) {
  return {.chip = chip.id, .chips_per_instance = 1, .scale_out = chip.scale_out};
}

std::optional<Cluster> rentable(const Chip& chip, const Offer& offer, Count chips) {
  if (!chip.interconnect.slice_shapes.empty()) return slices_of(chip, offer, chips);
  const Count instance = offer.chips_per_instance, host = std::max(instance, chip.chips_per_host);
  // Instances smaller than a host are shares of it, and are linked only if rented together.
  const bool linked = offer.scale_out > Bandwidth{} || (!priced(offer) && chips <= host);
  const bool whole = chips <= host ? chips % instance == 0 : chips % host == 0;
  if (chips != instance && !(linked && whole)) return std::nullopt;
  return Cluster{.chips = chips, .scale_out = offer.scale_out};
}

std::optional<Cluster> rentable_at_least(const Chip& chip, const Offer& offer, Count chips) {
  const auto& shapes = chip.interconnect.slice_shapes;
  if (shapes.empty()) {
    const Count instance = offer.chips_per_instance, host = std::max(instance, chip.chips_per_host);
    return rentable(chip, offer, round_up(chips, chips <= host ? instance : host));
  }
  std::optional<Cluster> smallest;
  for (const auto& shape : shapes) {
    const auto cluster = rentable(chip, offer, round_up(chips, volume(shape)));
    if (cluster && (!smallest || cluster->chips < smallest->chips)) smallest = cluster;
  }
  return smallest;
}

std::string describe(const Chip& chip, const Cluster& cluster) {
  if (chip.interconnect.slice_shapes.empty() || cluster.shape[0] == 0)
    return show_count(cluster.chips);
  std::string shape = shape_name(cluster.shape, chip.interconnect.torus_axes);
  if (cluster.slices > 1) shape = fmt::format("{} x {}", cluster.slices, shape);
  return fmt::format("{} ({})", show_count(cluster.chips), shape);
}

}  // namespace flopcast
