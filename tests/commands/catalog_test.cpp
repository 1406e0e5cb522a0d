#include "flopcast/commands/command.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

Document run(const char* command,
             std::initializer_list<std::pair<const char*, std::string>> given) {
  Arguments arguments;
  for (const auto& [name, value] : given) arguments.add(name, value);
  return run_command(command, arguments);
}

TEST(ChipsCommand, ASliceNameGivesItsChipAndCount) {
  const Value data = run("chips", {{"name", "v5p-8"}}).data;
  EXPECT_EQ(data.at("chip").text(), "tpu-v5p");
  EXPECT_EQ(data.at("chips").integer(), 4);
}

TEST(ChipsCommand, AUsersChipIsListedAndCanBeQuoted) {
  const Value data =
      run("chips", {{"name", "H200 NVL"},
                    {"chip-file", "examples/catalogue/h200-nvl.toml"},
                    {"prices", scratch_file("nvl.csv", "chip,usd_per_chip_hour\nh200-nvl,3\n")}})
          .data;
  EXPECT_EQ(data.at("memory_gib").number(), 141);
  EXPECT_DOUBLE_EQ(data.at("usd_per_chip_hour").number(), 3);
}

TEST(PricesCommand, RowsLeftOutAreReportedWithOrWithoutAnAnswer) {
  const std::string quotes = scratch_file("tbd.csv", "chip,usd_per_chip_hour\ntpu8t,TBD\nh100,2\n");
  EXPECT_EQ(run("prices", {{"prices", quotes}}).warnings.size(), 1);
  EXPECT_TRUE(refuses<NoAnswer>(
      [&] {
        run("prices", {{"name", "tpu8t"}, {"prices", quotes}});
      },
      "have no price"));
}

TEST(PricesCommand, ItsCsvCanBeHandedBackAsQuotes) {
  const Document builtin = run("prices", {});
  const Document again = run("prices", {{"prices", scratch_file("all.csv", to_csv(builtin))}});
  const auto& before = builtin.data.at("offers").items();
  const auto& after = again.data.at("offers").items();
  ASSERT_EQ(before.size(), after.size());
  for (std::size_t i = 0; i < before.size(); ++i) {
    Value expected = before[i];
    EXPECT_EQ(to_json(expected.set("quoted", true)), to_json(after[i]));
  }
  EXPECT_NE(to_terminal(builtin).find("days old"), std::string::npos);
}

TEST(PricesCommand, AnUnpricedChipHasNoAnswer) {
  EXPECT_TRUE(refuses<NoAnswer>([] { run("prices", {{"name", "rubin"}}); }, "--prices"));
}

}  // namespace
}  // namespace flopcast
