// The two tables of a state's SQLite database. The caller holds a transaction.
//
// When rows are deleted SQLite moves their neighbours, and may leave stale copies of those, which a
// later erasure would miss. So a record is removed by overwriting it where it lies, and rows are
// deleted only just before the whole file is written afresh.
#pragma once

#include <span>

#include "state/change.h"
#include "state/position.h"
#include "state/sqlite.h"

namespace hastu::state {

// The one row of the table `summary`.
struct Summary {
  Position end;
  int64_t live_bytes = 0;  // of the records' bodies
  int64_t dead_bytes = 0;  // of those that have been overwritten

  bool is_wasteful() const;
};

void create_tables(Database& database);

// Throws an InputError, which names the state, for damage or a later version.
Summary read_summary(Database& database, const std::string& name);
void write_summary(Database& database, const Summary& summary);

// Returns whether an entry replaced any other.
bool insert_records(Database& database, std::span<const Entry> entries, Summary& summary);
void overwrite_records(Database& database, std::span<const int64_t> sequences, Summary& summary);

void verify_tables(Database& database, const std::string& name);

}  // namespace hastu::state
