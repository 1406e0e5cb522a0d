// What JAX cannot judge, or only with many devices; tests/frameworks compares the rest with it.
#include <rapidcheck.h>

#include <cmath>
#include <numeric>

#include "flopcast/execute/vector_math.hpp"
#include "running.hpp"

namespace flopcast {
namespace {

Numbers first_result(const std::string& body, const std::vector<Tensor>& arguments = {}) {
  return numbers_of(run_module(module_of(body), arguments)[0]);
}

// On four devices, of which device d holds {10d, 10d + 1}.
Numbers on_four_devices(const std::string& root, const std::string& header = ", num_partitions=4") {
  const Module module = module_of("x = f32[2] parameter(0)\n" + root, header);
  return numbers_of(run_module(module, {tensor_of({4, 2}, {0, 1, 10, 11, 20, 21, 30, 31})})[0]);
}

TEST(Views, AnyChainOfViewsReshapesAsItsCopyDoes) {
  EXPECT_TRUE(rc::check([] {
    const auto dims = *rc::gen::container<Dims>(3, rc::gen::inRange<Count>(1, 7));
    Numbers values(dims[0] * dims[1] * dims[2]);
    std::iota(values.begin(), values.end(), 0);
    Tensor view = tensor_of(dims, values);
    const Count axis = *rc::gen::inRange<Count>(0, 3);
    if (*rc::gen::arbitrary<bool>()) view = reversed(view, axis);
    if (*rc::gen::arbitrary<bool>()) view = sliced(view, axis, 0, ceil_div(dims[axis], 2), 2);
    if (*rc::gen::arbitrary<bool>())
      view = transposed(view, {axis, (axis + 1) % 3, (axis + 2) % 3});
    Numbers wanted;
    for (Count i = 0; i < view.elements(); ++i) {
      const Dims index{i / view.dims[2] / view.dims[1], i / view.dims[2] % view.dims[1],
                       i % view.dims[2]};
      wanted.push_back(view.data<float>()[std::inner_product(index.begin(), index.end(),
                                                             view.strides.begin(), Count{0})]);
    }
    const Count rows = std::gcd(view.elements(), *rc::gen::inRange<Count>(1, 13));
    RC_ASSERT(numbers_of(reshaped(view, {rows, 1, view.elements() / rows})) == wanted);
  }));
}

TEST(VectorMath, IsWithinThreeUnitsInTheLastPlace) {
  const auto units = [](float got, double wanted) {
    return std::abs(got - wanted) / std::ldexp(1.0, std::max(std::ilogb(wanted), -126) - 23);
  };
  for (float size = 1e-30F; size < 88; size *= 1.001F) {
    for (const float x : {size, -size}) {
      ASSERT_LE(units(vector_math::exp(x), std::exp(double{x})), 3) << x;
      ASSERT_LE(units(vector_math::tanh(x), std::tanh(double{x})), 3) << x;
      ASSERT_LE(units(vector_math::erf(x), std::erf(double{x})), 3) << x;
    }
  }
  EXPECT_EQ(vector_math::exp(89.F), HUGE_VALF);
  EXPECT_EQ(vector_math::exp(-HUGE_VALF), 0);
  EXPECT_TRUE(std::isnan(vector_math::erf(NAN)));
}

TEST(Operations, TheLargestOfARowWithANanIsNan) {
  const Module module = read_program(R"(HloModule m
      larger { a = f32[] parameter(0)
               b = f32[] parameter(1)
               ROOT c = f32[] maximum(a, b) }
      ENTRY e { x = f32[300] parameter(0)
                lowest = f32[] constant(-inf)
                ROOT y = f32[] reduce(x, lowest), dimensions={0}, to_apply=larger })",
                                     "test.hlo");
  Numbers row(300, 1);
  row[7] = NAN;
  EXPECT_TRUE(std::isnan(numbers_of(run_module(module, {tensor_of({300}, row)})[0])[0]));
}

TEST(Operations, ABitcastFollowsTheLayouts) {
  EXPECT_EQ(first_result(R"(x = f32[2,3]{0,1} parameter(0)
                            ROOT y = f32[6]{0} bitcast(x))",
                         {tensor_of({2, 3}, {0, 1, 2, 3, 4, 5})}),
            (Numbers{0, 3, 1, 4, 2, 5}));
}

TEST(Operations, OrderingAndBookkeepingLeaveValuesAlone) {
  EXPECT_EQ(first_result(R"(x = f32[2] constant({4, 5})
                            t = token[] after-all()
                            a = f32[2] add-dependency(x, t)
                            b = f32[2] domain(a)
                            c = f32[2] copy(b)
                            n = s32[] constant(2)
                            ROOT d = f32[2] set-dimension-size(c, n), dimensions={0})"),
            (Numbers{4, 5}));
}

