#include "train/stages.h"

#include <algorithm>
#include <cmath>

#include "data/baskets.h"
#include "train/advice.h"

namespace hastu::train {
namespace {

constexpr int64_t kMostValidated = 25'000;  // predictions, after each epoch
constexpr int64_t kMostUsersForCombiner = 4'000;

// The length of training where there is no validation to choose it by.
constexpr int kUsualEpochs = 20;
constexpr int kUsualFurtherEpochs = 3;  // of a run that goes on from another
// A retrieval model needs these to learn what only the held-out events have.
constexpr int64_t kLeastSteps = 200;

void hold_out_only_new_events(const data::Interactions& log, const Config& config,
                              std::span<const int64_t> learnt_events, Parts& parts) {
  for (int32_t user = 0; user < std::ssize(learnt_events); ++user) {
    if (learnt_events[user] == 0) continue;
    int64_t end = log.offsets[user] + learnt_events[user];
    if (config.model.baskets) end = data::basket_at(log, user, end - 1).end;
    data::UserParts& own = parts.users[user];
    parts.learnt_events += std::clamp<int64_t>(end - own.test.begin, 0, own.test.size());
    own.train = {log.offsets[user], std::max(own.train.end, end)};
    for (EventRange* part : {&own.validation, &own.test})
      *part = {std::max(part->begin, end), std::max(part->end, end)};
  }
}

// The validation events of some evenly spread users, half at most, stay held out for the combiner.
void train_on_most_of_validation(const data::Interactions& log, const Config& config,
                                 Parts& parts) {
  const auto validates = [](const data::UserParts& own) { return own.validation.size() > 0; };
  const int64_t users = std::ranges::count_if(parts.users, validates);
  const int64_t kept = config.counted_signals ? std::min(users / 2, kMostUsersForCombiner) : 0;
  int64_t place = 0;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    data::UserParts& own = parts.users[user];
    if (!validates(own) || place++ * kept % users < kept) continue;
    own.train = {log.offsets[user], own.validation.end};
    own.validation = {};
  }
}

// A split that the user asked for must hold something, unless the events have been learnt already.
bool needs_test(const Run& run) {
  if (!run.learnt_events.empty()) return false;
  return !run.config.has_stages() || !run.config.refit ||
         run.config.split.kind != data::SplitKind::kLeaveLastOut;
}

// `epochs` is what validation chose, or 0 if it could not. The learning rate will fall over the
// latter half, which takes a quarter more epochs to come as far. On a dense log, it is the constant
// rate's noise that ends the gains, long before a retrieval model overfits.
void settle_length(int epochs, int64_t windows, Run& run) {
  const bool goes_on = run.state.inherits_catalogue;
  const double stretch =
      !run.config.model.ranking && !goes_on && config::is_dense(run.log) ? 2.5 : 1.25;
  int64_t length = epochs > 0 ? std::llround(stretch * epochs)
                   : goes_on  ? kUsualFurtherEpochs
                              : kUsualEpochs;
  if (!run.config.model.ranking && !goes_on) {
    length = std::max(
        length,
        ceil_div(kLeastSteps, std::max<int64_t>(ceil_div(windows, run.config.whole_batch()), 1)));
  }
  if (run.config.epochs > 0) length = std::min<int64_t>(length, run.config.epochs);
  run.state.chosen_epochs = static_cast<int>(length);
}

void begin_after_choosing(int best_epoch, Run& run) {
  const Split split = split_in(Stage::kTesting, run);
  if (run.config.patience > 0) settle_length(best_epoch, std::ssize(split.train), run);
  const bool tests = !split.train.empty() && !split.test.windows.empty();
  run.state.begin_stage(tests || needs_test(run) || !run.config.refit ? Stage::kTesting
                                                                      : Stage::kFinal);
}

}  // namespace

Parts parts_in(Stage stage, const data::Interactions& log, const Config& config,
               std::span<const int64_t> learnt_events) {
  if (stage == Stage::kFinal) {
    Parts all{.users = std::vector<data::UserParts>(log.user_count())};
    for (int32_t user = 0; user < log.user_count(); ++user)
      all.users[user].train = {log.offsets[user], log.offsets[user + 1]};
    return all;
  }
  Parts parts = data::parts_of(log, split_rule(config));
  hold_out_only_new_events(log, config, learnt_events, parts);
  if (stage == Stage::kTesting && config.train_on_validation)
    train_on_most_of_validation(log, config, parts);
  return parts;
}

Split split_in(Stage stage, const Run& run) {
  Split split =
      split_of(run.log, run.config, parts_in(stage, run.log, run.config, run.learnt_events));
  if (stage != Stage::kOnly)
    split.validation = sample_of(split.validation, kMostValidated, run.log, run.config);
  return split;
}

Split checked_split(const Run& run) {
  Split split = split_in(run.state.stage, run);
  check_split(split, run.log, run.config, run.state.stage != Stage::kFinal && needs_test(run));
  return split;
}

Config config_in_stage(const Run& run) {
  Config config = run.config;
  if (run.state.stage == Stage::kChoosing) config.decay_epochs = 0;
  if (run.state.stage == Stage::kTesting || run.state.stage == Stage::kFinal) {
    if (run.state.chosen_epochs > 0) config.epochs = run.state.chosen_epochs;
    config.patience = 0;
    config.decay_epochs = config.decay_epochs.value_or(config.epochs / 2);
  }
  return config;
}

void begin_first_stage(Run& run) {
  if (!run.config.has_stages()) return;
  run.state.chosen_epochs = 0;
  if (run.config.patience > 0) {
    const Split split = split_in(Stage::kChoosing, run);
    if (!split.train.empty() && !split.validation.windows.empty())
      return run.state.begin_stage(Stage::kChoosing);
  }
  begin_after_choosing(0, run);
}

bool is_last_stage(const Run& run) {
  const Stage stage = run.state.stage;
  return stage != Stage::kChoosing && (stage != Stage::kTesting || !run.config.refit);
}

void begin_next_stage(Run& run) {
  if (run.state.stage == Stage::kTesting) return run.state.begin_stage(Stage::kFinal);
  begin_after_choosing(run.state.best ? run.state.best->epoch : 0, run);
}

}  // namespace hastu::train
