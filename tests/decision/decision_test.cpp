// The arithmetic of a decision, on forecasts and prices that are made up so that it can be checked
// by hand.
#include "flopcast/decision/decision.hpp"

#include <algorithm>
#include <numeric>
#include <random>

#include "flopcast/decision/scenario_file.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/planner/training_plan.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

constexpr double hours_a_year = 8766;

const std::string one_run = "[[training]]\nmodel='gpt2'\ntokens='1B'\n";
const std::string flat_traffic =
    "[[serving]]\nmodel='gpt2'\nrate=100\ninput=100\noutput=100\npeak_to_mean=1\nheadroom=0\n";

Scenario scenario(const std::string& toml, const Catalog& catalog = builtin_catalog()) {
  return parse_scenario("format_version=1\n" + toml, "s.toml", catalog);
}

// Only the quoted chips have offers. On each, a run takes 100 hours on 8 chips, and a replica of
// one chip carries 10 requests a second. Nothing fails, and storage and egress are free.
class Made {
 public:
  Made(const std::string& toml, const std::string& quotes) {
    const std::string header = "chip,provider,term,usd_per_chip_hour,chips_per_instance\n";
    catalog_ = load_catalog({.prices = {scratch_file("made.csv", header + quotes)}});
    std::erase_if(catalog_.offers, [](const Offer& offer) { return !offer.quoted; });
    problem.scenario = scenario(toml, catalog_);
    problem.scenario.data = {0, 0, 0, 0};
    problem.scenario.reliability.chip_time_between_failures = 1e20 * unit::hour;
    problem.supplies = supplies_for(problem.scenario, catalog_);
    for (const Workload& workload : problem.scenario.workloads) {
      std::vector<Sizing>& ways = problem.sizings.emplace_back();
      for (std::size_t i = 0; i < problem.supplies.size(); ++i) {
        const Supply& supply = problem.supplies[i];
        if (auto why = exclusion(problem.scenario, catalog_, problem.supplies, workload,
                                 *supply.chip, supply.venue())) {
          problem.exclusions.push_back(*why);
          continue;
        }
        const bool runs = workload.runs() != nullptr, tpu = supply.chip->kind == ChipKind::tpu;
        ways.push_back({.supply = i,
                        .framework = runs ? (tpu ? "jax" : "pytorch") : "",
                        .chips = runs ? 8 : 1,
                        .chip_power = Watts(500),
                        .run_time = 100 * unit::hour,
                        .capacity = Hertz(10.000001),
                        .request_time = Seconds(10),
                        .log_spread = 0.1});
      }
      if (why_no_api(problem.scenario, workload).empty()) ways.emplace_back();
    }
  }

  Bill bill(const std::string& id) const {
    for (const CostedOption& one : ranking().options) {
      if (one.strategy.id == id) return one.bill;
    }
    throw InternalError("no such option");
  }
  Ranking ranking() const { return rank_options(problem, strategies_for(problem.scenario)); }

  Problem problem;

 private:
  Catalog catalog_;
};

#define EXPECT_USD(money, expected) EXPECT_NEAR((money).value(), expected, 1e-4 * (expected) + 0.01)

double break_even(const Decision& decision, BreakEven::Kind kind, std::size_t rivalry = 0) {
  const auto& evens = decision.flips.rivalries.at(rivalry).break_evens;
  const auto found = std::ranges::find(evens, kind, &BreakEven::kind);
  return found != evens.end() ? found->at : -1;
}

TEST(Bills, RunsAreRentedByTheHourAndSteadyTrafficIsCommittedTo) {
  const Bill bill = Made(one_run + "runs=4\n" + flat_traffic,
                         "h100,a,on-demand,4,1\nh100,a,1-year,3,1\nh100,a,3-year,2,1\n")
                        .bill("all-gpu");
  EXPECT_USD(bill[Item::on_demand], 4 * 8 * 100 * 4);
  EXPECT_USD(bill[Item::one_year], 10 * hours_a_year * 3);
  EXPECT_USD(bill[Item::three_year], 0);
  EXPECT_USD(std::accumulate(bill.monthly.begin(), bill.monthly.end(), Dollars{}),
             bill.total().value());
}

