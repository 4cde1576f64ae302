#include "data/columns/transcoder.h"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "core/error.h"

namespace hastu::data {
namespace {

using namespace std::string_view_literals;

constexpr size_t kWideBlockBytes = 1 << 17;

// Without a byte-order mark, UTF-16 shows in ASCII text as a NUL beside each character.
bool alternates_with_nul(std::string_view head, size_t first_nul) {
  constexpr size_t kBytesLookedAt = 6;
  if (head.size() < kBytesLookedAt) return false;
  for (size_t index = 0; index < kBytesLookedAt; ++index) {
    const char c = head[index];
    const bool is_text = (c >= ' ' && c <= '~') || c == '\t' || c == '\r' || c == '\n';
    if (index % 2 == first_nul ? c != '\0' : !is_text) return false;
  }
  return true;
}

}  // namespace

const char* wide_encoding_of(std::string_view head) {
  if (head.starts_with("\xFF\xFE\0\0"sv)) return "UTF-32LE";
  if (head.starts_with("\0\0\xFE\xFF"sv)) return "UTF-32BE";
  if (head.starts_with("\xFF\xFE") || alternates_with_nul(head, 1)) return "UTF-16LE";
  if (head.starts_with("\xFE\xFF") || alternates_with_nul(head, 0)) return "UTF-16BE";
  return nullptr;
}

Transcoder::Transcoder(std::string file_name, const char* encoding, std::string head, Source source)
    : file_name_(std::move(file_name)),
      encoding_(encoding),
      source_(std::move(source)),
      converter_(iconv_open("UTF-8", encoding)),
      wide_(std::move(head)) {
  if (reinterpret_cast<intptr_t>(converter_) == -1) {
    throw InputError(fmt::format("{} is in {}, which this machine's iconv lacks; save it in UTF-8",
                                 file_name_, encoding));
  }
}

Transcoder::~Transcoder() {
  iconv_close(converter_);
}

size_t Transcoder::read(std::span<char> buffer) {
  while (served_ == narrow_.size()) {
    if (!convert_block()) return 0;
  }
  const size_t count = narrow_.copy(buffer.data(), buffer.size(), served_);
  served_ += count;
  return count;
}

bool Transcoder::convert_block() {
  const size_t kept = wide_.size();
  wide_.resize(kept + kWideBlockBytes);
  const size_t count = source_(std::span(wide_).subspan(kept));
  wide_.resize(kept + count);
  if (wide_.empty()) return false;

  narrow_.resize(2 * wide_.size());  // two bytes become three at most
  char* in = wide_.data();
  char* out = narrow_.data();
  size_t in_left = wide_.size();
  size_t out_left = narrow_.size();
  const bool stopped = iconv(converter_, &in, &in_left, &out, &out_left) == static_cast<size_t>(-1);
  const bool ends_mid_character = stopped && errno == EINVAL;
  wide_.erase(0, wide_.size() - in_left);
  narrow_.resize(narrow_.size() - out_left);
  served_ = 0;
  line_ += std::ranges::count(narrow_, '\n');

  if (stopped && (!ends_mid_character || count == 0)) {
    throw InputError(fmt::format("{}:{}: the text is not valid {}; it is truncated or damaged",
                                 file_name_, line_, encoding_));
  }
  return true;
}

}  // namespace hastu::data
