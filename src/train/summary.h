// A run as it stands, for the texts and files that report on it.
#pragma once

#include <cstdint>
#include <string>

#include "train/evaluation.h"
#include "train/run.h"

namespace hastu::train {

struct Summary {
  const Run& run;
  Evaluation evaluation;  // the latest
  int64_t last_step = 0;
  bool finished = false;
  bool stopped_early = false;
  TableCounts tables;
  int64_t parameters = 0;  // without the dynamic tables
  std::string device;
  size_t device_memory_bytes = 0;
};

}  // namespace hastu::train
