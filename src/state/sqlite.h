// As much of SQLite's interface as the store uses, with owners and exceptions. A failure is an
// InputError if the file is damaged, and otherwise Unavailable.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace hastu::state {

class Database {
 public:
  // The results of a statement, which is reset when this ends.
  class Rows {
   public:
    bool next();
    int64_t integer(int column) const;
    std::string_view text(int column) const;

   private:
    friend Database;
    Rows(const Database& database, sqlite3_stmt* statement);

    const Database& database_;
    std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_;
  };

  // It is rolled back unless it is committed.
  class Transaction {
   public:
    Transaction(Database& database, const char* begin);
    Transaction(const Transaction&) = delete;
    Transaction& operator=(const Transaction&) = delete;
    ~Transaction();

    void commit() { database_.run("COMMIT"); }

   private:
    Database& database_;
  };

  // `uri` is as sqlite3_open_v2() takes it. `name` is the state's, for messages.
  Database(const std::string& uri, std::string name);

  // Each text is compiled once. Texts among the values are bound as blobs, and are not copied.
  template <class... Values>
  Rows query(const char* sql, const Values&... values) {
    Rows rows(*this, compiled(sql));
    [[maybe_unused]] int place = 0;
    (bind(rows.statement_.get(), ++place, values), ...);
    return rows;
  }
  template <class... Values>
  void run(const char* sql, const Values&... values) {
    for (Rows rows = query(sql, values...); rows.next();) continue;
  }
  template <class... Values>
  int64_t integer(const char* sql, const Values&... values) {
    Rows rows = query(sql, values...);
    return rows.next() ? rows.integer(0) : 0;
  }

  // Moves the write-ahead log into the database, and empties its file. It waits for readers.
  void checkpoint();
  std::string image() const;  // what a file of it would hold

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>;

  sqlite3_stmt* compiled(const char* sql);
  void bind(sqlite3_stmt* statement, int place, int64_t value) const;
  void bind(sqlite3_stmt* statement, int place, std::string_view value) const;
  void check(int code) const;

  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_;
  std::map<const char*, Statement> statements_;
};

}  // namespace hastu::state
