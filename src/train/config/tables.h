// The dynamic tables that a log's features get.
#pragma once

#include "train/config.h"

namespace hastu::train::keys {

// Whether `binding` sets the tables of a log that is no benchmark's.
bool sets_log_tables(const Config& config, const gin::Binding& binding);

// Sets the tables and contexts of `config.model.features`.
void fit_tables(Config& config, const data::Interactions& log, const CarriedKeys& carried);

}  // namespace hastu::train::keys
