// The dynamic tables that a log's features get.
#pragma once

#include "config/config.h"

namespace hastu::config::keys {

// Whether `binding` sets the tables of a log that is no benchmark's.
bool sets_log_tables(const Config& config, const gin::Binding& binding);

// Gives each feature of the schema its table.
void fit_tables(Config& config, const CarriedKeys& carried);

}  // namespace hastu::config::keys
