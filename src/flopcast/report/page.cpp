#include "flopcast/report/page.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>

#include "flopcast/core/text.hpp"
#include "flopcast/report/markup.hpp"
#include "flopcast/report/sources.hpp"

namespace flopcast {
namespace {

constexpr std::size_t narrow_columns = 5;  // A table of no more shares its row with another card.
constexpr std::size_t longest_open = 20;   // Anything of more lines starts folded.

constexpr std::pair<std::string_view, std::string_view> glossary[] = {
    {"80%", "The true figure should lie within this range four times in five"},
    {"util.", "Useful arithmetic, as a share of the chips' peak"},
    {"TTFT ms", "Time to the first token; after < is the slow end of its range"},
    {"TPOT ms", "Time for each further token; after < is the slow end of its range"},
    {"$/M tok", "US dollars for a million output tokens"},
    {"J/tok", "Joules at the meter for one output token"},
    {"cheapest", "The chance that this option is the cheapest"},
    {"layout",
     "How the work is split: data (dp), sharded data (fsdp), tensor (tp), context (cp), "
     "expert (ep) and pipeline (pp) ranks"}};

// Text with `commands` set apart, and "8 x H100" with a multiplication sign.
std::string prose(std::string_view text) {
  std::string html = escaped(text);
  for (std::size_t at = 0; (at = html.find(" x ", at + 1)) != std::string::npos;) {
    if (std::isdigit(static_cast<unsigned char>(html[at - 1])) != 0) html.replace(at + 1, 1, "×");
  }
  std::string result;
  std::size_t done = 0;
  while (true) {
    const std::size_t open = html.find('`', done);
    const std::size_t close = open == std::string::npos ? open : html.find('`', open + 1);
    if (close == std::string::npos) return result + html.substr(done);
    result += fmt::format("{}<code>{}</code>", html.substr(done, open - done),
                          html.substr(open + 1, close - open - 1));
    done = close + 1;
  }
}

std::string linked(const std::string& source) {
  std::vector<std::string> words = split(source, " ");
  for (std::string& word : words) {
    const std::size_t end = word.find_last_not_of(".,;)") + 1;
    word = word.starts_with("https://")
               ? fmt::format(R"(<a href="{0}" rel="noreferrer">{0}</a>{1})",
                             escaped(word.substr(0, end)), word.substr(end))
               : escaped(word);
  }
  return join(words, " ");
}

// The ranges in brackets recede, so that the answer stands out.
std::string with_quiet_ranges(std::string html) {
  for (std::size_t open = 0; (open = html.find(" (", open)) != std::string::npos; ++open) {
    const std::size_t close = html.find(')', open);
    if (close == std::string::npos) break;
    const std::string inside = html.substr(open + 1, close - open);
    if (inside.find(" to ") == std::string::npos || inside.find('<') != std::string::npos) continue;
    const std::string quiet = fmt::format(R"(<span class="range">{}</span>)", inside);
    html.replace(open + 1, inside.size(), quiet);
    open += quiet.size();
  }
  return html;
}

std::string card(const std::string& title, const std::string& body, bool wide,
                 std::size_t lines = 0) {
  const std::string heading = title.empty() ? "" : fmt::format("<h2>{}</h2>", prose(title));
  const char* size = wide ? " wide" : "";
  if (lines > longest_open && !title.empty()) {
    return fmt::format("<details class=\"card wide\"><summary>{}</summary>{}</details>\n", heading,
                       body);
  }
  return fmt::format("<section class=\"card{}\">{}{}</section>\n", size, heading, body);
}

std::string listing(const std::string& text) {
  return fmt::format(R"(<pre tabindex="0">{}</pre>)", escaped(text));
}

std::string list(const std::vector<std::string>& items) {
  std::string html;
  for (const std::string& item : items) html += fmt::format("<li>{}</li>", prose(item));
  return "<ul>" + html + "</ul>";
}

std::string column_head(const std::string& column) {
  for (const auto& [term, meaning] : glossary) {
    if (term != column) continue;
    return fmt::format(R"(<abbr title="{}">{}</abbr>)", escaped(meaning), escaped(column));
  }
  return prose(column);
}

bool is_empty(const Chart& chart) {
  return std::ranges::all_of(chart.series, [](const auto& one) { return one.points.empty(); });
}

class Writer {
 public:
  Writer(const Document& document, const Catalog& catalog) : catalog_(catalog) {
    const Value* recommended = document.data.find("recommended");
    const Value* chip = recommended != nullptr ? recommended->find("chip") : nullptr;
    if (chip != nullptr && chip->kind() == Value::Kind::text) winner_ = chip->text();
  }

