// Turns UTF-16 or UTF-32, as Windows programs save text, into UTF-8 while it is read.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hastu::data {

// iconv's name for the encoding of a file that starts with `head`; null unless it is wide.
const char* wide_encoding_of(std::string_view head);

class Transcoder {
 public:
  // Fills part of a buffer and returns the count, which is 0 at the end.
  using Source = std::function<size_t(std::span<char>)>;

  // The text is `head`, and then what `source` gives.
  Transcoder(std::string file_name, const char* encoding, std::string head, Source source);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  // 0 at the end. Throws an InputError, with the line, where the text is not valid.
  size_t read(std::span<char> buffer);

 private:
  bool convert_block();  // false at the end

  std::string file_name_;
  const char* encoding_;
  Source source_;
  iconv_t converter_;
  std::string wide_;    // not yet converted
  std::string narrow_;  // converted
  size_t served_ = 0;   // of narrow_
  int64_t line_ = 1;    // at the end of narrow_
};

}  // namespace hastu::data
