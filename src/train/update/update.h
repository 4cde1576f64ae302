// Teaches a run what a server has been posted since the last time. docs/update.md describes it.
//
//   score the old model on the posts -> learn from all but the newest -> compare the two models on
//   those -> learn from them too -> publish -> retire the posts
//
// The published model records how much of the state it has. So whenever a process stops, each
// event is either in the run or still to be learnt, and never both.
#pragma once

#include <filesystem>

#include "core/device.h"
#include "state/store.h"
#include "store/update_record.h"

namespace hastu::train {

// Adds its record to the run's, unless there was nothing new. Throws InputError, also if another
// process is training in the folder.
store::UpdateRecord update(const Device& device, const std::filesystem::path& run,
                           state::Store& state);

}  // namespace hastu::train
