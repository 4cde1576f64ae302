#include <chrono>

#include "core/error.h"
#include "core/files.h"
#include "core/safetensors.h"
#include "support/fixtures.h"
#include "support/fuzz.h"

namespace hastu {
namespace {

constexpr size_t kDataBytes = 32;

std::string file_with_header(const std::string& header) {
  const uint64_t length = header.size();
  return std::string(reinterpret_cast<const char*>(&length), sizeof length) + header +
         std::string(kDataBytes, '\1');
}

const test::Corpus kHeaders{
    .samples = {R"({"a":{"dtype":"F32","shape":[2,4],"data_offsets":[0,32]}})",
                R"({"__metadata__":{"format":"hastu-events","note":"a \"[\\\" \u00e9"},)"
                R"("ids":{"dtype":"U8","shape":[8],"data_offsets":[24,32]},)"
                R"("none":{"dtype":"BF16","shape":[0,7],"data_offsets":[8,8]},)"
                R"("offsets":{"dtype":"I64","shape":[2,1],"data_offsets":[8,24]},)"
                R"("steps":{"dtype":"I64","shape":[],"data_offsets":[0,8]}}   )"},
    .words = {"{",         "}",  "[",    "]",    "\"",      "\\",   ",",
              ":",         " ",  "null", "true", "1.5",     ",0",   ",1",
              "[]",        "{}", "F16",  "I32",  "\\ud800", "\xFF", "\"__metadata__\":",
              "\"shape\":"}};

// Reads every byte of every tensor, so that a sanitizer sees one that is out of bounds.
void open_and_check(const std::filesystem::path& path) {
  const SafetensorsFile file(path);
  size_t bytes = 0;
  for (const auto& [name, tensor] : file.tensors()) {
    const std::string copy(tensor.data<char>(), tensor.data<char>() + tensor.bytes());
    bytes += copy.size();
  }
  uint64_t header_bytes = 0;
  read_text(path, 1 << 20).copy(reinterpret_cast<char*>(&header_bytes), sizeof header_bytes);
  EXPECT_EQ(sizeof header_bytes + header_bytes + bytes, std::filesystem::file_size(path));
}

TEST(SafetensorsFuzz, AHeaderIsTrueToTheFileOrRefused) {
  const test::ScratchFolder folder;
  test::fuzz(kHeaders, 4000, "mutant", [&](const std::string& header) {
    open_and_check(folder.write("mutant", file_with_header(header)));
  });
}

TEST(SafetensorsFuzz, AFileIsWholeOrRefused) {
  const test::ScratchFolder folder;
  test::Corpus files = kHeaders;
  for (std::string& sample : files.samples) sample = file_with_header(sample);
  test::fuzz(files, 4000, "mutant",
             [&](const std::string& bytes) { open_and_check(folder.write("mutant", bytes)); });
}

// The time limit is far above what linear work takes, and far below what quadratic work would.
TEST(SafetensorsLimits, ManyEntriesAreRefusedQuickly) {
  std::string header = R"({"t":[{})";
  for (int entry = 0; entry < 200'000; ++entry) header += ",{}";
  const test::ScratchFolder folder;
  const auto path = folder.write("many", file_with_header(header + "]}"));
  const auto start = std::chrono::steady_clock::now();
  EXPECT_THROW(SafetensorsFile{path}, InputError);
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(20));
}

TEST(SafetensorsLimits, AHeaderMayReachItsLimitButNotPassIt) {
  const test::ScratchFolder folder;
  std::string header = kHeaders.samples[0];
  header.resize(SafetensorsFile::kMaxHeaderBytes, ' ');
  EXPECT_EQ(SafetensorsFile(folder.write("full", file_with_header(header))).tensors().size(), 1);
  EXPECT_THROW(SafetensorsFile{folder.write("over", file_with_header(header + ' '))}, InputError);
}

}  // namespace
}  // namespace hastu
