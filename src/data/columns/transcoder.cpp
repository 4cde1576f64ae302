#include "data/columns/transcoder.h"

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "core/error.h"
#include "core/text.h"

namespace hastu::data {
namespace {

constexpr size_t kInputBlockBytes = 1 << 17;
constexpr auto kIconvFailed = static_cast<size_t>(-1);

}  // namespace

bool is_utf8(std::string_view text) {
  if (std::ranges::all_of(text, [](unsigned char byte) { return byte < 0x80; })) return true;
  thread_local const std::unique_ptr<void, int (*)(iconv_t)> checker(iconv_open("UTF-8", "UTF-8"),
                                                                     iconv_close);
  std::string input(text);
  std::string output(text);
  char* in = input.data();
  char* out = output.data();
  size_t in_left = text.size();
  size_t out_left = text.size();
  return iconv(checker.get(), &in, &in_left, &out, &out_left) != kIconvFailed;
}

Transcoder::Transcoder(std::string file_name, std::string encoding, std::string head, Source source)
    : file_name_(std::move(file_name)),
      encoding_(std::move(encoding)),
      source_(std::move(source)),
      converter_(iconv_open("UTF-8", encoding_.c_str())),
      input_(std::move(head)) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    throw InputError(
        "{}: this machine knows no encoding {}; {} takes the names that `iconv -l` lists",
        file_name_, cite(encoding_), option("encoding"));
  }
}

Transcoder::~Transcoder() {
  iconv_close(converter_);
}

size_t Transcoder::read(std::span<char> buffer) {
  while (served_ == output_.size()) {
    if (!convert_block()) return 0;
  }
  const size_t count = output_.copy(buffer.data(), buffer.size(), served_);
  served_ += count;
  return count;
}

bool Transcoder::convert_block() {
  const size_t kept = input_.size();
  input_.resize(kept + kInputBlockBytes);
  const size_t count = source_(std::span(input_).subspan(kept));
  input_.resize(kept + count);
  if (input_.empty()) return false;

  output_.resize(4 * input_.size());  // a character takes four bytes at most
  char* in = input_.data();
  char* out = output_.data();
  size_t in_left = input_.size();
  size_t out_left = output_.size();
  const bool stopped = iconv(converter_, &in, &in_left, &out, &out_left) == kIconvFailed;
  const bool ends_mid_character = stopped && errno == EINVAL;
  input_.erase(0, input_.size() - in_left);
  output_.resize(output_.size() - out_left);
  served_ = 0;
  line_ += std::ranges::count(output_, '\n');

  if (stopped && (!ends_mid_character || count == 0)) {
    throw InputError(
        "{}:{}: the text is not valid {}; it is truncated or damaged, or needs another {}",
        file_name_, line_, encoding_, option("encoding"));
  }
  return true;
}

}  // namespace hastu::data
