#include "state/sqlite_store.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "core/files.h"
#include "core/text.h"
#include "state/journal.h"
#include "state/tables.h"

namespace hastu::state {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInMemory = ":memory:";
constexpr const char* kBeginWriting = "BEGIN IMMEDIATE";
constexpr std::chrono::seconds kLongestWaitToCreate(3);

// 0 if it is not there.
ino_t inode_of(const fs::path& file) {
  struct stat status {};
  if (::stat(file.c_str(), &status) == 0) return status.st_ino;
  if (errno == ENOENT) return 0;
  throw Unavailable("cannot read {}: {}", file.string(), std::generic_category().message(errno));
}

std::string uri_of(const fs::path& file, std::string_view parameters = "") {
  std::string uri = "file:";
  for (const char c : file.string()) uri += fmt::format("%{:02x}", static_cast<uint8_t>(c));
  return uri.append("?").append(parameters);
}

// SQLite takes damage in its write-ahead log for the log's end, and so would drop the later commits
// in silence. The file `head` exposes such a loss: it has the position after a recent commit. It is
// not synced and may lag, but is never ahead.
class HeadFile {
 public:
  explicit HeadFile(const fs::path& path)
      : file_(::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0666)) {}

  void write(const Position& end) const {
    const std::string text = fmt::format("{} {:020} ", end.state, end.sequence);
    const std::string line = text + checksum_of(text) + '\n';
    [[maybe_unused]] const ssize_t written = ::pwrite(file_.get(), line.data(), line.size(), 0);
  }

  static Position read(const fs::path& path) {
    const FileDescriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::array<char, 64> line{};
    if (::read(file.get(), line.data(), line.size() - 1) <= 0) return {};
    const std::vector<std::string_view> words = split(before(line.data(), "\n"), ' ');
    if (words.size() != 3 || words[2] != checksum_of(fmt::format("{} {} ", words[0], words[1]))) {
      return {};
    }
    return {std::string(words[0]), parse_as<int64_t>(words[1]).value_or(0)};
  }

 private:
  FileDescriptor file_;
};

// A forked process has SQLite's record of its parent's locks on a file, but not the locks. Returns
// what marks the file as open in this process for as long as it lasts.
std::shared_ptr<const pid_t> open_in_this_process(ino_t inode, const std::string& name) {
  static std::mutex mutex;
  static std::map<ino_t, std::weak_ptr<const pid_t>> owners;
  const std::scoped_lock lock(mutex);
  std::shared_ptr<const pid_t> owner = owners[inode].lock();
  if (!owner) owners[inode] = owner = std::make_shared<const pid_t>(::getpid());
  if (*owner == ::getpid()) return owner;
  throw InputError("the state in {} was open before fork(); fork first, or spawn the process",
                   name);
}

class SqliteStore : public Store {
 public:
  explicit SqliteStore(const fs::path& folder)
      : Store(folder.string()), folder_(fs::absolute(folder)) {}

  void append(std::span<const Entry> entries) override {
    change([&](Summary& summary) { return insert_records(*database_, entries, summary); });
  }

  void verify() override {
    if (!connect_to_read()) return;
    const Database::Transaction reading(*database_, "BEGIN");
    verify_tables(*database_, name());
  }

 private:
  Page read_page(int64_t after) override {
    if (!connect_to_read()) return {};
    const Database::Transaction reading(*database_, "BEGIN");
    Page page{.end = read_summary(*database_, name()).end};
    for (Database::Rows rows = database_->query(
             "SELECT sequence, body FROM records WHERE sequence > ? AND live ORDER BY 1 LIMIT ?",
             after, kPageRecords);
         rows.next();) {
      page.bodies.emplace_back(rows.integer(0), rows.text(1));
    }
    return page;
  }

  // Like an erasure it must leave no stale copies, since a later one finds nothing to replace.
  void remove(std::span<const int64_t> sequences) override {
    change([&](Summary& summary) {
      overwrite_records(*database_, sequences, summary);
      return true;
    });
  }

  // `edit` returns whether it overwrote records, of which the write-ahead log then has copies.
  template <class Edit>
  void change(Edit edit) {
    connect_to_write();
    Database::Transaction writing(*database_, kBeginWriting);
    Summary summary = read_summary(*database_, name());
    check_continues(summary.end);
    const bool overwrote = edit(summary);
    write_summary(*database_, summary);
    writing.commit();
    if (inode_of(file_) != inode_) check_continues({});  // throws: the file was replaced
    check_continues(summary.end);
    head_file_->write(summary.end);
    has_stale_copies_ |= overwrote;
    if (has_stale_copies_) tidy(summary.is_wasteful());
  }

  // Purges stale copies from the write-ahead log, and compacts a wasteful database. The change is
  // stored already, so if this fails, as on a full disk, the next change tries again.
  void tidy(bool is_wasteful) try {
    database_->checkpoint();
    if (is_wasteful) {
      database_->run("DELETE FROM records WHERE NOT live");
      database_->run("VACUUM");
      Database::Transaction writing(*database_, kBeginWriting);
      Summary summary = read_summary(*database_, name());
      summary.dead_bytes = 0;
      write_summary(*database_, summary);
      writing.commit();
      database_->checkpoint();
    }
    has_stale_copies_ = false;
  } catch (const Unavailable&) {
    has_stale_copies_ = true;
  }

