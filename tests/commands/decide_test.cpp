#include <filesystem>

#include "flopcast/commands/command.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Document decide_on(const std::string& path, bool init = false) {
  Arguments arguments;
  arguments.add("scenario", path);
  if (init) arguments.add("init", "yes");
  return run_command("decide", arguments);
}

TEST(DecideCommand, EveryExampleIsRankedAndItsItemsAddUp) {
  for (const auto& file : std::filesystem::directory_iterator("examples/decide")) {
    const Document document = decide_on(file.path());
    double before = 0, probability = 0;
    for (const Value& option : document.data.at("options").items()) {
      const double cost = option.at("cost_usd").number();
      double items = 0;
      for (const Value& item : option.at("items_usd").items()) items += item.number();
      EXPECT_NEAR(items, cost, 1e-6 * cost) << file;
      EXPECT_LE(before, cost) << file;
      EXPECT_LE(option.at("cost_usd_low").number(), cost);
      EXPECT_GE(option.at("cost_usd_high").number(), cost);
      before = cost;
      probability += option.at("probability_cheapest").number();
    }
    EXPECT_NEAR(probability, 1, 1e-9) << file;
    EXPECT_FALSE(document.data.at("flips").items().empty()) << file;
    EXPECT_TRUE(std::holds_alternative<Headline>(document.blocks.at(0)));
  }
}

TEST(DecideCommand, InitWritesAScenarioAndNeverOverwrites) {
  const std::string path = scratch_file("init.toml", "mine");
  EXPECT_REFUSED(decide_on(path, true), "already exists");
  EXPECT_EQ(read_text(path), "mine");
  std::filesystem::remove(path);
  decide_on(path, true);
  EXPECT_NE(read_text(path).find("# port_weeks = 12"), std::string::npos);
}

TEST(DecideCommand, AnImpossibleScenarioGivesEachOptionsReason) {
  const std::string path = scratch_file("late.toml",
                                        "format_version=1\n[[training]]\nmodel='gpt2'\ntokens='1T'"
                                        "\ndeadline='1min'\ncuda_only=true\n");
  EXPECT_TRUE(refuses<NoAnswer>([&] { decide_on(path); }, "All TPU: CUDA-only"));
  EXPECT_TRUE(refuses<NoAnswer>([&] { decide_on(path); }, "cannot finish within"));
}

}  // namespace
}  // namespace flopcast
