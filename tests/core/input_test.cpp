#include <rapidcheck.h>

#include "flopcast/core/fields.hpp"
#include "flopcast/core/parse.hpp"
#include "flopcast/core/show.hpp"
#include "flopcast/core/table.hpp"
#include "flopcast/core/text.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

TEST(Quantities, AreReadAsPeopleTypeThem) {
  EXPECT_EQ(parse_count("1T", "n"), 1'000'000'000'000);
  EXPECT_EQ(parse_count("15e12", "n"), 15'000'000'000'000);
  EXPECT_EQ(parse_count("4.1 B", "n"), 4'100'000'000);
  EXPECT_EQ(parse_count("1,000,000", "n"), 1'000'000);
  EXPECT_EQ(parse_number("$2.5M", "n"), 2.5e6);
  EXPECT_EQ(parse_duration("30d", "t"), 30 * unit::day);
  EXPECT_EQ(parse_duration("2 Weeks", "t"), 14 * unit::day);
  EXPECT_EQ(parse_bytes("80GiB", "b"), 80 * unit::GiB);
}

TEST(Quantities, AreRefusedWithTheirName) {
  EXPECT_REFUSED(parse_count("0", "--tokens"), "--tokens: '0' must be at least 1");
  EXPECT_REFUSED(parse_count("1e30", "n"), "too large");
  EXPECT_REFUSED(parse_count("1.5", "n"), "whole number");
  EXPECT_REFUSED(parse_number("nan", "n"), "not a number");
  EXPECT_REFUSED(parse_number("1,5", "n"), "not a number");
  EXPECT_REFUSED(parse_duration("30", "t"), "with a unit");
  EXPECT_REFUSED(parse_duration("3m", "t"), "with a unit");  // Minutes or months?
  EXPECT_REFUSED(product(Count{1} << 40, Count{1} << 40), "too large to count");
}

TEST(Quantities, AreShownToThreeFigures) {
  EXPECT_EQ(show(Seconds(0.000412)), "412 µs");
  EXPECT_EQ(show(27.31 * unit::day), "27.3 days");
  EXPECT_EQ(show(Bytes(141.1e9)), "131 GiB");
  EXPECT_EQ(show(Dollars(999'900)), "$1.00M");
  EXPECT_EQ(show_count(-1'234'567), "-1,234,567");
}

double price_in(std::string_view text) {
  const Table table = parse_table(text, "quotes.csv", {{"chip", "usd_per_hour"}});
  EXPECT_EQ(table.rows.size(), 1U);
  EXPECT_EQ(table.rows.at(0).word("chip"), "h100");
  return table.rows.at(0).required_number("usd_per_hour");
}

TEST(Tables, ReadTheSameHoweverTheyWereSaved) {
  for (const char* text : {"chip,usd_per_hour\nh100,2.5",
                           "Our quotes\r\n\r\nChip;USD per hour\r\n;\r\n H100 ;2,5\r\n\r\n",
                           "usd_per_hour\tchip\r$2.50\t\"h100\"\r",
                           "chip,usd_per_hour,note\nh100,\"2,50\",\"a \"\"b\"\"\nc\",,\n"}) {
    EXPECT_EQ(price_in(text), 2.5) << text;
  }
}

TEST(Tables, ReadThousandsAsEachCountryWritesThem) {
  const auto count_in = [](const std::string& row) {
    return parse_table("n;time\n" + row, "t", {{"n"}}).rows.at(0).required_count("n");
  };
  for (const char* row : {"8 192", "8\u00A0192", "8\u202F192", "8'192", "8.192"}) {
    EXPECT_EQ(count_in(row), 8192) << row;
  }
  EXPECT_EQ(count_in("1.000.000"), 1'000'000);
  EXPECT_EQ(count_in("4.000;2,5"), 4000);
  EXPECT_REFUSED(count_in("4.000;2"), "could have a decimal or a thousands point");
  EXPECT_EQ(price_in("chip;usd_per_hour\nh100;2.125"), 2.125);
  EXPECT_EQ(price_in("chip;usd_per_hour;kw\nh100;2.125;0,7"), 2125);
}

TEST(Tables, MayBeCopiedFromMarkdown) {
  const Table table = parse_table("```\n| a | b |\n|---|--:|\n| 1 | 2 |\n```\n", "t", {{"a", "b"}});
  ASSERT_EQ(table.rows.size(), 1);
  EXPECT_EQ(table.rows[0].count("b"), 2);
}

TEST(Tables, NameWhatIsAmbiguousOrBroken) {
  EXPECT_REFUSED(price_in("chip;usd_per_hour\nh100;2,500"), "line 2: usd_per_hour '2,500' could");
  EXPECT_REFUSED(price_in("chip,usd_per_hour\nh100,2,5"), "has 3 cells");
  EXPECT_REFUSED(price_in("chip,price\nh100,2"), "lacks the column(s) usd_per_hour");
  EXPECT_REFUSED(price_in("chip,usd_per_hour\n\n\"h100,2"), "line 3 opens a quotation");
  EXPECT_REFUSED(price_in("chip,usd_per_hour,Chip\nh100,2,a"), "appears twice");
}

TEST(Tables, ReadBackWhatWasWritten) {
  const auto cell = rc::gen::container<std::string>(rc::gen::elementOf(std::string("ab,;\"\n 1")));
  EXPECT_TRUE(rc::check([&] {
    const std::string text = "x" + *cell + "x";
    const std::string csv = csv_line({"a", "b"}) + csv_line({text, "2"});
    RC_ASSERT(parse_table(csv, "t", {{"a"}}).rows.at(0).text("a") == std::string_view(text));
  }));
}

TEST(Output, KeepsUsersTextAsText) {
  EXPECT_EQ(csv_line({"=1+1", "-2.5", "@x"}), "'=1+1,-2.5,'@x\n");
  EXPECT_EQ(printable("a\033[2Jb"), "a?[2Jb");
  EXPECT_EQ(printable("a\xE2\x80\xAEz\u2026"), "a???z\u2026");
}

TEST(Settings, NameTheFileFieldAndValue) {
  const Value toml = parse_toml("tokens = \"1T\"\n[run]\nchips = -4\nchipz = 1", "s.toml");
  const Fields fields(toml, "s.toml");
  EXPECT_EQ(fields.count("tokens"), 1'000'000'000'000);
  EXPECT_REFUSED(fields.object("run").count("chips"), "s.toml: run.chips: '-4' must be at least 1");
  EXPECT_REFUSED(fields.object("run").allow_only({"chips"}), "'run.chipz'");
  EXPECT_REFUSED(fields.text("model"), "s.toml: model is missing");
}

TEST(Json, TakesInfinityAndRefusesDeepNesting) {
  EXPECT_EQ(to_json(parse_json(R"({"a": [0.5, Infinity], "b": 7})", "c"), false),
            R"({"a":[0.5,null],"b":7})");
  EXPECT_REFUSED(parse_json("{\n\"a\" 1}", "c.json"), "c.json, line 2");
  EXPECT_REFUSED(parse_json(std::string(9999, '[') + std::string(9999, ']'), "c"), "nests deeper");
}

TEST(Files, AreUtf8WithinTheirLimit) {
  EXPECT_EQ(read_text(scratch_file("bom", "\xEF\xBB\xBFx")), "x");
  EXPECT_REFUSED(read_text(scratch_file("latin", "a\nb\xE9")), "line 2: this is not UTF-8");
  EXPECT_REFUSED(read_text(scratch_file("big", "12345"), 4), "larger than the limit");
}

}  // namespace
}  // namespace flopcast