  // A chart shares a card with the table of the same title that follows it.
  std::string cards(const std::vector<Block>& blocks) const {
    std::string html;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      const auto* chart = std::get_if<Chart>(&blocks[i]);
      const auto* grid = i + 1 < blocks.size() ? std::get_if<Grid>(&blocks[i + 1]) : nullptr;
      if (chart != nullptr && grid != nullptr && chart->title == grid->title) {
        html += card(chart->title, figure(*chart) + table(*grid),
                     grid->columns.size() > narrow_columns);
        ++i;
      } else {
        html += std::visit([&](const auto& block) { return render(block); }, blocks[i]);
      }
    }
    return html;
  }

  std::string table(const Grid& grid, bool ends_with_sources = false) const {
    std::vector<const char*> classes;
    std::string head, body;
    for (std::size_t column = 0; column < grid.columns.size(); ++column) {
      classes.push_back(holds_figures(grid, column) ? R"( class="figure")" : "");
      head += fmt::format(R"(<th scope="col"{}>{}</th>)", classes.back(),
                          column_head(grid.columns[column]));
    }
    for (const auto& row : grid.rows) {
      const Chip* chip = chip_named(row.front());
      const bool wins = chip != nullptr && chip->id == winner_ && !ends_with_sources;
      body += wins ? R"(<tr class="winner">)" : "<tr>";
      for (std::size_t column = 0; column < classes.size(); ++column) {
        const std::string& cell = row.at(column);
        if (column == 0 && chip != nullptr) {
          body += fmt::format(R"(<td title="{}"><i class="mark {}"></i>{}</td>)",
                              escaped(chip->name), name(chip->kind), escaped(cell));
        } else if (ends_with_sources && column + 1 == classes.size()) {
          body += fmt::format(R"(<td class="long source">{}</td>)", linked(cell));
        } else {
          constexpr std::size_t long_cell = 46;
          body += fmt::format("<td{}>{}</td>",
                              cell.size() > long_cell ? R"( class="long")" : classes[column],
                              prose(cell));
        }
      }
      body += "</tr>\n";
    }
    return fmt::format(R"(<div class="table" tabindex="0"><table><thead><tr>{}</tr></thead>)"
                       "<tbody>{}</tbody></table></div>",
                       head, body);
  }

 private:
  // A star after a chip's id marks it as unmeasured.
  const Chip* chip_named(std::string_view cell) const {
    if (cell.ends_with('*')) cell.remove_suffix(1);
    const auto chip = std::ranges::find(catalog_.chips, cell, &Chip::id);
    return chip == catalog_.chips.end() ? nullptr : &*chip;
  }

  std::string figure(const Chart& chart) const {
    constexpr std::array kinds{"points", "lines", "stacked_bars", "roofline"};
    Value all = Value::array();
    for (const Chart::Series& series : chart.series) {
      Value points = Value::array();
      for (const Chart::Point& point : series.points) {
        Value one = Value::object({{"label", point.label}, {"x", point.x}, {"y", point.y}});
        if (point.x_high > 0) one.append("xRange", std::vector{point.x_low, point.x_high});
        if (point.y_high > 0) one.append("yRange", std::vector{point.y_low, point.y_high});
        points.push(std::move(one));
      }
      if (series.points.empty()) continue;
      all.push(Value::object({{"name", series.name},
                              {"group", series.group},
                              {"wins", !winner_.empty() && series.name == winner_},
                              {"points", std::move(points)}}));
    }
    const Value data = Value::object({{"kind", kinds.at(static_cast<std::size_t>(chart.kind))},
                                      {"title", chart.title},
                                      {"xLabel", chart.x_label},
                                      {"yLabel", chart.y_label},
                                      {"logX", chart.log_x},
                                      {"logY", chart.log_y},
                                      {"series", std::move(all)}});
    return fmt::format(R"(<figure data-chart="{}"></figure>)", escaped(to_json(data, false)));
  }