TEST(Bills, ACommitmentIsPaidToItsEndAndWhatIsUnusedIsIdle) {
  const Bill bill = Made("horizon='6mo'\n" + flat_traffic, "h100,a,1-year,3,1\n").bill("all-gpu");
  EXPECT_USD(bill.total(), 10 * hours_a_year * 3);
  EXPECT_USD(bill.idle, 10 * hours_a_year * 3 / 2);
}

TEST(Bills, TheDaysBaseIsCommittedToAndItsPeakRented) {
  const Bill bill = Made(
                        "[[serving]]\nmodel='gpt2'\nrate=50\ninput=9\noutput=9\nheadroom=0\n"
                        "hourly=[1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,7,7,7,7,7,7]\n",
                        "h100,a,on-demand,4,1\nh100,a,1-year,3,1\n")
                        .bill("all-gpu");
  EXPECT_USD(bill[Item::one_year], 2 * hours_a_year * 3);
  EXPECT_USD(bill[Item::on_demand], 12 * hours_a_year / 4 * 4);
}

TEST(Bills, WhatIsHeldIsUsedFirstAndPaidForInEveryOption) {
  const Made made(flat_traffic +
                      "[[commitment]]\nchip='h100'\nprovider='a'\nchips=8\n"
                      "usd_per_chip_hour=2\nremaining='6mo'\n",
                  "h100,a,on-demand,4,1\nv6e,gcp,on-demand,3,1\n");
  const double held = 8 * 2 * hours_a_year / 2;
  EXPECT_USD(made.bill("all-gpu").total(), held + (2 + 10) * 4 * hours_a_year / 2);
  EXPECT_USD(made.bill("all-tpu")[Item::held], held);
  EXPECT_USD(made.bill("all-tpu").idle, held);
}

TEST(Bills, SpotCostsItsPreemptionsAndOnlyInterruptibleServicesUseIt) {
  const Made made(one_run + flat_traffic +
                      "[constraints]\nterms=['on-demand','spot']\n"
                      "[reliability]\nchip_hours_between_preemptions=80\n",
                  "h100,a,on-demand,4,1\nh100,a,spot,1,1\n");
  const Bill bill = made.bill("all-gpu");
  // Every 10 hours the run loses 40 minutes, and a little work.
  EXPECT_GT(bill.failures.value(), 800 * 40.0 / 600);
  EXPECT_USD(bill[Item::spot] - bill.failures, 800);
  EXPECT_USD(bill[Item::on_demand], 10 * hours_a_year * 4);
}

TEST(Bills, DataLeavesTodaysProviderOnceAndIsStored) {
  Made made("[team]\nprovider='a'\n" + one_run + "data='1TB'\n",
            "h100,a,on-demand,4,1\nv6e,gcp,on-demand,3,1\n");
  made.problem.scenario.data = {};
  EXPECT_USD(made.bill("all-gpu")[Item::egress], 0);
  EXPECT_USD(made.bill("all-tpu")[Item::egress], 90);
  EXPECT_USD(made.bill("all-tpu")[Item::storage], 12 * 20);
}

