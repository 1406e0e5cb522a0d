#include <algorithm>

#include "flopcast/commands/command.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using Given = std::initializer_list<std::pair<const char*, std::string>>;

Document kernel(const char* kind, const char* size, Given given = {}) {
  Arguments arguments;
  arguments.add("kind", kind);
  arguments.add("size", size);
  for (const auto& [name, value] : given) arguments.add(name, value);
  return run_command("kernel", arguments);
}

Value on(const char* chip, const char* kind, const char* size) {
  return kernel(kind, size, {{"chip", chip}}).data.at("chips").items().at(0);
}

// The forecast of a kernel table's only row.
Value predicted(const std::string& table) {
  Arguments arguments;
  arguments.add("table", scratch_file("kernels.csv", table));
  const Document document = run_command("predict", arguments);
  return document.data.at(document.records).items().at(0);
}

TEST(KernelCommand, ListsTpusAndGpusFastestFirst) {
  const Value data = kernel("matmul", "4096x8192x1024").data;
  EXPECT_EQ(data.at("flops").number(), 2.0 * 4096 * 8192 * 1024);
  const auto& chips = data.at("chips").items();
  EXPECT_TRUE(std::ranges::is_sorted(chips, {}, [](auto& c) { return c.at("time_us").number(); }));
  for (const char* kind : {"tpu", "gpu"}) {
    EXPECT_TRUE(std::ranges::any_of(chips, [&](auto& c) { return c.at("kind").text() == kind; }));
  }
}

TEST(KernelCommand, AChipOfTwoDevicesUsesBoth) {
  EXPECT_GT(on("tpu7x", "matmul", "16384").at("tflops").number(), 2307 / 2);
}

TEST(KernelCommand, AnUnmeasuredChipHasAWiderRangeAndAnUnpricedOneNoPrice) {
  const auto spread = [](const Value& chip) {
    return chip.at("time_us_high").number() / chip.at("time_us").number();
  };
  EXPECT_GT(spread(on("h100-pcie", "matmul", "4096")), spread(on("h100-sxm", "matmul", "4096")));
  EXPECT_TRUE(on("tpu8t", "matmul", "4096").at("usd_per_million_calls").is_null());
}

TEST(KernelCommand, AnAllReduceIsLatencyBoundOnlyWhileSmall) {
  EXPECT_EQ(on("h100-sxm", "all-reduce", "8KiB").at("bound").text(), "latency");
  EXPECT_EQ(on("h100-sxm", "all-reduce", "1GiB").at("bound").text(), "network");
}

TEST(KernelCommand, AChipWithTooLittleMemoryIsLeftOut) {
  const Value data = kernel("matmul", "65536", {{"chip", "tpu-v5e,h100-sxm"}}).data;
  EXPECT_EQ(data.at("rejected").items().at(0).at("chip").text(), "tpu-v5e");
  EXPECT_TRUE(refuses<NoAnswer>([] { kernel("matmul", "1000000"); }, "of memory"));
}

TEST(KernelCommand, RefusesWhatItWouldOtherwiseIgnore) {
  EXPECT_REFUSED(kernel("matmull", "4096"), "matmul");
  EXPECT_REFUSED(kernel("matmul", "4096x4096"), "MxNxK");
  EXPECT_REFUSED(kernel("all-reduce", "1GiB", {{"chip", "v5p-8"}}), "has 4 chips");
  EXPECT_REFUSED(kernel("matmul", "4096", {{"heads", "8"}}), "--heads does not apply");
  EXPECT_REFUSED(kernel("all-gather", "1GiB", {{"precision", "fp8"}}), "does not apply");
  EXPECT_REFUSED(kernel("attention", "4096", {{"kv-heads", "5"}}), "must divide");
  EXPECT_REFUSED(kernel("attention", "128", {{"queries", "256"}}), "--no-mask");
}

TEST(KernelTables, APlainRowIsTheDevicesOwnTime) {
  EXPECT_NEAR(predicted("chip,dtype,m,n,k\nh100-sxm,bf16,512,4096,1024\n").at("time_us").number(),
              on("h100-sxm", "matmul", "512x4096x1024").at("time_us").number(), 0.01);
}

TEST(KernelTables, OperandsThatALoopReusesAreQuickerOnlyIfTheyFit) {
  const auto gain = [](const std::string& shape) {
    const std::string row = "chip,dtype,m,n,k,options\ntpu-v6e,bf16," + shape + ",";
    return predicted(row + "\n").at("time_us").number() /
           predicted(row + "warm\n").at("time_us").number();
  };
  EXPECT_GT(gain("8,4096,4096"), 1.05);
  EXPECT_DOUBLE_EQ(gain("8,16384,16384"), 1);
}

TEST(KernelTables, ASkewedRouterLoadsTheBusiestRankMore) {
  const auto time = [](const std::string& routing) {
    return predicted(
        "chip,dtype,tokens,hidden,expert_ffn,experts,top_k,ep,routing\n"
        "h100-sxm,bf16,16384,4096,2048,256,8,32," +
        routing + "\n");
  };
  EXPECT_GT(time("power-1.01").at("time_us").number(),
            1.5 * time("balanced").at("time_us").number());
  EXPECT_NE(time("random").at("error").text().find("power-X"), std::string::npos);
}

}  // namespace
}  // namespace flopcast
