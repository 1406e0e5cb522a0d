// The options that say which measurements `predict`, `calibrate` and `validate` read.
#pragma once

#include "flopcast/commands/command.hpp"
#include "flopcast/evidence/study.hpp"

namespace flopcast {

Option models_option();
std::string models_from(const Arguments& arguments);

// The files themselves, and --tables, --only, --models, --exact, --chip, --chips, --model, --set
std::vector<Option> table_options();

// The files named, or else the built-in tables and those under --tables.
std::vector<Measurements> tables_from(const Arguments& arguments, const Catalog& catalog);
StudyPlan plan_from(const Arguments& arguments);

// Refuses a run in which no row had both a forecast and a measurement.
void require_residuals(const std::vector<Residual>& residuals, const std::vector<RowError>& errors);

}  // namespace flopcast
