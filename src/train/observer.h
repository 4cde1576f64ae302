// What training tells about itself. report/ puts it into words and files.
#pragma once

#include <string>

#include "store/run_folder.h"
#include "train/evaluation/evaluation.h"
#include "train/run.h"

namespace hastu::train {

// A run as it stands.
struct Summary {
  const Run& run;
  Evaluation evaluation;  // the latest; in the final stage, that of the tested model
  int64_t last_step = 0;  // of the stage
  bool finished = false;  // the whole run is
  bool stopped_early = false;
  store::TableCounts tables;
  int64_t parameters = 0;  // without the dynamic tables
  std::string device;
  size_t device_memory_bytes = 0;
};

// How far there is to go, beside what the run's state says.
struct Pace {
  int64_t epochs = 0;
  int64_t last_step = 0;
  double seconds_a_step = 0;
  bool stage_is_over = false;
};

class Observer {
 public:
  virtual ~Observer() = default;

  // For each stage, with the settings as they are in it.
  virtual void began(const Config& config, const Split& split, int64_t parameters,
                     const std::string& device) = 0;
  virtual void advanced(const Pace& pace) = 0;  // about ten times a second
  virtual void ended_interval(const store::Record& interval) = 0;
  virtual void overflowed(const std::string& table, const embedding::Counts& counts) = 0;  // once

  // They are stored with each checkpoint.
  virtual store::Reports reports_on(const Summary& summary) const = 0;
};

}  // namespace hastu::train
