// Times whole training steps: batch assembly, forward, loss, backward and the updates.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/breakdown.h"
#include "bench/ceilings.h"
#include "bench/train_workload.h"

namespace hastu::bench {

struct TrainTiming {
  double step_seconds, step_flops, step_tokens;  // means
  size_t memory_bytes;                           // the peak, since a step frees nothing
  double first_loss, loss;                       // of the first pass and the timed one
  std::vector<Work> phases;                      // what a step has to do, one after the other
  std::optional<Breakdown> breakdown;
  std::string why_no_breakdown;
};

// Trains on the workload's batches three times: to capture their graphs and insert their keys, to
// time them, and on a GPU to trace them. Throws if the loss is not finite.
TrainTiming time_training(const Device& device, const Workload& work);

}  // namespace hastu::bench
