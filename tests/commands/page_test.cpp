// The page's text and what the site behind `flopcast ui` may touch. tests/frameworks draws them.
#include <algorithm>
#include <filesystem>

#include "flopcast/commands/page_option.hpp"
#include "flopcast/commands/ui/site.hpp"
#include "flopcast/core/builtin.hpp"
#include "flopcast/core/handed_files.hpp"
#include "flopcast/report/page.hpp"
#include "support/support.hpp"

namespace flopcast {
namespace {

using Given = std::initializer_list<std::pair<const char*, std::string>>;

Arguments arguments_of(Given given) {
  Arguments arguments;
  for (const auto& [name, value] : given) arguments.add(name, value);
  return arguments;
}

bool holds(const std::string& text, std::string_view part) {
  return text.find(part) != std::string::npos;
}

const Chart& roofline_in(const Document& document) {
  return std::get<Chart>(*std::ranges::find_if(document.blocks, [](const Block& block) {
    const auto* chart = std::get_if<Chart>(&block);
    return chart != nullptr && chart->kind == Chart::Kind::roofline;
  }));
}

const Chart::Point& kernel_in(const Chart::Series& series, const std::string& name) {
  return series.points.at(std::ranges::find(series.points, name, &Chart::Point::label) -
                          series.points.begin());
}

ui::Response post(const std::string& path, const Value& body) {
  return ui::Site().respond({"POST", path, to_json(body)});
}

ui::Response train(Value options, const Value& files = Value::object()) {
  options.set("tokens", "1B").set("chip", "h100");
  return post("/answer",
              Value::object({{"command", "train"}, {"options", options}, {"files", files}}));
}

TEST(Page, KeepsTextAsTextInEveryBlock) {
  const std::string name = "</script><u title='\"'>`<u>` (1 to <u>) {body}";
  const Document document{
      .title = name,
      .blocks = {Headline{name}, Paragraph{name}, Notes{name, {name}}, Facts{name, {{name, name}}},
                 Grid{name, {name}, {{name}}}, Verbatim{name, name},
                 Chart{.title = name, .x_label = name, .series = {{name, name, {{name}}}}}},
      .warnings = {name}};
  const std::string page = to_page(document, name, builtin_catalog());
  EXPECT_FALSE(holds(page, "<u title"));
  EXPECT_FALSE(holds(page, "<u>"));
  EXPECT_TRUE(holds(page, "&lt;/script&gt;&lt;u title=&#39;&quot;&#39;&gt;"));
  EXPECT_TRUE(holds(page, "Chart.js Contributors"));
}

TEST(Page, QuotesTheCommandForAShell) {
  const Command& command = *std::ranges::find(commands(), "train", &Command::name);
  const Arguments arguments = arguments_of({{"model", "-it's $(mine).json"},
                                            {"budget", "$2M"},
                                            {"explain", "yes"},
                                            {"html", "-a.html"}});
  EXPECT_EQ(command_line(command, arguments),
            "flopcast train './-it'\\''s $(mine).json' --budget '$2M' --explain --html=-a.html");
}

TEST(Page, NeverReplacesAnInputOrAnEarlierPageWithAFailure) {
  const std::string_view config = builtin_text("models/llama-3.1-8b.json");
  const std::string path = scratch_file("model.json", config);
  const auto run = [&](const std::string& model, const char* tokens) {
    return run_command(
        "train",
        arguments_of({{"model", model}, {"tokens", tokens}, {"chip", "h100"}, {"html", path}}));
  };
  EXPECT_REFUSED(run(path, "1B"), "would replace the command's model");
  EXPECT_REFUSED(run("llama-3.1-8b", "many"), "--tokens");
  EXPECT_EQ(read_text(path), config);
}

// A matmul of b tokens does 2b operations for each two-byte weight, if the weights are most of it.
TEST(Roofline, PutsDecodingAtItsBatchAndNothingAboveTheDatasheet) {
  const Document document = run_command("serve", arguments_of({{"model", "llama-3.1-8b"},
                                                               {"input", "2000"},
                                                               {"output", "200"},
                                                               {"batch", "1"},
                                                               {"chip", "h100"},
                                                               {"chips", "1"},
                                                               {"explain", "yes"}}));
  const Chart& chart = roofline_in(document);
  ASSERT_EQ(chart.series.size(), 3U);
  EXPECT_NEAR(chart.series[0].points[1].x, 989 / 3.35, 1);
  EXPECT_NEAR(kernel_in(chart.series[1], "MLP").x, 1, 0.01);
  EXPECT_GT(kernel_in(chart.series[2], "MLP").x, 989 / 3.35);
  for (const Chart::Series& phase : {chart.series[1], chart.series[2]}) {
    for (const Chart::Point& point : phase.points) {
      EXPECT_LE(point.y, std::min(990.0, 3.35 * point.x)) << point.label;
    }
  }
}

TEST(Site, AnswersForAHandedConfigAsForItsPreset) {
  const auto verdict = [](const ui::Response& response) {
    EXPECT_EQ(response.status, 200) << response.body;
    const std::size_t start = response.body.find("<section class=\"verdict\">");
    return response.body.substr(start, response.body.find("</section>") - start);
  };
  EXPECT_EQ(
      verdict(train(Value::object({{"model", "mine.json"}}),
                    Value::object({{"mine.json", builtin_text("models/llama-3.1-8b.json")}}))),
      verdict(train(Value::object({{"model", "llama-3.1-8b"}}))));
  EXPECT_FALSE(std::filesystem::exists("report.html"));
  EXPECT_EQ(HandedFiles::current(), nullptr);
}

TEST(Site, ReadsNoFileFromTheDisk) {
  const std::string config = scratch_file("disk.json", builtin_text("models/llama-3.1-8b.json"));
  const std::string scenario =
      "format_version = 1\n[[training]]\ntokens = 1e9\nmodel = '" + config + "'";
  const auto serve = [](const char* option, const std::string& path) {
    Value options = Value::object({{"model", "llama-3.1-8b"},
                                   {"input", "9"},
                                   {"output", "9"},
                                   {"rate", "1"},
                                   {"draft-tokens", "2"},
                                   {"acceptance", "0.5"}});
    return post("/answer",
                Value::object({{"command", "serve"}, {"options", options.set(option, path)}}));
  };
  const std::pair<ui::Response, const char*> refusals[] = {
      {train(Value::object({{"model", config}})), "neither a preset nor a config dropped"},
      {train(Value::object({{"model", "examples/programs/transformer.hlo"}})), "was not dropped"},
      {train(Value::object({{"model", "gpt2"}, {"prices", "examples/catalogue/quotes.csv"}})),
       "takes no path"},
      {serve("draft", config), "neither a preset"},
      {serve("engine", "data/engines/vllm.toml"), "was not dropped"},
      {post("/answer", Value::object({{"command", "decide"},
                                      {"options", Value::object({{"scenario", "s.toml"}})},
                                      {"files", Value::object({{"s.toml", scenario}})}})),
       "neither a preset"},
      {post("/answer", Value::object({{"command", "import"}})), "command"}};
  for (const auto& [response, words] : refusals) {
    EXPECT_EQ(response.status, 400) << words;
    EXPECT_TRUE(holds(response.body, words)) << response.body;
  }
  EXPECT_EQ(ui::Site().respond({"GET", "/../CMakeLists.txt"}).status, 404);
}

// v5e has four arrays of 128 x 128, so a drawn cell is 8 x 8. An H100 has 132 SMs.
TEST(Tiles, CloseUpMultipliesEachPairOnceAndTellsPaddingApart) {
  const ui::Response response =
      post("/tiles",
           Value::object({{"m", 64}, {"k", 128}, {"n", 160}, {"tpu", "v5e"}, {"gpu", "h100"}}));
  ASSERT_EQ(response.status, 200) << response.body;
  const Value tiles = parse_json(response.body, "tiles");
  EXPECT_EQ(tiles.at("tpu").at("arrays").integer(), 4);
  EXPECT_EQ(tiles.at("gpu").at("cores").integer(), 132);
  std::string cells;
  for (const Value& frame : tiles.at("tpu").at("closeUp").at("frames").items())
    cells += frame.text();
  EXPECT_EQ(std::ranges::count_if(cells, [](char c) { return c >= '0' && c <= '9'; }), 8 * 16 * 20);
  EXPECT_EQ(std::ranges::count(cells, 'p'), 8 * 16 * (32 - 20));
}

}  // namespace
}  // namespace flopcast