  static std::string render(const Headline& headline) {
    const std::string_view text = headline.text;
    const std::size_t end = std::min(text.find(". "), text.size());
    const std::string_view rest = trim(text.substr(std::min(end + 1, text.size())));
    return fmt::format("<section class=\"verdict\"><p class=\"answer\">{}</p>{}</section>\n",
                       with_quiet_ranges(prose(text.substr(0, end + 1))),
                       rest.empty() ? "" : fmt::format("<p>{}</p>", prose(rest)));
  }

  static std::string render(const Paragraph& paragraph) {
    return fmt::format("<p class=\"remark\">{}</p>\n", prose(paragraph.text));
  }

  static std::string render(const Notes& notes) {
    if (notes.items.empty()) return "";
    return card(notes.title, list(notes.items), notes.title.empty(), 2 * notes.items.size());
  }

  static std::string render(const Facts& facts) {
    std::string html;
    for (const auto& [label, value] : facts.items) {
      html += fmt::format("<dt>{}</dt><dd>{}</dd>", prose(label), prose(value));
    }
    return card(facts.title, "<dl>" + html + "</dl>", false);
  }

  static std::string render(const Verbatim& verbatim) {
    const auto lines = static_cast<std::size_t>(std::ranges::count(verbatim.text, '\n'));
    return card(verbatim.title, listing(verbatim.text), true, 2 * lines);
  }

  std::string render(const Grid& grid) const {
    if (grid.rows.empty()) return "";
    return card(grid.title, table(grid), grid.columns.size() >= narrow_columns, grid.rows.size());
  }

  std::string render(const Chart& chart) const {
    if (is_empty(chart)) return "";
    const bool wide = chart.kind == Chart::Kind::points || chart.kind == Chart::Kind::stacked_bars;
    return card(chart.title, figure(chart), wide);
  }

  const Catalog& catalog_;
  std::string winner_;
};

std::string sources_card(const Writer& writer, const Sources& sources) {
  std::string html =
      "<p>Every figure above is a forecast: a simulation, fitted to published measurements. Its "
      "80% range comes from its errors on measurements that the fit had not seen, which "
      "<code>flopcast validate</code> lists. <code>flopcast chips NAME</code> gives the source of "
      "every figure of a chip.</p>";
  for (const Grid* grid : {&sources.prices, &sources.chips}) {
    if (grid->rows.empty()) continue;
    html += fmt::format("<details><summary>{}</summary>{}</details>", grid->title,
                        writer.table(*grid, true));
  }
  return card("Sources", html, true);
}

}  // namespace

std::string to_page(const Document& document, const std::string& command_line,
                    const Catalog& catalog) {
  const Writer writer(document, catalog);
  const auto after_verdict = std::ranges::find_if_not(
      document.blocks, [](const Block& block) { return std::holds_alternative<Headline>(block); });
  std::string body = writer.cards({document.blocks.begin(), after_verdict});
  if (!document.warnings.empty()) {
    body += fmt::format("<aside class=\"warnings\"><h2>Warnings</h2>{}</aside>\n",
                        list(document.warnings));
  }
  body += writer.cards({after_verdict, document.blocks.end()});
  body += sources_card(writer, sources_of(document.data, catalog));
  body += card("Reproduce it with Flopcast " FLOPCAST_VERSION, listing(command_line), true);
  return fmt::format(
      fmt::runtime(web_text("report.html")), fmt::arg("title", escaped(document.title)),
      fmt::arg("body", body), fmt::arg("icon", web_text("icon.svg")),
      fmt::arg("style", web_text("report.css")), fmt::arg("library", web_text("chart.min.js")),
      fmt::arg("marks", web_text("chart_marks.js")), fmt::arg("charts", web_text("charts.js")));
}

}  // namespace flopcast
