// The training loop of retrieval and of ranking: steps, evaluations, checkpoints and progress.
#pragma once

#include <functional>

#include "core/device.h"
#include "train/evaluation.h"
#include "train/progress_bar.h"
#include "train/run_folder.h"

namespace hastu::train {

struct TrainingResult {
  bool finished = false;  // or else it was asked to stop
  bool stored = false;    // the folder has the model as it is now
  std::string text;       // for people
  std::string metrics_json;
};

// Trains from where `run` stands to its last step, until it runs out of patience, or until
// `should_stop`, which is asked about ten times a second. A run that is in `folder` is not replaced
// before the first step has succeeded. On a mesh every rank calls it, and any can ask to stop.
TrainingResult train(const Device& device, Run& run, RunFolder& folder, ProgressBar& bar,
                     const std::function<bool()>& should_stop,
                     const parallel::Mesh* mesh = nullptr);

}  // namespace hastu::train
