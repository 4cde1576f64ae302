// Turns text into UTF-8 while it is read, with iconv.
#pragma once

#include <iconv.h>

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

namespace hastu::data {

bool is_utf8(std::string_view text);

class Transcoder {
 public:
  // Fills part of a buffer and returns the count, which is 0 at the end.
  using Source = std::function<size_t(std::span<char>)>;

  // The text is `head`, and then what `source` gives.
  Transcoder(std::string file_name, std::string encoding, std::string head, Source source);
  Transcoder(const Transcoder&) = delete;
  Transcoder& operator=(const Transcoder&) = delete;
  ~Transcoder();

  // 0 at the end. Throws an InputError, with the line, where the text is not valid.
  size_t read(std::span<char> buffer);

 private:
  bool convert_block();  // false at the end

  std::string file_name_;
  std::string encoding_;
  Source source_;
  iconv_t converter_;
  std::string input_;   // not yet converted
  std::string output_;  // converted
  size_t served_ = 0;   // of output_
  int64_t line_ = 1;    // at the end of output_
};

}  // namespace hastu::data
