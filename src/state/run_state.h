// Which state goes with a run.
#pragma once

#include <filesystem>
#include <string>

#include "state/erasures.h"
#include "state/store.h"

namespace hastu::state {

// `given`, or if that is empty the folder `state` in the run's.
std::string location_for(const std::filesystem::path& run, const std::string& given = {});

// Notes in the run's folder that `store`, which is elsewhere, has erasures for it. Throws an Error.
void note_erasures(const std::filesystem::path& run, const Store& store);

// Notes the states of an earlier run, which may be none, for one that goes on from it.
void inherit_erasures(const std::filesystem::path& run, const std::filesystem::path& earlier);

// Those of the run's own state and of the noted ones, but for those that the run has absorbed.
// Throws if one of them is damaged or out of reach.
Erasures erasures_for(const std::filesystem::path& run, const Position& absorbed = {});

}  // namespace hastu::state
