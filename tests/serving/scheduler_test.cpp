// The scheduler against queueing theory and conservation, with step times that are given.
#include "flopcast/serving/scheduler.hpp"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <algorithm>
#include <cmath>

#include "flopcast/serving/prefix_cache.hpp"
#include "flopcast/serving/trace.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Rules roomy() { return {.cache = {.capacity = Bytes(1e12), .per_token = Bytes(1)}}; }

Stepping each_step(double seconds) {
  return {[=](const EngineStep&) { return Seconds(seconds); }};
}

double mean_wait(const flopcast::Run& run) {
  double total = 0;
  for (const Served& served : run.served) total += served.queued_s;
  return total / static_cast<double>(run.served.size());
}

TEST(Scheduler, OneAtATimeWaitsAsPollaczekAndKhinchineSay) {
  Rules rules = roomy();
  rules.sequences = 1;
  for (const double busy : {0.3, 0.6, 0.8}) {
    for (const char* spread : {"fixed", "wide"}) {
      const Load load{.input = {1}, .output = named_lengths(20, spread), .rate = Hertz(busy / 20)};
      const auto requests = draw_requests(load, 200'000);
      double square = 0;
      for (const Request& request : requests) square += std::pow(request.output, 2) / 200'000;
      const double theory = load.rate.value() * square / (2 * (1 - busy));
      EXPECT_NEAR(mean_wait(schedule(rules, requests, 0, each_step(1))) / theory, 1, 0.05)
          << busy << spread;
    }
  }
}

TEST(Scheduler, LittlesLawHoldsForTheBatch) {
  const Load load{.input = {100}, .output = named_lengths(50, "wide"), .rate = Hertz(40)};
  const auto requests = draw_requests(load, 5000);
  double sequence_seconds = 0, stays = 0;
  const Stepping stepping{[](const EngineStep& step) { return Seconds(0.01 + 1e-5 * step.tokens); },
                          [&](const Stretch& s) {
                            sequence_seconds +=
                                s.step.decodes * static_cast<double>(s.steps) * s.step_time.value();
                          }};
  const flopcast::Run run = schedule(roomy(), requests, 0, stepping);
  for (const Served& served : run.served) stays += (served.finish - served.first_token).value();
  EXPECT_NEAR(sequence_seconds / run.end.value(), load.rate.value() * stays / 5000, 0.3);
  EXPECT_NEAR(sequence_seconds / stays, 1, 1e-9);
}

TEST(Scheduler, ClosedClientsAlwaysHaveOneRequestEach) {
  for (const int output : {1, 30}) {
    const std::vector<Request> requests(800, {.input = 1024, .output = output});
    Rules rules = roomy();
    rules.step_tokens = 2048;
    const flopcast::Run run =
        schedule(rules, requests, 8,
                 {[](const EngineStep& step) { return Seconds(1e-3 + 1e-5 * step.tokens); }});
    double stays = 0;
    for (const Served& served : run.served) stays += (served.finish - served.arrival).value();
    EXPECT_NEAR(stays / run.end.value(), 8, 0.1);
    // The queue is served in order, so nobody waits much longer than the others.
    for (const Served& served : run.served)
      EXPECT_LT((served.finish - served.arrival).value(), 2 * stays / 800);
  }
}

RC_GTEST_PROP(Scheduler, EveryTokenIsAccountedForAndNoLimitIsPassed, ()) {
  const auto pick = [](Count low, Count high) {
    return *rc::gen::resize(100, rc::gen::inRange(low, high + 1));
  };
  const Rules rules{.step_tokens = pick(40, 300),
                    .sequences = pick(1, 30),
                    .ranks = pick(1, 3),
                    .continuous = pick(0, 4) > 0,
                    .mixes_phases = pick(0, 1) == 1,
                    .chunks_prompts = pick(0, 2) > 0,
                    .output_reserve = ratio(pick(0, 2), 2),
                    .admission_steps = pick(0, 2),
                    .poll_steps = pick(1, 5),
                    .align_steps = pick(0, 5),
                    .context_limit = 350,
                    .prefilled = pick(0, 5) == 0,
                    .cache = {.capacity = Bytes(pick(200, 2000)),
                              .per_token = Bytes(1),
                              .per_sequence = Bytes(pick(0, 9))}};
  const Load load{.input = named_lengths(100, "wide"),
                  .output = named_lengths(60, "wide"),
                  .rate = Hertz(ratio(pick(1, 100), 100)),
                  .seed = static_cast<std::uint64_t>(pick(0, 1000))};
  auto requests = draw_requests(load, 100);
  for (Request& request : requests) request.output = std::max(2, request.output);
  const Count clients = pick(0, 1) * pick(1, 40);
  for (Request& request : requests) request.arrival *= clients > 0 ? 0 : 1;

  double sampled = 0;
  const flopcast::Run run =
      schedule(rules, requests, clients,
               {each_step(0.1).time, [&](const Stretch& s) {
                  RC_ASSERT(s.step.decodes <= static_cast<double>(rules.sequences));
                  RC_ASSERT((!rules.chunks_prompts ||
                             s.step.tokens <= static_cast<double>(rules.step_tokens)));
                  sampled += s.step.samples * static_cast<double>(s.steps);
                }});
  Count inputs = 0, outputs = 0, answered = 0;
  for (std::size_t i = 0; i < requests.size(); ++i) {
    const Served& served = run.served[i];
    const double length = requests[i].input + requests[i].output;
    RC_ASSERT(served.rejected ==
              (length > 350 || rules.cache.needed(length) > rules.cache.capacity));
    if (served.rejected) continue;
    RC_ASSERT((served.arrival <= served.first_token && served.first_token < served.finish));
    inputs += requests[i].input;
    outputs += requests[i].output;
    ++answered;
  }
  RC_ASSERT(run.output_tokens == outputs);
  RC_ASSERT(run.peak_cache.value() <= rules.cache.capacity.value());
  if (rules.ranks == 1)
    RC_ASSERT(std::llround(sampled) == outputs - (rules.prefilled ? answered : 0));
  if (run.preemptions == 0) RC_ASSERT(run.prompt_tokens == (rules.prefilled ? 0 : inputs));
  if (rules.output_reserve == 1) RC_ASSERT(run.preemptions == 0);
}

TEST(Scheduler, AFullCachePreemptsTheNewestAndRecomputesIt) {
  Rules rules = roomy();
  rules.cache.capacity = Bytes(300);
  const std::vector<Request> requests(2, {.input = 100, .output = 100});
  const flopcast::Run run = schedule(rules, requests, 0, each_step(1));
  EXPECT_EQ(run.preemptions, 1);
  EXPECT_EQ(run.served[0].finish, Seconds(100));
  EXPECT_EQ(run.prompt_tokens, 100 + 100 + 150);
}

TEST(Scheduler, PromptsThatGoFirstStallDecodesAndChunksRideAlong) {
  const std::vector<Request> requests{{Seconds(0), 10, 100}, {Seconds(5.5), 1000, 1}};
  Rules rules = roomy();
  rules.step_tokens = 101;
  EXPECT_EQ(schedule(rules, requests, 0, each_step(1)).served[0].finish, Seconds(100));
  rules.mixes_phases = false;
  EXPECT_EQ(schedule(rules, requests, 0, each_step(1)).served[0].finish, Seconds(110));
}

TEST(Scheduler, SpeculationTakesFewerSteps) {
  Rules rules = roomy();
  rules.draft_tokens = 3;
  rules.tokens_per_step = 2.5;
  EXPECT_EQ(schedule(rules, std::vector<Request>{{{}, 10, 101}}, 0, each_step(1)).steps, 1 + 40);
}

TEST(Load, DrawsAreSeededAndKeepTheirMeans) {
  Load load{.input = named_lengths(1000, "wide"),
            .output = named_lengths(200, "narrow"),
            .rate = Hertz(5)};
  const auto requests = draw_requests(load, 4000);
  double input = 0;
  for (const Request& request : requests) {
    input += request.input / 4000.0;
    EXPECT_NEAR(request.output, 200, 23);
  }
  EXPECT_NEAR(input, 1000, 0.1);
  EXPECT_NEAR(requests.back().arrival.value(), 800, 2);
  EXPECT_EQ(draw_requests(load, 4000)[7].input, requests[7].input);
  load.seed = 2;
  EXPECT_NE(draw_requests(load, 4000)[7].input, requests[7].input);
}

void expect_two_requests(std::string_view text, const std::string& layout) {
  const Trace trace = parse_trace(text, "t");
  EXPECT_EQ(trace.layout, layout);
  ASSERT_EQ(trace.requests.size(), 2U) << text;
  EXPECT_NEAR(trace.requests[1].arrival.value(), 1.5, 1e-6) << text;
  EXPECT_EQ(trace.requests[1].input, 300);
  EXPECT_EQ(trace.requests[1].output, 40);
}

TEST(Trace, EveryLayoutGivesTheSameRequests) {
  expect_two_requests(
      "TIMESTAMP,ContextTokens,GeneratedTokens\n2026-01-31 23:59:59.0000000,100,20\n2026-02-01 "
      "00:00:00.5000000,300,40\n",
      "Azure");
  expect_two_requests(
      "Timestamp,Model,Request tokens,Response tokens,Total tokens,Log Type\n5,A,100,20,120,API "
      "log\n6,A,9,0,9,API log\n6.5,A,300,40,340,API log\n",
      "BurstGPT");
  expect_two_requests(
      "{\"timestamp\": 0, \"input_length\": 100, \"output_length\": 20}\r\n\r\n{\"timestamp\": "
      "1500, \"input_length\": 300, \"output_length\": 40}",
      "Mooncake");
  expect_two_requests("Monday's log\n\nTime;Input Tokens;Output Tokens\n3,5;300;40\n;;\n2;100;20\n",
                      "plain");
  expect_two_requests(
      "time,input,output\n2026-01-01T01:00:00+01:00,100,20\n2026-01-01T00:00:01.5Z,300,40\n",
      "plain");
}

TEST(Trace, DatesMayBeSpeltAsSpreadsheetsDo) {
  for (const auto& [first, second] : {std::pair{"12.01.2026 23:59:59", "13.01.2026 00:00:00.5"},
                                      {"1/12/2026 11:59:59 PM", "1/13/2026 12:00:00.5 AM"},
                                      {"01/02/2026 10:00", "01/02/2026 10:00:01.5"},
                                      {"31 Jan 2026 23:59:59", "February 1, 2026 0:00:00.5"}}) {
    expect_two_requests(fmt::format("time;input;output\n{};100;20\n{};300;40\n", first, second),
                        "plain");
  }
}

TEST(Trace, ABadLineIsReportedWithItsNumber) {
  EXPECT_REFUSED(parse_trace("time,input,output\n0,1,1\n1,many,1\n", "t"), "line 3");
  EXPECT_REFUSED(parse_trace("time,input,output\n0,1,1\n\n1,5,-1\n", "t"), "line 4");
  EXPECT_REFUSED(
      parse_trace("time,input,output\n01/02/2026 10:00,1,1\n02/02/2026 10:00,1,1\n", "t"),
      "line 3: the dates could");
  EXPECT_REFUSED(parse_trace("time,input,output\n2026-02-30 10:00,1,1\n", "t"), "line 2");
  EXPECT_REFUSED(parse_trace("time,input,output\n1767225600000,1,1\n", "t"), "--time-unit");
  EXPECT_REFUSED(
      parse_trace("{\"time\":0,\"input\":1,\"output\":1}\n{\"time\":1,\"input\":1}\n", "t"),
      "line 2");
  EXPECT_REFUSED(parse_trace("{\"time\":0,\"input\":1,\"output\":1}\n{\"time\":1,", "t"), "line 2");
}

TEST(Trace, PrefixesAreFoundUntilTheyAreEvicted) {
  const auto line = [](const char* ids) {
    return fmt::format(
        "{{\"timestamp\":0,\"input_length\":1500,\"output_length\":1,\"hash_ids\":[{}]}}\n", ids);
  };
  const Trace trace = parse_trace(line("1,2,3") + line("7,8,9") + line("1,2,4"), "t");
  EXPECT_EQ(share_of_trace(trace, 0, 1, 100'000)[2].cached, 1024);
  EXPECT_EQ(share_of_trace(trace, 0, 1, 2100)[2].cached, 512);
  EXPECT_EQ(share_of_trace(trace, 0, 1, 0)[2].cached, 0);
}

TEST(Trace, ThePublishedSamplesAreReadAsTheyAre) {
  SKIP_WITHOUT_SHARED();
  for (const char* file : {"AzureLLMInferenceTrace_conv.csv", "AzureLLMInferenceTrace_code.csv",
                           "mooncake_conversation_trace.jsonl"}) {
    const Trace trace = read_trace(shared_path("samples/traces/") + file);
    EXPECT_EQ(trace.requests.size(), 2000U);
    EXPECT_GT(trace.requests.back().arrival, unit::minute);
    EXPECT_LT(trace.requests.back().arrival, unit::hour);
  }
}

}  // namespace
}  // namespace flopcast
