#include <algorithm>
#include <random>

#include "flopcast/commands/command.hpp"
#include "flopcast/model/load.hpp"
#include "flopcast/model/ops.hpp"
#include "flopcast/planner/program_plan.hpp"
#include "support/programs.hpp"

namespace flopcast {
namespace {

using Options = std::vector<std::pair<std::string, std::string>>;

const std::string transformer = "examples/programs/transformer.hlo";
const std::string training_step = "examples/programs/autoencoder_step.hlo";

Value run(const std::string& command, const std::string& path, const Options& options) {
  Arguments arguments;
  arguments.add(command == "profile" ? "program" : "model", path);
  for (const auto& [name, value] : options) arguments.add(name, value);
  return run_command(command, arguments).data;
}

double figure(const Value& result, std::string_view key) { return result.at(key).number(); }

Profile profiled(const Module& program, const Target& target) {
  return profile_program(program, target, builtin_catalog().calibration);
}

std::string advice_on(const std::string& topic, const Module& program, const Target& target) {
  for (const Advice& advice : profiled(program, target).advice) {
    if (advice.topic == topic) return advice.text;
  }
  return "";
}

Module matmul_of(const std::string& type, Count m, Count n, Count k) {
  return program_of(fmt::format(
      "x = {0}[{1},{3}] parameter(0)\nw = {0}[{3},{2}] parameter(1)\ny = {0}[{1},{2}] dot(x, w){4}",
      type, m, n, k, plain_dot));
}

TEST(Profile, NamesTheCostliestKernelsAndTheirTimesAddUp) {
  const Value result = run("profile", transformer, {{"chip", "v5p"}});
  EXPECT_EQ(result.at("matmul_flops").integer(),
            Count{16} * 2 * 8192 * 2048 * (6 * 2048 + 3 * 8192));
  double total = figure(result, "host_wait_s");
  for (const Value& kernel : result.at("kernels").items()) total += figure(kernel, "time_s");
  EXPECT_NEAR(total / figure(result, "time_s"), 1, 1e-9);
  const Value& first = result.at("kernels").items()[0];
  EXPECT_TRUE(first.at("name").text().starts_with("mlp/"));
  EXPECT_TRUE(first.at("source").text().starts_with("model.py:2"));
  EXPECT_EQ(first.at("bound").text(), "matrix");
  EXPECT_GT(figure(result, "peak_memory_bytes"), 16.0 * 2 * 2048 * (4 * 2048 + 3 * 8192));
}

// A config lists its elementwise work unfused, so only the rest can be compared kernel for kernel.
// tests/frameworks/test_agreement.py compares whole steps.
TEST(Profile, ATransformersMatmulsAndAttentionAgreeWithItsConfig) {
  const Architecture model =
      load_model("layers=16,hidden=2048,heads=16,kv_heads=16,intermediate_size=8192");
  const Layer layer = model.layers[0];
  Ops ops = token_ops(model, layer, {}, 8192);
  for (const Op& op : mixing_ops(model, layer, {}, {4, 2048, 2048})) ops.push_back(op);
  std::erase_if(ops, [](const Op& op) { return work(op.kernel).matrix_flops == 0; });
  for (const char* chip : {"h100", "a100-sxm-80gb", "b200", "v5e", "v5p", "v6e"}) {
    const Target target = target_of(chip);
    const Device device(*target.chip, builtin_catalog().calibration);
    Seconds from_config;
    for (const Op& op : ops) from_config += 16 * device.cost(op.kernel).time;
    Seconds from_program;
    for (const KernelProfile& kernel : profiled(read_program_file(transformer), target).kernels) {
      if (work(kernel.kernel).matrix_flops > 0)
        from_program += kernel.calls * kernel.alone.cost.time;
    }
    EXPECT_NEAR(from_program / from_config, 1, 0.1) << chip;
  }
}

TEST(Profile, ComparesChipsQuickestFirstAndEagerIsSlowest) {
  const Value result =
      run("profile", transformer, {{"chip", "l4,h100,v5e"}, {"stack", "tensorrt"}});
  const auto& chips = result.at("chips").items();
  ASSERT_EQ(chips.size(), 3);
  EXPECT_EQ(chips[0].at("chip").text(), "h100-sxm");
  EXPECT_EQ(chips[1].at("stack").text(), "xla");
  EXPECT_GT(
      figure(run("profile", transformer, {{"chip", "h100"}, {"stack", "torch-eager"}}), "time_s"),
      1.5 * figure(result, "time_s"));
  EXPECT_REFUSED(run("profile", transformer, {{"chip", "v5e"}, {"stack", "tensorrt"}}),
                 "needs a chip from nvidia");
  EXPECT_REFUSED(run("profile", transformer, {{"stack", "torch-egaer"}}), "torch-eager");
}

TEST(Profile, NoChipBeatsItsPeak) {
  for (const Chip& chip : builtin_catalog().chips) {
    if (!chip.has(Format::bf16)) continue;
    const Profile profile =
        profiled(matmul_of("bf16", 8192, 8192, 8192), target_of(chip.id.c_str()));
    EXPECT_GE(profile.time.value, Flops(profile.matmul_flops) / chip.peak(Format::bf16)) << chip.id;
  }
}

TEST(Profile, TheTimelineShowsEveryLaunchInTurn) {
  const std::string path = scratch_file("trace.json", "");
  const Value result =
      run("profile", transformer, {{"chip", "h100"}, {"stack", "torch-eager"}, {"timeline", path}});
  double end = 0, launches = 0;
  const Value trace = parse_json(read_text(path), path);
  for (const Value& event : trace.at("traceEvents").items()) {
    if (event.at("ph").text() != "X" || event.at("tid").integer() != 1) continue;
    EXPECT_GE(figure(event, "ts"), end - 1e-6);
    end = figure(event, "ts") + figure(event, "dur");
    ++launches;
  }
  EXPECT_EQ(launches, figure(result, "launches"));
  EXPECT_NEAR(1e-6 * end / figure(result, "time_s"), 1, 1e-3);
}

TEST(Profile, ASliceMustHoldAPartitionedProgram) {
  const std::string path = scratch_file(
      "eight.hlo", "HloModule m, num_partitions=8\nENTRY e {\nid = u32[] partition-id()\n}");
  EXPECT_EQ(run("profile", path, {{"chip", "v5p-16"}}).at("devices").integer(), 8);
  EXPECT_THROW(run("profile", path, {{"chip", "v5p-8"}}), NoAnswer);
}

TEST(Profile, CollectivesRunOnTheChipsFabric) {
  const Module program = program_of(
      "x = f32[25000000] parameter(0)\ny = f32[25000000] all-reduce(x), replica_groups={}, "
      "to_apply=sum",
      "", ", num_partitions=8");
  for (const char* chip : {"h100", "l4", "v5e"}) {
    const Target target = target_of(chip);
    const Fabric fabric(*target.chip, builtin_catalog().calibration, {.chips = 8});
    EXPECT_NEAR(profiled(program, target).network_wait /
                    fabric.cost({CollectiveOp::all_reduce, 100'000'000, 8}).time,
                1, 1e-9);
  }
}

#define EXPECT_SAYS(text, words) EXPECT_NE((text).find(words), std::string::npos) << (text)

TEST(Advice, SaysWhatSuitsAChipBadlyAndIsSilentOtherwise) {
  EXPECT_SAYS(advice_on("padding", matmul_of("bf16", 2052, 2052, 2052), target_of("v6e")),
              "256x256 matrix unit");
  EXPECT_SAYS(advice_on("small-batch", matmul_of("bf16", 8, 8192, 8192), target_of()), "320 rows");
  EXPECT_SAYS(advice_on("fp64", matmul_of("f64", 2048, 2048, 2048), target_of("v5e")),
              "no fp64 units");
  EXPECT_SAYS(advice_on("memory", matmul_of("bf16", 8, 100000, 100000), target_of("v5e")),
              "does not fit");
  EXPECT_SAYS(advice_on("control-flow", counted_loop("parameter(3)", 1, "LT"), target_of()),
              "--trips");
  EXPECT_SAYS(
      advice_on("host", counted_loop("constant(0)", 1, "LT"), target_of("h100", "torch-eager")),
      "48 kernels");
  EXPECT_TRUE(profiled(matmul_of("bf16", 8192, 8192, 8192), target_of("v6e")).advice.empty());
}

TEST(Advice, UnknownWorkIsListedAndACudaKernelCannotMove) {
  const Module program = program_of(R"(x = f32[8] parameter(0)
    y = f32[8] custom-call(x), custom_call_target="my_cuda_kernel"
    z = f32[8] frobnicate(y))");
  const Profile on_gpu = profiled(program, target_of());
  EXPECT_EQ(on_gpu.not_modelled.size(), 2);
  EXPECT_EQ(on_gpu.obstacle(), "");
  EXPECT_SAYS(profiled(program, target_of("v5e")).obstacle(),
              "my_cuda_kernel is a kernel written for a GPU");
  EXPECT_SAYS(advice_on("custom-call", program, target_of("v5e")), "cannot move to a TPU");
}

TEST(Replicas, TrainingMeetsItsDeadlineAndPaysForItsAllReduce) {
  const Value answer =
      run("train", training_step, {{"examples", "100B"}, {"deadline", "1d"}, {"chip", "h100,v6e"}});
  ASSERT_EQ(answer.at("plans").items().size(), 2);
  for (const Value& plan : answer.at("plans").items()) {
    EXPECT_LE(figure(plan, "duration_s_high"), 86400);
    EXPECT_GT(figure(plan, "duration_s"), 1e11 / figure(plan, "samples_per_s"));
    EXPECT_NEAR(figure(plan, "cost_usd"),
                figure(plan, "chips") * figure(plan, "duration_s") / 3600 *
                    figure(plan, "usd_per_chip_hour"),
                1e-6);
    EXPECT_GT(figure(plan, "step_time_s"),
              figure(run("profile", training_step, {{"chip", plan.at("chip").text()}}), "time_s"));
  }
  EXPECT_THROW(run("train", training_step, {{"examples", "100B"}, {"deadline", "1min"}}), NoAnswer);
  EXPECT_REFUSED(run("train", transformer, {}), "not a training step");
  EXPECT_REFUSED(run("train", training_step, {{"tp", "2"}}), "--tp does not apply");
}

TEST(Replicas, ServingCarriesItsRateWithinItsLatency) {
  const Value answer =
      run("serve", transformer, {{"rate", "1000"}, {"latency", "200ms"}, {"chip", "h100,l4"}});
  ASSERT_EQ(answer.at("plans").items().size(), 1);
  const Value& plan = answer.at("plans").items()[0];
  EXPECT_GT(figure(plan, "samples_per_s"), 1000);
  EXPECT_LE(figure(plan, "latency_ms_high"), 200);
  EXPECT_NEAR(figure(plan, "usd_per_thousand_inferences"),
              figure(plan, "chips") * figure(plan, "usd_per_chip_hour") / 3600, 1e-9);
  EXPECT_EQ(answer.at("rejected").items()[0].at("chip").text(), "l4");
}

// A replica that starts a call of one second whenever it is free and a sample waits.
double simulated_latency(Count batch, double rate, double percentile) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  std::exponential_distribution<double> gap(rate);
  std::vector<double> latencies;
  double arrival = gap(random), free = 0;
  while (latencies.size() < 100'000) {
    const double start = std::max(free, arrival);
    free = start + 1;
    for (Count taken = 0; taken < batch && arrival <= start; ++taken, arrival += gap(random)) {
      latencies.push_back(free - arrival);
    }
  }
  const auto place = latencies.begin() + static_cast<Count>(percentile * 100'000);
  std::nth_element(latencies.begin(), place, latencies.end());
  return *place;
}

TEST(Replicas, QueueingAgreesWithASimulation) {
  for (const auto& [batch, load] :
       {std::pair<Count, double>{1, 0.05}, {1, 0.5}, {1, 0.8}, {8, 0.3}, {8, 0.85}, {64, 0.9}}) {
    const double rate = load * static_cast<double>(batch);
    EXPECT_NEAR(queued_latency(unit::second, batch, Hertz(rate), 0.9).value() /
                    simulated_latency(batch, rate, 0.9),
                1.05, 0.15)
        << batch << " at " << load;
  }
}

TEST(Profile, ADamagedProgramIsTimedOrRefusedWithItsLine) {
  const std::string text = read_text(transformer);
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 1000; ++trial) {
    std::string damaged = text;
    const std::size_t at = 100 + random() % (text.size() - 100);
    trial % 4 == 0 ? damaged.resize(at) : void(damaged[at] = text[random() % text.size()]);
    try {
      EXPECT_GT(profiled(read_program(damaged, "m.hlo"), target_of()).time.value, Seconds{});
    } catch (const UserError& error) {
      EXPECT_SAYS(std::string(error.what()), "line ");
    }
  }
}

}  // namespace
}  // namespace flopcast
