#include "flopcast/fabric/fabric.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "flopcast/catalog/catalog.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using enum CollectiveOp;

constexpr Count gigabyte = 1'000'000'000;

const Chip& chip_named(std::string_view name) { return builtin_catalog().chip(name); }

double seconds(const Chip& chip, const Cluster& cluster, const Collective& collective) {
  return Fabric(chip, builtin_catalog().calibration, cluster).cost(collective).time.value();
}

// A group that fills the cluster.
double seconds(std::string_view name, CollectiveOp op, Count bytes, Cluster cluster) {
  const Chip& chip = chip_named(name);
  return seconds(chip, cluster, {op, bytes, cluster.chips * chip.devices});
}

Chip with_links_scaled(Chip chip, double factor) {
  Interconnect& links = chip.interconnect;
  for (Bandwidth* link :
       {&links.bandwidth, &links.link_bandwidth, &links.die_to_die, &chip.host_link}) {
    *link = *link * factor;
  }
  return chip;
}

struct Exchange {
  const Chip* chip;
  Cluster cluster;
  Collective collective;

  double time() const { return seconds(*chip, cluster, collective); }
};

Exchange any_exchange() {
  const Chip& chip = chip_named(*rc::gen::element<std::string>(
      "h100-sxm", "a100-sxm-80gb", "gb200", "mi300x", "l40s", "h100-nvl", "tpu-v4", "tpu-v5e",
      "tpu-v5p", "tpu-v6e", "tpu7x"));
  const auto pick = [](int least, int most) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(least, most + 1));
  };
  const int doublings = pick(2, 11), ranks = pick(1, doublings);
  return {&chip,
          {.chips = Count{1} << doublings,
           .scale_out = pick(25, 800) * unit::Gbit_per_s,
           .engine_kernels = pick(0, 1) == 1},
          {static_cast<CollectiveOp>(pick(0, 4)), Count{pick(1, 9)} << pick(6, 32),
           Count{1} << ranks, Count{1} << pick(0, doublings - ranks)}};
}

RC_GTEST_PROP(Fabric, AFasterLinkOrNetworkIsNeverSlower, ()) {
  const Exchange usual = any_exchange();
  const Chip faster = with_links_scaled(*usual.chip, 1.5);
  RC_ASSERT(seconds(faster, usual.cluster, usual.collective) <= usual.time());
  Exchange wider = usual;
  wider.cluster.scale_out = usual.cluster.scale_out * 1.5;
  RC_ASSERT(wider.time() <= usual.time());
}

RC_GTEST_PROP(Fabric, ALargerBufferIsNeverQuicker, ()) {
  const Exchange small = any_exchange();
  Exchange large = small;
  large.collective.bytes += small.collective.bytes / 2;
  RC_ASSERT(large.time() >= small.time());
}

// Whatever the algorithm, a rank must take in every share of the buffer but its own.
RC_GTEST_PROP(Fabric, NoCollectiveBeatsAllOfADevicesLinks, ()) {
  const auto [chip, cluster, collective] = any_exchange();
  const Interconnect& links = chip->interconnect;
  const Bandwidth ports = links.bandwidth + chip->host_link + cluster.scale_out;
  const Bandwidth all = ports / static_cast<double>(chip->devices) + links.die_to_die;
  const Seconds floor =
      ratio(collective.ranks - 1, collective.ranks) * Bytes(collective.bytes) / all;
  const CollectiveCost cost =
      Fabric(*chip, builtin_catalog().calibration, cluster).cost(collective);
  RC_ASSERT(cost.time.value() >= floor.value());
  RC_ASSERT(cost.latency.value() > 0 && cost.latency <= cost.time && cost.scale_out <= cost.time);
}

TEST(Fabric, AnAllReduceWithoutSwitchReductionSendsTheBufferTwice) {
  Chip chip = chip_named("a100-sxm-80gb");
  chip.interconnect.bandwidth = 50 * unit::GB_per_s;
  Calibration perfect;
  for (const char* name : {"bulk_efficiency", "eager_efficiency", "two_shot_efficiency"}) {
    perfect.set("fabric", name, 1);
  }
  for (const bool engine_kernels : {false, true}) {
    const Fabric fabric(chip, perfect, {.chips = 8, .engine_kernels = engine_kernels});
    const Seconds time = fabric.cost({all_reduce, 100'000'000, 8}).time;
    EXPECT_GE(time / unit::ms, 3.5);
    EXPECT_LT(time / unit::ms, 3.8);
  }
}

