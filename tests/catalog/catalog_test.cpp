#include "flopcast/catalog/catalog.hpp"

#include <algorithm>
#include <set>

#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/catalog/chip_file.hpp"
#include "flopcast/catalog/date.hpp"
#include "flopcast/catalog/offer_filter.hpp"
#include "flopcast/catalog/price_file.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/core/value.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

const Catalog& known() { return builtin_catalog(); }
double hourly(const Offer& offer) { return offer.price / unit::usd_per_hour; }
PriceList prices(std::string_view text) { return parse_prices(text, "prices.csv", known()); }
Chip chip_from(const std::string& text) {
  return parse_chip("format_version = 1\n" + text, "chip.toml", known());
}

std::vector<Offer> on_demand(const std::vector<Offer>& offers, std::string_view chip) {
  std::vector<Offer> found;
  std::ranges::copy_if(offers, std::back_inserter(found), [&](const Offer& offer) {
    return offer.chip == chip && offer.term == Term::on_demand;
  });
  return found;
}

TEST(Calibration, TheQuickReadingOfTheBuiltInFitIsTomlsToo) {
  Calibration parsed;
  for (const BuiltinFile& file : builtin_files("calibration/")) {
    parsed.overlay(parse_calibration(file.text, std::string(file.path)));
  }
  EXPECT_FALSE(parsed.scopes().empty());
  EXPECT_TRUE(parsed.scopes() == builtin_calibration().scopes());
}

TEST(Names, SliceNamesCountCoresOrChips) {
  const std::pair<const char*, Count> slices[] = {{"v5p-8", 4},       {"v6e-8", 8},
                                                  {"v5litepod-8", 8}, {"tpu-v4-3456", 1728},
                                                  {"tpu7x-128", 64},  {"V3-32", 16}};
  for (const auto& [name, chips] : slices) EXPECT_EQ(known().resolve(name).chips, chips) << name;
  EXPECT_FALSE(known().resolve("v5p").chips);
  EXPECT_REFUSED(known().resolve("v5p-7"), "counts cores");
  EXPECT_REFUSED(known().resolve("v6e-512"), "no slice");
}

TEST(Names, PeoplesNamesAreAcceptedAndMisspeltOnesRefused) {
  const std::pair<const char*, const char*> names[] = {
      {"H100", "h100-sxm"},       {"Trillium", "tpu-v6e"},
      {"ironwood", "tpu7x"},      {"NVIDIA A100-SXM4-40GB", "a100-sxm-40gb"},
      {"Tesla T4", "t4"},         {"NVIDIA GeForce RTX 4090", "rtx-4090"},
      {"TPU v5 lite", "tpu-v5e"}, {"AMD Instinct MI300X", "mi300x"}};
  for (const auto& [name, id] : names) EXPECT_EQ(known().chip(name).id, id);
  EXPECT_REFUSED(known().chip("h100-smx"), "h100-sxm");
  EXPECT_REFUSED(known().chip("Trilium"), "Trillium");
  EXPECT_REFUSED(known().chip("h100-8"), "unknown chip");
  EXPECT_REFUSED(known().chip(""), "unknown chip");
}

TEST(Names, EveryNameLeadsBackToItsOwnChip) {
  for (const Chip& chip : known().chips) {
    EXPECT_EQ(known().chip(chip.name).id, chip.id);
    for (const std::string& alias : chip.aliases) EXPECT_EQ(known().chip(alias).id, chip.id);
  }
}

TEST(Chips, PeaksAreDenseAndLinksOneWay) {
  const Chip& h100 = known().chip("h100");
  EXPECT_EQ(h100.peak(Format::bf16), 989 * unit::TFLOP_per_s);
  EXPECT_EQ(h100.interconnect.bandwidth, 450 * unit::GB_per_s);
  EXPECT_EQ(known().chip("v5p").interconnect.bandwidth, 600 * unit::GB_per_s);
  EXPECT_EQ(h100.lineage(), "gpu/nvidia/hopper/h100-sxm");
}

TEST(Chips, EveryBuiltInFigureHasASourceAndEveryPriceADate) {
  const std::set<std::string> labels{"format_version", "id",     "name",    "aliases",     "kind",
                                     "vendor",         "family", "sources", "availability"};
  for (const BuiltinFile& file : builtin_files("chips/")) {
    std::set<std::string> figures, sourced;
    const Value tree = parse_toml(file.text, file.path);
    for (const std::string& key : tree.keys()) {
      for (const std::string& inner : tree.at(key).keys()) figures.insert(key + "." + inner);
      if (tree.at(key).keys().empty() && !labels.contains(key)) figures.insert(key);
    }
    for (const SourcedFact& fact : known().chip(file.stem()).sources) sourced.insert(fact.field);
    EXPECT_EQ(figures, sourced) << file.path;
  }
  EXPECT_TRUE(prices(builtin_text("prices.csv")).warnings.empty());
  for (const Offer& offer : known().offers) {
    EXPECT_FALSE(offer.date.empty() || offer.source.empty()) << offer.instance;
  }
}

