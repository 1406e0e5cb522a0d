#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/table_options.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/validate_report.hpp"

namespace flopcast {
namespace {

std::vector<std::string> breakdowns_from(const Arguments& arguments) {
  std::vector<std::string> known{"chip", "stack", "group"}, chosen;
  for (const std::string& word : arguments.words("by")) {
    chosen.push_back(known[choose("breakdown", word, known)]);
  }
  return chosen.empty() ? known : chosen;
}

std::vector<HeldOut> tests_from(const Arguments& arguments) {
  std::vector<HeldOut> tests;
  for (const std::string& word : arguments.words("hold-out")) {
    tests.push_back(static_cast<HeldOut>(
        1 + choose("thing to hold out", word, {"rows", "model", "group", "chip"})));
  }
  return tests;
}

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  StudyPlan plan = plan_from(arguments);
  plan.tests = tests_from(arguments);
  Validation validation{.breakdowns = breakdowns_from(arguments),
                        .worst = arguments.count("worst", 0).value_or(10)};
  std::vector<Measurements> tables = tables_from(arguments, catalog);
  validation.study = arguments.flag("as-fitted") ? study_unfitted(tables, {catalog, plan.models})
                                                 : validate(std::move(tables), catalog, plan);
  require_residuals(validation.study.residuals, validation.study.errors);
  validation.scores = scores(validation.study.residuals);
  if (const auto path = arguments.text("limits")) {
    validation.limits = check_limits(validation.study, validation.scores, *path);
  }
  return validate_report(validation);
}

}  // namespace

Command validate_command() {
  using enum Option::Kind;
  return {"validate", "Measure the error on rows that the fit has not seen",
          "flopcast validate --only training --by chip",
          combined(
              {table_options(),
               {{"as-fitted", "", "Score the present fit, without refitting anything", flag},
                {"hold-out", "WHAT", "Hold out only rows (of kernels), model, group or chip", list},
                {"by", "WHAT", "Break down only by chip, stack or group", list},
                {"worst", "N", "How many of the worst rows to list (10)"},
                {"limits", "FILE", "Exit with status 3 if an error is over this file's"}},
               catalog_options()}),
          run};
}

}  // namespace flopcast
