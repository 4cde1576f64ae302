#include "core/files.h"

#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>

#include "core/error.h"
#include "support/fixtures.h"

namespace hastu {
namespace {

namespace fs = std::filesystem;

int64_t count_files(const test::ScratchFolder& folder) {
  return std::distance(fs::directory_iterator(folder / ""), {});
}

TEST(Files, AtomicWriteReplacesTheTargetOfALink) {
  const test::ScratchFolder folder;
  fs::create_symlink(folder.write("file", "old"), folder / "link");
  write_atomically(folder / "link", "new");
  EXPECT_EQ(read_text(folder / "file", 10), "new");
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(count_files(folder), 2);
}

TEST(Files, FailedWriteKeepsTheOldContents) {
  const test::ScratchFolder folder;
  folder.write("file", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full_disk{100, usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &full_disk);
  EXPECT_THROW(write_atomically(folder / "file", std::string(1000, 'x')), Error);
  setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_EQ(read_text(folder / "file", 10), "old");
  EXPECT_EQ(count_files(folder), 1);
}

TEST(Files, AFileThatIsNotCommittedLeavesNothing) {
  const test::ScratchFolder folder;
  AtomicFile(folder / "file").write(std::as_bytes(std::span("text")));
  EXPECT_EQ(count_files(folder), 0);
}

TEST(Files, ANewFileHasItsReadersAndAnOldOneKeepsItsMode) {
  const test::ScratchFolder folder;
  const auto mode_after = [&](const char* name, const Readers& readers) {
    write_atomically(folder / name, "text", readers);
    return fs::status(folder / name).permissions();
  };
  EXPECT_EQ(mode_after("private", Readers::only_owner()), fs::perms{0600});
  EXPECT_EQ(mode_after("ours", {.everyone = false, .group = getegid()}), fs::perms{0640});
  EXPECT_EQ(mode_after("theirs", {.everyone = false, .group = getegid() + 1}), fs::perms{0600});
  EXPECT_EQ(mode_after("private", {}), fs::perms{0600});
  EXPECT_EQ(mode_after("ours", Readers::only_owner()), fs::perms{0640});
}

TEST(Files, ASecondNameKeepsTheContentsAndTheStricterMode) {
  const test::ScratchFolder folder;
  fs::create_symlink(folder.write("file", "first"), folder / "link");
  fs::permissions(folder.write("second", "old"), fs::perms{0600});
  link_atomically(folder / "link", folder / "second");
  link_atomically(folder / "link", folder / "second");
  write_atomically(folder / "link", "later");
  EXPECT_EQ(read_text(folder / "second", 10), "first");
  EXPECT_EQ(fs::status(folder / "second").permissions(), fs::perms{0600});
  EXPECT_EQ(count_files(folder), 3);
}

TEST(Files, RemovesOnlyTheUnfinishedWritesOfAFile) {
  const test::ScratchFolder folder;
  for (const char* name : {"a", ".a.partial-12", ".b.partial-12"}) folder.write(name, "");
  remove_unfinished_writes(folder / "a");
  EXPECT_FALSE(fs::exists(folder / ".a.partial-12"));
  EXPECT_EQ(count_files(folder), 2);
}

TEST(Files, ReadingHasALimit) {
  const test::ScratchFolder folder;
  EXPECT_THROW(read_text(folder.write("file", "four"), 3), InputError);
  EXPECT_THROW(read_text(folder / "missing", 3), InputError);
}

TEST(Files, OneLockAFolderAtATime) {
  const test::ScratchFolder folder;
  {
    const FolderLock first(folder / "");
    EXPECT_TRUE(first.held());
    EXPECT_FALSE(FolderLock(folder / "").held());
  }
  EXPECT_TRUE(FolderLock(folder / "").held());
}

}  // namespace
}  // namespace hastu
