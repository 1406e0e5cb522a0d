#include <algorithm>

#include "flopcast/core/text.hpp"
#include "flopcast/report/document.hpp"

namespace flopcast {
namespace {

constexpr std::size_t line_width = 110;

std::size_t width(std::string_view text) {
  return static_cast<std::size_t>(
      std::count_if(text.begin(), text.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string wrapped(std::string_view text, const std::string& lead = "") {
  std::string result = lead;
  const std::size_t indent = width(lead);
  std::size_t column = indent;
  for (const std::string& word : split(text, " \n")) {
    if (column > indent && column + 1 + width(word) > line_width) {
      result.append("\n").append(indent, ' ');
      column = indent;
    } else if (column > indent) {
      result += ' ';
      ++column;
    }
    result += word;
    column += width(word);
  }
  return result + '\n';
}

std::string heading(const std::string& title) { return title.empty() ? "" : title + '\n'; }

std::string render(const Headline& headline) { return wrapped(headline.text); }
std::string render(const Paragraph& paragraph) { return wrapped(paragraph.text); }
std::string render(const Chart&) { return ""; }

std::string render(const Verbatim& verbatim) {
  return heading(verbatim.title) + verbatim.text + (verbatim.text.ends_with('\n') ? "" : "\n");
}

std::string render(const Notes& notes) {
  if (notes.items.empty()) return "";
  std::string text = heading(notes.title);
  for (const std::string& item : notes.items) text += wrapped(item, "- ");
  return text;
}

std::string render(const Facts& facts) {
  std::size_t widest = 0;
  for (const auto& [label, value] : facts.items) widest = std::max(widest, width(label));
  std::string text = heading(facts.title);
  for (const auto& [label, value] : facts.items) {
    text += wrapped(value, "  " + label + std::string(widest + 2 - width(label), ' '));
  }
  return text;
}

std::string render(const Grid& grid) {
  if (grid.rows.empty()) return "";
  std::vector<std::size_t> widths;
  std::vector<bool> figures;
  for (std::size_t column = 0; column < grid.columns.size(); ++column) {
    widths.push_back(width(grid.columns[column]));
    for (const auto& row : grid.rows)
      widths.back() = std::max(widths.back(), width(row.at(column)));
    figures.push_back(holds_figures(grid, column));
  }
  std::string text = heading(grid.title);
  const auto add = [&](const std::vector<std::string>& cells) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string gap(widths[column] - width(cells[column]), ' ');
      line += "  " + (figures[column] ? gap + cells[column] : cells[column] + gap);
    }
    std::replace(line.begin(), line.end(), '\n', ' ');
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  };
  add(grid.columns);
  for (const auto& row : grid.rows) add(row);
  return text;
}

}  // namespace

bool holds_figures(const Grid& grid, std::size_t column) {
  const auto figures = std::count_if(grid.rows.begin(), grid.rows.end(), [&](const auto& row) {
    return row.at(column).empty() || row[column].find_first_of("0123456789$+-<>~") == 0;
  });
  return 2 * static_cast<std::size_t>(figures) > grid.rows.size();
}

std::string to_terminal(const Document& document) {
  std::vector<std::string> parts;
  for (const Block& block : document.blocks) {
    std::string text = std::visit([](const auto& kind) { return render(kind); }, block);
    if (!text.empty()) parts.push_back(std::move(text));
  }
  return printable(join(parts, "\n"));
}

}  // namespace flopcast
