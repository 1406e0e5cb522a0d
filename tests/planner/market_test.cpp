#include "flopcast/planner/market.hpp"

#include <cmath>

#include "flopcast/planner/verdict.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

const Chip& chip(const char* name) { return builtin_catalog().chip(name); }

Offer offer(Count instance, double gbps, double usd = 1) {
  return {.chips_per_instance = instance,
          .scale_out = gbps * unit::Gbit_per_s,
          .price = usd * unit::usd_per_hour};
}

Candidate only(const Market& market, const Catalog& catalog = builtin_catalog()) {
  return candidates(catalog, market).at(0);
}

TEST(Market, ProvidersAndRegionsAreTakenAsPeopleNameThem) {
  const Candidate found =
      only({.chips = {"v5e"}, .providers = {"Google Cloud"}, .regions = {"europe"}});
  ASSERT_FALSE(found.offers.empty());
  for (const Offer& one : found.offers) EXPECT_EQ(one.region, "europe-west4");
  EXPECT_REFUSED(only({.providers = {"gpc"}}), "gcp");
  EXPECT_REFUSED(only({.regions = {"atlantis"}}), "unknown region");
}

TEST(Market, AChipWithoutOffersSaysWhy) {
  EXPECT_EQ(only({.chips = {"v5p"}, .providers = {"aws"}}).why_unpriced,
            "not offered by the chosen providers and regions");
  EXPECT_EQ(only({.chips = {"tpu8t"}}).why_unpriced.substr(0, 12), "no published");
  EXPECT_EQ(only({.chips = {"tpu7x"}, .term = Term::spot}).why_unpriced.substr(0, 13),
            "no spot price");
}

TEST(Market, DearerOffersStayOnlyForTheirSizeNetworkOrGoogle) {
  const Catalog catalog = load_catalog(
      {.prices = {scratch_file("market.csv",
                               "chip,provider,usd_per_chip_hour,chips_per_instance,scaleout_gbps\n"
                               "h100,a,2,8,100\nh100,b,3,8,100\nh100,c,4,8,400\nh100,d,5,1,0\n"
                               "h100,gcp,9,8,100\n")}});
  std::string providers;
  for (const Offer& one : only({.chips = {"h100"}}, catalog).offers) providers += one.provider;
  EXPECT_EQ(providers, "acdgcp");
}

TEST(Market, ASliceNameFixesTheCount) {
  EXPECT_EQ(only({.chips = {"v5p-128"}}).chip_count, 64);
  EXPECT_REFUSED(only({.chips = {"v5p-128"}, .chip_count = 128}), "is 64 chips");
}

TEST(Market, APartOfAnInstanceIsPlannedAndTheWholeIsPaidFor) {
  const Offer whole = only({.chips = {"h100"}, .chip_count = 8, .providers = {"aws"}}).offers.at(0);
  const Offer part = only({.chips = {"h100"}, .chip_count = 2, .providers = {"aws"}}).offers.at(0);
  EXPECT_TRUE(rentable(chip("h100"), part, 2));
  EXPECT_EQ(part.idle_chips, 6);
  EXPECT_DOUBLE_EQ(2 * part.price.value(), 8 * whole.price.value());
  EXPECT_TRUE(only({.chips = {"rtx-4090"}, .chip_count = 2}).offers.empty());
}

TEST(Market, GpusComeInWholeInstancesAndSpanHostsOnlyWithANetwork) {
  EXPECT_FALSE(rentable(chip("h100"), offer(8, 400), 12));
  EXPECT_FALSE(rentable(chip("h100"), offer(8, 0), 16));
  EXPECT_EQ(rentable_at_least(chip("h100"), offer(8, 400), 9)->chips, 16);
  EXPECT_EQ(rentable_at_least(chip("h100"), offer(8, 0), 3)->chips, 8);
  EXPECT_TRUE(rentable(chip("rtx-4090"), unpriced_offer(chip("rtx-4090")), 4));
  EXPECT_FALSE(rentable(chip("rtx-4090"), unpriced_offer(chip("rtx-4090")), 16));
}

TEST(Market, ATpuOfferWithoutANetworkIsOneInstance) {
  EXPECT_TRUE(rentable(chip("v6e"), offer(1, 0), 1));
  EXPECT_FALSE(rentable(chip("v6e"), offer(1, 0), 4));
  EXPECT_FALSE(rentable_at_least(chip("v6e"), offer(1, 0), 2));
  EXPECT_EQ(rentable_at_least(chip("v6e"), offer(4, 100), 1)->chips, 4);
  EXPECT_TRUE(rentable(chip("tpu-v3"), unpriced_offer(chip("tpu-v3")), 256));
}

TEST(Market, TheSmallestClusterMayBeSeveralSlices) {
  const Chip& v6e = chip("v6e");
  EXPECT_EQ(describe(v6e, *rentable_at_least(v6e, offer(4, 100), 380)), "384 (3 x 8x16)");
  EXPECT_EQ(describe(chip("v5p"), *rentable(chip("v5p"), offer(4, 50), 256)), "256 (4x8x8)");
  for (Count least = 1; least < 600; ++least) {
    Count smallest = least;
    while (!rentable(v6e, offer(4, 100), smallest)) ++smallest;
    ASSERT_EQ(rentable_at_least(v6e, offer(4, 100), least)->chips, smallest);
  }
}

Contender contender(const char* name, double usd, double log_spread, bool measured = true) {
  const Dollars cost(usd);
  return {.chip = &chip(name),
          .offer = offer(4, 100, 4),
          .cost = {cost, cost / std::exp(log_spread), cost * std::exp(log_spread)},
          .measured = measured};
}

TEST(Verdict, TwoContendersFollowTheNormalDistribution) {
  // Their difference in log cost is one deviation of that difference.
  const double gap = std::sqrt(2.0) * 0.2 / 1.2816;
  const Verdict verdict =
      judge({contender("h100", 100 * std::exp(gap), 0.2), contender("v5p", 100, 0.2)}, {});
  EXPECT_EQ(verdict.winner, 1);
  EXPECT_NEAR(verdict.probabilities[1], 0.8413, 1e-3);
  EXPECT_NEAR(verdict.probabilities[0] + verdict.probabilities[1], 1, 1e-12);
}

TEST(Verdict, AnUnmeasuredChipNeverWinsAlone) {
  const Verdict verdict =
      judge({contender("mi300x", 50, 0.4, false), contender("h100", 100, 0.1)}, {});
  EXPECT_EQ(verdict.winner, 1);
  EXPECT_EQ(verdict.rival, 0);
}

TEST(Verdict, TheDearerChipBreaksEvenAtItsShareOfThePrice) {
  const Verdict verdict = judge({contender("v5p", 75, 0.1), contender("h100", 100, 0.1)}, {});
  EXPECT_DOUBLE_EQ(verdict.anywhere->break_even_price() / unit::usd_per_hour, 3);
  EXPECT_FALSE(verdict.within_google);
}

}  // namespace
}  // namespace flopcast
