// One pass over a file with libarchive. A file that is no archive has one member: its contents.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

struct archive;
struct gzFile_s;

namespace hastu::data {

// Every method throws an InputError if the file is unreadable, cut short or fails its checksum.
class Unpacker {
 public:
  enum class Zip { kOpen, kLeavePacked };  // a workbook is a zip, but not an archive of logs

  explicit Unpacker(const std::filesystem::path& path, Zip zip = Zip::kOpen);
  Unpacker(std::string name, std::string_view zip);  // in memory, which has to outlast this
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  // Moves to the next regular file and returns its path; nothing after the last.
  std::optional<std::string> next_member();
  bool is_archive() const;  // known once next_member() has been called
  int64_t member_bytes() const { return member_bytes_; }  // as the archive declares them

  size_t read(std::span<char> buffer);  // from the current member; 0 at its end

 private:
  void open_zip();
  void open_stream();
  ptrdiff_t read_block();
  [[noreturn]] void fail() const;

  std::string path_;
  std::vector<char> block_;
  int64_t member_bytes_ = 0;
  std::string stream_error_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace hastu::data
