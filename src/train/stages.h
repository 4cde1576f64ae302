// The auto recipe trains a model from the start up to three times:
//
//   stage      trains on                       and gives
//   choosing   the training events             the length of the next two, by validation
//   testing    those and most of validation    the test's metrics, and the combiners
//   final      every event                     the model that answers
//
// The validation events that the second leaves out are what the tested model's combiner is fitted
// on. The final model's is fitted on the test events too, from the tested model's scores.
#pragma once

#include <span>

#include "train/run.h"
#include "train/split.h"

namespace hastu::train {

using store::Stage;

// `learnt_events` are as Run has them.
Parts parts_in(Stage stage, const data::Interactions& log, const Config& config,
               std::span<const int64_t> learnt_events);

Split split_in(Stage stage, const Run& run);

// These two are of the run's stage. The first throws InputError if a part that it needs is empty.
Split checked_split(const Run& run);
Config config_in_stage(const Run& run);

// They pass over a stage that the settings or the log leave nothing to do.
void begin_first_stage(Run& run);
bool is_last_stage(const Run& run);
void begin_next_stage(Run& run);

}  // namespace hastu::train
