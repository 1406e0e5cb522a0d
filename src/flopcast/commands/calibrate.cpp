#include "flopcast/catalog/calibration_file.hpp"
#include "flopcast/commands/catalog_options.hpp"
#include "flopcast/commands/table_options.hpp"
#include "flopcast/core/error.hpp"
#include "flopcast/core/file.hpp"
#include "flopcast/core/text.hpp"
#include "flopcast/report/calibrate_report.hpp"

namespace flopcast {
namespace {

Document calibrate_for_user(const Arguments& arguments, const Catalog& catalog) {
  const std::vector<std::string> files = arguments.texts("files");
  if (files.empty()) {
    refuse(
        "calibrate needs a file of your measurements, or --builtin DIR to refit the built-in fit");
  }
  const std::string path = arguments.text("output").value_or("calibration.toml");
  if (!path.ends_with(".toml")) refuse("--output {} must end in .toml", path);
  const UserFit fit =
      fit_users_rows(tables_from(arguments, catalog), catalog, models_from(arguments));
  require_residuals(fit.before, fit.errors);

  // The file stands alone, so it repeats the calibrations that it was fitted on top of.
  Calibration whole;
  for (const std::string& earlier : arguments.texts("calibration")) {
    whole.overlay(read_calibration(earlier));
  }
  whole.overlay(fit.changes);
  Document document = calibrate_report(fit, path);
  write_file(path, calibration_text(whole, "Fitted by `flopcast calibrate` to " + join(files)));
  return document;
}

Document run(const Arguments& arguments) {
  const Catalog catalog = catalog_from(arguments);
  const std::optional<std::string> folder = arguments.text("builtin");
  return folder ? calibrate_report(refit_builtin(tables_from(arguments, catalog), *folder,
                                                 arguments.flag("fresh"), catalog,
                                                 plan_from(arguments)))
                : calibrate_for_user(arguments, catalog);
}

}  // namespace

Command calibrate_command() {
  return {"calibrate", "Fit the forecasts to your own measurements",
          "flopcast calibrate mine.csv --output mine.toml",
          combined({table_options(),
                    {{"output", "FILE", "The file to write (calibration.toml)"},
                     {"builtin", "DIR", "Refit the built-in fit instead, rewriting DIR/*.toml"},
                     {"fresh", "", "With --builtin: start from the physical values, not the files'",
                      Option::Kind::flag}},
                    catalog_options()}),
          run};
}

}  // namespace flopcast