TEST(ChipFiles, StartFromARelativeAndDropItsSourcesForWhatChanged) {
  const Chip chip = chip_from("like = 'h100'\nid = 'mine'\nmemory_gib = 160\npeak_tflops.fp8 = 0");
  EXPECT_EQ(chip.memory, 160 * unit::GiB);
  EXPECT_FALSE(chip.has(Format::fp8));
  EXPECT_EQ(chip.cores, 132);
  EXPECT_EQ(chip.lineage(), "gpu/nvidia/hopper/mine");
  EXPECT_TRUE(chip.aliases.empty());
  EXPECT_EQ(std::ranges::count(chip.sources, "memory_gib", &SourcedFact::field), 0);
  EXPECT_EQ(std::ranges::count(chip.sources, "cores", &SourcedFact::field), 1);
}

TEST(ChipFiles, ReplaceTheBuiltInChipOfTheirId) {
  const Catalog catalog =
      load_catalog({.chips = {scratch_file(
                        "capped.toml", "format_version = 1\nlike = 'H100'\npower_limit_w = 500")}});
  EXPECT_EQ(catalog.chips.size(), known().chips.size());
  EXPECT_EQ(catalog.chip("H100").power_limit, Watts(500));
}

TEST(ChipFiles, MistakesAreNamed) {
  EXPECT_REFUSED(chip_from("like = 'h100'\nmemory_gb = 80"), "memory_gib");
  EXPECT_REFUSED(chip_from("like = 'h100'\nmemory_gib = 80e9"), "check the unit");
  EXPECT_REFUSED(chip_from("like = 'h100'\nmemory_gb_per_s = 0"),
                 "memory_gb_per_s is missing or zero");
  EXPECT_REFUSED(chip_from("like = 'h100'\nid = 'a/b'"), "letters, digits");
  EXPECT_REFUSED(chip_from("like = 'v5p'\ninterconnect.slice_shapes = ['4x4']"), "torus_axes");
  EXPECT_REFUSED(chip_from("id = 'x'\nkind = 'gpu'\ncores = 4"), "peak_tflops");
}

TEST(Quotes, ReplaceTheirChipsOffersAndHaveItsUsualNetwork) {
  const Catalog catalog =
      load_catalog({.prices = {scratch_file("q.csv", "chip,usd_per_chip_hour\nH100,2\n")}});
  const auto offers = matching_offers(catalog, {.chips = {"h100"}});
  ASSERT_EQ(offers.size(), 1);
  EXPECT_TRUE(offers[0].quoted);
  EXPECT_EQ(offers[0].scale_out, 400 * unit::Gbit_per_s);
  EXPECT_EQ(offers[0].chips_per_instance, 8);
  EXPECT_EQ(on_demand(catalog.offers, "b200").size(), on_demand(known().offers, "b200").size());
}

TEST(Quotes, AreReadAsASpreadsheetSavesThem) {
  const PriceList list = prices(
      "Quotes for Q4;;;;\r\n\r\nChip;USD per chip hour;Term;Cloud;Date\r\n"
      "NVIDIA H100;$2,10;3 years;Google Cloud;04.10.2026\r\n;;;;\r\n");
  ASSERT_EQ(list.offers.size(), 1);
  EXPECT_DOUBLE_EQ(hourly(list.offers[0]), 2.1);
  EXPECT_EQ(list.offers[0].term, Term::three_year);
  EXPECT_EQ(list.offers[0].provider, "gcp");
  EXPECT_EQ(list.offers[0].date, "2026-10-04");
}

TEST(Quotes, AMissingPriceIsUnknownNeverFree) {
  const PriceList list = prices(
      "chip,usd_per_chip_hour\nh100,\nh100,0\nh100,TBD\nh100,700\nh100,-1\nh100,#DIV/0!\nl4,1\n");
  ASSERT_EQ(list.offers.size(), 1);
  ASSERT_EQ(list.warnings.size(), 1);
  EXPECT_TRUE(list.warnings[0].starts_with("prices.csv: 6 row(s), from line 2"));
  EXPECT_REFUSED(prices("chip,usd_per_chip_hour\nh101,2\n"), "line 2: unknown chip");
  EXPECT_REFUSED(prices("chip,price\nh100,2\n"), "usd_per_chip_hour");
}

