// The training loop of retrieval and of ranking: steps, evaluations and checkpoints.
#pragma once

#include <functional>

#include "core/device.h"
#include "train/observer.h"

namespace hastu::train {

struct TrainingResult {
  Summary summary;      // unless it is `finished`, training was asked to stop
  bool stored = false;  // the folder has the model as it is now
};

// Trains from where `run` stands to the end of its last stage, or until `should_stop`, which is
// asked about ten times a second. If it finishes, it publishes the run. On a mesh every rank calls
// it, and any can ask to stop.
TrainingResult train(const Device& device, Run& run, store::RunFolder& folder, Observer& observer,
                     const std::function<bool()>& should_stop,
                     const parallel::Mesh* mesh = nullptr);

}  // namespace hastu::train
