// A folder that this process alone may train in. run_files.h describes what it holds.
#pragma once

#include <optional>

#include "core/files.h"
#include "store/checkpoint.h"
#include "store/run_files.h"
#include "store/stored_model.h"

namespace hastu::store {

struct Reports {
  std::string metrics_json;
  std::string html;
};

// One thread may call save(), keep_as_best() and save_reports() while another writes the logs.
class RunFolder {
 public:
  enum class IfOccupied { kRefuse, kResume, kOverwrite };

  // Creates the folder if need be, and changes no run in it. Throws InputError if it cannot be
  // written to.
  RunFolder(std::filesystem::path path, IfOccupied if_occupied);
  // For all ranks of a job but the first, once that has opened it. It takes no lock, and what would
  // write does nothing.
  static RunFolder of_another_rank(std::filesystem::path path, IfOccupied if_occupied) {
    return {std::move(path), if_occupied, Unlocked()};
  }
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();  // removes the folders that it created, if they got no checkpoint

  const std::filesystem::path& path() const { return path_; }

  // Whether the run under way will replace one that the folder goes on holding until publish().
  bool replaces() const { return work_ != path_; }
  const std::filesystem::path& work_path() const { return work_; }  // of the run under way
  bool has_checkpoint() const;                                      // there
  bool has_best() const { return std::filesystem::exists(work_ / kBestFile); }

  // Call it once nothing stands in the way of training. Files with users' IDs or events will have
  // no other readers, nor any that the files which they replace lack. `log_fingerprint` is that of
  // events which are stored already, or empty.
  void begin_training(const Readers& readers, std::string log_fingerprint);

  // Stores `log` too, the first time. Throws Cancelled if it is stopped, and then changes nothing.
  void save(const Checkpoint& checkpoint, const data::Interactions& log,
            const std::stop_token& stop = {});
  // Makes the last checkpoint the best one too. Calling it again changes nothing.
  void keep_as_best() const;
  void keep_as_tested() const;  // likewise
  void drop_best() const;       // so that the last checkpoint answers
  // The model that each stage starts from, in a run that goes on from another.
  void save_start(const StoredModel& earlier);
  void save_reports(const Reports& reports) const;

  // Replaces epochs.jsonl and steps.jsonl, which after a kill may have run ahead of the checkpoint.
  void restart_logs(const TrainerState& state);
  // Appends the records that they lack, once they have been started.
  void extend_logs(const TrainerState& state);
  void close_logs() { logged_.reset(); }  // until they are restarted
  bool has_logs() const { return logged_.has_value(); }

  // When training is over: puts a run that replaces another in that one's place.
  void publish();

 private:
  struct Unlocked {};
  struct Logged {
    size_t epochs = 0;
    size_t intervals = 0;
  };

  RunFolder(std::filesystem::path path, IfOccupied if_occupied, Unlocked);
  std::filesystem::path choose_work_path() const;
  void refuse_if_occupied() const;
  void finish_publishing() const;

  std::filesystem::path path_;
  IfOccupied if_occupied_;
  bool created_ = false;
  bool saved_start_ = false;
  std::optional<FolderLock> lock_;  // only the holder writes
  std::filesystem::path work_;
  Readers readers_;
  std::string log_fingerprint_;  // empty until the events are stored
  std::optional<Logged> logged_;
};

}  // namespace hastu::store
