#include "state/sqlite.h"

#include <sqlite3.h>

#include <chrono>
#include <thread>

#include "state/store.h"

namespace hastu::state {
namespace {

constexpr std::chrono::microseconds kLockPause(500);
constexpr int kMostLockPauses = 20'000;

// SQLite's own handler soon sleeps for 100 ms at a time, and then a busy writer starves the others.
int wait_for_lock(void* /*unused*/, int pauses) {
  std::this_thread::sleep_for(kLockPause);
  return pauses < kMostLockPauses ? 1 : 0;
}

}  // namespace

Database::Rows::Rows(const Database& database, sqlite3_stmt* statement)
    : database_(database), statement_(statement, sqlite3_reset) {}

bool Database::Rows::next() {
  const int code = sqlite3_step(statement_.get());
  if (code != SQLITE_ROW && code != SQLITE_DONE) database_.check(code);
  return code == SQLITE_ROW;
}

int64_t Database::Rows::integer(int column) const {
  return sqlite3_column_int64(statement_.get(), column);
}

std::string_view Database::Rows::text(int column) const {
  const auto* bytes = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {bytes, static_cast<size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

Database::Transaction::Transaction(Database& database, const char* begin) : database_(database) {
  database.run(begin);
}

Database::Transaction::~Transaction() {
  sqlite3* handle = database_.handle_.get();
  if (sqlite3_get_autocommit(handle) != 0) return;
  sqlite3_exec(handle, "ROLLBACK", nullptr, nullptr, nullptr);
}

Database::Database(const std::string& uri, std::string name)
    : name_(std::move(name)), handle_(nullptr, sqlite3_close_v2) {
  sqlite3* handle = nullptr;
  const int code = sqlite3_open_v2(
      uri.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, nullptr);
  handle_.reset(handle);
  check(code);
  sqlite3_busy_handler(handle, wait_for_lock, nullptr);
}

// Another process's checkpoint is not waited for by SQLite itself.
void Database::checkpoint() {
  const auto start = std::chrono::steady_clock::now();
  int code = SQLITE_BUSY;
  while ((code = sqlite3_wal_checkpoint_v2(handle_.get(), nullptr, SQLITE_CHECKPOINT_TRUNCATE,
                                           nullptr, nullptr)) == SQLITE_BUSY &&
         std::chrono::steady_clock::now() - start < kMostLockPauses * kLockPause) {
    std::this_thread::sleep_for(kLockPause);
  }
  check(code);
}

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<void, void (*)(void*)> bytes(
      sqlite3_serialize(handle_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) check(SQLITE_NOMEM);
  return {static_cast<const char*>(bytes.get()), static_cast<size_t>(size)};
}

sqlite3_stmt* Database::compiled(const char* sql) {
  if (const auto found = statements_.find(sql); found != statements_.end()) {
    return found->second.get();
  }
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(handle_.get(), sql, -1, &statement, nullptr));
  statements_.emplace(sql, Statement(statement, sqlite3_finalize));
  return statement;
}

void Database::bind(sqlite3_stmt* statement, int place, int64_t value) const {
  check(sqlite3_bind_int64(statement, place, value));
}

void Database::bind(sqlite3_stmt* statement, int place, std::string_view value) const {
  check(sqlite3_bind_blob64(statement, place, value.data(), value.size(), SQLITE_STATIC));
}

// The statements are fixed, so one that is wrong has met a damaged schema.
void Database::check(int code) const {
  if (code == SQLITE_OK) return;
  if (code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR ||
      code == SQLITE_CONSTRAINT) {
    throw InputError("the state in {} is damaged: {}", name_, sqlite3_errmsg(handle_.get()));
  }
  throw Unavailable("cannot use the state in {}: {}", name_, sqlite3_errstr(code));
}

}  // namespace hastu::state
