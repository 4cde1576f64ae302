#include "store/file.h"

#include <gmock/gmock.h>

#include <numeric>

#include "core/files.h"
#include "support/fixtures.h"
#include "support/message_of.h"

namespace hastu::store {
namespace {

using test::message_of;
using ::testing::HasSubstr;

class Blocks : public ::testing::Test {
 protected:
  static constexpr int64_t kValuesInABlock = (256 << 10) / sizeof(int32_t);

  void write(int64_t count, const std::stop_token& stop = {}) {
    values_.resize(count);
    std::iota(values_.begin(), values_.end(), 0);
    FileWriter writer;
    writer.add_list("values", values_);
    writer.add_strings("words", words_);
    fingerprint_ = writer.write(folder_ / "file", kEventsFormat, {{"note", "text"}}, {}, stop);
    bytes_ = read_text(folder_ / "file", 1 << 24);
  }

  StoredFile with_a_flipped_bit(size_t byte) const {
    std::string flipped = bytes_;
    flipped.at(byte) ^= static_cast<char>(1 << byte % 8);
    return {folder_.write("flipped", flipped), kEventsFormat};
  }

  test::ScratchFolder folder_;
  const std::vector<std::string> words_{"a", "", std::string("\xFF\0", 2)};
  std::vector<int32_t> values_;
  std::string fingerprint_, bytes_;
};

TEST_F(Blocks, WhatIsWrittenIsRead) {
  for (const int64_t count : {int64_t{0}, kValuesInABlock - 9, 2 * kValuesInABlock}) {
    write(count);
    const StoredFile file(folder_ / "file", kEventsFormat);
    EXPECT_EQ(file.fingerprint(), fingerprint_);
    EXPECT_EQ(file.metadata("note"), "text");
    EXPECT_EQ(file.read_strings("words"), words_);
    EXPECT_TRUE(file.read<int32_t>("values") == values_);
    EXPECT_THAT(message_of([&] { file.read<int32_t>("values", count, 1); }), HasSubstr("short"));
    EXPECT_THAT(message_of([&] { file.read<float>("values"); }), HasSubstr("is not F32"));
  }
}

TEST_F(Blocks, DamageIsRefusedWhereItIsReadAndNowhereElse) {
  constexpr int kBlocks = 12;  // enough to be checked on several threads
  write(kBlocks * kValuesInABlock - 100);
  const size_t data_start = SafetensorsFile(folder_ / "file").header_bytes().size();
  for (int damaged = 0; damaged < kBlocks; ++damaged) {
    const StoredFile file = with_a_flipped_bit(data_start + damaged * (256 << 10) + 999);
    EXPECT_THAT(message_of([&] { file.read<int32_t>("values"); }), HasSubstr("flipped is damaged"));
    for (int block = 0; block < kBlocks; ++block) {
      const int64_t place = block * kValuesInABlock + 5;
      EXPECT_THAT(message_of([&] { EXPECT_EQ(file.read<int32_t>("values", place, 1)[0], place); }),
                  HasSubstr(block == damaged ? "flipped is damaged" : "nothing was thrown"));
    }
  }
}

TEST_F(Blocks, EveryByteOfAFileIsChecked) {
  write(10);
  for (size_t byte = 0; byte < bytes_.size(); ++byte) {
    EXPECT_THAT(message_of([&] { with_a_flipped_bit(byte).read<int32_t>("values"); }),
                HasSubstr("flipped"))
        << byte;
  }
}

TEST_F(Blocks, AWriteThatIsStoppedLeavesTheOldFile) {
  write(10);
  std::stop_source stop;
  stop.request_stop();
  EXPECT_THROW(write(20, stop.get_token()), Cancelled);
  EXPECT_EQ(read_text(folder_ / "file", 1 << 20), bytes_);
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder_ / ""), {}), 1);
}

}  // namespace
}  // namespace hastu::store
