// A large log is read in bounded memory.
#include <gtest/gtest.h>

#include <fstream>
#include <iostream>

#include "core/host_memory.h"
#include "data/log/log.h"
#include "support/fixtures.h"

namespace hastu::data {
namespace {

size_t peak_resident_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmHWM:";) {
  }
  size_t kibibytes = 0;
  status >> kibibytes;
  return kibibytes << 10;
}

bool reads_in_40_bytes_an_event() {
  constexpr size_t kEvents = 1'000'000;
  const test::ScratchFolder folder;
  std::ofstream file(folder / "log");
  for (size_t event = 0; event < kEvents; ++event) {
    file << event % 2000 << ',' << event % 9973 << ',' << 1'700'000'000 - event << '\n';
  }
  file.close();

  const size_t before = host_resident_bytes();
  const bool is_whole = read_log(folder / "log").interactions.items.size() == kEvents;
  const size_t bytes = (peak_resident_bytes() - before) / kEvents;
  std::cerr << bytes << " bytes an event\n";
  return is_whole && bytes <= 40;
}

TEST(LargeLog, TakesAtMost40BytesAnEvent) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer's own memory would count";
#endif
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // a new process, whose peak is this test's
  EXPECT_EXIT(std::exit(reads_in_40_bytes_an_event() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace hastu::data
