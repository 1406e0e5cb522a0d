#include <algorithm>

#include "flopcast/commands/command.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/text.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

// Options are "name=value" or a flag's name, separated by spaces.
Document serve(const std::string& model, const std::string& options) {
  Arguments arguments;
  arguments.add("model", model);
  for (const std::string& option : split(options, " ")) {
    const std::size_t equals = option.find('=');
    arguments.add(option.substr(0, equals),
                  equals == std::string::npos ? "true" : option.substr(equals + 1));
  }
  return run_command("serve", arguments);
}

Value plan(const std::string& model, const std::string& options) {
  return serve(model, options).data.at("plans").items().at(0);
}

double figure(const Value& plan, std::string_view key) { return plan.at(key).number(); }

std::string refusal(const std::string& model, const std::string& options) {
  const Document answer = serve(model, options);
  EXPECT_TRUE(answer.failed_check);
  EXPECT_TRUE(answer.data.at("plans").items().empty());
  return answer.data.at("rejected").items().at(0).at("reason").text();
}

const std::string chat = "input=1000 output=250 rate=50 ttft=1s tpot=40ms ";
const std::string one_h100 = "input=1000 output=250 chip=h100 chips=1 engine=vllm ";

TEST(Serve, TheMainQuestionRanksEveryChipOrSaysWhyNot) {
  const Value answer = serve("llama-3.1-70b", chat).data;
  const auto& plans = answer.at("plans").items();
  EXPECT_EQ(plans.size() + answer.at("rejected").items().size(), builtin_files("chips/").size());
  EXPECT_TRUE(std::ranges::is_sorted(
      plans, {}, [](const Value& one) { return figure(one, "usd_per_million_tokens"); }));
  EXPECT_TRUE(answer.at("recommended").at("measured").flag());
  EXPECT_FALSE(answer.at("comparison").at("within_google_cloud").is_null());
  EXPECT_LT(figure(answer.at("fp8_winner"), "usd_per_month"), figure(plans[0], "usd_per_month"));
  for (const Value& one : plans) {
    EXPECT_LE(figure(one, "ttft_ms_high"), 1000);
    EXPECT_LE(figure(one, "tpot_ms_high"), 40);
    EXPECT_LT(figure(one, "tpot_ms"), figure(one, "tpot_ms_high"));
    EXPECT_GT(figure(one, "capacity_requests_per_s"), 50);
    EXPECT_EQ(figure(one, "output_tokens_per_s"), 12'500);
    EXPECT_NEAR(figure(one, "usd_per_million_tokens"),
                figure(one, "chips") * figure(one, "usd_per_chip_hour") / 45, 1e-9);
  }
}

TEST(Serve, TheScreenFindsWhatExhaustiveSearchFinds) {
  for (const auto& [model, load] : std::vector<std::pair<std::string, std::string>>{
           {"llama-3.1-70b", chat},
           {"qwen3-30b-a3b", "input=2000 output=200 lengths=wide rate=80 ttft=2s tpot=30ms "},
           {"llama-3.1-8b", "input=500 output=200 concurrency=600 tpot=25ms "},
           {"llama-3.1-8b", "input=500 output=200 requests=1M deadline=2h "}}) {
    for (const std::string chip : {"chip=h100 provider=lambda", "chip=tpu-v6e"}) {
      const double screened = figure(plan(model, load + chip), "usd_per_million_tokens");
      EXPECT_NEAR(
          screened / figure(plan(model, load + chip + " exhaustive"), "usd_per_million_tokens"), 1,
          0.05)
          << model << " " << load << chip;
    }
  }
}

TEST(Serve, HarderLimitsNeverCostLess) {
  const auto chips = [](const std::string& limits) {
    return figure(
        plan("llama-3.1-8b", "input=1000 output=250 lengths=wide rate=300 chip=h100 " + limits),
        "usd_per_month");
  };
  EXPECT_LT(chips(""), chips("tpot=20ms"));
  EXPECT_LT(chips("tpot=20ms"), chips("tpot=12ms"));
  EXPECT_LT(chips("tpot=20ms"), chips("tpot=20ms percentile=99"));
}

TEST(Serve, AnOverloadedDeploymentGetsNoLatency) {
  const double capacity =
      figure(plan("llama-3.1-8b", one_h100 + "rate=1"), "capacity_requests_per_s");
  EXPECT_FALSE(plan("llama-3.1-8b", one_h100 + fmt::format("rate={}", 0.95 * capacity))
                   .at("overloaded")
                   .flag());
  EXPECT_TRUE(refusal("llama-3.1-8b", one_h100 + fmt::format("rate={}", 1.05 * capacity))
                  .starts_with("overloaded:"));
  EXPECT_TRUE(refusal("llama-3.1-8b", one_h100 + "rate=500 ttft=1h").starts_with("overloaded:"));

  std::string log = "time,input,output\n";
  for (int i = 0; i < 3000; ++i) log += fmt::format("{},1000,250\n", i / (2 * capacity));
  const Value flooded =
      plan("llama-3.1-8b", "chip=h100 chips=1 engine=vllm trace=" + scratch_file("flood.csv", log));
  EXPECT_TRUE(flooded.at("overloaded").flag());
  EXPECT_TRUE(flooded.at("ttft_ms").is_null());
  EXPECT_NEAR(figure(flooded, "output_tokens_per_s") / (250 * capacity), 1, 0.1);
}

TEST(Serve, RequestsPastTheContextLimitAreRejected) {
  EXPECT_NE(refusal("llama-3-8b", "input=8000 output=1000 rate=1").find("context limit is 8,192"),
            std::string::npos);
  const std::string log =
      scratch_file("long.csv", "time,input,output\n0,100,10\n1,8000,1000\n2,100,10\n");
  const Document answer = serve("llama-3-8b", "chip=h100 chips=2 tp=1 trace=" + log);
  const Value& replayed = answer.data.at("plans").items().at(0);
  EXPECT_EQ(replayed.at("requests").integer(), 3);
  EXPECT_EQ(replayed.at("rejected_requests").integer(), 1);
  EXPECT_EQ(replayed.at("replicas").integer(), 2);
  EXPECT_EQ(answer.warnings.size(), 1U);
}

TEST(Serve, AJobTakesItsRequestsOverTheCapacityAndMeetsItsDeadline) {
  const Value job = plan("llama-3.1-8b", one_h100 + "requests=1M");
  EXPECT_NEAR(figure(job, "duration_s") * figure(job, "capacity_requests_per_s") / 1e6, 1, 0.01);
  EXPECT_NEAR(figure(job, "cost_usd"),
              figure(job, "duration_s") / 3600 * figure(job, "usd_per_chip_hour"), 1e-6);
  const Value rushed =
      plan("llama-3.1-8b", "input=1000 output=250 chip=h100 requests=1M deadline=1h");
  EXPECT_LE(figure(rushed, "duration_s_high"), 3600);
  EXPECT_GT(figure(rushed, "duration_s_high"), 2700);
  EXPECT_EQ(refusal("llama-3.1-8b", "input=10 output=1000 chip=h100 batch=4 deadline=1s"),
            "it may miss the deadline");
}

TEST(Serve, FeaturesHelpAndAreMarkedAsUnbacked) {
  const Value plain = plan("llama-3.1-8b", one_h100 + "rate=5");
  const Value shared = plan("llama-3.1-8b", one_h100 + "rate=5 shared-prefix=900");
  EXPECT_LT(figure(shared, "ttft_ms"), figure(plain, "ttft_ms"));
  EXPECT_GT(figure(shared, "capacity_requests_per_s"),
            1.5 * figure(plain, "capacity_requests_per_s"));
  EXPECT_EQ(shared.at("unbacked").text(), "prefix caching");
  EXPECT_EQ(figure(plan("llama-3.1-8b", one_h100 + "rate=5 shared-prefix=900 no-prefix-cache"),
                   "cached_input_share"),
            0);

  const Value drafted = plan("llama-3.1-8b", one_h100 + "rate=5 draft-tokens=3 acceptance=0.8");
  EXPECT_LT(figure(drafted, "tpot_ms"), 0.7 * figure(plain, "tpot_ms"));
  EXPECT_EQ(drafted.at("unbacked").text(), "speculative decoding");
  EXPECT_LT(figure(plan("llama-3.1-8b", one_h100 + "rate=5 weights=fp8"), "tpot_ms"),
            0.8 * figure(plain, "tpot_ms"));

  const Value pools =
      plan("llama-3.1-8b", "input=4000 output=250 rate=20 chip=tpu-v6e engine=jetstream");
  EXPECT_GT(figure(pools, "cache_transfer_ms"), 1);
  EXPECT_EQ(figure(pools, "chips"),
            figure(pools, "replicas") * figure(pools, "tp") +
                figure(pools, "prefill_replicas") * figure(pools, "prefill_tp"));
}

TEST(Serve, TheExplanationAddsUp) {
  const Value answer = serve("qwen3-30b-a3b", chat + "chip=b200 explain").data;
  const Value& pool = answer.at("explanation").at("pools").items().at(0);
  double memory = 0;
  for (const Value& part : pool.at("memory_bytes").items()) memory += part.number();
  EXPECT_NEAR(memory, 180.0 * (1 << 30), 1);
  EXPECT_GT(pool.at("steps").items().at(0).at("parts_s").at("experts").number(), 0);
  const auto& curve = answer.at("explanation").at("curve").items();
  EXPECT_GT(figure(curve.front(), "tokens_per_s_per_user"),
            figure(curve.back(), "tokens_per_s_per_user"));
  EXPECT_GT(figure(curve.front(), "usd_per_million_tokens"),
            figure(curve.back(), "usd_per_million_tokens"));
  EXPECT_FALSE(answer.at("nearest_runs").items().empty());
}

// NVIDIA's own offline runs, which the fit has seen. The planner is free to choose the layout, and
// has software that is nine months newer.
TEST(Serve, ThePlannerPromisesLittleMoreThanThePublishedBest) {
  for (const auto& [model, setup, published] :
       std::vector<std::tuple<std::string, std::string, double>>{
           {"llama-3.3-70b", "chip=h200 chips=1 weights=fp8", 2909},
           {"llama-3.3-70b", "chip=b200 chips=1 weights=fp4", 7007},
           {"llama-3.1-8b", "chip=h200 chips=1 weights=fp8", 17'744},
           {"qwen3-235b-a22b", "chip=h200 chips=8 weights=fp8", 23'789},
           {"qwen3-235b-a22b", "chip=b200 chips=8 weights=fp4", 42'391}}) {
    const Value best = plan(model, "input=1000 output=1000 requests=3000 kv=fp8 " + setup);
    EXPECT_NEAR(figure(best, "output_tokens_per_s") / published, 1.1, 0.3) << model << " " << setup;
  }
}

Value predicted(const std::string& rows) {
  Arguments arguments;
  arguments.add(
      "table",
      scratch_file(
          "rows.csv",
          "id,engine,chip,chips,tp,model,input_tokens,output_tokens,load,concurrency,rate\n" +
              rows));
  const Document answer = run_command("predict", arguments);
  return answer.data.at(answer.records);
}

TEST(PredictServing, ARowIsForecastEvenIfItCannotFitAndABadOneSaysWhy) {
  const Value table = predicted(
      "a,vllm,h100,1,1,llama-3.1-70b,1000,100,closed,8,\n"
      "b,vllm,h100,8,,llama-3.1-70b,1000,100,closed,8,\n"
      "c,jax,tpu-v5e,16,16,llama-3.1-8b,8192,,step,4096,\n"
      "d,vllm,h100,4,8,llama-3.1-8b,100,100,static,4,\n"
      "e,sglang,h100,1,1,llama-3.1-8b,1000,100,poisson,,4\n");
  const auto& rows = table.items();
  EXPECT_EQ(rows[0].at("fits").text(), "no");
  EXPECT_EQ(rows[1].at("fits").text(), "yes");
  EXPECT_GT(figure(rows[0], "tpot_ms"), 3 * figure(rows[1], "tpot_ms"));
  EXPECT_EQ(rows[2].at("fits").text(), "no");
  EXPECT_NE(rows[3].at("error").text().find("fewer devices"), std::string::npos);
  EXPECT_NEAR(figure(rows[4], "output_tokens_per_s"), 400, 4);

  // Little's law: each client has one request, which takes its TTFT and 99 further tokens.
  const double stay_ms = figure(rows[1], "ttft_ms") + 99 * figure(rows[1], "tpot_ms");
  EXPECT_NEAR(figure(rows[1], "output_tokens_per_s") * stay_ms / 1e5, 8, 0.5);
}

TEST(Serve, BadRequestsNameTheirRemedy) {
  EXPECT_REFUSED(serve("llama-3.1-8b", "input=1 output=1"), "--rate 50");
  EXPECT_REFUSED(serve("llama-3.1-8b", "rate=1"), "--input 1000");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "concurrency=4"), "different loads");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "tp=3"), "does not divide");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "ep=2"), "routed experts");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "draft-tokens=2"), "--acceptance");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "percentile=100"), "99.9");
  EXPECT_REFUSED(serve("llama-3.1-8b", chat + "deadline=1h"), "--requests");
  EXPECT_REFUSED(serve("llama-3.1-8b", "input=9 output=9 batch=4 disaggregate"), "--rate");
  EXPECT_NE(refusal("llama-3.1-70b", one_h100 + "rate=1").find("do not fit"), std::string::npos);
  EXPECT_NE(
      refusal("llama-3.1-70b", "input=10 output=10 rate=1 chip=h100 tpot=1ms").find("lone request"),
      std::string::npos);
}

}  // namespace
}  // namespace flopcast
