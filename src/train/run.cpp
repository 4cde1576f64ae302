#include "train/run.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"
#include "train/other_log.h"
#include "train/shuffle.h"

namespace hastu::train {
namespace {

constexpr const char* kItemTable = "item_embedding.weight";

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

// The dense table gets a row for each new item: initial values, and moments of zero.
void grow_item_table(const model::ModelConfig& config, model::Checkpoint& checkpoint) {
  const model::HostArray fresh =
      model::Model(Device::cpu(), config, model::Use::kInference).export_weights().at(kItemTable);
  const model::HostArray zeros{fresh.shape, std::vector<float>(fresh.values.size())};
  const auto grow = [](model::NamedArrays& arrays, model::HostArray grown) {
    const auto old = arrays.find(kItemTable);
    // Importing names a table that is missing or has another shape.
    if (old == arrays.end() || old->second.shape.back() != grown.shape.back() ||
        old->second.values.size() > grown.values.size()) {
      return;
    }
    std::ranges::copy(old->second.values, grown.values.begin());
    old->second = std::move(grown);
  };
  grow(checkpoint.weights, fresh);
  grow(checkpoint.optimizer.first_moments, zeros);
  grow(checkpoint.optimizer.second_moments, zeros);
}

Run run_of(const Config& config, data::Interactions log, TrainerState state) {
  Config fitted = fit_to_log(config, log, state.carried_keys);
  if (config.dataset.shuffle_labels) shuffle_labels(log, config.model.seed);
  return {.config = std::move(fitted), .log = std::move(log), .state = std::move(state)};
}

}  // namespace

std::string Run::origin() const {
  return fmt::format("the {} from {}", is_best ? "best model," : "model", state.position());
}

int32_t Run::find_user(const std::string& id, const std::string& advice) const {
  if (const std::optional<int32_t> user = log.user_ids.find(id)) return *user;
  const std::string reason =
      state.read_options.minimum.filters()
          ? "which leaves out users with too few events (--min-user-events, --min-item-events)"
          : fmt::format("whose first user is '{}'", log.user_ids[0]);
  throw InputError(fmt::format("user '{}' is not in the run's log, {}; {}", id, reason, advice));
}

std::unique_ptr<model::Model> load_model(const Device& device, const Run& run) {
  auto model = std::make_unique<model::Model>(device, run.config.model, model::Use::kInference);
  model->import_weights(run.checkpoint.weights);
  model->import_tables(run.checkpoint.tables);
  return model;
}

Run new_run(const Config& config, data::Interactions log, const data::ReadOptions& read_options) {
  return run_of(config, std::move(log), {.read_options = read_options});
}

Run continued_run(Run earlier, const Config& config, data::Interactions log,
                  const data::ReadOptions& read_options) {
  check_columns(earlier.config.model, earlier.log, log);
  extend_catalogue(earlier.log.item_ids, log);
  TrainerState state{.read_options = read_options, .inherits_catalogue = true};
  for (const auto& [name, table] : earlier.checkpoint.tables) {
    state.carried_keys[name] = std::ssize(table.keys);
  }
  Run run = run_of(config, std::move(log), std::move(state));
  run.checkpoint = std::move(earlier.checkpoint);
  run.checkpoint.log_fingerprint.clear();
  if (!run.config.model.features) grow_item_table(run.config.model, run.checkpoint);
  return run;
}

std::vector<std::string> reconfigure(Run& run, const std::vector<gin::Binding>& bindings) {
  const Config config =
      fit_to_log(configure(run.config, bindings), run.log, run.state.carried_keys);
  std::vector<std::string> allowed;
  std::vector<std::string> refused;
  for (const Change& change : changes_between(run.config, config)) {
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
  run.config = config;
  return allowed;
}

void check_same_log(const Run& run, data::Interactions log, const std::string& log_name) {
  if (run.state.inherits_catalogue) extend_catalogue(run.log.item_ids, log);
  if (run.config.dataset.shuffle_labels) shuffle_labels(log, run.config.model.seed);
  if (log == run.log) return;
  throw InputError(
      "{} is not the log that the run was trained on: {}; leave out {} to go on with the run's own "
      "events, or go on with this log in a new run: {} {}",
      log_name, difference_between(run.log, log), option("data"), option("from", "RUN"),
      option("out", "ANOTHER"));
}

}  // namespace hastu::train
