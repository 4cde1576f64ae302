// A state in a folder, as a SQLite database with a write-ahead log.
#pragma once

#include <filesystem>
#include <memory>

#include "state/store.h"

namespace hastu::state {

std::unique_ptr<Store> open_sqlite_store(const std::filesystem::path& folder);

}  // namespace hastu::state
