// The text of a log, whether the file is plain, compressed or an archive, and in UTF-8 even if it
// was saved in UTF-16. The kind is told from the contents, never from the name.
#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace hastu::data {

class Transcoder;
class Unpacker;

class LogFile {
 public:
  // `path` may go on into an archive. Where it does not, the archive has to hold one clear log.
  explicit LogFile(const std::filesystem::path& path);
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  const std::string& name() const { return name_; }      // for messages; includes the member
  const std::string& member() const { return member_; }  // empty unless the file is an archive

  // The first whole lines, up to 64 KiB of them and without a byte-order mark.
  std::string_view head() const;
  bool is_blank() const;  // the whole file is

  // The next bytes, starting with head()'s; 0 at the end. Throws if the file is damaged.
  size_t read(std::span<char> buffer);

 private:
  void open_member(const std::filesystem::path& file, const std::string& wanted);
  void read_head();
  void fill_head();
  size_t read_text(std::span<char> buffer);

  std::string name_;
  std::string member_;
  std::unique_ptr<Unpacker> unpacker_;      // null if the file is empty
  std::unique_ptr<Transcoder> transcoder_;  // null unless the text is wide
  std::string head_;
  size_t head_served_ = 0;
};

}  // namespace hastu::data
