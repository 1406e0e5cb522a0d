#include "flopcast/evidence/validate.hpp"

#include <algorithm>
#include <set>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

constexpr double most_drift = 0.02;

std::vector<Measurements> published_beside(const std::vector<Measurements>& tables) {
  std::map<const TableKind*, std::set<std::string_view>> ids;
  for (const auto& [kind, table] : tables) {
    auto& given = ids[kind];
    for (const Row& row : table.rows) given.insert(row.text("id"));
  }
  std::vector<Measurements> background;
  for (const auto& of_kind : ids) {
    std::optional<Measurements> published = builtin_measurements(*of_kind.first);
    if (!published) continue;
    std::erase_if(published->table.rows,
                  [&](const Row& row) { return of_kind.second.contains(row.text("id")); });
    background.push_back(std::move(*published));
  }
  return background;
}

std::vector<std::string> bounds_passed(const Score& score, const Row& limit) {
  struct Bound {
    std::string_view column;
    double share;
    bool is_upper;
  };
  std::vector<std::string> passed;
  for (const auto& [column, share, is_upper] :
       {Bound{"median_percent", score.median, true}, Bound{"p90_percent", score.p90, true},
        Bound{"least_in_range_percent", score.coverage, false},
        Bound{"most_in_range_percent", score.coverage, true},
        Bound{"least_fit_percent", score.fitting, false}}) {
    const std::optional<double> bound = limit.number(column);
    if (!bound || (is_upper ? 100 * share <= *bound : 100 * share >= *bound)) continue;
    passed.push_back(fmt::format("{:.1f} is {} its {} of {}", 100 * share,
                                 is_upper ? "over" : "under", column, *bound));
  }
  return passed;
}

}  // namespace

Study validate(std::vector<Measurements> tables, const Catalog& catalog, const StudyPlan& plan) {
  Study all;
  for (std::vector<Measurements>& family : by_family(std::move(tables))) {
    const std::vector<Measurements> background = published_beside(family);
    all.append(study(std::move(family), background, catalog, plan));
  }
  return all;
}

LimitCheck check_limits(const Study& study, std::span<const Score> scores,
                        const std::string& path) {
  const Table limits =
      read_table(path, {{"table", "figure", "kind", "held_out", "median_percent", "p90_percent"}});
  std::set<std::string> given;
  for (const Score& score : scores) given.insert(score.table->name);
  for (const RowError& error : study.errors) given.insert(error.table);

  LimitCheck check;
  for (const Row& limit : limits.rows) {
    if (!given.contains(limit.word("table"))) continue;
    ++check.checked;
    const auto score = std::ranges::find_if(scores, [&](const Score& s) {
      return s.table->name == limit.word("table") && s.figure->column == limit.word("figure") &&
             (s.by == "kind" || s.by == "all") && s.name == limit.word("kind") &&
             name(s.held_out) == limit.word("held_out");
    });
    const std::string what =
        fmt::format("{}/{} on {}, {} held out", limit.text("table"), limit.text("figure"),
                    limit.text("kind"), limit.text("held_out"));
    const Count rows = score == scores.end() ? 0 : score->rows;
    if (const Count least = limit.count("rows").value_or(1); rows < least) {
      check.breaches.push_back(fmt::format("{}: {} rows were scored, not {}", what, rows, least));
      continue;
    }
    for (const std::string& breach : bounds_passed(*score, limit)) {
      check.breaches.push_back(fmt::format("{}: {}", what, breach));
    }
  }
  for (const auto& [family, drift] : study.drift) {
    if (drift <= most_drift) continue;
    check.breaches.push_back(fmt::format(
        "the built-in {} fit is out of date: a refit moves its forecasts by {:.1f}%. Run "
        "`flopcast calibrate --builtin data/calibration`",
        family, 100 * drift));
  }
  if (check.checked == 0) refuse("{} has no limit for the tables that were scored", path);
  return check;
}

}  // namespace flopcast
