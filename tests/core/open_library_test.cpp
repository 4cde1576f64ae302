#include "core/open_library.h"

#include <gmock/gmock.h>

#include <cstdlib>

#include "core/error.h"
#include "support/fixtures.h"

namespace hastu {
namespace {

TEST(OpenLibrary, LooksInTheListedFolders) {
  Dl_info c_library;
  ASSERT_NE(dladdr(dlsym(RTLD_DEFAULT, "gnu_get_libc_version"), &c_library), 0);
  const test::ScratchFolder folder;
  std::filesystem::create_symlink(c_library.dli_fname, folder / "libhidden.so");
  const auto open = [] { return open_library({"libhidden.so"}, {}, "install it"); };
  EXPECT_THAT(open, ::testing::ThrowsMessage<Error>(::testing::StartsWith("install it")));

  ::setenv("HASTU_LIBRARY_PATH", ("/nowhere:" + (folder / "").string()).c_str(), 1);
  EXPECT_NE(open(), nullptr);
  ::unsetenv("HASTU_LIBRARY_PATH");
}

}  // namespace
}  // namespace hastu
