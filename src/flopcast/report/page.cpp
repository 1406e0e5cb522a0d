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

constexpr std::size_t narrow_columns = 4;  // A table of no more shares its row with another card.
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

// "github.com/…/README.md"
std::string short_address(std::string_view address) {
  const std::vector<std::string> parts = split(address, "/");
  if (parts.size() > 4) return fmt::format("{}/{}/…/{}", parts[1], parts[2], parts.back());
  return std::string(address.substr(address.find("//") + 2));
}

// Only sources are linked: a user's name for something stays text, whatever it looks like.
std::string linked(const std::string& source) {
  std::vector<std::string> words = split(source, " ");
  for (std::string& word : words) {
    const std::string address = word.substr(0, word.find_last_not_of(".,;)") + 1);
    word = address.starts_with("https://")
               ? fmt::format(R"(<a href="{}" rel="noreferrer">{}</a>{})", escaped(address),
                             escaped(short_address(address)), word.substr(address.size()))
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

struct Card {
  std::string title, body;  // The body is markup.
  bool wide = false;        // Otherwise it shares a row with its neighbour.
  bool folded = false;
};

std::string markup(const Card& card) {
  if (card.body.empty()) return "";
  const std::string heading = card.title.empty() ? "" : "<h2>" + prose(card.title) + "</h2>";
  if (card.folded && !heading.empty()) {
    return fmt::format("<details class=\"card wide\"><summary>{}</summary>{}</details>\n", heading,
                       card.body);
  }
  return fmt::format("<section class=\"card{}\">{}{}</section>\n", card.wide ? " wide" : "",
                     heading, card.body);
}

// The first sentence is the answer. Where it names a plan and then its cost, each has a line.
std::string verdict(std::string_view text) {
  constexpr std::size_t short_lead = 30;
  const std::size_t end = std::min(text.find(". "), text.size());
  const std::string_view rest = trim(text.substr(std::min(end + 1, text.size())));
  std::string answer = prose(text.substr(0, end + 1));
  if (const std::size_t colon = answer.find(": ");
      colon != std::string::npos && colon > short_lead) {
    answer.insert(colon + 2, "<br>");
  }
  return fmt::format("<section class=\"verdict\"><p class=\"answer\">{}</p>{}</section>\n",
                     with_quiet_ranges(answer), rest.empty() ? "" : "<p>" + prose(rest) + "</p>");
}

std::string listing(const std::string& text) {
  return fmt::format(R"(<pre tabindex="0">{}</pre>)", escaped(text));
}

// An item that ends with one of `sources` links to it.
std::string list(const std::vector<std::string>& items,
                 const std::vector<std::string>& sources = {}) {
  std::string html;
  for (const std::string& item : items) {
    const auto ends = [&](const std::string& source) { return item.ends_with(source); };
    const auto found = std::ranges::find_if(sources, ends);
    const std::string source = found == sources.end() ? "" : *found;
    html += fmt::format("<li>{}{}</li>", prose(item.substr(0, item.size() - source.size())),
                        linked(source));
  }
  return items.empty() ? "" : "<ul>" + html + "</ul>";
}

std::string column_head(const std::string& column) {
  for (const auto& [term, meaning] : glossary) {
    if (term != column) continue;
    return fmt::format(R"(<abbr title="{}">{}</abbr>)", escaped(meaning), escaped(column));
  }
  return prose(column);
}

// The recommended chip, or option; empty if the result recommends none.
std::string winner_in(const Value& data) {
  const Value* recommended = data.find("recommended");
  if (recommended == nullptr) return "";
  if (const Value* chip = recommended->find("chip")) return chip->text();
  if (const Value* options = data.find("options")) {
    for (const Value& option : options->items()) {
      if (option.at("option").text() == recommended->text()) return option.at("name").text();
    }
  }
  return "";
}

class Writer {
 public:
  Writer(const Document& document, const Catalog& catalog)
      : catalog_(catalog), winner_(winner_in(document.data)) {
    if (const Value* runs = document.data.find("nearest_runs")) {
      for (const Value& run : runs->items()) cited_.push_back(run.at("source").text());
    }
  }

  // A chart shares its card with a table of the same title that follows it, and a paragraph closes
  // the card before it.
  std::string cards(std::span<const Block> blocks) const {
    std::vector<Card> all;
    for (std::size_t i = 0; i < blocks.size(); ++i) {
      Card card = std::visit([&](const auto& block) { return card_of(block); }, blocks[i]);
      const auto* chart = i > 0 ? std::get_if<Chart>(&blocks[i - 1]) : nullptr;
      if (chart != nullptr && std::holds_alternative<Grid>(blocks[i]) &&
          chart->title == card.title) {
        all.back().body += card.body;
      } else if (std::holds_alternative<Paragraph>(blocks[i]) && i > 0 && !all.back().folded) {
        all.back().body += card.body;
      } else {
        all.push_back(std::move(card));
      }
    }
    std::string html;
    for (const Card& card : all) html += markup(card);
    return html;
  }

  std::string table(const Grid& grid, bool ends_with_sources = false) const {
    std::vector<const char*> classes;
    std::string head, body;
    for (std::size_t column = 0; column < grid.columns.size(); ++column) {
      const bool figures =
          holds_figures(grid, column) || grid.rows.front().at(column).starts_with("±");
      classes.push_back(figures ? R"( class="figure")" : "");
      head += fmt::format(R"(<th scope="col"{}>{}</th>)", classes.back(),
                          column_head(grid.columns[column]));
    }
    for (const auto& row : grid.rows) {
      const Chip* chip = chip_named(row.front());
      const auto names_winner = [&](const std::string& cell) { return is_winner(cell); };
      const bool wins =
          !ends_with_sources &&
          std::any_of(row.begin(), row.begin() + std::min<std::ptrdiff_t>(2, std::ssize(row)),
                      names_winner);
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
  // Its name may be followed by a star, or by a remark in brackets.
  bool is_winner(std::string_view label) const {
    if (winner_.empty() || !label.starts_with(winner_)) return false;
    label.remove_prefix(winner_.size());
    return label.empty() || label == "*" || label.starts_with(" (");
  }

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
                              {"wins", is_winner(series.name)},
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

  static Card card_of(const Headline& headline) { return card_of(Paragraph{headline.text}); }

  static Card card_of(const Paragraph& paragraph) {
    return {"", fmt::format(R"(<p class="remark">{}</p>)", prose(paragraph.text)), true};
  }

  Card card_of(const Notes& notes) const {
    return {notes.title, list(notes.items, cited_), notes.title.empty()};
  }

  static Card card_of(const Facts& facts) {
    std::string html;
    for (const auto& [label, value] : facts.items) {
      html += fmt::format("<dt>{}</dt><dd>{}</dd>", prose(label), prose(value));
    }
    return {facts.title, "<dl>" + html + "</dl>"};
  }

  static Card card_of(const Verbatim& verbatim) {
    return {verbatim.title, listing(verbatim.text), false,
            split(verbatim.text, "\n").size() > longest_open};
  }

  Card card_of(const Grid& grid) const {
    return {grid.title, grid.rows.empty() ? "" : table(grid), grid.columns.size() > narrow_columns,
            grid.rows.size() > longest_open};
  }

  Card card_of(const Chart& chart) const {
    const auto has = [&](std::size_t points) {
      return std::ranges::any_of(chart.series,
                                 [&](const auto& one) { return one.points.size() >= points; });
    };
    const bool wide =
        chart.kind == Chart::Kind::points || (chart.kind == Chart::Kind::stacked_bars && has(2));
    return {chart.title, has(1) ? figure(chart) : "", wide};
  }

  const Catalog& catalog_;
  std::string winner_;
  std::vector<std::string> cited_;  // The sources of published runs.
};

std::string sources_card(const Writer& writer, const Sources& sources) {
  std::string html =
      "<p>Every figure above is a forecast: a simulation, fitted to published measurements. Its "
      "80% range comes from its errors on measurements that the fit had not seen, which "
      "<code>flopcast validate</code> lists, and is widened where nothing was measured. "
      "<code>flopcast chips NAME</code> gives the source of "
      "every figure of a chip.</p>";
  for (const Grid* grid : {&sources.prices, &sources.chips}) {
    if (grid->rows.empty()) continue;
    html += fmt::format("<details><summary>{}</summary>{}</details>", grid->title,
                        writer.table(*grid, true));
  }
  return markup({"Sources", html, true});
}

}  // namespace

std::string to_page(const Document& document, const std::string& command_line,
                    const Catalog& catalog) {
  const Writer writer(document, catalog);
  std::span<const Block> blocks = document.blocks;
  std::string body;
  if (const auto* headline = blocks.empty() ? nullptr : std::get_if<Headline>(&blocks.front())) {
    body = verdict(headline->text);
    blocks = blocks.subspan(1);
  }
  if (!document.warnings.empty()) {
    body += fmt::format("<aside class=\"warnings\"><h2>Warnings</h2>{}</aside>\n",
                        list(document.warnings));
  }
  body += writer.cards(blocks);
  body += sources_card(writer, sources_of(document.data, catalog));
  body += markup({"Reproduce it with Flopcast " FLOPCAST_VERSION, listing(command_line), true});
  return fmt::format(
      fmt::runtime(web_text("report.html")), fmt::arg("title", escaped(document.title)),
      fmt::arg("body", body), fmt::arg("icon", web_text("icon.svg")),
      fmt::arg("style", web_text("report.css")), fmt::arg("library", web_text("chart.min.js")),
      fmt::arg("marks", web_text("chart_marks.js")), fmt::arg("charts", web_text("charts.js")));
}

}  // namespace flopcast
