// Splits text into rows of fields, as CSV does: a field in double quotes may hold the separator,
// line breaks and doubled quotes. Lines end in LF, CRLF or CR. Spaces around a field are dropped.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.h"

namespace hastu::data {

struct Separator {
  std::string_view text;  // " " stands for any run of spaces
  std::string_view name;
};

using Row = std::span<const std::string_view>;

// The row of a quote that is never closed. It may be text, in a file that has no quoting.
class OpenQuote : public InputError {
 public:
  using InputError::InputError;
};

class RowReader {
 public:
  static constexpr size_t kLongestRow = 4 << 20;  // bytes

  // Fills part of a buffer and returns the count, which is 0 at the end.
  using Source = std::function<size_t(std::span<char>)>;
  RowReader(std::string file_name, Source source, Separator separator,
            size_t longest_row = kLongestRow);

  void take_quotes_as_text() { opens_quote_ = false; }

  // The next row that has something in it, valid until the next call; empty at the end.
  Row next();
  // The text of the last row's fields lasts as long as this does.
  const std::shared_ptr<std::vector<char>>& buffer() const { return buffer_; }

  int64_t line() const { return row_line_; }  // where the last row began, from 1
  std::string place() const;                  // "log.csv:7"
  int64_t multiline_rows() const { return multiline_rows_; }
  // Throws an InputError about the last row, with its file and line.
  [[noreturn]] void fail(const Message& problem) const;

 private:
  // Each takes the position of a row or field and returns that of the separator or line break
  // after it, or end_ if more text is needed to tell.
  const char* split_row(const char* position);
  const char* split_simple_row(const char* position);  // null if the row is not simple
  const char* take_plain_field(const char* position);
  const char* take_quoted_field(const char* position);

  bool ends_field(const char* position) const;
  void undouble_quotes(std::string_view& field);
  void refill();
  [[noreturn]] void fail_at_quote(std::string_view problem) const;

  std::string file_name_;
  Source source_;
  std::string_view separator_;
  size_t longest_row_;
  bool opens_quote_ = true;
  bool may_be_simple_;  // the separator is one character, and no space
  std::array<bool, 256> may_end_field_{};

  std::shared_ptr<std::vector<char>> buffer_;
  const char* begin_;  // the unread text; *end_ is a line break that stops every scan
  const char* end_;
  bool exhausted_ = false;
  bool after_return_ = false;  // an LF now would be the second half of CRLF

  std::vector<std::string_view> fields_;
  std::vector<size_t> quoted_;  // indices into fields_
  int64_t row_line_ = 0;
  int64_t next_line_ = 1;
  int64_t multiline_rows_ = 0;
};

}  // namespace hastu::data
