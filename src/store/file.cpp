#include "store/file.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/files.h"
#include "core/xxh3.h"

namespace hastu::store {
namespace {

// The last tensor of a file: the XXH3 of the header, and then that of each block of the other
// tensors' bytes. They find accidents, not forgeries.
constexpr const char* kChecksums = "checksums";
constexpr int64_t kBlockBytes = 1 << 18;
constexpr const char* kMismatch = "its contents do not match its checksum";

uint64_t hash_of(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

int64_t checksum_bytes(int64_t data_bytes) {
  return int64_t{sizeof(uint64_t)} * (1 + ceil_div(data_bytes, kBlockBytes));
}

uint64_t checksum_at(std::span<const std::byte> checksums, int64_t index) {
  uint64_t checksum = 0;
  std::memcpy(&checksum, &checksums[index * sizeof checksum], sizeof checksum);
  return checksum;
}

std::string fingerprint_of(std::span<const std::byte> checksums) {
  return fmt::format("{:016x}", hash_of(checksums));
}

// Of bytes that come in pieces of any size.
class BlockChecksums {
 public:
  explicit BlockChecksums(std::span<const std::byte> header) : sums_{hash_of(header)} {}

  void add(std::span<const std::byte> bytes) {
    while (!bytes.empty()) {
      if (filled_ == 0) XXH3_64bits_reset(&state_);
      const size_t count = std::min<size_t>(bytes.size(), kBlockBytes - filled_);
      XXH3_64bits_update(&state_, bytes.data(), count);
      bytes = bytes.subspan(count);
      filled_ += count;
      if (filled_ == kBlockBytes) end_block();
    }
  }

  std::span<const std::byte> finish() {
    if (filled_ > 0) end_block();
    return std::as_bytes(std::span(sums_));
  }

 private:
  void end_block() {
    sums_.push_back(XXH3_64bits_digest(&state_));
    filled_ = 0;
  }

  XXH3_state_t state_{};
  std::vector<uint64_t> sums_;
  size_t filled_ = 0;
};

// The checksum of versions 1 and 2: 64-bit FNV-1a over all the rest of the file.
std::string whole_checksum(const SafetensorsFile& file) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&hash](std::string_view bytes) {
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  };
  for (const auto& [key, value] : file.metadata()) {
    if (key != "checksum") add(key + value);
  }
  for (const auto& [name, tensor] : file.tensors()) {
    add(name);
    add({tensor.data<char>(), tensor.bytes()});
  }
  file.mapping().release(file.mapping().bytes());
  return fmt::format("{:016x}", hash);
}

int version_of(const SafetensorsFile& file, const Format& format) {
  if (!file.metadata().contains("format") || file.metadata("format") != format.name) {
    throw InputError("{} is not a {} file", file.path().string(), format.name);
  }
  for (int version = 1; version <= format.version; ++version) {
    if (file.metadata("version") == std::to_string(version)) return version;
  }
  throw InputError(
      "{} has format version {}, and this hastu reads versions 1 to {}; use a newer hastu",
      file.path().string(), file.metadata("version"), format.version);
}

std::span<const std::byte> bytes_of(const Tensor& dense) {
  return {dense.data<std::byte>(), dense.bytes()};
}

// Passes on a list's strings, some at a time.
void visit_strings(const StoredFile& file, const std::string& name,
                   const std::function<void(std::span<const std::string_view>)>& take) {
  constexpr size_t kAtOnce = 1024;
  const std::vector<char> text = file.read<char>(name + ".text");
  const std::vector<int64_t> offsets = file.read_offsets(name + ".offsets", std::ssize(text));
  std::vector<std::string_view> strings;
  for (size_t end = 1; end < offsets.size(); ++end) {
    strings.emplace_back(text.data() + offsets[end - 1], text.data() + offsets[end]);
    if (strings.size() < kAtOnce && end + 1 < offsets.size()) continue;
    take(strings);
    strings.clear();
  }
}

}  // namespace

void FileWriter::add(const std::string& name, const Tensor& dense) {
  entries_[name] = {{name, dense.dtype(), dense.shape()}, [dense](const ByteSink& sink) {
                      const Tensor bytes(dense.data(), DType::kU8,
                                         {static_cast<int64_t>(dense.bytes())});
                      model::for_each_piece({bytes.size(0), 1}, [&](int64_t first, int64_t count) {
                        sink(bytes_of(bytes.slice(0, first, count)));
                      });
                    }};
}

void FileWriter::add(const std::string& name, const model::Array& array) {
  entries_[name] = {
      {name, DType::kF32, array.shape}, [array](const ByteSink& sink) {
        array.stream([&](std::span<const float> piece) { sink(std::as_bytes(piece)); });
      }};
}

void FileWriter::add_doubles(const std::string& name, const std::vector<double>& values) {
  add(name, Tensor(const_cast<double*>(values.data()), DType::kI64, {std::ssize(values)}));
}

std::string FileWriter::write(const std::filesystem::path& path, const Format& format,
                              Metadata metadata, const Readers& readers,
                              const std::stop_token& stop) const {
  std::vector<TensorSpec> specs;
  int64_t data_bytes = 0;
  for (const auto& [name, entry] : entries_) data_bytes += specs.emplace_back(entry.spec).bytes();
  order_for_alignment(specs);
  specs.push_back({kChecksums, DType::kU8, {checksum_bytes(data_bytes)}});
  metadata["format"] = format.name;
  metadata["version"] = std::to_string(format.version);
  const std::string header = safetensors_header(path, specs, metadata);

  AtomicFile file(path, readers);
  BlockChecksums checksums(std::as_bytes(std::span(header)));
  file.write(std::as_bytes(std::span(header)));
  for (const TensorSpec& spec : std::span(specs).first(entries_.size())) {
    entries_.at(spec.name).stream([&](std::span<const std::byte> piece) {
      if (stop.stop_requested()) throw Cancelled();
      checksums.add(piece);
      file.write(piece);
    });
  }
  const std::span<const std::byte> trailer = checksums.finish();
  file.write(trailer);
  file.commit();
  return fingerprint_of(trailer);
}