TEST(Bills, OwningAnH100CostsWhatAnalystsEstimate) {
  // SemiAnalysis puts a hyperscaler's cost at $1.30 a chip-hour.
  const Bill bill =
      Made("horizon='4y'\n" + one_run + "runs=350\ndeadline='5d'\nevery='100.02h'\n" +
               "[constraints]\npremises='on-premises'\nchips=['h100']\n"
               "[ownership]\nupkeep=0.05\npue=1.35\n[migration]\nown_cluster_weeks=0\n",
           "h100,a,on-demand,4,1\n")
          .bill("own");
  EXPECT_USD(bill.purchases, 8 * 31'250);
  EXPECT_NEAR(bill.total().value() / (8 * 4 * hours_a_year), 1.30, 0.1);
  EXPECT_NEAR(bill[Item::cooling] / bill[Item::power], 0.35, 1e-9);
  EXPECT_NEAR(*bill.carbon_kg, bill.energy->value / unit::kWh * 0.396, 1e-6);
}

TEST(Options, ConstraintsRuleThemOutWithTheReason) {
  const auto why_no_tpu = [](const std::string& constraints) {
    const Ranking ranking =
        Made(flat_traffic + constraints,
             "h100,a,on-demand,4,1\nl4,a,on-demand,4,1\nv6e,gcp,on-demand,1,1\n")
            .ranking();
    return ranking.ruled_out.empty() ? "" : ranking.ruled_out[0].reason;
  };
  EXPECT_EQ(why_no_tpu(""), "");
  EXPECT_EQ(why_no_tpu("cuda_only=true"), "CUDA-only code runs only on NVIDIA");
  EXPECT_TRUE(why_no_tpu("[constraints]\nfp64=true").starts_with("fp64"));
  EXPECT_TRUE(why_no_tpu("[constraints]\ngraphics=true").starts_with("graphics"));
  EXPECT_TRUE(why_no_tpu("[constraints]\nmulti_cloud=true").starts_with("multi-cloud"));
  EXPECT_TRUE(why_no_tpu("[[quota]]\nchip='v6e'\nchips=9").ends_with("the quota is 9"));
}

TEST(Options, AnUnmeasuredChipIsShownButNotRecommended) {
  Made made(flat_traffic, "h100,a,on-demand,4,1\nv6e,gcp,on-demand,1,1\n");
  for (Sizing& way : made.problem.sizings[0]) {
    way.measured = made.problem.supplies[*way.supply].chip->kind == ChipKind::gpu;
  }
  const Decision decision = decide(made.problem);
  EXPECT_EQ(decision.ranking.options[0].strategy.id, "all-tpu");
  EXPECT_EQ(decision.ranking.winner().strategy.id, "all-gpu");
}

TEST(Options, TheSearchFindsTheCheapestOfAllPlacements) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 25; ++trial) {
    std::string quotes;
    for (const char* offer : {"h100,a", "b200,b", "mi300x,b", "l4,c"}) {
      const double price = 1 + static_cast<double>(random() % 100) / 50;
      quotes += fmt::format("{0},on-demand,{1},1\n{0},1-year,{2},1\n", offer, price, price * 0.6);
    }
    Made made("[team]\nchip='a100'\nprovider='a'\n" + one_run + "runs=40\n" + flat_traffic +
                  "[[serving]]\nmodel='gpt2-large'\nrate=30\ninput=9\noutput=9\npeak_to_mean=3\n",
              quotes);
    for (auto& ways : made.problem.sizings) {
      for (Sizing& way : ways) {
        way.capacity *= 0.5 + static_cast<double>(random() % 100) / 100;
        way.run_time *= 0.5 + static_cast<double>(random() % 100) / 100;
      }
    }
    Dollars least(HUGE_VAL);
    for (std::size_t i = 0; i < 64; ++i) {
      least = std::min(least,
                       bill_for(made.problem, {{0, i % 4}, {1, i / 4 % 4}, {2, i / 16}}).total());
    }
    EXPECT_USD(made.bill("all-gpu").total(), least.value()) << trial;
  }
}