  // False if there is no state yet. Reading needs no room on the disk, and no right to write.
  bool connect_to_read() {
    const ino_t inode = inode_of(file_);
    // A connection that cannot write may not see what others have written.
    if (database_ && inode == inode_ && (head_file_ || HeadFile::read(head_) == head_at_open_)) {
      return true;
    }
    disconnect();
    if (inode == 0) {
      if (inode_of(journal_) == 0) return inode_of(file_) != 0 && connect_to_read();
      build_in_memory();
      return true;
    }
    try {
      connect_to_write();
    } catch (const Unavailable&) {
      connect(inode_of(file_.string() + "-wal") != 0 ? "mode=ro&readonly_shm=1" : "immutable=1");
    }
    return true;
  }

  void connect_to_write() {
    if (head_file_ && inode_of(file_) == inode_) return;
    disconnect();
    if (inode_of(file_) == 0) create();
    connect("");
    database_->run("PRAGMA synchronous = FULL");
    database_->run("PRAGMA secure_delete = ON");
    database_->run("PRAGMA cache_size = 16");  // pages; a log is rarely read again
    if (inode_of(journal_) != 0) remove_journal();
    head_file_.emplace(head_);
    has_stale_copies_ = true;  // if a process was killed just after an erasure
  }

  void connect(const char* parameters) try {
    head_at_open_ = HeadFile::read(head_);
    inode_ = inode_of(file_);
    owner_ = open_in_this_process(inode_, name());
    database_.emplace(uri_of(file_, parameters), name());
    const Position end = read_summary(*database_, name()).end;
    if (end.state == head_at_open_.state && end.sequence < head_at_open_.sequence) {
      check_continues(end);
      throw InputError(
          "the state in {} is damaged: it has lost the changes after number {}, up to {}; restore "
          "it, or delete {} to go on without them",
          name(), end.sequence, head_at_open_.sequence, head_.string());
    }
  } catch (...) {
    disconnect();
    throw;
  }

  void disconnect() {
    head_file_.reset();
    database_.reset();
    owner_.reset();
    inode_ = 0;
  }

  // With the changes of an earlier version's journal, if there is one.
  void build_in_memory() {
    const Journal journal =
        inode_of(journal_) != 0 ? read_journal(journal_) : Journal{.checksum = new_state_id()};
    head_at_open_ = HeadFile::read(head_);
    Database& database = database_.emplace(kInMemory, name());
    create_tables(database);
    Summary summary{.end = {journal.checksum}};
    insert_records(database, journal.entries, summary);
    write_summary(database, summary);
  }

  // The file is whole before it has its name, and only its owner can read it.
  void create() {
    if (inode_of(journal_) == 0) check_continues({});  // throws if a state was seen here before
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw Unavailable("cannot create {}: {}", name(), error.message());
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitToCreate;
    std::optional<FolderLock> lock;
    while (!lock.emplace(folder_).held()) {
      if (std::chrono::steady_clock::now() > deadline) {
        throw Unavailable("a server of an earlier version is using {}; stop it first", name());
      }
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (inode_of(file_) != 0) return;
    build_in_memory();
    std::string image = database_->image();
    disconnect();
    image[18] = image[19] = 2;  // the header's way to ask for a write-ahead log
    try {
      remove_unfinished_writes(file_);
      for (const char* suffix : {"-wal", "-shm"}) fs::remove(file_.string() + suffix, error);
      write_atomically(file_, image, Readers::only_owner());
    } catch (const Error& failure) {
      throw Unavailable(failure.message());
    }
    if (const fs::file_status old = fs::status(journal_, error); fs::exists(old)) {
      fs::permissions(file_, old.permissions(), error);
    }
    const FileDescriptor parent(::open((folder_ / "..").c_str(), O_RDONLY | O_CLOEXEC));
    ::fsync(parent.get());
  }

  void remove_journal() {
    std::error_code error;
    if (checksum_of(read_text(journal_, SIZE_MAX)) == read_summary(*database_, name()).end.state) {
      fs::remove(journal_, error);
      return;
    }
    disconnect();
    throw InputError("{} has both {} and an earlier version's journal; move one of them away",
                     name(), file_.filename().string());
  }

  const fs::path folder_;
  const fs::path file_ = folder_ / "state.sqlite";
  const fs::path head_ = folder_ / "head";
  const fs::path journal_ = folder_ / "journal";

  std::shared_ptr<const pid_t> owner_;
  std::optional<Database> database_;
  ino_t inode_ = 0;                    // of the file that it has open
  Position head_at_open_;              // what the head file said when the database was opened
  std::optional<HeadFile> head_file_;  // only if it is open for writing
  bool has_stale_copies_ = false;
};

}  // namespace

std::unique_ptr<Store> open_sqlite_store(const fs::path& folder) {
  return std::make_unique<SqliteStore>(folder);
}

}  // namespace hastu::state
