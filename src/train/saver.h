// Stores checkpoints on another thread, from a copy of the weights in the device's own memory, so
// that steps go on meanwhile.
#pragma once

#include <future>
#include <optional>
#include <stop_token>

#include "store/run_folder.h"
#include "train/run.h"
#include "train/step/learner.h"

namespace hastu::train {

class Saver {
 public:
  // The arguments must outlive it.
  Saver(const Run& run, const model::Model& model, const Learner& learner, store::RunFolder& folder)
      : run_(run), model_(model), learner_(learner), folder_(folder) {}
  Saver(const Saver&) = delete;
  Saver& operator=(const Saver&) = delete;
  ~Saver() = default;  // waits

  struct Contents {
    model::Snapshots tables;
    store::Reports reports;
    const signals::Signals* signals = nullptr;  // which must last until it is stored
    bool may_be_skipped = false;  // it is due only by the clock, so the last one can take its place
  };

  // Stores the run as it is now, and then the reports. If the device has no room for the copy, or
  // a table is sharded, it waits until all is stored.
  void start(Contents contents);
  // The same when training is over, which needs no copy.
  void save_last(Contents contents);

  // These throw what saving threw.
  bool is_busy();
  void wait();

  // Of the latest checkpoint that is known to be whole.
  struct Stored {
    int64_t step;
    std::string position;
  };
  const std::optional<Stored>& stored() const { return stored_; }
  void note_stored() { stored_ = here(); }  // for a run that is resumed

 private:
  Stored here() const { return {run_.state.steps, run_.state.position()}; }
  void launch(Contents contents, bool copies);
  bool is_sharded() const;
  void save_together(store::Checkpoint checkpoint, const store::Reports& reports);

  const Run& run_;
  const model::Model& model_;
  const Learner& learner_;
  store::RunFolder& folder_;
  std::optional<Stored> stored_;

  // Of the save that is under way. Only this thread allocates and frees the device's memory, since
  // doing so could spoil the capture of a graph.
  std::optional<Arena> copy_;
  std::optional<Device> reader_;
  std::stop_source stop_;
  bool may_be_skipped_ = false;
  std::future<std::optional<Stored>> saving_;
};

}  // namespace hastu::train
