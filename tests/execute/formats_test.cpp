#include <cmath>
#include <random>

#include "flopcast/execute/arguments.hpp"
#include "flopcast/execute/format_study.hpp"
#include "flopcast/systolic/registers.hpp"
#include "running.hpp"

namespace flopcast {
namespace {

Tensor random_tensor(const Dims& dims, int seed) {
  std::mt19937 random(seed);
  Numbers values(Tensor{.dims = dims}.elements());
  for (double& value : values) value = std::normal_distribution<double>()(random);
  return tensor_of(dims, values);
}

Module matmul(Count m, Count n, Count k, const std::string& attributes = "") {
  return module_of(fmt::format(R"(a = f32[{0},{2}] parameter(0)
      b = f32[{2},{1}] parameter(1)
      ROOT c = f32[{0},{1}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}{3})",
                               m, n, k, attributes));
}

// Each format is forecast to take as many seconds as it has bits.
FormatStudy study(const Module& module, const std::vector<Tensor>& arguments, const Target& target,
                  const std::vector<std::string>& precisions, double tolerance = usual_tolerance) {
  FormatRequest request{
      .program = module, .target = target, .tolerance = tolerance, .price = DollarRate(2)};
  for (const std::string& name : precisions)
    request.arithmetics.push_back(find_arithmetic(name, {*target.chip, *target.stack}));
  request.forecast = [](const Target& format) {
    return Ranged<Seconds>{Seconds(bits(format.precision.value_or(Format::fp32)))};
  };
  return study_formats(request, arguments);
}

// The bits of a product that are right.
double matmul_bits(const Target& target, const std::string& precision,
                   const std::string& attributes = "") {
  const std::vector<Tensor> operands{random_tensor({32, 64}, 1), random_tensor({64, 32}, 2)};
  return -std::log2(study(matmul(32, 32, 64, attributes), operands, target, {precision})
                        .trials[0]
                        .accuracy->error);
}

TEST(Arithmetic, ATpusMatmulEqualsTheRegisterLevelArrayBitForBit) {
  for (const char* chip : {"v5e", "v6e"}) {
    const GemmShape shape{.m = 37, .n = 150, .k = 600};
    const std::vector<Tensor> operands{random_tensor({shape.m, shape.k}, 1),
                                       random_tensor({shape.k, shape.n}, 2)};
    const auto in_bf16 = [&](std::size_t i) {
      const Numbers values = numbers_of(converted(operands[i], ElementType::bf16));
      return std::vector<float>(values.begin(), values.end());
    };
    const Count side = target_of(chip).chip->array_size;
    const auto array = run_registers<float>({side, side, Dataflow::weight_stationary, true}, shape,
                                            in_bf16(0), in_bf16(1));
    const Tensor got = run_module(matmul(shape.m, shape.n, shape.k), operands, target_of(chip))[0];
    EXPECT_EQ(numbers_of(got), Numbers(array.product.begin(), array.product.end())) << chip;
  }
}

// Rounding both operands to p bits leaves about p + 0.75 bits of the product.
TEST(Arithmetic, AnFp32MatmulGetsEachChipsOwnPrecision) {
  const Target tpu = target_of("v5p"), gpu = target_of("h100");
  EXPECT_NEAR(matmul_bits(tpu, "default"), 8.75, 0.2);
  EXPECT_NEAR(matmul_bits(tpu, "default", ", operand_precision={high,high}"), 17.7, 0.5);
  EXPECT_GT(matmul_bits(tpu, "default", ", operand_precision={highest,highest}"), 22);
  EXPECT_EQ(matmul_bits(tpu, "bf16x3"),
            matmul_bits(tpu, "default", ", algorithm=dot_bf16_bf16_f32_x3"));
  EXPECT_NEAR(matmul_bits(gpu, "default"), 11.75, 0.2);
  EXPECT_GT(matmul_bits(gpu, "default", ", operand_precision={highest,highest}"), 22);
  EXPECT_GT(matmul_bits(target_of("h100", "torch-eager"), "default"), 22);
  EXPECT_GT(matmul_bits(target_of("v100"), "default"), 22);
  EXPECT_GT(matmul_bits(target_of("xeon-8480"), "default"), 22);
  EXPECT_LT(matmul_bits(tpu, "fp16"), 9);
  EXPECT_GT(matmul_bits(gpu, "fp16"), 11);
}

TEST(Arithmetic, FinerScalesSurviveAnOutlier) {
  const std::vector<Tensor> operands{random_tensor({16, 256}, 1), random_tensor({256, 16}, 2)};
  *operands[0].data<float>() = 300;
  const auto trials =
      study(matmul(16, 16, 256), operands, target_of("h100"), {"int8:tensor", "int8", "int8:block"})
          .trials;
  EXPECT_GT(trials[0].accuracy->error, 2 * trials[1].accuracy->error);
  EXPECT_GT(trials[1].accuracy->error, 2 * trials[2].accuracy->error);
  EXPECT_GT(trials[0].accuracy->underflows, 2000);
}

TEST(FormatStudy, CountsOverflowAndUnderflowAndNamesTheOperation) {
  const Module module = module_of(R"(x = f32[4] parameter(0)
      ROOT y = f32[4] exponential(x), metadata={op_name="logits/exp"})");
  const auto trials =
      study(module, {tensor_of({4}, {1, 12, 13, -20})}, target_of("h100"), {"fp16", "bf16"}).trials;
  const Accuracy& half = *trials[0].accuracy;
  EXPECT_EQ(half.overflows, 2);
  EXPECT_EQ(half.underflows, 1);
  EXPECT_EQ(half.not_finite, 2);
  EXPECT_TRUE(std::isinf(half.error));
  EXPECT_EQ(half.operations[0].name, "logits/exp");
  EXPECT_EQ(trials[1].accuracy->overflows + trials[1].accuracy->underflows, 0);
}

TEST(FormatStudy, AMasksLowestNumberIsNoOverflow) {
  const Module module = module_of("x = f32[2] parameter(0)\n ROOT y = f32[2] negate(x)");
  const FormatStudy result =
      study(module, {tensor_of({2}, {3.4e38, 1})}, target_of("h100"), {"fp16"});
  EXPECT_EQ(numbers_of(result.results[0]), (Numbers{-65504, -1}));
  EXPECT_EQ(result.trials[0].accuracy->overflows, 0);
  EXPECT_EQ(result.trials[0].accuracy->error, 0);
}

TEST(FormatStudy, FindsTheCancellationThatMagnifiesError) {
  const Module module = module_of(R"(x = f32[8,8] parameter(0)
      big = f32[] constant(100)
      shift = f32[8,8] broadcast(big), dimensions={}
      lifted = f32[8,8] add(x, shift)
      stored = f32[8,8] reverse(lifted), dimensions={0}, metadata={op_name="store"}
      ROOT y = f32[8,8] subtract(stored, shift), metadata={op_name="centre"})");
  const Target target = target_of("h100", "torch-eager");
  FormatRequest request{
      module, target, {find_arithmetic("bf16", {*target.chip, find_compiler_stack("xla")})}};
  request.forecast = [](const Target&) { return Ranged<Seconds>{}; };
  const OperationError worst =
      study_formats(request, {random_tensor({8, 8}, 1)}).trials[0].accuracy->operations[0];
  EXPECT_EQ(worst.name, "centre");
  EXPECT_GT(worst.error_after, 50 * worst.error_before);
}

TEST(FormatStudy, RecommendsTheCheapestThatIsAccurateEnough) {
  const std::vector<Tensor> operands{random_tensor({32, 64}, 1), random_tensor({64, 32}, 2)};
  const auto within = [&](double tolerance) {
    return study(matmul(32, 32, 64), operands, target_of("h100"), {"fp32", "bf16", "fp16", "fp8"},
                 tolerance);
  };
  EXPECT_EQ(within(0.1).recommended, 3);
  EXPECT_EQ(within(0.01).recommended, 2);  // As fast as bf16, and closer.
  EXPECT_EQ(within(1e-5).recommended, 0);
  EXPECT_FALSE(within(1e-9).recommended);
  EXPECT_EQ(within(0.1).trials[3].cost, Dollars(16));
}

TEST(Arithmetic, RefusesWhatIsNoFormat) {
  const Target gpu = target_of("h100");
  const Platform platform{*gpu.chip, *gpu.stack};
  EXPECT_EQ(find_arithmetic("FP8-E5M2:Channel", platform).name, "e5m2:channel");
  EXPECT_REFUSED(find_arithmetic("fp7", platform), "Choose from default");
  EXPECT_REFUSED(find_arithmetic("bf16:block", platform), "has no scales");
  EXPECT_REFUSED(find_arithmetic("int8:row", platform), "scaling");
}

std::string saved(const std::string& name, const std::vector<NamedArray>& arrays) {
  const std::string path = scratch_file(name, "");
  write_arrays(path, arrays);
  return path;
}

const Module& three_parameters() {
  static const Module module = module_of(R"(ids = s8[2] parameter(0)
      w = bf16[2] parameter(1), metadata={op_name="transformer.wte.weight"}
      x.1 = f32[] parameter(2)
      ROOT t = (s8[2], bf16[2], f32[]) tuple(ids, w, x.1))");
  return module;
}

TEST(Arguments, GoByNameAndThenByPosition) {
  const BoundArguments bound = bind_arguments(
      three_parameters(),
      {saved("a.npz",
             {{"arr_1", tensor_of({}, {7})}, {"arr_0", tensor_of({2}, {-3, 4}, ElementType::s64)}}),
       saved("b.safetensors",
             {{"wte.weight", tensor_of({2}, {0.5, 257})}, {"spare", tensor_of({}, {0})}})},
      false);
  EXPECT_EQ(numbers_of(bound.values[0]), (Numbers{-3, 4}));
  EXPECT_EQ(numbers_of(bound.values[1]), (Numbers{0.5, 256}));
  EXPECT_EQ(numbers_of(bound.values[2]), Numbers{7});
  EXPECT_EQ(bound.warnings, std::vector<std::string>{"no parameter has the name of spare"});
}

TEST(Arguments, ThatDoNotFitAreRefused) {
  const auto bind = [](const std::vector<NamedArray>& arrays, bool fill = true) {
    return bind_arguments(three_parameters(), {saved("in.npz", arrays)}, fill);
  };
  EXPECT_REFUSED(bind({{"x", tensor_of({}, {1})}}, false),
                 "no values were given for ids (s8[2]), transformer");
  EXPECT_REFUSED(bind({{"ids", tensor_of({1}, {1})}}), "has another shape");
  EXPECT_REFUSED(bind({{"ids", tensor_of({2}, {1, 200}, ElementType::s32)}}),
                 "cannot hold its values");
  EXPECT_REFUSED(bind({{"ids", tensor_of({2}, {1, 0.5})}}), "cannot hold its values");
  EXPECT_REFUSED(bind({{"arr_1", tensor_of({}, {1})}}), "but no arr_0");
  EXPECT_EQ(bind({}).random, 3);
}

TEST(ArrayFiles, ADamagedOneIsRefused) {
  for (const char* name : {"whole.npz", "whole.safetensors"}) {
    const std::string bytes = read_bytes(saved(name, {{"x", tensor_of({3}, {1, 2, 3})}}));
    for (std::size_t size = 0; size < bytes.size(); ++size) {
      EXPECT_THROW(list_arrays(scratch_file("cut", bytes.substr(0, size))), UserError) << size;
    }
  }
  std::string bytes = read_bytes(saved("whole.npz", {{"x", tensor_of({}, {1})}}));
  bytes[bytes.find("\x80\x3f")] ^= 1;
  EXPECT_REFUSED(list_arrays(scratch_file("changed.npz", bytes))[0].read(ElementType::f32),
                 "damaged");
}

}  // namespace
}  // namespace flopcast
