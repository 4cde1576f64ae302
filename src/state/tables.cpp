#include "state/tables.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/error.h"

namespace hastu::state {
namespace {

constexpr int64_t kTablesVersion = 2;  // the journal was the first
constexpr int64_t kLeastWaste = 1 << 20;

// `live` is 0 or 1, neither of which takes a byte, so overwriting keeps a row's size.
constexpr const char* kSchema[] = {
    "CREATE TABLE summary(version INTEGER, state BLOB, sequence INTEGER, live_bytes INTEGER, "
    "dead_bytes INTEGER, checksum BLOB)",
    "CREATE TABLE records(sequence INTEGER PRIMARY KEY, subject BLOB, live INTEGER, body BLOB)",
    "CREATE INDEX subjects ON records(subject)"};

std::string checksum_of_summary(const Summary& summary) {
  return checksum_of(fmt::format("{} {} {} {}", summary.end.state, summary.end.sequence,
                                 summary.live_bytes, summary.dead_bytes));
}

}  // namespace

bool Summary::is_wasteful() const {
  return dead_bytes > std::max(live_bytes, kLeastWaste);
}

void create_tables(Database& database) {
  for (const char* statement : kSchema) database.run(statement);
  database.run("INSERT INTO summary(version) VALUES (?)", kTablesVersion);
}

Summary read_summary(Database& database, const std::string& name) {
  if (const int64_t version = database.integer("SELECT version FROM summary");
      version != kTablesVersion) {
    throw InputError("the state in {} is of version {}, and this hastu reads up to {}", name,
                     version, kTablesVersion);
  }
  Database::Rows row =
      database.query("SELECT state, sequence, live_bytes, dead_bytes, checksum FROM summary");
  row.next();
  Summary summary{{std::string(row.text(0)), row.integer(1)}, row.integer(2), row.integer(3)};
  if (row.text(4) != checksum_of_summary(summary)) {
    throw InputError("the state in {} is damaged: its summary fails its checksum", name);
  }
  return summary;
}

void write_summary(Database& database, const Summary& summary) {
  database.run(
      "UPDATE summary SET state = ?, sequence = ?, live_bytes = ?, dead_bytes = ?, checksum = ?",
      summary.end.state, summary.end.sequence, summary.live_bytes, summary.dead_bytes,
      checksum_of_summary(summary));
}

bool insert_records(Database& database, std::span<const Entry> entries, Summary& summary) {
  bool has_replaced = false;
  for (const Entry& entry : entries) {
    if (entry.replaces) {
      std::vector<int64_t> earlier;
      for (Database::Rows rows = database.query(
               "SELECT sequence FROM records WHERE subject = ? AND live", entry.subject);
           rows.next();) {
        earlier.push_back(rows.integer(0));
      }
      overwrite_records(database, earlier, summary);
      has_replaced |= !earlier.empty();
    }
    database.run("INSERT INTO records VALUES (?, ?, 1, ?)", ++summary.end.sequence, entry.subject,
                 entry.body);
    summary.live_bytes += std::ssize(entry.body);
  }
  return has_replaced;
}

void overwrite_records(Database& database, std::span<const int64_t> sequences, Summary& summary) {
  for (const int64_t sequence : sequences) {
    const int64_t bytes =
        database.integer("SELECT length(body) FROM records WHERE sequence = ? AND live", sequence);
    if (bytes == 0) continue;
    database.run("UPDATE records SET live = 0, body = zeroblob(?) WHERE sequence = ?", bytes,
                 sequence);
    summary.live_bytes -= bytes;
    summary.dead_bytes += bytes;
  }
}

void verify_tables(Database& database, const std::string& name) {
  const Summary summary = read_summary(database, name);
  Database::Rows verdict = database.query("PRAGMA integrity_check(1)");
  if (!verdict.next() || verdict.text(0) != "ok") {
    throw InputError("the state in {} is damaged: {}", name, verdict.text(0));
  }
  // Damage to these statements can leave others, which read the same pages in another way.
  for (const std::string_view statement : kSchema) {
    if (database.integer("SELECT 1 FROM sqlite_master WHERE CAST(sql AS BLOB) = ?", statement) == 0)
      throw InputError("the state in {} is damaged: its tables have changed", name);
  }
  if (database.integer("SELECT sum(length(body)) FROM records WHERE live") != summary.live_bytes) {
    throw InputError("the state in {} is damaged: changes are missing", name);
  }
}

}  // namespace hastu::state
