// The places where a scenario's team can get chips, and why it cannot use the others.
#pragma once

#include <array>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/decision/scenario.hpp"
#include "flopcast/economics/energy.hpp"

namespace flopcast {

enum class Venue : std::uint8_t { tpu, gpu, owned, api };  // The first two are rented.

// One instance type in one region, on all its terms; or one kind of machine of the team's own.
struct Supply {
  const Chip* chip = nullptr;
  Offer offer;  // Its place, size and network; the prices are below.
  std::array<std::optional<DollarRate>, 5> prices;  // By term.
  std::optional<Dollars> purchase_price;
  bool one_machine = false;  // A desktop card is not bought by the rack.
  std::vector<Holding> holdings;
  Site site;
  Watts idle_power;

  bool owned() const { return offer.provider == own_premises; }
  // Whether a run may take part of a machine that is paid for anyway.
  bool divisible() const { return chip->kind == ChipKind::gpu && (owned() || !holdings.empty()); }
  Venue venue() const;
  const std::optional<DollarRate>& price(Term term) const {
    return prices[static_cast<std::size_t>(term)];
  }
};

// Those that could win anywhere, at Google Cloud or at the team's provider, and all that it holds.
std::vector<Supply> supplies_for(const Scenario& scenario, const Catalog& catalog);

// Why a chip cannot take a workload.
struct Exclusion {
  enum class Stage : std::uint8_t { constraint, choice, price, forecast };  // How far it got.

  std::string workload;
  const Chip* chip = nullptr;
  Venue venue = Venue::gpu;
  Stage stage = Stage::constraint;
  std::string reason;
};

// What rules a chip out before anything is forecast.
std::optional<Exclusion> exclusion(const Scenario& scenario, const Catalog& catalog,
                                   const std::vector<Supply>& supplies, const Workload& workload,
                                   const Chip& chip, Venue venue);

// Empty if a hosted API can take the workload.
std::string why_no_api(const Scenario& scenario, const Workload& workload);

}  // namespace flopcast
