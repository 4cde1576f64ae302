#include "train/run_folder.h"

#include <fmt/format.h>

#include <fstream>

#include "core/error.h"
#include "train/json.h"
#include "train/state_json.h"

namespace hastu::train {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEvents = "events.safetensors";
constexpr const char* kCheckpoint = "checkpoint.safetensors";
constexpr const char* kBest = "best.safetensors";
constexpr const char* kNewBest = "best.safetensors.new";
constexpr const char* kMetrics = "metrics.json";
constexpr const char* kEpochs = "epochs.jsonl";
constexpr const char* kSteps = "steps.jsonl";
constexpr const char* kReport = "report.html";
constexpr std::array kFilesLastFirst{kReport, kMetrics,    kSteps, kEpochs,
                                     kBest,   kCheckpoint, kEvents};

// False if it was there already.
bool create_folder(const fs::path& path) {
  std::error_code error;
  const bool created = fs::create_directories(path, error);
  if (error) {
    throw InputError(
        fmt::format("cannot use '{}' as the run's folder: {}", path.string(), error.message()));
  }
  return created;
}

void append(const fs::path& path, const std::string& lines) {
  if (lines.empty()) return;
  std::ofstream file(path, std::ios::app);
  if (!(file << lines << std::flush)) throw Error("cannot append to " + path.string());
}

}  // namespace

std::array<fs::path, 2> model_files(const fs::path& folder, Stored which) {
  const bool best = which == Stored::kBest && fs::exists(folder / kBest);
  return {folder / (best ? kBest : kCheckpoint), folder / kEvents};
}

Run load_run(const fs::path& folder, Stored which) {
  if (!fs::is_directory(folder)) {
    throw InputError(
        fmt::format("{} is not a folder; give the --out folder of `hastu train`", folder.string()));
  }
  const std::array files = model_files(folder, which);
  const fs::path& path = files[0];
  if (!fs::exists(path)) {
    throw InputError(
        fmt::format("{} holds no trained run: it has no {}", folder.string(), kCheckpoint));
  }
  auto [checkpoint, log] = model::load_checkpoint(path, files[1]);
  TrainerState state =
      parse_trainer_state(checkpoint.trainer_state, checkpoint.optimizer.steps, path.string());
  const std::vector<gin::Binding> bindings =
      gin::parse(checkpoint.config, path.string() + " (config)");
  Config config;
  try {
    config = fit_to_log(configure({}, bindings), log, state.carried_keys);
  } catch (const InputError& error) {
    throw InputError(fmt::format("cannot use the config in {}: {}", path.string(), error.what()));
  }
  return {.config = std::move(config),
          .log = std::move(log),
          .state = std::move(state),
          .checkpoint = std::move(checkpoint),
          .is_best = path.filename() == kBest};
}

RunFolder::RunFolder(fs::path path, IfOccupied if_occupied)
    : path_(std::move(path)),
      if_occupied_(if_occupied),
      created_(create_folder(path_)),
      lock_(std::in_place, path_) {
  if (!lock_->held()) {
    throw InputError("another hastu is training in {}; wait for it, or choose another {}",
                     path_.string(), option("out"));
  }
  if (if_occupied_ == IfOccupied::kRefuse) {
    for (const char* file : kFilesLastFirst) {
      if (!fs::exists(path_ / file)) continue;
      throw InputError(
          "{} already holds a run ({}); add {} to go on with it or {} to replace it, or choose "
          "another {}",
          path_.string(), file, switch_on("resume"), switch_on("overwrite"), option("out"));
    }
  }
  if (if_occupied_ == IfOccupied::kResume && !has_checkpoint() && fs::exists(path_ / kMetrics)) {
    throw InputError("{} has {} but no {} to resume from; {} starts over", path_.string(), kMetrics,
                     kCheckpoint, switch_on("overwrite"));
  }
}

RunFolder::~RunFolder() {
  std::error_code not_empty;
  if (created_) fs::remove(path_, not_empty);
}

bool RunFolder::has_checkpoint() const {
  return fs::exists(path_ / kCheckpoint);
}

void RunFolder::begin_training() const {
  if (!lock_) return;
  fs::remove(path_ / kNewBest);
  for (const char* file : kFilesLastFirst) {
    remove_unfinished_writes(path_ / file);
    if (if_occupied_ == IfOccupied::kOverwrite) fs::remove(path_ / file);
  }
}

void RunFolder::save(const Run& run, model::Checkpoint checkpoint) {
  if (!lock_) return;
  if (log_fingerprint_.empty()) log_fingerprint_ = run.checkpoint.log_fingerprint;
  if (log_fingerprint_.empty()) log_fingerprint_ = model::save_events(path_ / kEvents, run.log);
  checkpoint.config = to_gin(run.config);
  checkpoint.trainer_state = to_json(run.state);
  checkpoint.log_fingerprint = log_fingerprint_;
  model::save_checkpoint(path_ / kCheckpoint, checkpoint, run.log);
}

// A second name costs no copy, and keeps the file when the next checkpoint takes the first name.
void RunFolder::keep_as_best() const {
  if (!lock_) return;
  std::error_code error;
  if (fs::equivalent(path_ / kCheckpoint, path_ / kBest, error)) return;
  fs::remove(path_ / kNewBest);
  fs::create_hard_link(path_ / kCheckpoint, path_ / kNewBest, error);
  if (error) {  // the file system has no hard links
    write_atomically(path_ / kBest,
                     read_text(path_ / kCheckpoint, fs::file_size(path_ / kCheckpoint)));
  } else {
    fs::rename(path_ / kNewBest, path_ / kBest);
  }
}

void RunFolder::save_reports(const TrainerState& state, const std::string& metrics_json,
                             const std::string& html) {
  if (!lock_) return;
  if (!logged_) restart_logs(state);
  write_atomically(path_ / kMetrics, metrics_json + '\n');
  write_atomically(path_ / kReport, html);
}

void RunFolder::restart_logs(const TrainerState& state) {
  if (!lock_) return;
  write_atomically(path_ / kEpochs, epoch_lines(state, 0));
  if (state.intervals.empty()) {
    fs::remove(path_ / kSteps);
  } else {
    write_atomically(path_ / kSteps, interval_lines(state, 0));
  }
  logged_ = {state.finished.size(), state.intervals.size()};
}

void RunFolder::extend_logs(const TrainerState& state) {
  if (!logged_) return;
  append(path_ / kEpochs, epoch_lines(state, logged_->epochs));
  append(path_ / kSteps, interval_lines(state, logged_->intervals));
  logged_ = {state.finished.size(), state.intervals.size()};
}

}  // namespace hastu::train
