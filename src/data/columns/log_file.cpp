#include "data/columns/log_file.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "core/error.h"
#include "core/text.h"
#include "data/columns/log_paths.h"
#include "data/columns/transcoder.h"
#include "data/columns/unpacker.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;

constexpr size_t kHeadBytes = 1 << 16;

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
  if (only([](const std::string& member) {
        return member.starts_with("xl/workbook.") || member == "content.xml";
      })) {
    throw InputError(fmt::format("{} is a spreadsheet; save the sheet as CSV", file.string()));
  }
  const std::string* chosen = nullptr;
  if (wanted.empty()) {
    std::erase_if(members, is_packaging);
    chosen = members.size() == 1 ? members.data() : only(has_log_name);
  } else {
    chosen = only([&](const std::string& member) { return member == wanted; });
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

// What `head` is, if that is something other than a table in text.
std::string_view foreign_format(std::string_view head) {
  if (head.starts_with("\xD0\xCF\x11\xE0")) return "a spreadsheet";
  if (head.starts_with("PAR1") && head.find('\0') != head.npos) {
    return "a Parquet file that is truncated, or inside a pipe or an archive";
  }
  if (head.starts_with("PK\3\4")) return "a zip inside a pipe or another archive";
  if (head.starts_with("\xFD"
                       "7zXZ") ||
      head.starts_with("\x1F\x8B")) {
    return "compressed twice, or truncated";
  }
  if (head.substr(0, 256).find('\0') != head.npos) return "not text";
  for (const char* start : {"<!doctype", "<html", "<?xml"}) {
    if (lower_case(head.substr(0, 16)).starts_with(start)) return "HTML or XML";
  }
  const size_t first_key = head.find_first_not_of("[{ \t\r\n");
  if (first_key != head.npos && head[first_key] == '"' && head.find('{') < first_key) return "JSON";
  return {};
}

}  // namespace

LogFile::LogFile(const fs::path& path) : name_(path) {
  const fs::path file = file_part(path);
  open_member(file, file == path ? "" : path.lexically_relative(file).string());
  if (unpacker_) read_head();
}

LogFile::~LogFile() = default;

void LogFile::open_member(const fs::path& file, const std::string& wanted) {
  unpacker_ = std::make_unique<Unpacker>(file);
  std::optional<std::string> member = unpacker_->next_member();
  if (!member) return unpacker_.reset();
  if (!unpacker_->is_archive()) {
    if (wanted.empty()) return;
    throw InputError(fmt::format("cannot open {}: {} is no archive", name_, file.string()));
  }
  if (!fs::is_regular_file(file)) {
    throw InputError(fmt::format("{}: an archive cannot be read from a pipe", name_));
  }

  std::vector<std::string> members;
  for (; member; member = unpacker_->next_member()) members.push_back(*member);
  member_ = choose_member(file, std::move(members), wanted);
  name_ = file.string() + '/' + member_;

  unpacker_ = std::make_unique<Unpacker>(file);
  while (unpacker_->next_member().value_or(member_) != member_) {
  }
}

void LogFile::read_head() {
  fill_head();
  if (const char* encoding = wide_encoding_of(head_)) {
    transcoder_ = std::make_unique<Transcoder>(
        name_, encoding, head_, [this](std::span<char> buffer) { return unpacker_->read(buffer); });
    fill_head();
  }
  if (head_.starts_with(kByteOrderMark)) head_served_ = kByteOrderMark.size();

  if (const std::string_view format = foreign_format(head()); !format.empty()) {
    throw InputError(fmt::format("{} is {}; save the log as CSV or TSV", name_, format));
  }
  if (head().size() + head_served_ == kHeadBytes) {
    throw InputError(
        fmt::format("{}:1: the first line is longer than {} KiB", name_, kHeadBytes >> 10));
  }
}

void LogFile::fill_head() {
  head_.resize(kHeadBytes);
  size_t size = 0;
  for (size_t count = 1; count > 0 && size < kHeadBytes; size += count) {
    count = read_text(std::span(head_).subspan(size));
  }
  head_.resize(size);
}

size_t LogFile::read_text(std::span<char> buffer) {
  if (transcoder_) return transcoder_->read(buffer);
  return unpacker_ ? unpacker_->read(buffer) : 0;
}

bool LogFile::is_blank() const {
  return head_.size() < kHeadBytes && head().find_first_not_of(" \t\r\n") == std::string::npos;
}

std::string_view LogFile::head() const {
  std::string_view text = head_;
  if (text.size() == kHeadBytes) text = text.substr(0, text.find_last_of("\r\n"));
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