TEST(Operations, StochasticRoundingGoesUpWhenTheDrawIsBelowTheFraction) {
  EXPECT_EQ(first_result(R"(x = f32[4] constant({2.25, 2.25, -2.25, 300})
                            r = u32[4] constant({1073741823, 1073741824, 0, 0})
                            ROOT y = s8[4] stochastic-convert(x, r))"),
            (Numbers{3, 2, -3, 127}));
}

TEST(Operations, RandomNumbersHaveTheirDistribution) {
  const auto moments = [](const std::string& distribution) {
    double sum = 0, squares = 0;
    for (const double x : first_result(R"(a = f32[] constant(1)
                                          b = f32[] constant(3)
                                          ROOT r = f32[40000] rng(a, b), distribution=)" +
                                       distribution)) {
      sum += x / 40000;
      squares += x * x / 40000;
    }
    return std::pair(sum, squares - sum * sum);
  };
  EXPECT_NEAR(moments("rng_uniform").first, 2, 0.01);
  EXPECT_NEAR(moments("rng_uniform").second, 1.0 / 3, 0.01);
  EXPECT_NEAR(moments("rng_normal").first, 1, 0.05);
  EXPECT_NEAR(moments("rng_normal").second, 9, 0.2);
}

TEST(Collectives, EverySpellingOfTheGroupsMeansTheSame) {
  for (const char* groups : {"{{0,2},{1,3}}", "[2,2]<=[2,2]T(1,0)", "mesh['a'=2,'b'=2] {'a'}"}) {
    EXPECT_EQ(on_four_devices(fmt::format(
                  "ROOT y = f32[2] all-reduce(x), replica_groups={}, to_apply=add", groups)),
              (Numbers{20, 22, 40, 42, 20, 22, 40, 42}))
        << groups;
  }
}

TEST(Collectives, MoveValuesBetweenDevices) {
  const std::string pairs = ", replica_groups={{0,1},{3,2}}";
  EXPECT_EQ(on_four_devices("ROOT y = f32[4] all-gather(x), dimensions={0}" + pairs),
            (Numbers{0, 1, 10, 11, 0, 1, 10, 11, 30, 31, 20, 21, 30, 31, 20, 21}));
  EXPECT_EQ(
      on_four_devices("ROOT y = f32[1] reduce-scatter(x), dimensions={0}, to_apply=add" + pairs),
      (Numbers{10, 12, 52, 50}));
  EXPECT_EQ(on_four_devices("ROOT y = f32[2] all-to-all(x), dimensions={0}" + pairs),
            (Numbers{0, 10, 1, 11, 31, 21, 30, 20}));
  EXPECT_EQ(on_four_devices("ROOT y = f32[2] collective-broadcast(x)" + pairs),
            (Numbers{0, 1, 0, 1, 30, 31, 30, 31}));
  EXPECT_EQ(on_four_devices("ROOT y = f32[2] collective-permute(x), source_target_pairs={{1,0}}"),
            (Numbers{10, 11, 0, 0, 0, 0, 0, 0}));
  EXPECT_EQ(on_four_devices(R"(from = s32[2] constant({1, 0})
                               sizes = s32[2] constant({1, 0})
                               id = u32[] partition-id()
                               one = u32[] constant(1)
                               place = u32[] and(id, one)
                               to = u32[2] broadcast(place), dimensions={}
                               ROOT y = f32[2] ragged-all-to-all(x, x, from, sizes, to, sizes))" +
                            pairs),
            (Numbers{1, 11, 10, 11, 20, 21, 21, 31}));
  EXPECT_EQ(on_four_devices("ROOT y = u32[] replica-id()", ", replica_count=4"),
            (Numbers{0, 1, 2, 3}));
}

TEST(Operations, WhatCannotBeRunIsRefusedByItsLine) {
  const std::string start = "x = f32[2] constant({1, 2})\n i = s32[2] constant({0, 1})\n ROOT y = ";
  EXPECT_REFUSED(first_result(start + R"(f32[2] custom-call(x), custom_call_target="my_kernel")"),
                 "line 7: 'y' cannot be run: it calls 'my_kernel'");
  EXPECT_REFUSED(first_result(start + "f32[2] add(x, i)"), "do not agree");
  EXPECT_REFUSED(first_result(start + "s32[2] tanh(i)"), "tanh does not take s32");
  EXPECT_REFUSED(
      first_result(start + "f32[2,3] gather(x, i), offset_dims={1}, start_index_map={0}, "
                           "index_vector_dim=1, slice_sizes={3}"),
      "window is too large");
  EXPECT_REFUSED(first_result("ROOT w = f32[99] constant({...})"), "left out");
  EXPECT_REFUSED(first_result("ROOT w = f32[1000000,10000000] iota(), iota_dimension=0"),
                 "of memory");
}

}  // namespace
}  // namespace flopcast
