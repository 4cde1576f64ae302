// A run in memory: its settings, its log, and how far training has come.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "config/config.h"
#include "core/readers.h"
#include "store/stored_model.h"

namespace hastu::train {

// The weights that training goes on from.
struct Inheritance {
  model::Arrays weights;
  std::function<model::Snapshots(const parallel::Mesh*)> tables;  // reads this rank's shards
  std::optional<store::OptimizerState> optimizer;                 // an export has none
  model::Growth growth = model::Growth::kRefused;
};

// For inference it has the weights alone, and no state of any optimiser.
Inheritance inheritance_from(const store::StoredModel& stored, model::Growth growth,
                             model::Use use = model::Use::kTraining);

struct Run {
  config::Config config;  // fitted to the vocabulary
  model::Vocabulary vocabulary;
  data::Interactions log;  // with the vocabulary's IDs
  store::TrainerState state;
  Readers readers;  // of the log

  // For a run that goes on from another: that one, unless this is resumed, and how many of each
  // user's first events it may have learnt from. Those are never held out.
  std::optional<store::StoredModel> earlier;
  std::vector<int64_t> learnt_events;

  std::optional<Inheritance> inheritance;  // none in a new run. Training takes it away
  std::string log_fingerprint;             // of a run that is resumed
};

// Either may be empty. That of users needs the log to have model::kUserContext.
struct Tables {
  data::AttributeTable items, users;
};

// Throws InputError if the config contradicts the log.
Run new_run(const config::Config& config, data::Interactions log,
            const data::ReadOptions& read_options, const Tables& tables = {});

// A new run that starts from the weights, tables and optimiser's state of `earlier`. Its vocabulary
// is the earlier one, followed by the log's new IDs, and its log and its tables are the two merged.
// Throws InputError.
Run continued_run(const store::StoredModel& earlier, const config::Config& config,
                  data::Interactions log, const data::ReadOptions& read_options,
                  const Tables& tables = {});

// `earlier` as it stands, with `log`, whose IDs begin with its own, in place of its log, and with
// the rows of `tables` over its own.
Run extended_run(const store::StoredModel& earlier, data::Interactions log, const Tables& tables);

// The run of a checkpoint, to be resumed. Throws InputError.
Run resumed_run(store::StoredModel stored);

// Applies bindings to a resumed run, and returns a description of each change. A run in stages
// whose length changes begins them again. Throws InputError, naming every difference, if one is of
// a setting that must stay.
std::vector<std::string> reconfigure(Run& run, const std::vector<gin::Binding>& bindings);

// Throws InputError, naming the difference, unless `log` is what the run was trained on.
void check_same_log(const Run& run, data::Interactions log, const std::string& log_name);
void check_same_tables(const Run& run, const Tables& tables);  // likewise

}  // namespace hastu::train
