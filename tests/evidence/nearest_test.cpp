#include "flopcast/evidence/nearest.hpp"

#include "flopcast/model/load.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

std::vector<PublishedRun> nearest_training(const std::string& model, std::string_view chip,
                                           const std::string& stack) {
  const Architecture architecture = load_model(model);
  return nearest_runs({.table = "training",
                       .model = &architecture,
                       .chip = &builtin_catalog().chip(chip),
                       .chips = 256,
                       .stack = stack,
                       .sizes = {{"seq_len", 8192}}},
                      builtin_catalog());
}

TEST(NearestRuns, AreTheSameModelOnTheSameChipWithTheirLinks) {
  const std::vector<PublishedRun> runs = nearest_training("llama-3.1-70b", "h100", "megatron");
  ASSERT_EQ(runs.size(), 3);
  EXPECT_EQ(runs[0].chip, "h100-sxm");
  EXPECT_TRUE(runs[0].model.ends_with("70b"));
  for (const PublishedRun& run : runs) {
    EXPECT_TRUE(run.source.starts_with("https://"));
    EXPECT_TRUE(run.results.at(0).forecast);
  }
}

TEST(NearestRuns, StayOnTheSameKindOfChipAndOfModel) {
  const std::vector<PublishedRun> runs = nearest_training("deepseek-v3", "tpu7x", "maxtext");
  EXPECT_TRUE(runs.at(0).model.starts_with("deepseek"));
  for (const PublishedRun& run : runs) EXPECT_TRUE(run.chip.starts_with("tpu"));
  EXPECT_TRUE(nearest_training("llama-3.1-8b", "xeon-8480", "torchtitan").empty());
}

}  // namespace
}  // namespace flopcast
