#include <algorithm>
#include <numeric>
#include <random>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/economics/migration.hpp"
#include "flopcast/economics/ownership.hpp"
#include "flopcast/economics/reservation.hpp"
#include "flopcast/economics/traffic.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

TEST(Traffic, ADayHasTheAskedPeakAndAMeanOfOne) {
  for (const double peak : {1.0, 1.5, 3.0, 10.0, 24.0}) {
    const Hourly<double> shape = daily_shape(peak);
    EXPECT_NEAR(std::ranges::max(shape), peak, 1e-6);
    EXPECT_NEAR(std::accumulate(shape.begin(), shape.end(), 0.0), 24, 1e-9);
  }
}

TEST(Traffic, ReplicasFollowTheHourOrHoldThePeak) {
  const auto needed = [](const ReplicaPolicy& policy) {
    return replicas_needed(Hertz(100), daily_shape(4), Hertz(10), policy);
  };
  EXPECT_EQ(std::ranges::max(needed({.headroom = 0.25})), 50);
  EXPECT_EQ(std::ranges::min(needed({.least = 2})), 2);
  EXPECT_EQ(std::ranges::min(needed({.autoscale = false, .headroom = 0})), 40);
}

Dollars cost_with(const std::vector<Reservation>& reservations, const std::vector<Spell>& demand,
                  const Rates& rates) {
  Dollars cost;
  for (const Reservation& one : reservations) {
    const DollarRate rate = *(one.term == Term::one_year ? rates.one_year : rates.three_year);
    cost += rate * unit::month * static_cast<double>(one.months() * one.chips);
  }
  for (const Spell& spell : demand) {
    Count chips = spell.chips;
    for (const Reservation& one : reservations) chips -= one.covers(spell.month) ? one.chips : 0;
    cost += *rates.hourly * spell.time * static_cast<double>(std::max<Count>(0, chips));
  }
  return cost;
}

TEST(Reservations, NoOtherMixIsCheaper) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 20; ++trial) {
    std::vector<Spell> demand;
    const auto months = static_cast<Count>(6 + random() % 31);
    for (Count spell = 0; spell < 2 * months; ++spell) {
      demand.push_back({spell / 2, static_cast<Count>(1 + random() % 4), unit::month / 2});
    }
    const Rates rates{unit::usd_per_hour, unit::usd_per_hour * (0.4 + 0.1 * (trial % 5)),
                      unit::usd_per_hour * (0.2 + 0.1 * (trial % 4))};
    const Dollars found = cost_with(cheapest_reservations(demand, rates), demand, rates);
    for (Count mix = 0; mix < 625; ++mix) {
      const std::vector<Reservation> other{{Term::three_year, 0, mix % 5},
                                           {Term::one_year, 0, mix / 5 % 5},
                                           {Term::one_year, 12, mix / 25 % 5},
                                           {Term::one_year, 24, mix / 125}};
      ASSERT_LE(found.value(), cost_with(other, demand, rates).value() * (1 + 1e-12));
    }
  }
}

TEST(Reservations, WithoutAnHourlyRateThePeakIsCommittedToFromItsFirstMonth) {
  const auto found = cheapest_reservations({{3, 8, unit::day}}, {.one_year = unit::usd_per_hour});
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].chips, 8);
  EXPECT_EQ(found[0].first_month, 3);
}

TEST(Owning, ValueFallsEvenlyAndIsBoughtAgain) {
  const Ownership terms{.lifetime = 4 * unit::year, .cost_of_capital = 0.1, .upkeep = 0.05};
  const OwningCost half = owning_cost(Dollars(1000), 2 * unit::year, terms);
  EXPECT_DOUBLE_EQ(half.depreciation.value(), 500);
  EXPECT_DOUBLE_EQ(half.capital.value(), 150);  // A mean of $750 for two years.
  EXPECT_DOUBLE_EQ(half.upkeep.value(), 100);
  EXPECT_DOUBLE_EQ(owning_cost(Dollars(1000), 4 * unit::year, terms).purchases.value(), 1000);
  EXPECT_DOUBLE_EQ(owning_cost(Dollars(1000), 5 * unit::year, terms).purchases.value(), 2000);
}

TEST(Migration, OnlyWhatChangesTakesEffort) {
  const Chip *h100 = &builtin_catalog().chip("h100"), *v6e = &builtin_catalog().chip("v6e");
  const Team team{.framework = "pytorch", .provider = "aws", .chip = h100, .cuda_kernels = 2};
  const Destination stay{"m", h100, "aws", "pytorch"}, train{"m", v6e, "gcp", "jax"},
      serve{"m", v6e, "gcp"};
  EXPECT_EQ(migration(team, {stay}, {}).weeks(), 0);
  // The vendor, two kernels and the provider once; then the port and the engine.
  EXPECT_EQ(migration(team, {train, serve}, {}).weeks(), 6 + 2 * 3 + 3 + 12 + 3);
  EXPECT_EQ(migration(team, {train, serve}, {}).lasting_engineers, 0);
  EXPECT_EQ(migration(team, {stay, serve}, {}).lasting_engineers, 0.25);
  EXPECT_EQ(migration({}, {train, serve}, {}).weeks(), 0);
}

}  // namespace
}  // namespace flopcast
