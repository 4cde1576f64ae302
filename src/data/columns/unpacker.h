// One pass over a file with libarchive. A file that is no archive has one member: its contents.
#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

struct archive;
struct gzFile_s;

namespace hastu::data {

// Every method throws an InputError if the file is unreadable, cut short or fails its checksum.
class Unpacker {
 public:
  explicit Unpacker(const std::filesystem::path& path);
  Unpacker(const Unpacker&) = delete;
  Unpacker& operator=(const Unpacker&) = delete;

  // Moves to the next regular file and returns its path; nothing after the last.
  std::optional<std::string> next_member();
  bool is_archive() const;  // known once next_member() has been called

  size_t read(std::span<char> buffer);  // from the current member; 0 at its end

 private:
  void open_zip();
  void open_stream();
  ptrdiff_t read_block();
  [[noreturn]] void fail() const;

  std::string path_;
  std::vector<char> block_;
  std::string stream_error_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> stream_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

}  // namespace hastu::data