TEST(Flips, PricesVolumeAndPaybackAreWhereTheArithmeticPutsThem) {
  // Moving takes 6 + 3 + 3 weeks of $5,218, at once, and saves a dollar on each of 10 chips.
  const Decision decision =
      decide(Made("[team]\nchip='h100'\nprovider='a'\n" + flat_traffic +
                      "[migration]\nengineers=10000\nusd_per_engineer_year=272268\n",
                  "h100,a,on-demand,4,1\nv6e,gcp,on-demand,3,1\n")
                 .problem);
  const double moving = 12 * 5218, saving = 10 * hours_a_year;
  const CostedOption& winner = decision.ranking.winner();
  EXPECT_EQ(winner.strategy.id, "all-tpu");
  EXPECT_TRUE(decision.baseline().as_today);
  EXPECT_NEAR(break_even(decision, BreakEven::Kind::rental_price), 3 + moving / saving, 0.002);
  EXPECT_NEAR(break_even(decision, BreakEven::Kind::traffic), 70, 2);  // Seven chips, not eight.
  EXPECT_NEAR(break_even(decision, BreakEven::Kind::effort), saving / 5218, 0.02);
  EXPECT_EQ(payback_month(winner.bill, decision.baseline().bill), 9);
  EXPECT_LT(winner.cost.low, winner.cost.value);
  EXPECT_GT(winner.cost.high, winner.cost.value);
  EXPECT_NEAR(winner.probability + decision.baseline().probability, 1, 1e-9);
}

TEST(Moves, TodaysSetupRunsUntilTheWorkIsDoneOrACommitmentEnds) {
  const std::string team = "[team]\nchip='h100'\nprovider='a'\n" + flat_traffic;
  const std::string quotes = "h100,a,on-demand,4,1\nv6e,gcp,on-demand,3,1\n";
  const Bill soon = Made(team + "[migration]\nengineers=1\n", quotes).bill("all-tpu");
  EXPECT_EQ(soon.moved_in_month, 3);  // Twelve weeks.
  EXPECT_USD(soon[Item::on_demand], 10 * hours_a_year * (4 * 0.25 + 3 * 0.75));
  const Bill later = Made(team +
                              "[[commitment]]\nchip='h100'\nprovider='a'\nchips=10\n"
                              "usd_per_chip_hour=2\nremaining='6mo'\n",
                          quotes)
                         .bill("all-tpu");
  EXPECT_EQ(Made(team + "[ownership]\ndelivery_months=5\n", quotes).bill("own").moved_in_month, 5);
  EXPECT_EQ(later.moved_in_month, 6);
  EXPECT_USD(later[Item::on_demand], 10 * hours_a_year * 3 / 2);
}

TEST(Flips, AnApiWinsAtLowVolume) {
  // A request costs $0.0002 there, so one chip at $4 an hour breaks even at 5.6 a second.
  const Decision decision =
      decide(Made(flat_traffic + "api_usd_per_million_input=1\napi_usd_per_million_output=1\n"
                                 "[migration]\napi_weeks=0\n",
                  "h100,a,on-demand,4,1\n")
                 .problem);
  EXPECT_USD(decision.ranking.options[1].bill[Item::api], 100 * 3600 * hours_a_year * 0.0002);
  EXPECT_FALSE(decision.ranking.options[1].bill.energy);
  EXPECT_NEAR(break_even(decision, BreakEven::Kind::api_price), 40 / 72.0, 0.001);
  EXPECT_NEAR(break_even(decision, BreakEven::Kind::traffic), 4 / 0.72, 0.2);
}

TEST(Forecasts, ARunMayTakePartOfAMachineThatIsOwned) {
  const Decision decision =
      decide(scenario(one_run + flat_traffic +
                      "[[owned]]\nchip='h100'\nchips=8\n"
                      "[constraints]\npremises='on-premises'\nchips=['h100']\n"),
             builtin_catalog());
  EXPECT_USD(decision.ranking.winner().bill.purchases, 0);
  EXPECT_EQ(decision.ranking.ruled_out.at(0).reason,
            "the work must stay on-premises, and TPUs are only rented");
}

TEST(Forecasts, ASingleRunCostsWhatTheTrainingPlannerSays) {
  const Scenario one =
      scenario("[[training]]\nmodel='llama-3.1-8b'\ntokens='100B'\n[constraints]\nchips=['v6e']\n");
  const TrainingRequest request{.job = usual_job(*one.workloads[0].model, false),
                                .tokens = 100'000'000'000,
                                .deadline = 30 * unit::day};
  const TrainingPlan plan = plan_training(builtin_catalog(), {.chips = {"v6e"}}, request).plans[0];
  EXPECT_USD(decide(one, builtin_catalog()).ranking.winner().bill[Item::on_demand],
             plan.cost.value.value());
}

