// The contents of a log, whether the file is plain, compressed or an archive, with text in UTF-8.
// The kind is told from the contents, never from the name.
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
  enum class Format { kText, kJson, kWorkbook, kPipedTable };

  // `path` may go on into an archive, and to a workbook's sheet. Where it does not, an archive has
  // to hold one clear log. `encoding` is that of text without a byte-order mark; empty for UTF-8.
  explicit LogFile(const std::filesystem::path& path, const std::string& encoding = "");
  LogFile(const LogFile&) = delete;
  LogFile& operator=(const LogFile&) = delete;
  ~LogFile();

  const std::string& name() const { return name_; }      // for messages; includes the member
  const std::string& member() const { return member_; }  // empty unless the file is an archive
  const std::string& sheet() const { return sheet_; }    // empty unless the path names one
  Format format() const { return format_; }

  // The first whole lines, without a byte-order mark: 64 KiB of them, or more if they are long.
  std::string_view head() const;
  bool is_blank() const;  // the whole file is

  // The next bytes, starting with head()'s; 0 at the end. Throws if the file is damaged.
  size_t read(std::span<char> buffer);

 private:
  void open_member(const std::filesystem::path& file, const std::string& wanted);
  void read_head(const std::string& encoding);
  void fill_head(size_t bytes);
  size_t read_text(std::span<char> buffer);

  std::string name_;
  std::string member_;
  std::string sheet_;
  Format format_ = Format::kText;
  std::unique_ptr<Unpacker> unpacker_;      // null if the file is empty
  std::unique_ptr<Transcoder> transcoder_;  // null if the text is UTF-8
  std::string head_;
  bool head_is_all_ = true;
  size_t head_served_ = 0;
};

}  // namespace hastu::data
