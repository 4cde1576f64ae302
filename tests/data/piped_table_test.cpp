// A table of Arrow's C interface on its way from Python. tests/parquet has the rest of Arrow's
// types.
#include "data/columns/piped_table.h"

#include <array>
#include <utility>

#include "data/log_fixture.h"
#include "support/fuzz.h"

namespace hastu::data {
namespace {

// Rows 1 to 3 of the users {9, 1, null, 2} and their lists of items {[9], [7, 8], [9], [8]}.
class HandMadeStream {
 public:
  std::string piped(bool has_names) {
    ArrowArrayStream stream{.get_schema =
                                [](ArrowArrayStream* self, ArrowSchema* out) {
                                  *out = of(self).schema_;
                                  return 0;
                                },
                            .get_next =
                                [](ArrowArrayStream* self, ArrowArray* out) {
                                  *out = std::exchange(of(self).rows_, {});
                                  return 0;
                                },
                            .release = [](ArrowArrayStream*) {},
                            .private_data = this};
    std::string bytes;
    write_piped_table(stream, has_names, [&](std::string_view more) { bytes += more; });
    return bytes;
  }

 private:
  static HandMadeStream& of(ArrowArrayStream* stream) {
    return *static_cast<HandMadeStream*>(stream->private_data);
  }

  ArrowSchema item_{.format = "g"};
  ArrowSchema* item_pointer_ = &item_;
  ArrowSchema user_{.format = "s", .name = "user"};
  ArrowSchema list_{.format = "+l", .name = "item", .n_children = 1, .children = &item_pointer_};
  std::array<ArrowSchema*, 2> fields_{&user_, &list_};
  ArrowSchema schema_{.format = "+s", .n_children = 2, .children = fields_.data()};

  uint8_t valid_ = 0b1011;
  std::array<int16_t, 4> users_{9, 1, 0, 2};
  std::array<int32_t, 5> offsets_{0, 1, 3, 4, 5};
  std::array<double, 5> items_{9, 7, 8, 9, 8};
  std::array<const void*, 7> buffers_{&valid_, users_.data(), nullptr, offsets_.data(),
                                      nullptr, items_.data(), nullptr};
  ArrowArray item_array_{.length = 5, .n_buffers = 2, .buffers = &buffers_[4]};
  ArrowArray* item_array_pointer_ = &item_array_;
  ArrowArray user_array_{.length = 4, .null_count = 1, .n_buffers = 2, .buffers = buffers_.data()};
  ArrowArray list_array_{.length = 4,
                         .n_buffers = 2,
                         .n_children = 1,
                         .buffers = &buffers_[2],
                         .children = &item_array_pointer_};
  std::array<ArrowArray*, 2> arrays_{&user_array_, &list_array_};
  ArrowArray rows_{.length = 3,
                   .offset = 1,
                   .n_buffers = 1,
                   .n_children = 2,
                   .buffers = &buffers_[6],
                   .children = arrays_.data(),
                   .release = [](ArrowArray*) {}};
};

using PipedTables = LogTest;

TEST_F(PipedTables, KeepOffsetsNullsAndLists) {
  for (const bool has_names : {true, false}) {
    const std::string bytes = HandMadeStream().piped(has_names);
    EXPECT_THAT(refusal(bytes),
                ::testing::HasSubstr("log, row 2, event 1: the user ID is missing"));
    EXPECT_EQ(events_with(bytes, {.missing = Missing::kSkip}), "1: 7 8; 2: 8");
    EXPECT_THAT(refusal(bytes.substr(0, bytes.size() - 8)), ::testing::HasSubstr("truncated"));
  }
}

TEST_F(PipedTables, AreReadOrRefusedHoweverTheyAreDamaged) {
  const test::Corpus corpus{{HandMadeStream().piped(true)},
                            {"\xFF\xFF\xFF\xFF", "\6", "\1", std::string(4, '\0')}};
  test::fuzz(corpus, 1000, "/log", [&](const std::string& bytes) {
    EXPECT_GT(read(bytes, {.missing = Missing::kSkip}).interactions.event_count(), 0);
  });
}

}  // namespace
}  // namespace hastu::data
