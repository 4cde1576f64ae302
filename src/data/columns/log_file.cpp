#include "data/columns/log_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/log_paths.h"
#include "data/columns/piped_table.h"
#include "data/columns/row_reader.h"
#include "data/columns/transcoder.h"
#include "data/columns/unpacker.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

constexpr size_t kHeadBytes = 1 << 16;
constexpr int kHeadLines = 3;  // a header, and two rows to compare

// The part of `path` that is a file: all of it, unless it goes on into an archive.
fs::path file_part(const fs::path& path) {
  std::error_code ignored;
  for (fs::path file = path; file.has_relative_path(); file = file.parent_path()) {
    if (fs::is_regular_file(file, ignored)) return file;
  }
  return path;
}

std::string choose_member(const fs::path& file, std::vector<std::string> members,
                          const std::string& wanted) {
  const auto only = [&](const auto& matches) {
    return std::ranges::count_if(members, matches) == 1 ? &*std::ranges::find_if(members, matches)
                                                        : nullptr;
  };
  if (std::ranges::count(members, "content.xml") + std::ranges::count(members, "xl/workbook.bin") >
      0) {
    throw InputError("{} is a spreadsheet, but no xlsx; save it as xlsx or CSV", file.string());
  }
  const std::string* chosen = nullptr;
  if (wanted.empty()) {
    std::erase_if(members, is_packaging);
    chosen = members.size() == 1 ? members.data() : only(has_log_name);
  } else {
    chosen = only([&](const std::string& member) {
      return member == wanted || wanted.starts_with(member + '/');
    });
    if (chosen == nullptr) {
      chosen = only([&](const std::string& member) { return member.ends_with('/' + wanted); });
    }
  }
  if (chosen != nullptr) return *chosen;
  if (members.empty()) throw InputError(fmt::format("{} holds no log", file.string()));
  throw InputError(fmt::format(
      "{}: {}. It holds {}. Add the log's name to the path, as in {}/{}", file.string(),
      wanted.empty() ? "cannot tell which file is the log" : "no single file is named " + wanted,
      list_of(members), file.string(), members.front()));
}

// Why a file that starts with `head` is no log in text; nothing if it may be one.
std::optional<Message> why_not_text(std::string_view head) {
  if (head.starts_with("\xD0\xCF\x11\xE0")) {
    return "an xls spreadsheet, or one with a password; save it as xlsx or CSV";
  }
  if (head.starts_with("PAR1") && head.find('\0') != head.npos) {
    return "a Parquet file that is truncated, or inside a pipe or an archive";
  }
  if (head.starts_with("\xFD"
                       "7zXZ") ||
      head.starts_with("\x1F\x8B")) {
    return "compressed twice, or truncated";
  }
  if (head.starts_with("version https://git-lfs.")) {
    return "a Git LFS pointer, and not the file that it stands for; run `git lfs pull`";
  }
  if (head.substr(0, 256).find('\0') != head.npos) {
    return Message("not text in UTF-8; if it is UTF-16 without a byte-order mark, pass {} or {}",
                   option("encoding", "utf-16le"), option("encoding", "utf-16be"));
  }
  if (head.starts_with("```")) return "a block of Markdown; remove the lines with ```";
  for (const char* start : {"{'", "{u'", "[{'"}) {
    if (head.starts_with(start))
      return "Python's dictionaries, and not JSON; write them with json.dumps";
  }
  for (const char* start : {"<!doctype", "<html", "<?xml"}) {
    if (lower_case(head.substr(0, 16)).starts_with(start))
      return "HTML or XML; save the log as CSV";
  }
  return std::nullopt;
}

// A CSV file may start with an ID such as {4F2A} or [7], but not with a key or a whole array.
bool starts_as_json(std::string_view head) {
  const size_t first_key = head.find_first_not_of("[]{} \t\r\n");
  if (first_key == head.npos) return head.find_first_of("[{") != head.npos;
  const std::string_view line = before(head, "\t\r\n");
  const bool is_array =
      line.starts_with('[') && line.find(']') + 1 == line.size() && contains(line, ",");
  return is_array || (head[first_key] == '"' && head.find('{') < first_key) ||
         std::ranges::count(head.substr(0, first_key), '[') > 1;
}

