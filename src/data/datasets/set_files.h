// Finds the files of a named data set.
#pragma once

#include <filesystem>
#include <span>

#include "data/columns/log_paths.h"
#include "data/datasets/named_sets.h"

namespace hastu::data {

// One path may be the set's folder or archive, or a folder that holds either. Anything else is a
// log of the user's own, as for find_log_files(). Throws an InputError that says how to fetch the
// set if the path is not there, or holds only other sets.
LogPaths find_set_files(std::span<const std::filesystem::path> paths, const NamedSet& set);

}  // namespace hastu::data
