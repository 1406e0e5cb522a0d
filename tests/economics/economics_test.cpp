#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/economics/billing.hpp"
#include "flopcast/economics/energy.hpp"
#include "flopcast/economics/failures.hpp"

namespace flopcast {
namespace {

const Chip& h100() { return builtin_catalog().chip("h100"); }

// arXiv:2407.21783: 419 unexpected stops in 54 days on 16,384 H100s, and over 90% of time
// effective.
TEST(Failures, Llama3RunLosesAboutATenthOfItsTime) {
  const Interruptions run = interruptions(h100(), 16384, Term::on_demand, Bytes(405e9 * 12));
  EXPECT_NEAR(54 * unit::day / run.time_between, 419, 10);
  EXPECT_NEAR(run.goodput, 0.915, 0.025);
}

TEST(Failures, RareInterruptionsGiveYoungsInterval) {
  const Interruptions run = interruptions(h100(), 8, Term::on_demand, Bytes{});
  EXPECT_NEAR(run.checkpoint_interval.value(), std::sqrt(2 * 5 * 50'000 * 3600.0 / 8), 10);
}

TEST(Failures, GoodputMatchesASimulatedJob) {
  constexpr Count chips = 100'000;
  const Interruptions forecast = interruptions(h100(), chips, Term::on_demand, Bytes{});
  const double interval = forecast.checkpoint_interval.value();
  std::mt19937_64 random(1);
  std::exponential_distribution<double> uptime(chips / (50'000 * 3600.0));
  double wall = 0, saved = 0;
  for (int failure = 0; failure < 200'000; ++failure) {
    const double up = uptime(random);
    wall += up;
    saved += interval * std::floor(std::max(0.0, up - 600) / (interval + 5));
  }
  EXPECT_NEAR(forecast.goodput, saved / wall, 0.004);
}

TEST(Failures, SharesAddUpAndSpotIsNeverBetter) {
  std::mt19937_64 random(2);
  std::uniform_real_distribution<double> exponent(0, 1);
  for (int trial = 0; trial < 500; ++trial) {
    const auto chips = static_cast<Count>(std::pow(1e6, exponent(random)));
    const Bytes state(std::pow(1e14, exponent(random)));
    const Interruptions run = interruptions(h100(), chips, Term::on_demand, state);
    EXPECT_NEAR(run.goodput + run.checkpoint_share + run.lost_work_share + run.restart_share, 1,
                1e-9);
    EXPECT_GE(run.lost_work_share, 0);
    EXPECT_LT(interruptions(h100(), chips, Term::spot, state).goodput, run.goodput);
  }
}

TEST(Billing, ACommitmentIsPaidForWhetherUsedOrNot) {
  Offer offer{.term = Term::one_year, .price = 2 * unit::usd_per_hour};
  EXPECT_NEAR(rental_cost(offer, 8, 30 * unit::day).value(), 2 * 8 * 8766, 1e-6);
  EXPECT_NEAR(rental_cost(offer, 8, 13 * unit::month).value(), 2 * 8 * 8766 * 2, 1e-6);
  offer.term = Term::on_demand;
  EXPECT_NEAR(rental_cost(offer, 8, 30 * unit::day).value(), 2 * 8 * 720, 1e-6);
}

// MLPerf Inference 5.1 measured 10.4 kW for a server of eight B200s.
TEST(Energy, AServerAtItsLimitDrawsWhatWasMeasured) {
  const Chip& chip = builtin_catalog().chip("b200");
  const auto energy = meter_energy(chip, 8, unit::hour, 8 * *chip.power_limit * unit::hour, 1.0);
  EXPECT_NEAR(energy.value / unit::kWh, 10.4, 0.01);
  EXPECT_LT(energy.low, energy.value);
  EXPECT_GT(energy.high, energy.value);
}

TEST(Energy, CarbonIsByRegionAndUnknownElsewhere) {
  EXPECT_NEAR(site_of("gcp", "europe-north1").carbon_kg(1000 * unit::kWh).value_or(0), 39.32, 1e-9);
  EXPECT_EQ(site_of("aws", "eu-central-1").pue, 1.35);
  EXPECT_EQ(site_of("aws", "nowhere").pue, 1.135);
  EXPECT_FALSE(site_of("aws", "nowhere").carbon_kg(unit::kWh));
}

}  // namespace
}  // namespace flopcast
