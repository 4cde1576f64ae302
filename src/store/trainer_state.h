// How far a run has come, and what it measured on the way.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/log/read_options.h"
#include "embedding/table.h"
#include "state/position.h"
#include "store/metrics.h"

namespace hastu::store {

using TableCounts = std::map<std::string, embedding::Counts>;

// The work of a stretch of training, or of as much of it as is done.
struct Record {
  int64_t step = 0;  // the run's steps at its end
  int64_t windows = 0;
  int64_t tokens = 0;   // that predict something
  double loss_sum = 0;  // over them
  double train_seconds = 0;
  double eval_seconds = 0;
  std::optional<Measurement> measurement;  // at its end
  TableCounts tables;                      // at the end of an epoch

  // Single precision hides the order of the sum, which depends on where a run was resumed.
  float loss() const { return static_cast<float>(loss_sum / static_cast<double>(tokens)); }
  double tokens_per_second() const { return static_cast<double>(tokens) / train_seconds; }
  void add_work(const Record& work);
};

// An evaluation, and when it was.
struct Milestone {
  int epoch = 0;  // from 1: in which, or at the end of which
  int64_t step = 0;
  Measurement measurement;
};

// A run of the fixed recipe has only the first. See train/stages.h for the others.
enum class Stage { kOnly, kChoosing, kTesting, kFinal };
inline constexpr std::array kStageNames{"only", "choosing", "testing", "final"};
inline const char* name_of(Stage stage) {
  return kStageNames[static_cast<size_t>(stage)];
}

struct PastStage {
  Stage stage;
  std::vector<Record> epochs;
  std::optional<Milestone> best;
};

// With the seed, this is also the whole random state: see core/random.h.
struct TrainerState {
  // What follows, up to the best evaluation, is of this stage.
  Stage stage = Stage::kOnly;
  int64_t steps = 0;
  std::vector<Record> finished;  // epochs
  Record current;

  // Where the config counts in steps: the stretches from one log line or evaluation to the next.
  std::vector<Record> intervals;
  Record current_interval;

  int64_t evaluations = 0;
  std::optional<Milestone> latest;
  std::optional<Milestone> best;  // by the validation split
  int64_t evaluations_since_best = 0;

  std::vector<PastStage> past;
  int chosen_epochs = 0;  // of each stage after the choosing; 0 if the config gives them
  std::string choices;    // the settings that were chosen from the log, as gin text

  data::ReadOptions read_options;  // so that the same file is read in the same way again
  // Of a run that went on from another.
  bool inherits_catalogue = false;
  config::CarriedKeys carried_keys;
  state::Position absorbed;  // the run's log has a state's posts and erasures up to here
  int64_t updates = 0;       // that have been published since it was trained

  int epochs() const { return static_cast<int>(finished.size()); }
  int epochs_begun() const { return epochs() + (current.windows > 0 ? 1 : 0); }
  std::string position() const;  // "the end of epoch 3", "step 640, in epoch 4"
  // Only without stages is the best model the one to keep.
  bool at_best() const { return stage == Stage::kOnly && best && best->step == steps; }
  bool out_of_patience(int patience) const {
    return patience > 0 && evaluations_since_best >= patience;
  }

  // Of the model as it is now. It is the best if its validation figure beats every earlier one.
  void add_evaluation(const Measurement& measurement, double seconds, const Metric& metric);
  void begin_stage(Stage next);  // from its first step. The stage so far joins the past ones
};

}  // namespace hastu::store
