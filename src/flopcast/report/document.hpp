// One result, in the form that every interface shows: figures for programs, blocks for people.
#pragma once

#include <string>
#include <variant>
#include <vector>

#include "flopcast/core/value.hpp"

namespace flopcast {

struct Headline {  // The answer in a sentence or two.
  std::string text;
};

struct Paragraph {
  std::string text;
};

struct Notes {
  std::string title;
  std::vector<std::string> items;
};

struct Facts {
  std::string title;
  std::vector<std::pair<std::string, std::string>> items;
};

struct Grid {  // Columns of figures are aligned to the right.
  std::string title;
  std::vector<std::string> columns;
  std::vector<std::vector<std::string>> rows;
};

struct Verbatim {  // Settings, commands and drawings, shown as they are.
  std::string title;
  std::string text;
};

// Drawn on the page; the terminal skips it, so its figures belong in a Grid too.
struct Chart {
  // A roofline's first series is the roof, and the others are kernels, costliest first.
  enum class Kind : std::uint8_t { points, lines, stacked_bars, roofline };
  struct Point {
    std::string label;  // Of the point, or of the bar, whose length is y.
    double x = 0, y = 0;
    double x_low = 0, x_high = 0, y_low = 0, y_high = 0;  // 80% ranges; zeros draw none.
  };
  struct Series {
    std::string name;
    std::string group;  // "tpu", "gpu" or "cpu" where the series is a chip.
    std::vector<Point> points;
  };

  Kind kind = Kind::points;
  std::string title, x_label, y_label;
  bool log_x = false, log_y = false;
  std::vector<Series> series;
};

using Block = std::variant<Headline, Paragraph, Notes, Facts, Grid, Verbatim, Chart>;

struct Document {
  std::string title;
  std::vector<Block> blocks;
  Value data = Value::object();  // The JSON result, and Python's.
  std::string records;  // The key in `data` of the list that is the CSV; empty for `data` itself.
  std::vector<std::string> warnings;
  bool failed_check = false;  // A complete result that reports a miss: exit status 3.
};

bool holds_figures(const Grid& grid, std::size_t column);

std::string to_terminal(const Document& document);
std::string to_csv(const Document& document);

}  // namespace flopcast
