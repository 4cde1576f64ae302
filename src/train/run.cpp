#include "train/run.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "core/error.h"
#include "data/baskets.h"
#include "train/merged_log.h"
#include "train/other_log.h"
#include "train/shuffle.h"
#include "train/stages.h"

namespace hastu::train {
namespace {

std::string size_of(const data::Interactions& log) {
  return fmt::format("{} events, {} users and {} items{}", log.event_count(), log.user_count(),
                     log.item_count(), log.has_times() ? "" : " without times");
}

Message difference_between(const data::Interactions& stored, const data::Interactions& given) {
  if (size_of(stored) != size_of(given)) {
    return fmt::format("it has {}, and the run has {}", size_of(given), size_of(stored));
  }
  if (stored.user_ids != given.user_ids || stored.item_ids != given.item_ids) {
    return "its IDs, or the order in which they first appear, differ";
  }
  if (stored.items == given.items && stored.times == given.times) {
    return "its actions, labels or contexts differ";
  }
  return Message("its events, their times or their order (see {}) differ", option("ties"));
}

// What is done to a log between reading it and training on it.
void prepare(data::Interactions& log, const Config& config) {
  if (config.model.baskets) data::order_baskets(log);
  if (config.dataset.shuffle_labels) shuffle_labels(log, config.model.seed);
}

// A user who is only in the table has attributes too, once they have events.
void add_users_of(const data::AttributeTable& table, data::Interactions& log) {
  if (table.empty()) return;
  const auto users = std::ranges::find(log.contexts, model::kUserContext, &data::Feature::name);
  if (users == log.contexts.end()) {
    throw InputError(
        "a table of users cannot join a model that was trained without one; train a new run");
  }
  for (int32_t row = 0; row < table.ids.size(); ++row) users->ids.add(table.ids[row]);
}

void attach_tables(const Tables& tables, const model::Vocabulary* earlier, model::Vocabulary& own) {
  for (model::Column& column : own.columns) {
    if (column.scope == model::Scope::kItem) {
      attach_attributes(column, earlier != nullptr ? earlier->item_attributes() : nullptr,
                        tables.items);
    } else if (column.scope == model::Scope::kUser && column.name == model::kUserContext) {
      attach_attributes(column, earlier != nullptr ? earlier->user_attributes() : nullptr,
                        tables.users);
    }
  }
}

Run run_of(const Config& config, data::Interactions log, store::TrainerState state,
           const Tables& tables, const model::Vocabulary* earlier = nullptr) {
  add_users_of(tables.users, log);
  const bool baskets = state.read_options.ties == data::Ties::kBasket && data::has_baskets(log);
  Run run{.vocabulary = model::vocabulary_of(log, baskets),
          .log = std::move(log),
          .state = std::move(state)};
  attach_tables(tables, earlier, run.vocabulary);
  const std::vector<gin::Binding> choices = config::choices_for(
      config, run.log, /*has_item_table=*/earlier == nullptr && !tables.items.empty());
  for (const gin::Binding& choice : choices) {
    run.state.choices += fmt::format("{} = {}\n", choice.key, gin::to_string(choice.value));
  }
  run.config = config::fit(choices.empty() ? config : config::configure(config, choices),
                           run.vocabulary, run.state.carried_keys);
  prepare(run.log, run.config);
  return run;
}

}  // namespace

Inheritance inheritance_from(const store::StoredModel& stored, model::Growth growth,
                             model::Use use) {
  const auto tables = [file = stored.file(), use](const parallel::Mesh* mesh) {
    return store::read_tables(*file, use, mesh);
  };
  return {stored.weights(), tables,
          use == model::Use::kTraining ? stored.optimizer() : std::nullopt, growth};
}

Run new_run(const Config& config, data::Interactions log, const data::ReadOptions& read_options,
            const Tables& tables) {
  Run run = run_of(config, std::move(log), {.read_options = read_options}, tables);
  begin_first_stage(run);
  return run;
}

// A dense table gets a row for each new ID: initial values, and moments of zero.
Run continued_run(const store::StoredModel& earlier, const Config& config, data::Interactions log,
                  const data::ReadOptions& read_options, const Tables& tables) {
  check_columns(earlier.config.model, earlier.vocabulary, log);
  model::reindex(earlier.vocabulary, model::NewIds::kAdded, log);
  Inheritance inheritance = inheritance_from(earlier, model::Growth::kAllowed);
  store::TrainerState state{.read_options = read_options, .inherits_catalogue = true};
  state.carried_keys = store::count_table_keys(*earlier.file());
  MergedLog merged = carry_over(earlier, std::move(log));
  Run run = run_of(config, std::move(merged.log), std::move(state), tables, &earlier.vocabulary);
  run.earlier = earlier;
  run.learnt_events = std::move(merged.learnt_events);
  // Every stage starts alike, and the later ones from the weights alone.
  if (!run.config.has_stages()) run.inheritance = std::move(inheritance);
  begin_first_stage(run);
  return run;
}

Run extended_run(const store::StoredModel& earlier, data::Interactions log, const Tables& tables) {
  Run run{.vocabulary = model::vocabulary_of(log, earlier.vocabulary.has_baskets),
          .log = std::move(log),
          .state = earlier.state,
          .inheritance = inheritance_from(earlier, model::Growth::kAllowed)};
  run.state.carried_keys = store::count_table_keys(*earlier.file());
  attach_tables(tables, &earlier.vocabulary, run.vocabulary);
  run.config = config::fit(earlier.config, run.vocabulary, run.state.carried_keys);
  if (run.config.model.baskets) data::order_baskets(run.log);
  return run;
}

Run resumed_run(store::StoredModel stored) {
  if (stored.state.updates > 0) {
    throw InputError(
        "the run has been updated since it was trained, and so cannot be resumed; go on from it in "
        "a new run: {} {}",
        option("from", "RUN"), option("out", "ANOTHER"));
  }
  Run run{.config = stored.config,
          .log = stored.read_log(),
          .state = stored.state,
          .inheritance = inheritance_from(stored, model::Growth::kRefused),
          .log_fingerprint = stored.log_fingerprint()};
  run.learnt_events = stored.learnt_events(run.log);
  run.vocabulary = std::move(stored.vocabulary);
  return run;
}

std::vector<std::string> reconfigure(Run& run, const std::vector<gin::Binding>& bindings) {
  const Config config =
      config::fit(config::configure(run.config, bindings), run.vocabulary, run.state.carried_keys);
  std::vector<std::string> allowed;
  std::vector<std::string> refused;
  for (const config::Change& change : config::changes_between(run.config, config)) {
    (change.allowed_on_resume ? allowed : refused).push_back(change.description);
  }
  if (!refused.empty()) {
    const bool lacks_validation = config.patience > 0 && !run.config.split.validation;
    throw InputError(
        "{} cannot change {}{}; keep the run's settings, or train into another {}",
        switch_on("resume"), fmt::format("{}", fmt::join(refused, ", ")),
        lacks_validation ? " (early stopping needs a validation split from the start)" : "",
        option("out"));
  }
  if (config.epochs > 0 && config.epochs < run.state.epochs_begun()) {
    throw InputError("the run is already at {}, so it cannot stop after {}; raise {}",
                     run.state.position(), config.epochs, option("epochs"));
  }
  if (config.max_steps && *config.max_steps < run.state.steps) {
    throw InputError(fmt::format(
        "the run has taken {} steps, so it cannot stop after {}; raise TrainerArgs.max_train_iters",
        run.state.steps, *config.max_steps));
  }
  const bool chose_length = run.config.patience > 0;
  const bool keeps_length = chose_length == (config.patience > 0) &&
                            (chose_length || (config.epochs == run.config.epochs &&
                                              config.max_steps == run.config.max_steps));
  const bool goes_on = run.state.stage == store::Stage::kTesting && !chose_length &&
                       config.patience == 0 && config.refit;
  run.config = config;
  if (config.has_stages() && !keeps_length && !goes_on) {
    run.inheritance.reset();
    begin_first_stage(run);
  }
  return allowed;
}

void check_same_log(const Run& run, data::Interactions log, const std::string& log_name) {
  if (run.state.inherits_catalogue) {
    model::reindex(run.vocabulary, model::NewIds::kAdded, log);
    if (merge(run.log, {}, log).log.event_count() == run.log.event_count()) return;
  }
  if (const model::Attributes* users = run.vocabulary.user_attributes())
    add_users_of(users->table, log);
  prepare(log, run.config);
  if (log == run.log) return;
  throw InputError(
      "{} is not the log that the run was trained on: {}; leave out {} to go on with the run's own "
      "events, or go on with this log in a new run: {} {}",
      log_name, difference_between(run.log, log), option("data"), option("from", "RUN"),
      option("out", "ANOTHER"));
}

void check_same_tables(const Run& run, const Tables& tables) {
  const auto check = [](const char* name, const data::AttributeTable& given,
                        const model::Attributes* own) {
    if (given.empty() || (own != nullptr && data::merged(own->table, given) == own->table)) return;
    throw InputError(
        "{} is not the table that the run was trained with; leave it out, or go on with it in a "
        "new run: {} {}",
        option(name), option("from", "RUN"), option("out", "ANOTHER"));
  };
  check("items", tables.items, run.vocabulary.item_attributes());
  check("users", tables.users, run.vocabulary.user_attributes());
}

}  // namespace hastu::train
