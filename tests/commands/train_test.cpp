#include <algorithm>
#include <cmath>

#include "flopcast/commands/command.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/model/load.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using Options = std::vector<std::pair<std::string, std::string>>;

Document train(const std::string& model, const Options& options) {
  Arguments arguments;
  arguments.add("model", model);
  for (const auto& [name, value] : options) arguments.add(name, value);
  return run_command("train", arguments);
}

std::vector<Value> plans(const std::string& model, const Options& options) {
  return train(model, options).data.at("plans").items();
}

double figure(const Value& plan, std::string_view key) { return plan.at(key).number(); }

TEST(Train, TheMainJobRanksEveryChipOrSaysWhyNot) {
  const Value answer = train("llama-3.1-70b", {{"tokens", "1T"}, {"deadline", "30d"}}).data;
  const auto& ranked = answer.at("plans").items();
  EXPECT_EQ(ranked.size() + answer.at("rejected").items().size(), builtin_files("chips/").size());
  EXPECT_TRUE(std::ranges::is_sorted(ranked, {},
                                     [](const Value& plan) { return figure(plan, "cost_usd"); }));
  EXPECT_TRUE(answer.at("recommended").at("measured").flag());
  for (const Value& plan : ranked) {
    EXPECT_LE(figure(plan, "duration_s_high"), 30 * 86400);
    const double chip_hours = figure(plan, "chips") * figure(plan, "duration_s") / 3600;
    EXPECT_NEAR(figure(plan, "cost_usd") / (chip_hours * figure(plan, "usd_per_chip_hour")), 1,
                1e-9);
    EXPECT_GT(figure(plan, "duration_s"), figure(plan, "step_time_s") * 1e12 / (512 * 8192));
  }
}

TEST(Train, NoPresetOnAnyChipIsFasterThanPhysicsOrNotANumber) {
  for (const std::string& preset : preset_names()) {
    for (const Value& plan : plans(preset, {{"tokens", "10B"},
                                            {"chips", "256"},
                                            {"deadline", "9y"},
                                            {"fine-tune", "lora"},
                                            {"global-batch", "256"}})) {
      const std::string where = preset + " on " + plan.at("chip").text();
      EXPECT_GT(figure(plan, "utilisation"), 0) << where;
      EXPECT_LT(figure(plan, "utilisation"), 0.9) << where;
      for (const Value& value : plan.items()) {
        EXPECT_TRUE(!value.is_number() || (std::isfinite(value.number()) && value.number() >= 0))
            << where;
      }
    }
  }
}

TEST(Train, ALooserDeadlineNeverCostsMore) {
  for (const char* model : {"llama-3.1-8b", "mixtral-8x7b", "llama-3.1-70b"}) {
    std::map<std::string, double> costs;
    for (const char* deadline : {"3d", "10d", "30d", "120d", "2y"}) {
      for (const Value& plan : plans(model, {{"tokens", "200B"}, {"deadline", deadline}})) {
        double& cost = costs.try_emplace(plan.at("chip").text(), HUGE_VAL).first->second;
        EXPECT_LE(figure(plan, "cost_usd"), cost) << model << deadline << plan.at("chip").text();
        cost = figure(plan, "cost_usd");
      }
    }
  }
}

TEST(Train, ABudgetBuysTheQuickestPlanThatIsSureToMeetIt) {
  const auto plan = [](const char* budget) {
    return plans("llama-3.1-8b", {{"tokens", "1T"}, {"budget", budget}, {"chip", "h100"}}).at(0);
  };
  EXPECT_LE(figure(plan("$220k"), "cost_usd_high"), 220e3);
  EXPECT_LT(figure(plan("$1M"), "duration_s"), figure(plan("$220k"), "duration_s"));
  EXPECT_TRUE(refuses<NoAnswer>([&] { plan("$1k"); }, "raise --budget"));
}

TEST(Train, PinsFrameworksAndSliceNamesAreKept) {
  const Value pinned = plans("llama-3.1-70b", {{"tokens", "1B"},
                                               {"chip", "h100"},
                                               {"chips", "64"},
                                               {"tp", "8"},
                                               {"pp", "2"},
                                               {"recompute", "full"}})
                           .at(0);
  EXPECT_EQ(pinned.at("dp").integer() * pinned.at("cp").integer(), 4);
  EXPECT_EQ(pinned.at("recompute").text(), "full");
  EXPECT_EQ(
      plans("llama-3.1-8b", {{"tokens", "1B"}, {"chip", "v5p-8"}}).at(0).at("chips").integer(), 4);
  for (const Value& plan : plans("llama-3.1-8b", {{"tokens", "1T"}, {"framework", "JAX"}})) {
    EXPECT_EQ(plan.at("stack").text(), "maxtext");
  }
}

TEST(Train, AnOfferOfWholeRacksIsRentedInRacks) {
  const std::string quote =
      scratch_file("racks.csv", "chip,usd_per_chip_hour,chips_per_instance\ngb200,9,72\n");
  const Value plan =
      plans("llama-3.1-70b", {{"tokens", "1T"}, {"chip", "gb200"}, {"prices", quote}}).at(0);
  EXPECT_EQ(plan.at("chips").integer() % 72, 0);
}