// iconv takes the order of the bytes from the mark.
std::string encoding_of(std::string_view head, const std::string& given) {
  if (head.starts_with("\xFF\xFE\0\0"sv) || head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32";
  if (head.starts_with("\xFF\xFE") || head.starts_with("\xFE\xFF")) return "UTF-16";
  return head.starts_with(kByteOrderMark) ? "" : given;
}

}  // namespace

LogFile::LogFile(const fs::path& path, const std::string& encoding) : name_(path) {
  const fs::path file = file_part(path);
  open_member(file, file == path ? "" : path.lexically_relative(file).string());
  if (unpacker_) read_head(encoding);
  if (!sheet_.empty() && format_ != Format::kWorkbook) {
    throw InputError("cannot open {}: {} is no archive or workbook", path.string(), name_);
  }
}

LogFile::~LogFile() = default;

void LogFile::open_member(const fs::path& file, const std::string& wanted) {
  unpacker_ = std::make_unique<Unpacker>(file);
  std::optional<std::string> member = unpacker_->next_member();
  if (!member) return unpacker_.reset();
  if (!unpacker_->is_archive()) {
    name_ = file;
    sheet_ = wanted;
    return;
  }
  if (!fs::is_regular_file(file)) {
    throw InputError(fmt::format("{}: an archive cannot be read from a pipe", name_));
  }

  std::vector<std::string> members;
  for (; member; member = unpacker_->next_member()) members.push_back(*member);
  if (std::ranges::count(members, "xl/workbook.xml") > 0) {
    name_ = file;
    sheet_ = wanted;
    unpacker_ = std::make_unique<Unpacker>(file, Unpacker::Zip::kLeavePacked);
    unpacker_->next_member();
    return;
  }
  member_ = choose_member(file, std::move(members), wanted);
  if (wanted.starts_with(member_ + '/')) sheet_ = wanted.substr(member_.size() + 1);
  name_ = file.string() + '/' + member_;

  unpacker_ = std::make_unique<Unpacker>(file);
  while (unpacker_->next_member().value_or(member_) != member_) {
  }
}

void LogFile::read_head(const std::string& encoding) {
  fill_head(kHeadBytes);
  if (head_.starts_with("PK\3\4")) format_ = Format::kWorkbook;
  if (head_.starts_with(kPipedTableMark)) format_ = Format::kPipedTable;
  if (format_ != Format::kText) return;

  if (std::string name = encoding_of(head_, encoding); !name.empty()) {
    transcoder_ = std::make_unique<Transcoder>(
        name_, std::move(name), std::exchange(head_, {}),
        [this](std::span<char> buffer) { return unpacker_->read(buffer); });
    fill_head(kHeadBytes);
  }
  if (head_.starts_with(kByteOrderMark)) head_served_ = kByteOrderMark.size();

  const std::string_view start = std::string_view(head_).substr(head_served_);
  if (const std::optional<Message> reason = why_not_text(start)) {
    throw InputError("{} is {}", name_, *reason);
  }
  const bool has_comment = start.starts_with("//") || start.starts_with('#');
  if (starts_as_json(has_comment ? after(start, "\n") : start)) {  // whose reader names the comment
    format_ = Format::kJson;
    return;
  }
  const auto lines = [&] {
    return std::max(std::ranges::count(head_, '\n'), std::ranges::count(head_, '\r'));
  };
  while (!head_is_all_ && lines() < kHeadLines && head_.size() <= RowReader::kLongestRow) {
    fill_head(2 * head_.size());
  }
}

void LogFile::fill_head(size_t bytes) {
  size_t size = head_.size();
  head_.resize(bytes);
  for (size_t count = 1; count > 0 && size < bytes; size += count) {
    count = read_text(std::span(head_).subspan(size));
  }
  head_.resize(size);
  head_is_all_ = size < bytes;
}

size_t LogFile::read_text(std::span<char> buffer) {
  if (transcoder_) return transcoder_->read(buffer);
  return unpacker_ ? unpacker_->read(buffer) : 0;
}

bool LogFile::is_blank() const {
  return head_is_all_ && head().find_first_not_of(" \t\r\n") == std::string::npos;
}

std::string_view LogFile::head() const {
  std::string_view text = head_;
  if (!head_is_all_) text = text.substr(0, text.find_last_of("\r\n"));
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  return text;
}

size_t LogFile::read(std::span<char> buffer) {
  if (head_served_ == head_.size()) return read_text(buffer);
  const size_t count = head_.copy(buffer.data(), buffer.size(), head_served_);
  head_served_ += count;
  return count;
}

}  // namespace hastu::data
