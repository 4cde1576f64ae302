#include "data/columns/unpacker.h"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/format.h>
#include <zlib.h>

#include <cerrno>
#include <fstream>
#include <new>
#include <system_error>

#include "core/error.h"

namespace hastu::data {
namespace {

constexpr unsigned kBlockBytes = 1 << 18;

bool is_zip(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;  // a pipe is read only once
  std::string magic(4, '\0');
  std::ifstream(path, std::ios::binary).read(magic.data(), std::ssize(magic));
  return magic == "PK\3\4" || magic == "PK\5\6";
}

}  // namespace

Unpacker::Unpacker(const std::filesystem::path& path, Zip zip)
    : path_(path), stream_(nullptr, gzclose), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  if (zip == Zip::kOpen && is_zip(path)) {
    open_zip();
  } else {
    open_stream();
  }
}

Unpacker::Unpacker(std::string name, std::string_view zip)
    : path_(std::move(name)),
      stream_(nullptr, gzclose),
      archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
  archive_read_support_format_zip_seekable(archive_.get());
  if (archive_read_open_memory(archive_.get(), zip.data(), zip.size()) != ARCHIVE_OK) fail();
}

// A zip is read through the directory at its end, which a cut-off download lacks.
void Unpacker::open_zip() {
  archive_read_support_format_zip_seekable(archive_.get());
  if (archive_read_open_filename(archive_.get(), path_.c_str(), kBlockBytes) != ARCHIVE_OK) fail();
}

// zlib stands in front because libarchive does not verify gzip's checksum. It passes on unchanged
// whatever is not gzip.
void Unpacker::open_stream() {
  stream_.reset(gzopen(path_.c_str(), "rbe"));
  if (!stream_) {
    throw InputError(
        fmt::format("cannot open {}: {}", path_, std::generic_category().message(errno)));
  }
  gzbuffer(stream_.get(), kBlockBytes / 2);
  block_.resize(kBlockBytes);

  archive_read_support_filter_xz(archive_.get());
  archive_read_support_filter_bzip2(archive_.get());
  archive_read_support_filter_zstd(archive_.get());
  archive_read_support_format_tar(archive_.get());
  archive_read_support_format_raw(archive_.get());
  archive_read_support_format_empty(archive_.get());
  const auto supply = [](archive*, void* self, const void** block) -> la_ssize_t {
    auto& unpacker = *static_cast<Unpacker*>(self);
    *block = unpacker.block_.data();
    return unpacker.read_block();
  };
  if (archive_read_open(archive_.get(), this, nullptr, supply, nullptr) != ARCHIVE_OK) fail();
}

ptrdiff_t Unpacker::read_block() {
  const int count = gzread(stream_.get(), block_.data(), kBlockBytes);
  int status = Z_OK;
  const std::string_view reason = gzerror(stream_.get(), &status);
  if (status == Z_OK) return count;
  stream_error_ = reason.starts_with(path_ + ": ") ? reason.substr(path_.size() + 2) : reason;
  return -1;
}

std::optional<std::string> Unpacker::next_member() {
  for (archive_entry* entry = nullptr;;) {
    // A warning here is about the encoding of a name.
    const int status = archive_read_next_header(archive_.get(), &entry);
    if (status < ARCHIVE_WARN || status == ARCHIVE_RETRY || !stream_error_.empty()) fail();
    if (status == ARCHIVE_EOF) return std::nullopt;
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    member_bytes_ = archive_entry_size(entry);
    const char* name = archive_entry_pathname(entry);
    return name != nullptr ? name : "(unreadable name)";
  }
}

bool Unpacker::is_archive() const {
  const int format = archive_format(archive_.get());
  return format != ARCHIVE_FORMAT_RAW && format != ARCHIVE_FORMAT_EMPTY;
}

size_t Unpacker::read(std::span<char> buffer) {
  const la_ssize_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
  if (count < 0 || !stream_error_.empty()) fail();
  return count;
}

void Unpacker::fail() const {
  const char* reason =
      stream_error_.empty() ? archive_error_string(archive_.get()) : stream_error_.c_str();
  throw InputError(fmt::format("cannot unpack {}, which may be truncated or damaged: {}", path_,
                               reason != nullptr ? reason : "unexpected end of file"));
}

}  // namespace hastu::data