TEST(Fabric, OnlyAGroupThatLeavesItsHostFeelsTheNetwork) {
  const auto time = [](Count ranks, double gbps) {
    return seconds(chip_named("h100-sxm"), {.chips = 16, .scale_out = gbps * unit::Gbit_per_s},
                   {all_reduce, gigabyte, ranks});
  };
  EXPECT_EQ(time(8, 100), time(8, 400));
  EXPECT_GT(time(16, 100), 2 * time(16, 400));
  EXPECT_GT(time(16, 100), 1 / (8 * 12.5));  // Each host sends 1 GB through eight ports.
}

TEST(Fabric, ACacheCrossesHostsNoFasterThanTheLineRate) {
  const double time =
      seconds(chip_named("h100-sxm"), {.chips = 16, .scale_out = 400 * unit::Gbit_per_s},
              {send, 1'342'177'280, 2, 8});
  EXPECT_GE(time, 26.8e-3);
  EXPECT_LT(time, 33e-3);
}

TEST(Fabric, ALineTakesTwiceAsLongAsARing) {
  const Chip& chip = chip_named("tpu-v5e");
  const double ring = seconds(chip, {.chips = 256}, {all_gather, 16 * gigabyte, 16});
  const double line = seconds(chip, {.chips = 64}, {all_gather, 16 * gigabyte, 8});
  EXPECT_NEAR((line / (7.0 / 8)) / (ring / (15.0 / 16)), 2, 0.01);
}

TEST(Fabric, ATorusUsesAllOfItsAxesAtOnce) {
  const Chip& chip = chip_named("tpu-v5p");
  const double one_axis = seconds(chip, {.chips = 64}, {all_gather, 64 * gigabyte, 4});
  const double cube = seconds(chip, {.chips = 64}, {all_gather, 64 * gigabyte, 64});
  EXPECT_NEAR((one_axis / (3.0 / 4)) / (cube / (63.0 / 64)), 3, 0.01);
  EXPECT_NEAR(seconds("tpu-v5p", all_reduce, 64 * gigabyte, {.chips = 64}) / cube, 2, 0.01);
}

TEST(Fabric, SlicesAreSlowerThanOneSliceOfTheSameChips) {
  EXPECT_GT(seconds("tpu-v5p", all_reduce, gigabyte, {.chips = 128, .slices = 2}),
            1.2 * seconds("tpu-v5p", all_reduce, gigabyte, {.chips = 128}));
}

TEST(Fabric, APairOnAMeshHasOneLinkOfSeven) {
  const double pair = seconds("mi300x", all_gather, 8 * gigabyte, {.chips = 2});
  EXPECT_GT(pair, 4.0 / 64);
  EXPECT_GT(pair, 4 * seconds("mi300x", all_gather, 8 * gigabyte, {.chips = 8}));
}

// ml-engineering measured 1.29 times on eight H200s, and nothing on four.
TEST(Fabric, ReductionInTheSwitchHelpsEightGpusButNotFour) {
  Chip plain = chip_named("h200-sxm");
  plain.interconnect.in_switch_reduction = false;
  const auto gain = [&](Count chips) {
    return seconds(plain, {.chips = chips}, {all_reduce, 16 * gigabyte, chips}) /
           seconds("h200-sxm", all_reduce, 16 * gigabyte, {.chips = chips});
  };
  EXPECT_NEAR(gain(8), 1.29, 0.08);
  EXPECT_EQ(gain(4), 1);
}

TEST(Fabric, HostsWithoutANetworkHaveNoAnswer) {
  Chip chip = chip_named("h100-sxm");
  chip.scale_out = {};
  EXPECT_TRUE(refuses<NoAnswer>(
      [&] {
        seconds(chip, {.chips = 16}, {all_reduce, 1024, 16});
      },
      "network between hosts"));
  EXPECT_EQ(seconds(chip, {.chips = 16}, {all_reduce, 1024, 1}), 0);
}

}  // namespace
}  // namespace flopcast
