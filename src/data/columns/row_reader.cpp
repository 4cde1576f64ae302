#include "data/columns/row_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/text.h"

namespace hastu::data {
namespace {

constexpr size_t kReadBytes = 1 << 18;  // small enough to be parsed from the cache

constexpr uint64_t kEachByte = 0x0101'0101'0101'0101;
// Bytes behind the text, so that a whole word can be loaded at its end.
constexpr size_t kPadding = sizeof(uint64_t);
static_assert(std::endian::native == std::endian::little);

constexpr bool is_line_break(char c) {
  return c == '\n' || c == '\r';
}

// The top bit of each of the word's bytes that is below `limit`, which is at most 128.
constexpr uint64_t bytes_below(uint64_t word, uint8_t limit) {
  return ~(((word & 0x7F * kEachByte) + (0x80 - limit) * kEachByte) | word) & 0x80 * kEachByte;
}

const char* skip_spaces(const char* position) {
  while (*position == ' ') ++position;
  return position;
}

int64_t count_line_breaks(std::string_view text) {
  return std::max(std::ranges::count(text, '\n'), std::ranges::count(text, '\r'));
}

}  // namespace

RowReader::RowReader(std::string file_name, Source source, Separator separator, size_t longest_row)
    : file_name_(std::move(file_name)),
      source_(std::move(source)),
      separator_(separator.text),
      longest_row_(longest_row),
      may_be_simple_(separator_.size() == 1 && separator_ != " "),
      buffer_(std::make_shared<std::vector<char>>(kPadding, '\n')),
      begin_(buffer_->data()),
      end_(begin_) {
  for (const char c : {'\n', '\r', '\0', separator_[0]}) {
    may_end_field_[static_cast<uint8_t>(c)] = true;
  }
}

Row RowReader::next() {
  while (begin_ != end_ || !exhausted_) {
    if (after_return_ && begin_ != end_) {
      after_return_ = false;
      if (*begin_ == '\n') ++begin_;
      continue;
    }
    row_line_ = next_line_;
    const char* row_end = split_row(begin_);
    if (static_cast<size_t>(row_end - begin_) > longest_row_) {
      const std::string problem = fmt::format("the row is longer than {} MiB", longest_row_ >> 20);
      if (std::find(begin_, row_end, '\n') == row_end) fail(problem);
      fail_at_quote(problem + ", as if a quote were not closed");
    }
    if (row_end == end_) {
      refill();
      continue;
    }
    after_return_ = *row_end == '\r';
    begin_ = row_end + 1;

    for (const size_t index : quoted_) {
      next_line_ += count_line_breaks(fields_[index]);
      undouble_quotes(fields_[index]);
    }
    if (next_line_++ != row_line_) ++multiline_rows_;
    if (!std::ranges::all_of(fields_, &std::string_view::empty)) return fields_;
  }
  return {};
}

std::string RowReader::place() const {
  return fmt::format("{}:{}", file_name_, row_line_);
}

void RowReader::fail(const Message& problem) const {
  throw InputError("{}: {}", place(), problem);
}

void RowReader::fail_at_quote(std::string_view problem) const {
  throw OpenQuote("{}: {}", place(), problem);
}

const char* RowReader::split_row(const char* position) {
  if (may_be_simple_ && quoted_.empty()) {  // a row with quotes is likely followed by another
    if (const char* end = split_simple_row(position)) return end;
  }
  fields_.clear();
  quoted_.clear();
  for (;; position += separator_.size()) {
    position = skip_spaces(position);
    position =
        *position == '"' && opens_quote_ ? take_quoted_field(position) : take_plain_field(position);
    if (is_line_break(*position)) return position;
  }
}

// Most rows have no quotes and no blanks around their fields, and are scanned eight bytes at a
// time.
const char* RowReader::split_simple_row(const char* position) {
  fields_.clear();
  const char separator = separator_[0];
  for (const char* start = position;; position += sizeof(uint64_t)) {
    uint64_t word = 0;
    std::memcpy(&word, position, sizeof word);
    uint64_t marks = bytes_below(word, '"' + 1) |
                     bytes_below(word ^ static_cast<uint8_t>(separator) * kEachByte, 1);
    for (; marks != 0; marks &= marks - 1) {
      const char* mark = position + std::countr_zero(marks) / 8;
      if (*mark == separator || is_line_break(*mark)) {
        fields_.emplace_back(start, mark - start);
        if (*mark != separator) return mark;
        start = mark + 1;
      } else if (mark == start || *mark == '\0' || mark[1] == separator || is_line_break(mark[1])) {
        return nullptr;
      }
    }
  }
}

const char* RowReader::take_plain_field(const char* position) {
  const char* start = position;
  for (;; ++position) {
    while (!may_end_field_[static_cast<uint8_t>(*position)]) ++position;
    if (ends_field(position)) break;
    if (*position == '\0') fail("the row has a NUL byte, so the file is damaged or not UTF-8 text");
  }
  fields_.push_back(trim({start, position}));
  return position;
}

const char* RowReader::take_quoted_field(const char* position) {
  const char* closing = std::find(position + 1, end_, '"');
  while (closing != end_ && closing[1] == '"') closing = std::find(closing + 2, end_, '"');
  if (closing == end_) return end_;

  const std::string_view contents(position + 1, closing);
  const char* after = ends_field(closing + 1) ? closing + 1 : skip_spaces(closing + 1);
  if (ends_field(after)) {
    quoted_.push_back(fields_.size());
    fields_.push_back(contents);
    return after;
  }
  if (after + 1 == end_) return end_;  // perhaps half of a two-character separator
  if (count_line_breaks(contents) > 0) fail_at_quote("a quote is opened and not closed");
  return take_plain_field(position);  // text that only starts with a quote: "Heat" (1995)
}

bool RowReader::ends_field(const char* position) const {
  if (*position != separator_[0]) return is_line_break(*position);
  return separator_.size() == 1 || position[1] == separator_[1];
}

void RowReader::undouble_quotes(std::string_view& field) {
  char* const start = buffer_->data() + (field.data() - buffer_->data());
  char* out = start;
  for (size_t index = 0; index < field.size(); ++index) {
    *out++ = field[index];
    if (field[index] == '"') ++index;
  }
  field = {start, out};
}

// Moves the unfinished row to a new buffer, and reads on behind it.
void RowReader::refill() {
  if (exhausted_) fail_at_quote("a quote is opened and not closed");
  size_t size = end_ - begin_;
  const size_t room = std::max(kReadBytes, size);  // a long row is split anew after each refill
  const auto fresh = std::make_shared<std::vector<char>>(size + room + kPadding);
  std::vector<char>& text = *fresh;
  std::memcpy(text.data(), begin_, size);
  const size_t count = source_(std::span(text).subspan(size, room));
  size += count;
  exhausted_ = count == 0;
  if (exhausted_) text[size++] = '\n';  // the last line may lack its own
  text[size] = '\n';
  buffer_ = fresh;
  begin_ = buffer_->data();
  end_ = begin_ + size;
}

}  // namespace hastu::data
