// A run on disk: a folder with the events, the checkpoints, and what reports on them. They are
// written in that order and removed in the opposite one, so a kill at any moment leaves a folder
// that works.
#pragma once

#include <array>
#include <filesystem>
#include <optional>
#include <string>

#include "core/files.h"
#include "train/run.h"

namespace hastu::train {

// kBest is the last checkpoint too, in a run without a validation split.
enum class Stored { kBest, kLast };

// Needs no lock, and may be called while the run is being trained. Throws InputError.
Run load_run(const std::filesystem::path& folder, Stored which = Stored::kBest);

// The checkpoint and the events that it would read.
std::array<std::filesystem::path, 2> model_files(const std::filesystem::path& folder,
                                                 Stored which = Stored::kBest);

// A folder that this process alone may train in.
class RunFolder {
 public:
  enum class IfOccupied { kRefuse, kResume, kOverwrite };

  // Creates the folder if need be, and changes nothing in it.
  RunFolder(std::filesystem::path path, IfOccupied if_occupied);
  // For all ranks of a job but the first. It takes no lock, and what would write does nothing.
  static RunFolder of_another_rank(std::filesystem::path path) {
    return RunFolder(std::move(path));
  }
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();  // removes a folder that it created and that stayed empty

  const std::filesystem::path& path() const { return path_; }
  bool has_checkpoint() const;

  // Call it once nothing stands in the way of training: this is where an old run is overwritten.
  void begin_training() const;

  // `checkpoint` brings the weights, the tables and the optimiser's state, and `run` the rest.
  void save(const Run& run, model::Checkpoint checkpoint);
  // Makes the last checkpoint the best one too. Calling it again changes nothing.
  void keep_as_best() const;
  void save_reports(const TrainerState& state, const std::string& metrics_json,
                    const std::string& html);

  // Replaces epochs.jsonl and steps.jsonl, which after a kill may have run ahead of the checkpoint.
  void restart_logs(const TrainerState& state);
  // Appends the records that they lack. There are no logs before the first reports.
  void extend_logs(const TrainerState& state);

 private:
  struct Logged {
    size_t epochs = 0;
    size_t intervals = 0;
  };

  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
  IfOccupied if_occupied_ = IfOccupied::kRefuse;
  bool created_ = false;
  std::optional<FolderLock> lock_;  // only the holder writes
  std::string log_fingerprint_;     // empty until the events are stored
  std::optional<Logged> logged_;
};

}  // namespace hastu::train
