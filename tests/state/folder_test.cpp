// A state's files: damage, a full disk, what an erasure leaves, and the earlier version's journal.
#include <gmock/gmock.h>
#include <sys/stat.h>

#include <fstream>
#include <random>

#include "core/files.h"
#include "state/changes.h"
#include "support/fixtures.h"
#include "support/full_disk.h"
#include "support/message_of.h"

namespace hastu::test {
namespace {

namespace fs = std::filesystem;

class StateFolder : public ::testing::Test {
 protected:
  std::string all_bytes(const std::string& name = "state") const {
    std::string bytes;
    for (const auto& entry : fs::directory_iterator(folder_ / name)) {
      if (!entry.path().string().ends_with("-shm")) bytes += read_text(entry, 1 << 30);
    }
    return bytes;
  }
  // What a kill would leave.
  fs::path copy() const {
    fs::remove_all(folder_ / "copy");
    fs::copy(folder_ / "state", folder_ / "copy");
    return folder_ / "copy";
  }
  void write_journal(const std::string& tail = "") const {
    fs::create_directories(folder_ / "state");
    folder_.write("state/journal",
                  "hastu-journal 1\n"
                  "add {\"items\":[\"a\"],\"times\":[1],\"user\":\"secret\"}\n"
                  "erase {\"user\":\"secret\"}\n"
                  "add {\"items\":[\"a\",\"b\"],\"times\":[1,2],\"user\":\"ann\"}\n" +
                      tail);
  }
  void reopen() {
    store_.reset();
    store_ = state::open_store(folder_ / "state");
  }

  ScratchFolder folder_;
  std::unique_ptr<state::Store> store_ = state::open_store(folder_ / "state");
};

TEST_F(StateFolder, IsMadeByTheFirstChangeAndOnlyForItsOwner) {
  records_in(*store_);
  EXPECT_FALSE(fs::exists(folder_ / "state"));
  const mode_t usual = umask(0);
  append(*store_, {post_of("ann", "a")});
  umask(usual);
  for (const char* file : {"state/state.sqlite", "state/state.sqlite-wal"}) {
    EXPECT_EQ(fs::status(folder_ / file).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(StateFolder, KeepsNoByteOfAnErasedUserAndStaysSmall) {
  std::mt19937 random(1);
  std::vector<int> generations(30);
  const auto name_of = [&](size_t user) { return fmt::format("<{}-{}>", user, generations[user]); };
  for (int round = 0; round < 40; ++round) {
    std::vector<state::Change> posts;
    for (int post = 0; post < 60; ++post) {
      const std::string user = name_of(random() % generations.size());
      posts.emplace_back(
          post_of(user, std::string(random() % (post % 3 == 0 ? 9000 : 99), 'x') + user));
    }
    append(*store_, posts);
    std::vector<int64_t> retired;
    store_->read(0, [&](const state::Record& record) {
      if (random() % 3 == 0) retired.push_back(record.sequence);
    });
    store_->retire(retired);
    const size_t user = random() % generations.size();
    append(*store_, {erasure_of(name_of(user))});
    const std::string bytes = all_bytes();
    ASSERT_EQ(bytes.find(name_of(user)), std::string::npos) << "in round " << round;
    ASSERT_LT(bytes.size(), 2'500'000U);  // of 3.7 MB that were posted
    ++generations[user];
  }
  store_->verify();
}

TEST_F(StateFolder, NeverReadsAFlippedBitAsAnotherState) {
  for (int user = 0; user < 60; user += 10) {
    append(*store_, {10, post_of(std::to_string(user), "a")});
    if (user == 30) append(*store_, {erasure_of("10")});
  }
  const std::vector<std::string> stored = records_in(*store_);
  std::mt19937 random(2);
  int refused = 0;
  for (int round = 0; round < 80; ++round) {
    if (round == 40) store_.reset();  // which moves everything into the database
    const fs::path file = copy() / (store_ ? "state.sqlite-wal" : "state.sqlite");
    std::string bytes = read_text(file, 1 << 30);
    size_t place = random() % bytes.size();
    while (bytes[place] == 0) place = random() % bytes.size();
    bytes[place] = static_cast<char>(bytes[place] ^ 1 << random() % 8);
    std::ofstream(file, std::ios::binary) << bytes;
    try {
      const auto damaged = state::open_store(folder_ / "copy");
      damaged->verify();
      EXPECT_EQ(records_in(*damaged), stored) << file << " at " << place;
    } catch (const Error&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 40);
}

TEST_F(StateFolder, IsReadOnAFullDiskAndWrittenOnceThereIsRoom) {
  append(*store_, {erasure_of("ann"), post_of("bob", "b")});
  const std::vector<std::string> stored = records_in(*store_);
  const auto killed = state::open_store(copy());
  reopen();
  for (state::Store* store : {store_.get(), killed.get()}) {
    std::vector<std::string> read;
    std::string refusal;
    {
      const FullDisk full;
      store->verify();
      refusal = message_of<state::Unavailable>([&] { append(*store, {post_of("cy", "c")}); });
      read = records_in(*store);
    }
    EXPECT_EQ(read, stored);
    EXPECT_THAT(refusal, ::testing::HasSubstr("cannot use the state"));
    append(*store, {post_of("di", "d")});
    EXPECT_THAT(records_in(*store, 2), ::testing::ElementsAre("3 di:d"));
  }
}

TEST_F(StateFolder, ReadsAJournalAndMovesItIntoTheDatabaseAtTheFirstChange) {
  write_journal("add {\"items\":[\"cut sh");
  const fs::perms mode = fs::perms::owner_read | fs::perms::owner_write | fs::perms::group_read;
  fs::permissions(folder_ / "state/journal", mode);
  const auto other = state::open_store(folder_ / "state");
  EXPECT_THAT(records_in(*other),
              ::testing::ElementsAre(::testing::StartsWith("2 erased"), "3 ann:a,b"));
  append(*store_, {post_of("bob", "c")});
  EXPECT_THAT(records_in(*other, 2), ::testing::ElementsAre("3 ann:a,b", "4 bob:c"));
  EXPECT_FALSE(fs::exists(folder_ / "state/journal"));
  EXPECT_EQ(fs::status(folder_ / "state/state.sqlite").permissions(), mode);
  EXPECT_EQ(all_bytes().find("secret"), std::string::npos);

  write_journal();
  reopen();
  EXPECT_THAT(message_of([&] { records_in(*store_); }), ::testing::HasSubstr("has both"));
}

TEST_F(StateFolder, NamesTheDamagedLineOfAJournal) {
  write_journal("add {\"items\":\n");
  EXPECT_THAT(message_of([&] { records_in(*store_); }), ::testing::HasSubstr("journal:5: "));
  folder_.write("state/journal", "hastu-journal 2\n");
  EXPECT_THAT(message_of([&] { records_in(*store_); }),
              ::testing::HasSubstr("another format or version"));
}

}  // namespace
}  // namespace hastu::test
