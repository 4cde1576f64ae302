// A run's events: the log as it was read, written once. Its IDs of users and items are in the
// checkpoint.
#pragma once

#include "model/vocabulary.h"
#include "store/file.h"

namespace hastu::store {

// Returns the file's fingerprint.
std::string save_events(const std::filesystem::path& path, const data::Interactions& log,
                        const Readers& readers);

// Gives `log` the events of the users [first, first + log.user_count()) of all `users`, and reads
// no others. It gets their values, which index `vocabulary`, and no IDs.
void read_events(const StoredFile& file, const model::Vocabulary& vocabulary, int32_t users,
                 int32_t first, data::Interactions& log);

// The columns after the items, and the names of the tasks. Events and checkpoints both have them.
void add_columns(FileWriter& file, std::span<const model::Column> columns,
                 const std::vector<std::string>& tasks);
void read_columns(const StoredFile& file, model::Vocabulary& vocabulary);

}  // namespace hastu::store
