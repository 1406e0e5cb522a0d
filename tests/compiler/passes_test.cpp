#include <algorithm>
#include <random>

#include "flopcast/compiler/layout.hpp"
#include "flopcast/compiler/rewrite.hpp"
#include "flopcast/core/table.hpp"
#include "support/programs.hpp"

namespace flopcast {
namespace {

constexpr Count MiB = 1 << 20;
using Kinds = std::vector<StepKind>;

Count count_of(const Module& module, Opcode opcode) {
  return std::ranges::count(module.main().instructions, opcode, &Instruction::opcode);
}

Module tidied(const Module& program) { return compile(program, target_of()).module; }

std::vector<Step> kernels_of(const Module& program, const Target& target = target_of()) {
  std::vector<Step> steps = compile(program, target).steps.back();
  std::erase_if(steps, [](const Step& step) { return step.launches.empty(); });
  return steps;
}

Kinds kinds_of(const Module& program, const Target& target = target_of()) {
  Kinds kinds;
  for (const Step& step : kernels_of(program, target)) kinds.push_back(step.kind);
  return kinds;
}

Count traffic_of(const Module& program, const Target& target = target_of()) {
  Count bytes = 0;
  for (const Step& step : kernels_of(program, target)) {
    for (const Launch& launch : step.launches) {
      bytes += work(launch.kernel).bytes_read + work(launch.kernel).bytes_written;
    }
  }
  return bytes;
}

Count flops_of(const Module& program) { return compile(program, target_of()).matmul_flops; }

TEST(Inlining, ExpandsCallsAndRefusesAnExplosion) {
  const auto doubling = [](int levels) {
    std::string text = "f0 {\nx = f32[4] parameter(0)\ny = f32[4] tanh(x)\n}\n";
    for (int i = 1; i <= levels; ++i) {
      text += fmt::format(
          "f{0} {{\nx = f32[4] parameter(0)\ny = f32[4] call(x), to_apply=f{1}\n"
          "z = f32[4] call(y), to_apply=f{1}\n}}\n",
          i, i - 1);
    }
    return program_of(
        fmt::format("x = f32[4] parameter(0)\ny = f32[4] call(x), to_apply=f{}", levels), text);
  };
  const Module flat = inline_calls(doubling(3));
  EXPECT_EQ(flat.computations.size(), 1);
  EXPECT_EQ(count_of(flat, Opcode::tanh), 8);
  EXPECT_REFUSED(inline_calls(doubling(50)), "once its calls are expanded");
}

TEST(Simplifying, SkipsWhatChangesNothingAndKeepsWhatRounds) {
  const Module module = tidied(program_of(R"(x = f32[4,4] parameter(0)
    flat = f32[16] reshape(x)
    back = f32[4,4] reshape(flat)
    noted = f32[4,4] custom-call(back), custom_call_target="Sharding"
    t = (f32[4,4]) tuple(noted)
    part = f32[4,4] get-tuple-element(t), index=0
    turned = f32[4,4] transpose(part), dimensions={1,0}
    narrow = bf16[4,4] convert(turned)
    wide = f32[4,4] convert(narrow))"));
  EXPECT_EQ(module.main().size(), 4);
  EXPECT_EQ(count_of(module, Opcode::convert), 2);
}

TEST(Simplifying, RemovesDeadAndRepeatedWorkButNotRecomputationOrRandomness) {
  const Module module = tidied(program_of(R"(x = f32[4] parameter(0)
    dead = f32[4] sine(x)
    a = f32[4] tanh(x)
    b = f32[4] tanh(x)
    kept = f32[4] opt-barrier(x)
    c = f32[4] tanh(kept)
    r = f32[4] rng(), distribution=rng_normal
    s = f32[4] rng(), distribution=rng_normal
    t = (f32[4], f32[4], f32[4], f32[4], f32[4]) tuple(a, b, c, r, s))"));
  EXPECT_EQ(count_of(module, Opcode::sine), 0);
  EXPECT_EQ(count_of(module, Opcode::tanh), 2);
  EXPECT_EQ(count_of(module, Opcode::rng), 2);
}

TEST(Loops, CountEveryTrip) {
  EXPECT_EQ(flops_of(counted_loop("constant(0)", 1, "LT")), 307'200);
  EXPECT_EQ(flops_of(counted_loop("constant(0)", 1, "LE")), 25 * 12'800);
  EXPECT_EQ(flops_of(counted_loop("constant(3)", 5, "LT")), 5 * 12'800);
  EXPECT_EQ(flops_of(counted_loop("constant(30)", -2, "GT")), 3 * 12'800);
  EXPECT_EQ(flops_of(counted_loop("constant(0)", 4, "NE")), 6 * 12'800);
  EXPECT_EQ(flops_of(counted_loop("constant(99)", 1, "LT")), 0);
  for (const Module& open :
       {counted_loop("parameter(3)", 1, "LT"), counted_loop("constant(0)", -1, "LT")}) {
    EXPECT_FALSE(compile(open, target_of()).steps.back().back().trips);
  }
}

TEST(Loops, MakeTheMasksThatTheyWouldOnlyCarry) {
  const std::string state = "(s32[], f32[512,512], f32[512,512])";
  const Module program = program_of(fmt::format(R"(x = f32[512,512] parameter(0)
      zero = s32[] constant(0)
      mask = f32[512,512] iota(), iota_dimension=0
      t = {0} tuple(zero, x, mask)
      w = {0} while(t), condition=test, body=body
      y = f32[512,512] get-tuple-element(w), index=1)",
                                                state),
                                    fmt::format(R"(test {{ s = {0} parameter(0)
      c = pred[] constant(false)
    }}
    body {{ s = {0} parameter(0)
      i = s32[] get-tuple-element(s), index=0
      x = f32[512,512] get-tuple-element(s), index=1
      mask = f32[512,512] get-tuple-element(s), index=2
      y = f32[512,512] multiply(x, mask)
      t = {0} tuple(i, y, mask)
    }})",
                                                state));
  const CompiledProgram compiled = compile(program, target_of());
  EXPECT_EQ(compiled.memory.peak, 2 * MiB);
  EXPECT_NE(to_hlo(read_program(to_hlo(compiled.module), "again.hlo")).find("iota"),
            std::string::npos);
}

TEST(Counting, LibraryCallsAreWork) {
  EXPECT_EQ(flops_of(program_of(R"(a = f32[2,73] parameter(0)
    b = f32[73,256] parameter(1)
    c = (f32[2,256], s8[99]) custom-call(a, b), custom_call_target="__cublas$gemm", backend_config={"gemm_backend_config":{"dot_dimension_numbers":{"lhs_contracting_dimensions":["1"],"rhs_contracting_dimensions":["0"],"lhs_batch_dimensions":[]}}})")),
            74'752);
  EXPECT_EQ(flops_of(program_of(R"(a = bf16[8] parameter(0)
    c = bf16[8] custom-call(a), custom_call_target="tpu_custom_call", backend_config="{\22cost_estimate\22: {\22flops\22: 5000000001, \22bytes_accessed\22: 9000000}}")")),
            5'000'000'001);
}

TEST(Counting, TapsOfPurePaddingAreNotWork) {
  const auto convolution = [](const std::string& input, const std::string& kernel,
                              const std::string& output, const std::string& window) {
    return flops_of(program_of(
        fmt::format("x = bf16[{}] parameter(0)\nw = bf16[{}] parameter(1)\n"
                    "y = bf16[{}] convolution(x, w), window={{{}}}, dim_labels=b0f_0io->b0f",
                    input, kernel, output, window)));
  };
  EXPECT_EQ(convolution("2,10,4", "3,4,8", "2,10,8", "size=3 pad=1_1"), 2 * 2 * 10 * 3 * 4 * 8);
  EXPECT_EQ(convolution("2,1,4", "128,4,8", "2,128,8", "size=128 pad=127_127 rhs_reversal=1"),
            2 * 2 * 128 * 4 * 8);
  EXPECT_EQ(convolution("2,8,4", "8,4,16", "2,8,16", "size=8 stride=7 lhs_dilate=8"),
            2 * 8 * 2 * 4 * 16);
}

TEST(Counting, EverySampleHasItsExpectedFlops) {
  SKIP_WITHOUT_SHARED();
  for (const Row& row : read_table(shared_path("samples/hlo/expected.csv"), {{"file"}}).rows) {
    const Module program =
        read_program_file(shared_path("samples/hlo/") + std::string(row.text("file")));
    const CompiledProgram compiled = compile(program, target_of());
    EXPECT_EQ(compiled.matmul_flops, row.required_count("dot_conv_flops")) << program.origin;
    for (const auto& steps : compiled.steps) {
      EXPECT_EQ(std::ranges::count(steps, StepKind::unknown, &Step::kind), 0) << program.origin;
    }
  }
}

const std::string matmul_and_relu = R"(x = bf16[1024,1024] parameter(0)
  w = bf16[1024,1024] parameter(1)
  y = bf16[1024,1024] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  zero = bf16[] constant(0)
  zeros = bf16[1024,1024] broadcast(zero), dimensions={}
  relu = bf16[1024,1024] maximum(y, zeros))";

TEST(Fusion, ReluOnAMatmulSavesFourMebibytes) {
  const Module program = program_of(matmul_and_relu);
  EXPECT_EQ(traffic_of(program), 6 * MiB);
  EXPECT_EQ(traffic_of(program, target_of("h100-sxm", "torch-eager")), 10 * MiB);
}

// Subtracts each row's mean, and divides by the sum of its squares.
std::string norm_of(Count rows, Count width, const std::string& metadata = "") {
  return fmt::format(R"(x = f32[{0},{1}] parameter(0)
    zero = f32[] constant(0)
    mean = f32[{0}] reduce(x, zero), dimensions={{1}}, to_apply=sum{2}
    means = f32[{0},{1}] broadcast(mean), dimensions={{0}}{2}
    centred = f32[{0},{1}] subtract(x, means){2}
    squares = f32[{0},{1}] multiply(centred, centred){2}
    spread = f32[{0}] reduce(squares, zero), dimensions={{1}}, to_apply=sum{2}
    spreads = f32[{0},{1}] broadcast(spread), dimensions={{0}}{2}
    y = f32[{0},{1}] divide(centred, spreads){2})",
                     rows, width, metadata);
}

TEST(Fusion, ANormIsOnePassUnlessItsRowsAreTooLongToKeep) {
  EXPECT_EQ(kinds_of(program_of(norm_of(1024, 1024))), Kinds{StepKind::norm});
  EXPECT_EQ(traffic_of(program_of(norm_of(1024, 1024))), 8 * MiB);
  EXPECT_EQ(kinds_of(program_of(norm_of(1, MiB))),
            (Kinds{StepKind::reduction, StepKind::elementwise}));
  EXPECT_EQ(traffic_of(program_of(norm_of(1, MiB))) / MiB, 12);
}

TEST(Fusion, EagerLaunchesOneKernelAnOperator) {
  const Target eager = target_of("h100-sxm", "torch-eager");
  EXPECT_EQ(kinds_of(program_of(norm_of(64, 64)), eager).size(), 5);
  const std::string named = R"(, metadata={op_type="aten.native_layer_norm" op_name="norm"})";
  EXPECT_EQ(kinds_of(program_of(norm_of(64, 64, named)), eager), Kinds{StepKind::norm});
}

TEST(Fusion, AnUpdateAndALookUpTouchOnlyTheirRows) {
  EXPECT_EQ(traffic_of(program_of(R"(cache = f32[4096,256] parameter(0)
    row = f32[1,256] parameter(1)
    i = s32[] constant(0)
    new = f32[4096,256] dynamic-update-slice(cache, row, i, i))",
                                  "", ", input_output_alias={ {}: (0, {}, may-alias) }")),
            2048);
  EXPECT_EQ(traffic_of(program_of(R"(table = f32[1000000,64] parameter(0)
    ids = s32[8,1] parameter(1)
    rows = f32[8,64] gather(table, ids), offset_dims={1}, collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,64})")),
            2 * 8 * 256);
}

TEST(Fusion, AnEmbeddingBagIsOneKernelOnAGpu) {
  const Module program = program_of(R"(table = f32[1000000,64] parameter(0)
    ids = s32[8,1] parameter(1)
    rows = f32[8,64] gather(table, ids), offset_dims={1}, slice_sizes={1,64}
    zero = f32[] constant(0)
    bag = f32[64] reduce(rows, zero), dimensions={0}, to_apply=sum)");
  EXPECT_EQ(traffic_of(program), 8 * 256 + 8 * 4 + 256);
  EXPECT_EQ(kinds_of(program, target_of("v5e")), (Kinds{StepKind::library, StepKind::reduction}));
}

TEST(Fusion, AnEngineMergesTheMatmulsOfOneInput) {
  const Module program = program_of(
      "x = f16[64,64] parameter(0)\na = f16[64,64] parameter(1)\nb = f16[64,64] parameter(2)\n"
      "q = f16[64,64] dot(x, a)" +
      plain_dot + "\nk = f16[64,64] dot(x, b)" + plain_dot +
      "\nt = (f16[64,64], f16[64,64]) tuple(q, k)");
  const std::vector<Step> merged = kernels_of(program, target_of("h100-sxm", "tensorrt"));
  ASSERT_EQ(merged.size(), 1);
  EXPECT_EQ(std::get<Matmul>(merged[0].launches[0].kernel).n, 128);
}

const std::string attention = R"(q = f32[512,64] parameter(0)
  k = f32[256,64] parameter(1)
  v = f32[256,32] parameter(2)
  scores = f32[512,256] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={1}
  powers = f32[512,256] exponential(scores)
  zero = f32[] constant(0)
  total = f32[512] reduce(powers, zero), dimensions={1}, to_apply=sum
  totals = f32[512,256] broadcast(total), dimensions={0}
  shares = f32[512,256] divide(powers, totals)
  out = f32[512,32] dot(shares, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
)";

TEST(Attention, IsRecognisedWithItsSizes) {
  const std::vector<Step> steps = kernels_of(program_of(attention), target_of("v5e"));
  ASSERT_EQ(steps.size(), 1);
  const auto& kernel = std::get<Attention>(steps[0].launches[0].kernel);
  EXPECT_EQ(std::tuple(kernel.q_len, kernel.kv_len, kernel.qk_dim, kernel.v_dim, kernel.causal),
            std::tuple(512, 256, 64, 32, false));
}

TEST(Attention, IsNotFusedWhereItsScoresAreNeededOrTheStackCannot) {
  const Module returned =
      program_of(attention + "t = (f32[512,32], f32[512,256]) tuple(out, shares)");
  EXPECT_EQ(kinds_of(returned, target_of("v5e")),
            (Kinds{StepKind::matmul, StepKind::norm, StepKind::matmul}));
  EXPECT_TRUE(
      kernels_of(program_of(attention), target_of("h100-sxm", "torch-eager"))[0].stores_scores);
}

TEST(Attention, ItsBackwardPassIsOneKernelAndKeepsNoScores) {
  const Module program = program_of(attention + R"(given = f32[512,32] parameter(3)
    dv = f32[256,32] dot(shares, given), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    dp = f32[512,256] dot(given, v), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    ds = f32[512,256] multiply(dp, shares)
    dq = f32[512,64] dot(ds, k), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    dk = f32[256,64] dot(ds, q), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    t = (f32[512,32], f32[256,32], f32[512,64], f32[256,64]) tuple(out, dv, dq, dk))");
  const Target target = target_of("h100-sxm", "xla", Format::bf16);
  EXPECT_EQ(kinds_of(program, target), (Kinds{StepKind::attention, StepKind::attention}));
  const MemoryPlan memory = compile(program, target).memory;
  EXPECT_EQ(memory.peak, 2 * memory.arguments);
}

TEST(Attention, JaxsRecomputedLayersAreFusedAndCausalInBothPasses) {
  SKIP_WITHOUT_SHARED();
  const Module program =
      read_program_file(shared_path("samples/hlo/transformer_train_remat.lowered.hlo"));
  std::vector<bool> backward;
  for (const auto& steps : compile(program, target_of()).steps) {
    for (const Step& step : steps) {
      if (step.kind != StepKind::attention) continue;
      const auto& kernel = std::get<Attention>(step.launches[0].kernel);
      EXPECT_EQ(std::tuple(kernel.causal, kernel.q_len, kernel.batch * kernel.heads),
                std::tuple(true, 1024, 8 * 16));
      backward.push_back(kernel.backward);
    }
  }
  EXPECT_EQ(backward, (std::vector{false, false, true}));
}

TEST(Layout, CountsTheTilesAndArraysThatATpuPadsTo) {
  const Chip& tpu = builtin_catalog().chip("v5e");
  EXPECT_EQ(stored_bytes({ElementType::f32, {130, 130}}, tpu), 256 * 136 * 4);
  EXPECT_EQ(stored_bytes({ElementType::f32, {128, 3, 8}}, tpu), 128 * 3 * 8 * 4);
  EXPECT_EQ(stored_bytes({ElementType::f32, {130, 130}}, builtin_catalog().chip("h100")),
            130 * 130 * 4);
  EXPECT_DOUBLE_EQ(arrange({{1, 64, 64, 128}, 2 * 64 * 64 * 128}, tpu, true).fill, 0.5);
  EXPECT_DOUBLE_EQ(arrange({{1, 1024, 64, 128}, 2 * 1024 * 64 * 128}, tpu, true).fill, 1);
}

TEST(Layout, EagerTransposesAroundAConvolutionUnlessChannelsComeLast) {
  const Module program = program_of(R"(x = f16[8,64,32,32] parameter(0)
    w = f16[64,64,3,3] parameter(1)
    y = f16[8,64,32,32] convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01)");
  Target target = target_of("h100-sxm", "torch-eager");
  EXPECT_EQ(traffic_of(program, target), 3 * traffic_of(program));
  target.channels_last = true;
  EXPECT_EQ(traffic_of(program, target), traffic_of(program));
}

TEST(Precision, MultipliesAsTheChipTheStackAndTheUserSay) {
  const auto used = [](const Target& target, const std::string& asked = "") {
    const Module program =
        program_of("x = f32[64,64] parameter(0)\ny = f32[64,64] dot(x, x)" + plain_dot + asked);
    return std::get<Matmul>(kernels_of(program, target).back().launches[0].kernel).activations;
  };
  EXPECT_EQ(used(target_of("v5e")), Format::bf16);
  EXPECT_EQ(used(target_of("v5e"), ", operand_precision={highest,highest}"), Format::fp32);
  EXPECT_EQ(used(target_of("h100")), Format::tf32);
  EXPECT_EQ(used(target_of("h100", "torch-eager")), Format::fp32);
  EXPECT_EQ(used(target_of("h100", "torch-eager", Format::fp16)), Format::fp16);
  EXPECT_EQ(used(target_of("h100", "xla", Format::fp8)), Format::fp8);
  EXPECT_EQ(used(target_of("a100-sxm-80gb", "xla", Format::fp8)), Format::bf16);
}

TEST(Precision, TrainingKeepsItsWeightsWideAndInferenceDoesNot) {
  const Target mixed = target_of("h100", "xla", Format::bf16);
  const Module step = read_program_file("examples/programs/autoencoder_step.hlo");
  EXPECT_EQ(compile(step, mixed).memory.arguments, compile(step, target_of()).memory.arguments);
  const Module forward = program_of(matmul_and_relu);
  EXPECT_EQ(compile(forward, target_of("h100", "xla", Format::fp32)).memory.arguments, 8 * MiB);
}

TEST(Schedule, StartsACollectiveBeforeTheMatmulThatCanHideIt) {
  const Module program = program_of(
      "x = f32[64,64] parameter(0)\nw = f32[8,64] parameter(1)\ny = f32[64,64] dot(x, x)" +
      plain_dot +
      "\nall = f32[64,64] all-gather(w), replica_groups=[1,8]<=[8], dimensions={0}\nz = f32[64,64] "
      "dot(y, all)" +
      plain_dot);
  EXPECT_EQ(kinds_of(program), (Kinds{StepKind::collective, StepKind::matmul, StepKind::matmul}));
  EXPECT_EQ(kinds_of(program, target_of("h100", "torch-eager"))[0], StepKind::matmul);
  EXPECT_EQ(std::get<Collective>(kernels_of(program)[0].launches[0].kernel).bytes, 64 * 64 * 4);
}

TEST(Schedule, ASumOfWhichEachDeviceKeepsItsSliceIsAReduceScatter) {
  const auto sent = [](int kept) {
    const Module program = program_of(fmt::format(R"(x = f32[64] parameter(0)
      i = s32[] parameter(1)
      all = f32[64] all-reduce(x), replica_groups=[1,8]<=[8], to_apply=sum
      mine = f32[{0}] dynamic-slice(all, i), dynamic_slice_sizes={{{0}}})",
                                                  kept));
    return std::get<Collective>(kernels_of(program)[0].launches[0].kernel).op;
  };
  EXPECT_EQ(sent(8), CollectiveOp::reduce_scatter);
  EXPECT_EQ(sent(16), CollectiveOp::all_reduce);
}

TEST(Memory, HoldsAValueOnlyUntilItsLastReader) {
  std::string chain = "x0 = f32[512,512] parameter(0)\n";
  for (int i = 1; i <= 6; ++i)
    chain += fmt::format("x{0} = f32[512,512] dot(x{1}, x{1}){2}\n", i, i - 1, plain_dot);
  EXPECT_EQ(compile(program_of(chain), target_of()).memory.peak, 3 * MiB);
  const std::string keeps = "t = (f32[512,512], f32[512,512], f32[512,512]) tuple(x1, x2, x6)";
  EXPECT_EQ(compile(program_of(chain + keeps), target_of()).memory.peak, 5 * MiB);
}

TEST(Memory, AResultTakesTheArgumentThatWasGivenUp) {
  const std::string update = "w = f32[512,512] parameter(0)\nnew = f32[512,512] negate(w)";
  EXPECT_EQ(compile(program_of(update), target_of()).memory.peak, 2 * MiB);
  EXPECT_EQ(compile(program_of(update, "", ", buffer_donor={ (0, {}) }"), target_of()).memory.peak,
            MiB);
}

std::string random_body(std::mt19937& random) {
  std::string text = "v0 = f32[16,16] parameter(0)\nzero = f32[] constant(0)\n";
  for (unsigned i = 1; i < 40; ++i) {
    const auto earlier = [&] { return i - 1 - random() % std::min(i, 6U); };
    const std::vector<std::string> forms{
        "{0} add(v{1}, v{2})",
        "{0} multiply(v{1}, v{2})",
        "{0} exponential(v{1})",
        "{0} transpose(v{1}), dimensions={{1,0}}",
        "{0} dot(v{1}, v{2}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}",
        "r{3} = f32[16] reduce(v{1}, zero), dimensions={{1}}, to_apply=sum\n{0} broadcast(r{3}), "
        "dimensions={{0}}"};
    const auto a = earlier(), b = earlier();
    text += fmt::format(fmt::runtime(forms[random() % forms.size()]),
                        fmt::format("v{} = f32[16,16]", i), a, b, i) +
            "\n";
  }
  return text + "t = (f32[16,16], f32[16,16], f32[16,16]) tuple(v20, v38, v39)";
}

TEST(Compiling, RunsEveryInstructionOnceAndAfterItsOperands) {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (int trial = 0; trial < 500; ++trial) {
    const std::string body = random_body(random);
    for (const CompilerStack& stack : compiler_stacks()) {
      const Target target = target_of(trial % 2 == 0 ? "v5e" : "h100", stack.name.c_str());
      const CompiledProgram compiled = compile(program_of(body), target);
      std::vector<int> runs(compiled.module.main().size());
      for (const Step& step : compiled.steps.back()) {
        for (const Id id : step.instructions) {
          for (const Id operand : compiled.module.main()[id].operands)
            ASSERT_EQ(runs[operand], 1) << body;
          ++runs[id];
        }
      }
      ASSERT_EQ(std::ranges::count(runs, 1), std::ssize(runs)) << body;
      ASSERT_GT(compiled.memory.peak, compiled.memory.arguments) << body;
    }
  }
}

}  // namespace
}  // namespace flopcast
