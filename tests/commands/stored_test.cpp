// Files that users stored with a release. They are never edited: a new format adds a folder.
#include "flopcast/commands/command.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

// A value that ends in .toml or .csv names a stored file.
Document run(const char* command,
             std::initializer_list<std::pair<const char*, std::string>> given) {
  Arguments arguments;
  for (const auto& [name, value] : given) {
    const bool stored = value.ends_with(".toml") || value.ends_with(".csv");
    arguments.add(name, stored ? "tests/stored/format-1/" + value : value);
  }
  const Document document = run_command(command, arguments);
  EXPECT_EQ(document.warnings, std::vector<std::string>{}) << "a part of a file was left out";
  return document;
}

TEST(StoredFormat1, AChipAndItsPriceOpenWhole) {
  const Value chip =
      run("chips", {{"name", "h200-nvl"}, {"chip-file", "chip.toml"}, {"prices", "prices.csv"}})
          .data;
  EXPECT_EQ(chip.at("memory_gib").number(), 141);
  EXPECT_DOUBLE_EQ(chip.at("usd_per_chip_hour").number(), 3.10);
}

TEST(StoredFormat1, AScenarioOpensWhole) {
  const Value options = run("decide", {{"scenario", "scenario.toml"}}).data.at("options");
  EXPECT_EQ(options.items().at(0).at("workloads").items().size(), 2U);
}

TEST(StoredFormat1, AnEngineOpensWhole) {
  const Value plans = run("serve", {{"model", "llama-3.1-8b"},
                                    {"input", "100"},
                                    {"output", "10"},
                                    {"rate", "1"},
                                    {"chip", "h100"},
                                    {"engine", "engine.toml"}})
                          .data.at("plans");
  EXPECT_EQ(plans.items().at(0).at("engine").text(), "our-vllm");
  EXPECT_EQ(plans.items().at(0).at("memory_fraction").number(), 0.95);
}

TEST(StoredFormat1, ACalibrationStillMovesTheForecast) {
  const auto step = [](const Document& answer) {
    return answer.data.at("plans").items().at(0).at("step_time_s").number();
  };
  const double usual = step(run("train", {{"model", "llama-3.1-8b"},
                                          {"tokens", "1B"},
                                          {"chip", "h100"},
                                          {"chips", "8"},
                                          {"stack", "megatron"}}));
  const double own = step(run("train", {{"model", "llama-3.1-8b"},
                                        {"tokens", "1B"},
                                        {"chip", "h100"},
                                        {"chips", "8"},
                                        {"stack", "megatron"},
                                        {"calibration", "calibration.toml"}}));
  EXPECT_GT(own, 1.01 * usual);
}

}  // namespace
}  // namespace flopcast