TEST(Quotes, OnlyClearDatesAreRead) {
  for (const char* text : {"2026-10-24", "2026/10/24", "10/24/2026", "24/10/2026", "24 Oct 2026",
                           "October 24, 2026", "2026-10-24 00:00:00", "46319"}) {
    EXPECT_EQ(read_date(text), "2026-10-24") << text;
  }
  for (const char* text : {"01/02/2026", "10/24/26", "soon"}) EXPECT_FALSE(read_date(text)) << text;
}

TEST(SkyPilot, GoogleCloudGpusGetTheirHostAndSlicesTheirChips) {
  const PriceList list = prices(
      "InstanceType,vCPUs,AcceleratorName,AcceleratorCount,Region,Price,SpotPrice\n"
      ",,H100,8,us-east4,80,24\n"
      ",,H100,8,us-west4,33.6,\n"  // A commitment's price.
      ",,A100,8,us-east4,24,\n"    // Its host has no row.
      "a3-highgpu-4g,104.0,,,us-east4,4,2\n"
      ",,tpu-v5p-16,1,us-east5,32,700.0\n"
      ",,tpu-v6e-16,1,us-east5,32,\n"
      ",,tpu-v6e-256,1,us-east5,700.0,700.0\n");
  ASSERT_EQ(list.offers.size(), 4);
  EXPECT_DOUBLE_EQ(hourly(list.offers[0]), 11);
  EXPECT_EQ(list.offers[0].scale_out, 100 * unit::Gbit_per_s);
  EXPECT_DOUBLE_EQ(hourly(list.offers[1]), 3.5);
  EXPECT_DOUBLE_EQ(hourly(list.offers[2]), 4);
  EXPECT_DOUBLE_EQ(hourly(list.offers[3]), 2);
  EXPECT_EQ(list.warnings.size(), 3);
}

TEST(SkyPilot, VariantsAreToldByTheInstance) {
  const PriceList list = prices(
      "InstanceType,AcceleratorName,AcceleratorCount,Price,Region,Generation\n"
      "Standard_NC80adis_H100_v5,H100,2,14,eastus,V1,V2\n"
      "gpu_1x_h100_pcie,H100,1.0,3,us-east-1,\n"
      "p4d.24xlarge,A100,8.0,24,us-east-1,\n"
      "p4d.24xlarge,A100,8.0,16,us-east-1,\n"
      "Standard_NV6ads_A10_v5,A10,0.167,0.5,eastus,V2\n"
      "p2.xlarge,K80,1,0.9,us-east-1,\n");
  ASSERT_EQ(list.offers.size(), 3);
  EXPECT_EQ(list.offers[0].chip, "h100-nvl");
  EXPECT_EQ(list.offers[1].chip, "h100-pcie");
  EXPECT_EQ(list.offers[1].scale_out, Bandwidth{});
  EXPECT_EQ(list.offers[2].chip, "a100-sxm-40gb");
  EXPECT_EQ(list.offers[2].provider, "aws");
  EXPECT_DOUBLE_EQ(hourly(list.offers[2]), 2);
}

TEST(SkyPilot, RealFilesAgreeWithTheProvidersLists) {
  SKIP_WITHOUT_SHARED();
  const auto cheapest = [](const std::string& cloud, std::string_view chip) {
    const auto list = prices(read_text(shared_path("samples/skypilot/" + cloud + "-vms.csv")));
    const auto offers = on_demand(list.offers, chip);
    return offers.empty() ? 0 : hourly(std::ranges::min(offers, {}, &Offer::price));
  };
  EXPECT_NEAR(cheapest("aws", "h100-sxm"), 6.88, 0.01);
  EXPECT_NEAR(cheapest("azure", "mi300x"), 6, 0.01);
  EXPECT_NEAR(cheapest("lambda", "h100-sxm"), 3.44, 0.01);
  EXPECT_NEAR(cheapest("gcp", "h100-sxm"), 11.5, 0.5);
  EXPECT_NEAR(cheapest("gcp", "a100-sxm-40gb"), 3.67, 0.01);
  EXPECT_NEAR(cheapest("gcp", "tpu-v5p"), 4.2, 0.01);
  EXPECT_NEAR(cheapest("gcp", "tpu-v6e"), 2.7, 0.01);
}

TEST(OfferFilter, RegionsMatchByTheirBeginningAndUnknownNamesAreRefused) {
  const auto offers = matching_offers(known(), {.providers = {"Google"}, .regions = {"eu"}});
  ASSERT_FALSE(offers.empty());
  for (const Offer& offer : offers) EXPECT_TRUE(offer.region.starts_with("europe-"));
  EXPECT_FALSE(matching_offers(known(), {.providers = {"azure"}, .regions = {"us"}}).empty());
  EXPECT_REFUSED(matching_offers(known(), {.providers = {"asure"}}), "azure");
  EXPECT_REFUSED(matching_offers(known(), {.regions = {"mars"}}), "unknown region");
}

}  // namespace
}  // namespace flopcast
