#include "core/safetensors.h"

#include <gmock/gmock.h>

#include "core/error.h"
#include "core/files.h"
#include "support/fixtures.h"

namespace hastu {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string file_of(const std::string& header, const std::string& data) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header + data;
}

TEST(Safetensors, KeepsTensorsAndMetadata) {
  const test::ScratchFolder folder;
  std::vector<uint8_t> bytes{1, 2, 3};
  std::vector<float> floats{1, 2, 3, 4, 5, 6};
  write_safetensors(folder / "a",
                    {{"bytes", Tensor(bytes.data(), DType::kU8, {3})},
                     {"empty", Tensor(nullptr, DType::kI64, {0, 4})},
                     {"floats", Tensor(floats.data(), DType::kF32, {2, 3})}},
                    {{"note", "two\nlines"}});

  const SafetensorsFile file(folder / "a");
  EXPECT_EQ(read_floats(file.tensor("floats")), floats);
  EXPECT_THAT(file.tensor("floats").shape(), ElementsAre(2, 3));
  EXPECT_THAT(file.tensor("empty").shape(), ElementsAre(0, 4));
  EXPECT_EQ(file.tensor("bytes").data<uint8_t>()[2], 3);
  EXPECT_EQ(file.metadata("note"), "two\nlines");
  EXPECT_FALSE(file.optional_tensor("other").present());
  EXPECT_THAT([&] { file.tensor("other"); }, ThrowsMessage<InputError>(HasSubstr("'other'")));
}

TEST(Safetensors, ReadsScalarsAndUnalignedTensors) {
  const test::ScratchFolder folder;
  const SafetensorsFile file(
      folder.write("a", file_of(R"({"flag":{"dtype":"U8","shape":[],"data_offsets":[0,1]},)"
                                R"("one":{"dtype":"F32","shape":[1],"data_offsets":[1,5]}})",
                                std::string("\x07\x00\x00\x80\x3f", 5))));
  EXPECT_THAT(file.tensor("flag").shape(), ElementsAre(1));
  EXPECT_THAT(read_floats(file.tensor("one")), ElementsAre(1.0F));
}

TEST(Safetensors, NamesTheFaultOfABadFile) {
  const auto with_tensor = [](const std::string& dtype, const std::string& shape,
                              const std::string& range) {
    return file_of(R"({"t":{"dtype":")" + dtype + R"(","shape":)" + shape + R"(,"data_offsets":)" +
                       range + "}}",
                   "12345678");
  };
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "too short"},
      {"user,item,time\n", "claims a header"},
      {file_of("{", ""), "its header is not JSON"},
      {file_of(std::string(100'000, '['), ""), "nests more than"},
      {file_of(R"({"__metadata__":{"a":1}})", ""), "__metadata__.a must be a string"},
      {file_of(R"({"t":3})", ""), "t must be an object"},
      {with_tensor("F64", "[1]", "[0,8]"), "type F64"},
      {with_tensor("F32", "[-2]", "[0,8]"), "t.shape[0] must be a whole number"},
      {with_tensor("F32", "[3]", "[0,8]"), "needs 12 bytes"},
      {with_tensor("F32", "[1000000000000]", "[0,4000000000000]"), "cut short"},
      {with_tensor("F32", "[4294967296,4294967296]", "[0,0]"), "impossibly large"},
      {with_tensor("F32", "[1]", "[4,8]"), "leaves a gap"},
      {with_tensor("F32", "[1]", "[0,4]"), "holds 8"},
  };
  const test::ScratchFolder folder;
  for (const auto& [contents, fault] : cases) {
    const auto path = folder.write("bad.safetensors", contents);
    EXPECT_THAT([&] { SafetensorsFile{path}; },
                ThrowsMessage<InputError>(AllOf(HasSubstr("bad.safetensors"), HasSubstr(fault))));
  }
}

TEST(Safetensors, RefusesEveryTruncation) {
  const test::ScratchFolder folder;
  std::vector<float> floats{1, 2, 3};
  write_safetensors(folder / "whole", {{"t", Tensor(floats.data(), DType::kF32, {3})}});
  const std::string whole = read_text(folder / "whole", 1000);
  for (size_t length = 0; length < whole.size(); ++length) {
    EXPECT_THROW(SafetensorsFile{folder.write("cut", whole.substr(0, length))}, InputError);
  }
}

}  // namespace
}  // namespace hastu