StoredFile::StoredFile(const std::filesystem::path& path, const Format& format)
    : file_(path), version_(version_of(file_, format)) {
  if (version_ >= format.checked_by_blocks) {
    open_checksums();
  } else {
    fingerprint_ = file_.metadata("checksum");
  }
}

void StoredFile::open_checksums() {
  const std::span<const std::byte> all = file_.data_bytes();
  const size_t trailer = file_.tensor(kChecksums).bytes();
  data_ = all.first(all.size() - trailer);
  checksums_ = all.last(trailer);
  if (std::ssize(checksums_) != checksum_bytes(std::ssize(data_)) ||
      checksum_at(checksums_, 0) != hash_of(file_.header_bytes()) || !file_.is_wholly_mapped()) {
    damaged(kMismatch);
  }
  fingerprint_ = fingerprint_of(checksums_);
}

const std::string& StoredFile::metadata(const std::string& key) const {
  if (checksums_.empty()) check_whole();
  return file_.metadata(key);
}

std::map<std::string, Shape> StoredFile::shapes(const std::string& prefix) const {
  std::map<std::string, Shape> group;
  for (const auto& [name, tensor] : file_.tensors()) {
    if (name.starts_with(prefix) && name != kChecksums)
      group[name.substr(prefix.size())] = tensor.shape();
  }
  return group;
}

void StoredFile::check(const Tensor& part) const {
  if (checksums_.empty()) return check_whole();
  if (part.bytes() == 0) return;
  const int64_t begin = part.data<std::byte>() - data_.data();
  const int64_t first = begin / kBlockBytes;
  const int64_t end = ceil_div(begin + static_cast<int64_t>(part.bytes()), kBlockBytes);
  bool intact = true;
#pragma omp parallel for reduction(&& : intact) if (end - first > 8)
  for (int64_t block = first; block < end; ++block) intact = intact && block_is_intact(block);
  if (!intact) damaged(kMismatch);
}

bool StoredFile::block_is_intact(int64_t block) const try {
  const int64_t begin = block * kBlockBytes;
  if (begin >= std::ssize(data_)) return false;
  const auto bytes = data_.subspan(begin, std::min(kBlockBytes, std::ssize(data_) - begin));
  file_.mapping().load(bytes);
  return hash_of(bytes) == checksum_at(checksums_, 1 + block);
} catch (const InputError&) {
  return false;
}

void StoredFile::check_whole() const {
  const std::scoped_lock lock(checking_);
  if (!checked_whole_ && fingerprint_ != whole_checksum(file_)) damaged(kMismatch);
  checked_whole_ = true;
}

void StoredFile::visit(const std::string& name, DType dtype, int64_t first, int64_t count,
                       const std::function<void(const Tensor&)>& take) const {
  const Tensor& tensor = file_.tensor(name);
  if (tensor.dtype() != dtype) damaged(fmt::format("{} is not {}", name, name_of(dtype)));
  if (first < 0 || count < 0 || count > tensor.elements() - first) damaged(name + " is too short");
  if (count == 0) return;
  const int64_t row = tensor.rank() > 1 && count == tensor.elements() ? tensor.shape().back() : 1;
  const Tensor values = tensor.reshape({tensor.elements()});
  model::for_each_piece({count / row, row}, [&](int64_t offset, int64_t size) {
    const Tensor piece = values.slice(0, first + offset, size);
    check(piece);
    take(piece);
    if (file_.is_wholly_mapped()) file_.mapping().release(bytes_of(piece));
  });
}

std::vector<double> StoredFile::read_doubles(const std::string& name) const {
  const std::vector<int64_t> bits = read<int64_t>(name);
  std::vector<double> values(bits.size());
  std::ranges::transform(bits, values.begin(),
                         [](int64_t each) { return std::bit_cast<double>(each); });
  return values;
}

std::vector<int64_t> StoredFile::read_offsets(const std::string& name, int64_t total) const {
  std::vector<int64_t> offsets = read<int64_t>(name);
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != total ||
      !std::ranges::is_sorted(offsets)) {
    damaged(fmt::format("{} does not rise from 0 to {}", name, total));
  }
  return offsets;
}

std::vector<std::string> StoredFile::read_strings(const std::string& name) const {
  std::vector<std::string> strings;
  visit_strings(*this, name, [&](std::span<const std::string_view> some) {
    strings.insert(strings.end(), some.begin(), some.end());
  });
  return strings;
}

data::IdMap StoredFile::read_ids(const std::string& name) const {
  data::IdMap ids;
  ids.reserve(size_of(name + ".offsets"));
  std::vector<int32_t> indices;
  visit_strings(*this, name, [&](std::span<const std::string_view> some) {
    const int64_t expected = ids.size() + std::ssize(some);
    indices.resize(some.size());
    ids.add_all(some, indices);
    if (ids.size() != expected) damaged(name + " holds an ID twice");
  });
  return ids;
}

void StoredFile::damaged(std::string_view fault) const {
  throw InputError("{} is damaged: {}", path().string(), fault);
}

}  // namespace hastu::store