TEST(Forecasts, RolloutsAddToTheUpdatesAndStragglersToTheRollouts) {
  const auto cost = [](const std::string& work) {
    return decide(scenario(work + "model='llama-3.2-1b'\n[constraints]\nchips=['h100']\n"),
                  builtin_catalog())
        .ranking.winner()
        .bill[Item::on_demand];
  };
  const std::string rl = "[[rl]]\nrollouts='1M'\ninput=48\noutput=2000\n";
  EXPECT_GT(cost(rl), cost(rl + "asynchronous=true\n"));
  EXPECT_GT(cost(rl + "asynchronous=true\n"),
            cost("[[training]]\ntokens='2.048B'\nseq_len=2048\n") * 1.6);
}

TEST(Scenarios, MistakesAreRefusedByField) {
  EXPECT_REFUSED(scenario(""), "no work to decide on");
  EXPECT_REFUSED(scenario(one_run + "dedline='3d'"), "deadline");
  EXPECT_REFUSED(scenario(one_run + "deadline=30"), "training[1].deadline");
  EXPECT_REFUSED(scenario(one_run + "deadline='2y'"), "ends after the horizon");
  EXPECT_REFUSED(scenario(one_run + "every='1min'"), "more than 1,000 runs");
  EXPECT_REFUSED(scenario(flat_traffic + "growth_per_month=5"), "5%");
  EXPECT_REFUSED(scenario(flat_traffic + "api_usd_per_million_input=1"),
                 "million_output is missing");
  EXPECT_REFUSED(scenario(one_run + "[team]\nchip='h10o'"), "team.chip: unknown chip");
  EXPECT_REFUSED(scenario(one_run + "[team]\nprovider='asw'"), "aws");
  EXPECT_REFUSED(scenario(one_run + "[ownership]\nupkeep=10"), "10%");
  EXPECT_REFUSED(scenario(one_run + "[[quota]]\nchip='v5p-8'\nchips=8"), "slice's 4 chips");
  EXPECT_REFUSED(scenario("[[serving]]\nmodel='gpt2'\nrate=1\ninput=2000\noutput=1"),
                 "at most 1,024");
}

TEST(Scenarios, EverySettingOfTheStarterCanBeSwitchedOn) {
  std::string text = starter_scenario();
  const Scenario as_written = parse_scenario(text, "s.toml", builtin_catalog());
  for (std::size_t at = 0; (at = text.find("\n# ", at)) != std::string::npos; ++at) {
    if (std::isupper(text[at + 3]) == 0 && text.compare(at + 3, 4, "what") != 0)
      text.erase(at + 1, 2);
  }
  Scenario whole = parse_scenario(text, "s.toml", builtin_catalog()), plain = as_written;
  EXPECT_EQ(whole.workloads.size(), 3);
  EXPECT_EQ(whole.holdings.size(), 2);
  for (std::size_t i = 0; i < assumptions(plain).size(); ++i) {
    EXPECT_DOUBLE_EQ(assumptions(whole)[i].value(), assumptions(plain)[i].value());
  }
}

TEST(Scenarios, PruningDropsLayersAndNarrowsMlps) {
  const Scenario read = scenario(
      "[[training]]\nmodel='llama-3.1-8b'\ntokens='1B'\n"
      "[[what_if]]\nname='p'\nprune_layers='25%'\nprune_width=0.5\nretrain_tokens='1B'\n");
  const std::vector<Workload>& changed = read.what_ifs.at(0).workloads;
  ASSERT_EQ(changed.size(), 2);
  const Count layer = 41'943'040 + 3 * 4096 * 7168 + 2 * 4096;
  EXPECT_EQ(count_parameters(*changed[0].model).total, 24 * layer + 2 * 128'256 * 4096L + 4096);
}

}  // namespace
}  // namespace flopcast
