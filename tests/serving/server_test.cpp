// Replicas against known sizes and physical floors.
#include "flopcast/serving/server.hpp"

#include "flopcast/catalog/catalog.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/model/memory.hpp"
#include "flopcast/serving/fewest.hpp"
#include "flopcast/serving/replay.hpp"
#include "flopcast/serving/screen.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

const Calibration& fitted() { return builtin_catalog().calibration; }

Replica replica_of(const Architecture& model, const char* chip_name, const char* engine,
                   ReplicaLayout layout = {}, const Quantisation& formats = {}) {
  const Chip& chip = builtin_catalog().chip(chip_name);
  return usual_replica(chip, find_release(engine, chip, "", "", "").engine, layout,
                       serving_precision(model, chip, formats));
}

Seconds decoding(const Server& server, double batch, double context = 1000) {
  return server.time(decode_step(server.rules(), batch, context));
}

EngineStep prompt(double tokens) { return {tokens, tokens, 0, 0, tokens, tokens / 2, 1}; }

TEST(ServingMemory, TheEnginesOwnMemoryIsCounted) {
  const Architecture model = load_model("llama-3.1-8b");
  const Replica replica = replica_of(model, "rtx-4090", "vllm");
  ASSERT_EQ(replica.step_tokens, 2048);
  ASSERT_EQ(replica.sequences, 256);
  const ServingMemory memory = serving_memory(model, replica);
  EXPECT_NEAR(memory.cache / memory.room.per_token, 41'408, 1000);  // As vLLM reports it.
  EXPECT_DOUBLE_EQ(
      (memory.weights + memory.activations + memory.cache + memory.reserved) / memory.total, 1);

  // Excess load queues.
  const std::vector<Request> requests(100, {.input = 4000, .output = 96});
  double most = 0;
  Server(model, replica, fitted()).run(requests, 0, 1, [&](const Stretch& s) {
    most = std::max(most, s.step.decodes);
  });
  EXPECT_EQ(most, 10);
}

TEST(ServingMemory, ATokensCacheIsWhatTheEngineReallyStores) {
  const auto per_token = [](const Architecture& model, const char* chip, Count tp,
                            Quantisation formats = {}) {
    return serving_memory(model, replica_of(model, chip, "vllm", {tp}, formats))
        .room.per_token.value();
  };
  EXPECT_EQ(per_token(load_model("qwen3-32b"), "h100", 1), 262'144);
  EXPECT_EQ(per_token(load_model("deepseek-v3"), "b200", 8), 70'272);
  EXPECT_EQ(per_token(load_model("qwen3-235b-a22b"), "b200", 4), 48'128);
  EXPECT_EQ(per_token(load_model("qwen3-235b-a22b"), "b200", 8), 48'128);
  const Architecture llama = load_model("llama-3.1-70b");
  EXPECT_EQ(per_token(llama, "h100", 8, {.cache = Format::fp8}), 20'480);
  EXPECT_EQ(per_token(llama, "tpu-v6e", 8, {.cache = Format::fp8}), 40'960);
  EXPECT_EQ(per_token(load_model("llama-2-7b", {"head_dim=96"}), "tpu-v6e", 1), 524'288);
}

TEST(ServingMemory, WindowsHoldLessUnlessTheEngineKeepsThemWhole) {
  const Architecture model = load_model("gpt-oss-20b");
  const auto held = [&](const char* engine) {
    const CacheRoom room = serving_memory(model, replica_of(model, "h100", engine)).room;
    return (room.needed(8192) - room.per_sequence).value();
  };
  EXPECT_EQ(held("vllm"), 204'472'320);
  EXPECT_EQ(held("trtllm"), 402'653'184);
}

TEST(ServingMemory, TheSmallestReplicaHoldsTheModelAndHalfOfItDoesNot) {
  const auto chips = [](const char* model, const char* chip, Count context) {
    const auto replica = smallest_replica(load_model(model), builtin_catalog().chip(chip), context);
    return replica ? replica->chips() : 0;
  };
  EXPECT_EQ(chips("llama-3.1-8b", "h100", 8192), 1);
  EXPECT_EQ(chips("llama-3.1-8b", "tpu-v5e", 8192), 2);
  EXPECT_EQ(chips("llama-3.1-70b", "h100", 8192), 2);
  EXPECT_EQ(chips("llama-3.1-70b", "h100", 131'072), 4);
  EXPECT_EQ(chips("deepseek-v3", "h200", 8192), 8);
  EXPECT_EQ(chips("llama-3.1-8b", "edge-tpu", 8192), 0);
}

TEST(StepCost, NoStepBeatsTheDatasheetOnAnyChipOrLayout) {
  for (const char* name : {"llama-3.1-8b", "mixtral-8x7b"}) {
    const Architecture model = load_model(name);
    const double flops = flops_per_token(model, 4096).total() -
                         2.0 * static_cast<double>(model.hidden * model.vocabulary);
    const Bytes weights(2 * (count_parameters(model).active - model.hidden * model.vocabulary));
    for (const Chip& chip : builtin_catalog().chips) {
      for (const auto& engine : builtin_engines()) {
        if (!engine->runs_on(chip) || !engine->until.empty() || !chip.has(Format::bf16)) continue;
        for (const Count devices : {1, 4}) {
          if (ratio(devices, chip.devices) > static_cast<double>(chip.chips_per_host)) continue;
          for (const ReplicaLayout& layout : layouts_of(model, chip, *engine, devices)) {
            const Server server(model, usual_replica(chip, engine, layout, model.checkpoint),
                                fitted());
            const double chips = ratio(layout.tp * layout.dp, chip.devices);
            const Bytes cache(8192 * cache_bytes_per_token(model));
            SCOPED_TRACE(chip.id + " " + engine->id + " " + describe(layout));
            EXPECT_GT(decoding(server, 1, 8192),
                      (weights + cache) / (chips * chip.memory_bandwidth));
            EXPECT_GT(server.time(prompt(4096)),
                      Flops(4096 * flops) / (chips * chip.peak(Format::bf16)));
          }
        }
      }
    }
  }
}

TEST(StepCost, ExpertsAreReadAsTheBatchTouchesThem) {
  const Architecture model = load_model("mixtral-8x7b");
  const Server server(model, replica_of(model, "b200", "trtllm"), fitted());
  const auto read = [&](double batch) {
    return server.work(decode_step(server.rules(), batch, 100))[Part::expert_floor];
  };
  EXPECT_NEAR(read(64) / read(1), 4, 0.15);  // Two of eight, then nearly all.
}

TEST(StepCost, ATpuPaysForItsWholeBucket) {
  const Architecture model = load_model("llama-3.1-8b");
  const auto jump = [&](const char* chip) {
    const Server server(model, replica_of(model, chip, "vllm"), fitted());
    return server.time(prompt(1025)) / server.time(prompt(1024));
  };
  EXPECT_GT(jump("tpu-v6e"), 1.5);
  EXPECT_LT(jump("h100"), 1.02);
}

TEST(StepCost, TensorRanksAcrossHostsWaitForTheNetwork) {
  const Architecture model = load_model("llama-3.1-70b");
  const auto time = [&](Count tp, double gbps) {
    Replica replica = replica_of(model, "h100", "vllm", {tp});
    replica.scale_out = gbps * unit::Gbit_per_s;
    return Server(model, replica, fitted()).time(prompt(8192));
  };
  EXPECT_EQ(time(8, 25), time(8, 400));
  EXPECT_GT(time(16, 25), 1.5 * time(16, 400));
  // Each of 160 all-reduces sends its whole buffer over a host's eight links.
  EXPECT_GT(time(16, 25), 160 * Bytes(8192 * 8192 * 2) / (8 * 25 * unit::Gbit_per_s));
}

TEST(StepCost, TheCacheTakesTimeToReachADecodePool) {
  const Architecture model = load_model("llama-3.1-70b");
  Replica replica = replica_of(model, "b200", "sglang");
  replica.scale_out = 400 * unit::Gbit_per_s;
  const Server server(model, replica, fitted());
  EXPECT_EQ(server.memory().room.needed(4096), Bytes(1'342'177'280));
  EXPECT_NEAR(server.cache_transfer(4096) / unit::ms, 29, 2.2);  // At least 26.8.
}

TEST(StepCost, DraftsMakeAStepLongerButATokenQuicker) {
  const Architecture model = load_model("llama-3.1-8b");
  Replica replica = replica_of(model, "h100", "vllm");
  const Server plain(model, replica, fitted());
  replica.speculation = {3, 0.5};
  const Server drafting(model, replica, fitted());
  EXPECT_DOUBLE_EQ(drafting.rules().tokens_per_step, 1.875);
  EXPECT_GT(decoding(drafting, 1), 1.1 * decoding(plain, 1));
  EXPECT_LT(decoding(drafting, 1) / 1.875, decoding(plain, 1));
  EXPECT_LT(drafting.memory().cache, plain.memory().cache);
}

TEST(Server, TheFormulaTheSimulationAndItsReplayAgree) {
  const Architecture model = load_model("llama-3.1-8b");
  const Load load{.kind = LoadKind::closed,
                  .input = named_lengths(1000, "narrow"),
                  .output = named_lengths(250, "narrow")};
  const auto requests = draw_requests(load, 2000);
  for (const char* engine : {"vllm", "sglang", "trtllm"}) {
    const Server server(model, replica_of(model, "h100", engine), fitted());
    const Outcome outcome = server.measure(requests, 32, 0, requests.size(), 0.9);
    const RunFigures replayed = record(server, nullptr, requests, 32, {}).figures(server.fit());
    EXPECT_NEAR(replayed.ttft / outcome.ttft.mean, 1, 1e-3) << engine;
    EXPECT_NEAR(replayed.tpot / outcome.tpot.mean, 1, 1e-3) << engine;
    EXPECT_NEAR(replayed.power / outcome.power, 1, 0.02) << engine;
    EXPECT_NEAR(steady_state(server, load, outcome.mean_batch).tpot / outcome.tpot.mean, 1, 0.1)
        << engine;
    EXPECT_GT(outcome.power, server.fit().idle_power());
    EXPECT_LE(outcome.power, Watts(700));
  }
}

TEST(Engine, ARunGetsTheBackEndOfItsDate) {
  const auto id = [](const char* engine, const char* chip, const char* version, const char* date) {
    return find_release(engine, builtin_catalog().chip(chip), version, date, "").engine->id;
  };
  EXPECT_EQ(id("TensorRT-LLM", "h100", "0.12.0", ""), "trtllm-built");
  EXPECT_EQ(id("trtllm", "h100", "1.0.0rc3", ""), "trtllm");
  EXPECT_EQ(id("vLLM", "h100", "", "2024-09"), "vllm-v0");
  EXPECT_EQ(id("vllm", "h100", "0.40.1", ""), "vllm");
  EXPECT_EQ(id("vllm", "tpu-v6e", "", "2025-09"), "vllm-torch-xla");
  EXPECT_EQ(id("vllm", "tpu-v6e", "tpu-0.12.0", ""), "vllm-tpu-early");
  EXPECT_EQ(id("vllm", "tpu-v6e", "", ""), "vllm-tpu");
  EXPECT_REFUSED(id("trtllm", "mi300x", "", ""), "does not run on mi300x");
  EXPECT_REFUSED(id("vlm", "h100", "", ""), "vllm");
}

TEST(Engine, AUsersFileChangesOnlyWhatItStates) {
  const std::string head = "format_version = 1\nbase = \"sglang\"\nid = \"mine\"\n";
  const Engine engine = parse_engine(head + "poll_steps = 1\n", "mine.toml");
  EXPECT_EQ(engine.poll_steps, 1);
  EXPECT_FALSE(engine.mixes_phases);
  EXPECT_REFUSED(parse_engine(head + "pol_steps = 1\n", "mine.toml"), "poll_steps");
  EXPECT_REFUSED(parse_engine(head + "memory_fraction = 90\n", "mine.toml"), "memory_fraction");
  EXPECT_REFUSED(parse_engine("format_version = 1\nid = \"x\"\n", "mine.toml"), "limits");
}

TEST(Engine, TheLaunchCommandSpeaksItsLanguageAndQuotesTheModel) {
  Architecture model = load_model("deepseek-v3");
  model.name = "my model; ls";
  const std::string command =
      launch_command(model, replica_of(model, "b200", "sglang", {1, 1, 8, 8}), 4096);
  EXPECT_TRUE(
      command.starts_with("python -m sglang.launch_server --model-path 'my model; ls' --tp-size 8 "
                          "--dp-size 8 --enable-dp-attention --ep-size 8"))
      << command;
}

}  // namespace
}  // namespace flopcast
