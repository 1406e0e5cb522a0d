#include "flopcast/evidence/validate.hpp"

#include <algorithm>
#include <set>

#include "flopcast/core/error.hpp"

namespace flopcast {
namespace {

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

}  // namespace

Study validate(std::vector<Measurements> tables, const Catalog& catalog, const StudyPlan& plan) {
  Study all;
  for (std::vector<Measurements>& family : by_family(std::move(tables))) {
    const std::vector<Measurements> background = published_beside(family);
    all.append(study(std::move(family), background, catalog, plan));
  }
  return all;
}

LimitCheck check_limits(std::span<const Score> scores, const std::string& path) {
  const Table limits =
      read_table(path, {{"table", "figure", "kind", "held_out", "median_percent", "p90_percent"}});
  LimitCheck check;
  for (const Row& limit : limits.rows) {
    const auto of_table = [&](const Score& s) { return s.table->name == limit.word("table"); };
    if (std::ranges::none_of(scores, of_table)) continue;
    ++check.checked;
    const auto score = std::ranges::find_if(scores, [&](const Score& s) {
      return of_table(s) && s.figure->column == limit.word("figure") &&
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
    for (const auto& [column, error] :
         {std::pair{"median_percent", score->median}, std::pair{"p90_percent", score->p90}}) {
      const double most = limit.required_number(column);
      if (100 * error <= most) continue;
      check.breaches.push_back(
          fmt::format("{}: {} is {:.1f}, over its limit of {}", what, column, 100 * error, most));
    }
  }
  if (check.checked == 0) refuse("{} has no limit for the tables that were scored", path);
  return check;
}

}  // namespace flopcast
