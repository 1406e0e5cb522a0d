#include "flopcast/commands/command.hpp"
#include "flopcast/execute/array_file.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Document run(std::initializer_list<std::pair<std::string, std::string>> options) {
  Arguments arguments;
  arguments.add("program", "examples/run/classifier.hlo");
  for (const auto& [name, value] : options) arguments.add(name, value);
  return run_command("run", arguments);
}

TEST(RunCommand, SetsErrorBesideTimeAndCost) {
  const Value result =
      run({{"chip", "v5e"}, {"random-inputs", "yes"}, {"precision", "fp32,bf16,int8"}}).data;
  const std::vector<Value>& formats = result.at("formats").items();
  for (std::size_t i = 1; i < 3; ++i) {
    EXPECT_GT(formats[i].at("error").number(), formats[i - 1].at("error").number());
    EXPECT_LT(formats[i].at("time_s").number(), formats[i - 1].at("time_s").number());
    EXPECT_LT(formats[i].at("usd_per_million_runs").number(),
              formats[i - 1].at("usd_per_million_runs").number());
  }
  EXPECT_EQ(result.at("recommended").text(), "bf16");
}

TEST(RunCommand, AToleranceThatNothingMeetsIsAFailedCheck) {
  const Document document = run(
      {{"chip", "h100"}, {"random-inputs", "yes"}, {"precision", "fp8"}, {"tolerance", "0.1%"}});
  EXPECT_TRUE(document.failed_check);
  EXPECT_TRUE(document.data.at("recommended").is_null());
}

TEST(RunCommand, WritesItsResults) {
  const std::string path = scratch_file("results.npz", "");
  run({{"chip", "cpu"}, {"random-inputs", "yes"}, {"no-compare", "yes"}, {"outputs", path}});
  const std::vector<StoredArray> arrays = list_arrays(path);
  ASSERT_EQ(arrays.size(), 1);
  EXPECT_EQ(arrays[0].name, "arr_0");
  EXPECT_EQ(arrays[0].dims, (Dims{512, 100}));
}

TEST(RunCommand, RefusesBeforeItComputes) {
  EXPECT_REFUSED(run({{"chip", "v5e"}}), "no values were given for x (f32[512,512])");
  EXPECT_REFUSED(run({{"chip", "v5e"}, {"outputs", "out.csv"}}), ".npz or .safetensors");
  EXPECT_REFUSED(run({{"chip", "v5e"}, {"tolerance", "5"}}), "write 1% or 0.01");
  EXPECT_REFUSED(run({{"chip", "v5e"}, {"inputs", "README.md"}}), "numpy.savez");
}

}  // namespace
}  // namespace flopcast