TEST(Train, AChipWithoutAPriceIsTimedAndNeverRankedCheapest) {
  const auto both = plans("llama-3.1-8b", {{"tokens", "1T"}, {"chip", "rubin,h100"}});
  EXPECT_EQ(both.at(0).at("chip").text(), "h100-sxm");
  EXPECT_TRUE(both.at(1).at("cost_usd").is_null());
  EXPECT_GT(figure(both.at(1), "duration_s"), 0);
}

TEST(Train, AChipWithoutTheFormatWidensItAndSaysSo) {
  const Document answer =
      train("llama-3.1-8b", {{"tokens", "1T"}, {"chip", "a100"}, {"precision", "fp8"}});
  EXPECT_NE(to_terminal(answer).find(" in bf16"), std::string::npos);
}

TEST(Train, ASmallFineTuningJobRunsOnOneCardAndPaysForItsStart) {
  const Value answer = train("llama-3.1-8b", {{"fine-tune", "qlora"},
                                              {"examples", "2k"},
                                              {"length", "512"},
                                              {"epochs", "2"},
                                              {"chip", "rtx-4090"}})
                           .data;
  EXPECT_EQ(answer.at("job").at("tokens").integer(), 2000 * 512 * 2);
  const Value& plan = answer.at("plans").items().at(0);
  EXPECT_EQ(plan.at("chips").integer(), 1);
  EXPECT_GT(figure(plan, "start_up_s"), 0.2 * figure(plan, "duration_s"));
}

TEST(Train, AnExplanationAddsUpAndGivesTheStacksSettings) {
  for (const auto& [chip, setting] :
       {std::pair{"v6e", "ici_fsdp_parallelism="}, {"b200", "--global-batch-size 512"}}) {
    const Value answer =
        train("llama-3.1-70b", {{"tokens", "1T"}, {"chip", chip}, {"explain", "yes"}}).data;
    const Value &plan = answer.at("plans").items().at(0), &explanation = answer.at("explanation");
    for (const auto& [parts, whole] : {std::pair{"time_s", "step_time_s"},
                                       {"memory_bytes", "memory_bytes"},
                                       {"cost_usd", "cost_usd"}}) {
      double sum = 0;
      for (const Value& part : explanation.at(parts).items()) sum += part.number();
      EXPECT_NEAR(sum / figure(plan, whole), 1, 1e-9) << parts;
    }
    EXPECT_NE(explanation.at("settings").text().find(setting), std::string::npos);
    EXPECT_FALSE(answer.at("nearest_runs").items().empty());
  }
}

TEST(Train, BadInputNamesItsCauseAndRemedy) {
  const auto with = [](Options options) {
    options.emplace_back("tokens", "1T");
    return train("llama-3.1-70b", options);
  };
  EXPECT_REFUSED(train("llama-3.1-70b", {}), "--tokens 1T");
  EXPECT_REFUSED(train("llama-3.1-70b", {{"tokens", "0"}}), "--tokens");
  EXPECT_REFUSED(train("llama-3.1-70b", {{"tokens", "1e18"}}), "past the limit");
  EXPECT_REFUSED(with({{"chip", "h10o"}}), "H100");
  EXPECT_REFUSED(with({{"tp", "7"}}), "does not divide");
  EXPECT_REFUSED(with({{"ep", "8"}}), "routed experts");
  EXPECT_REFUSED(with({{"precision", "int4"}}), "use bf16");
  EXPECT_TRUE(refuses<NoAnswer>([&] { with({{"deadline", "1h"}}); }, "raise --deadline"));
  EXPECT_TRUE(refuses<NoAnswer>([&] { with({{"chip", "h100"}, {"chips", "1"}}); }, "memory"));
}

// The same model, chips and batch as each published run, with the layout left to the search.
TEST(Train, TheSearchDoesNotPromiseMuchMoreThanAnyoneHasMeasured) {
  const Table runs = read_table("data/measurements/training.csv", {{"step_time_s"}});
  const std::vector<std::string> job{"stack",   "date",         "chip",    "chips",
                                     "slices",  "network_gbps", "model",   "precision",
                                     "seq_len", "global_batch", "options", "capacity_factor"};
  std::string table = "id," + csv_line(job);
  std::vector<double> measured;
  for (const Row& run : runs.rows) {
    const bool planned = run.text("stack") == "maxtext" || run.text("stack") == "megatron";
    if (!planned || run.text("date") < "2024") continue;
    std::vector<std::string> cells{std::string(run.text("id"))};
    for (const std::string& column : job) cells.emplace_back(run.text(column));
    table += csv_line(cells);
    measured.push_back(run.required_number("step_time_s"));
  }
  Arguments arguments;
  arguments.add("table", scratch_file("free-layouts.csv", table));
  const Document forecast = run_command("predict", arguments);
  std::vector<double> ratios;
  for (const Value& row : forecast.data.at(forecast.records).items()) {
    ratios.push_back(figure(row, "step_time_s") / measured.at(ratios.size()));
  }
  std::ranges::sort(ratios);
  RecordProperty("median", std::to_string(ratios[ratios.size() / 2]));
  EXPECT_GT(ratios[ratios.size() / 2], 0.92);
  EXPECT_GT(ratios[ratios.size() / 10], 0.78);
}

}  // namespace
}  // namespace flopcast
