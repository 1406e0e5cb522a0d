#include "flopcast/planner/inspection.hpp"

#include "flopcast/model/load.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

FewestChips fewest(const std::string& model, const std::string& chip, Count context) {
  const Catalog& catalog = builtin_catalog();
  return inspect(load_model(model), context, {&catalog.chip(chip)}, catalog.calibration)
      .chips.at(0);
}

TEST(Inspection, SeventyBillionNeedsTwoH100sToServeAndOneForQlora) {
  const FewestChips found = fewest("llama-3.1-70b", "h100-sxm", 2048);
  EXPECT_EQ(found.serve, 2);
  EXPECT_EQ(found.qlora, 1);
  EXPECT_GE(found.lora, 2);
  EXPECT_GE(found.train, 16);  // Sixteen bytes a parameter fill more than thirteen of them.
}

TEST(Inspection, ServingUsesTheCheckpointsOwnFormat) {
  EXPECT_EQ(fewest("gpt-oss-120b", "h100-sxm", 2048).serve, 1);
}

TEST(Inspection, TheContextStaysWithinTheModelsLimit) {
  EXPECT_EQ(inspect(load_model("gpt2"), {}, {}, {}).context, 1024);
  EXPECT_REFUSED(inspect(load_model("llama-3-8b"), 9000, {}, {}), "limit of 8,192");
}

TEST(Inspection, WindowedLayersStopGrowing) {
  const Inspection found = inspect(load_model("gpt-oss-20b"), {}, {}, {});
  EXPECT_EQ(found.cache_bytes_per_token, 49'152);
  EXPECT_EQ(found.lasting_bytes_per_token, 24'576);
}

}  // namespace
}  // namespace flopcast
