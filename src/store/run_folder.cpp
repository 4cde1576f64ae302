#include "store/run_folder.h"

#include <algorithm>
#include <fstream>
#include <ranges>

#include "core/error.h"
#include "store/events.h"
#include "store/state_json.h"

namespace hastu::store {
namespace {

namespace fs = std::filesystem;

constexpr const char* kSpentFolder = ".spent";  // kCompleteFolder, once readers have no need of it

const char* any_file_in(const fs::path& folder) {
  const auto* const found = std::ranges::find_if(
      kFilesLastFirst, [&](const char* file) { return fs::exists(folder / file); });
  return found == kFilesLastFirst.end() ? nullptr : *found;
}

void append(const fs::path& path, const std::string& lines) {
  if (lines.empty()) return;
  std::ofstream file(path, std::ios::app);
  if (!(file << lines << std::flush)) throw Error("cannot append to " + path.string());
}

}  // namespace

RunFolder::RunFolder(fs::path path, IfOccupied if_occupied)
    : path_(std::move(path)),
      if_occupied_(if_occupied),
      created_(create_folder(path_)),
      lock_(std::in_place, path_) {
  if (!lock_->held()) {
    throw InputError("another hastu is training in {}; wait for it, or choose another {}",
                     path_.string(), option("out"));
  }
  for (const char* file : kFilesLastFirst) check_writable(path_ / file);
  finish_publishing();
  work_ = choose_work_path();
  refuse_if_occupied();
}

RunFolder::RunFolder(fs::path path, IfOccupied if_occupied, Unlocked /*unused*/)
    : path_(std::move(path)), if_occupied_(if_occupied), work_(choose_work_path()) {}

RunFolder::~RunFolder() {
  std::error_code ignored;
  if (lock_ && !fs::exists(work_ / kCheckpointFile, ignored)) {
    if (saved_start_) fs::remove(work_ / kStartFile, ignored);
    if (replaces()) fs::remove_all(work_, ignored);
  }
  if (created_) fs::remove(path_, ignored);  // unless it has files
}

fs::path RunFolder::choose_work_path() const {
  const fs::path replacement = path_ / kReplacementFolder;
  const bool replaces =
      if_occupied_ == IfOccupied::kOverwrite
          ? any_file_in(path_) != nullptr
          : if_occupied_ == IfOccupied::kResume && fs::exists(replacement / kCheckpointFile);
  return replaces ? replacement : path_;
}

void RunFolder::refuse_if_occupied() const {
  if (const char* file = any_file_in(path_);
      file != nullptr && if_occupied_ == IfOccupied::kRefuse) {
    throw InputError(
        "{} already holds a run ({}); add {} to go on with it or {} to replace it, or choose "
        "another {}",
        path_.string(), file, switch_on("resume"), switch_on("overwrite"), option("out"));
  }
  if (if_occupied_ != IfOccupied::kResume || has_checkpoint()) return;
  for (const char* file : {kMetricsFile, kBestFile, kExportFile}) {
    if (!fs::exists(path_ / file)) continue;
    throw InputError("{} has {} but no {} to resume from; {} starts over", path_.string(), file,
                     kCheckpointFile, switch_on("overwrite"));
  }
}

bool RunFolder::has_checkpoint() const {
  return fs::exists(work_ / kCheckpointFile);
}

void RunFolder::begin_training(const Readers& readers, std::string log_fingerprint) {
  if (!lock_) return;
  log_fingerprint_ = std::move(log_fingerprint);
  readers_ = readers;
  if (!replaces() || if_occupied_ == IfOccupied::kOverwrite)
    fs::remove_all(path_ / kReplacementFolder);
  if (replaces()) create_folder(work_);
  for (const char* file : kFilesLastFirst) {
    remove_unfinished_writes(path_ / file);
    remove_unfinished_writes(work_ / file);
  }
  for (const char* file : {kEventsFile, kStartFile}) {
    if (log_fingerprint_.empty()) fs::remove(work_ / file);  // of a run that got no further
  }
  for (const char* file : {kEventsFile, kCheckpointFile}) {
    const std::array old{path_ / file};
    if (fs::exists(old[0])) readers_ = readers_ & Readers::of(old);
  }
}

void RunFolder::save(const Checkpoint& checkpoint, const data::Interactions& log,
                     const std::stop_token& stop) {
  if (!lock_) return;
  if (log_fingerprint_.empty()) log_fingerprint_ = save_events(work_ / kEventsFile, log, readers_);
  save_checkpoint(work_ / kCheckpointFile, checkpoint, log_fingerprint_, readers_, stop);
}

// A second name costs no copy, and keeps the file when the next checkpoint takes the first name.
void RunFolder::keep_as_best() const {
  if (lock_) link_atomically(work_ / kCheckpointFile, work_ / kBestFile);
}

void RunFolder::keep_as_tested() const {
  if (lock_) link_atomically(work_ / kCheckpointFile, work_ / kTestedFile);
}

void RunFolder::drop_best() const {
  if (lock_) fs::remove(work_ / kBestFile);
}

void RunFolder::save_start(const StoredModel& earlier) {
  if (!lock_) return;
  earlier.write_alone(work_ / kStartFile, readers_);
  saved_start_ = true;
}

void RunFolder::save_reports(const Reports& reports) const {
  if (!lock_) return;
  write_atomically(work_ / kMetricsFile, reports.metrics_json + '\n');
  write_atomically(work_ / kReportFile, reports.html, readers_);  // it shows some histories
}

void RunFolder::restart_logs(const TrainerState& state) {
  if (!lock_) return;
  write_atomically(work_ / kEpochsFile, epoch_lines(state, 0));
  if (state.intervals.empty()) {
    fs::remove(work_ / kStepsFile);
  } else {
    write_atomically(work_ / kStepsFile, interval_lines(state, 0));
  }
  logged_ = {state.finished.size(), state.intervals.size()};
}

void RunFolder::extend_logs(const TrainerState& state) {
  if (!logged_) return;
  append(work_ / kEpochsFile, epoch_lines(state, logged_->epochs));
  append(work_ / kStepsFile, interval_lines(state, logged_->intervals));
  logged_ = {state.finished.size(), state.intervals.size()};
}

void RunFolder::publish() {
  if (!replaces()) return;
  const fs::path complete = std::exchange(work_, path_);
  if (!lock_) return;
  rename_durably(complete, path_ / kCompleteFolder);
  finish_publishing();
}

// It can be stopped at any point, and begun again.
void RunFolder::finish_publishing() const {
  const fs::path complete = path_ / kCompleteFolder;
  fs::remove_all(path_ / kSpentFolder);
  if (!fs::exists(complete)) return;
  for (const char* file : kFilesLastFirst) {
    if (!fs::exists(complete / file)) fs::remove(path_ / file);
  }
  for (const char* file : std::views::reverse(kFilesLastFirst)) {
    if (fs::exists(complete / file)) link_atomically(complete / file, path_ / file);
  }
  rename_durably(complete, path_ / kSpentFolder);
  fs::remove_all(path_ / kSpentFolder);
}

}  // namespace hastu::store
