#include "core/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/files.h"
#include "core/json.h"
#include "core/portable.h"

namespace hastu {
namespace {

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* kMetadataKey = "__metadata__";
constexpr uint64_t kMaxTensorBytes = uint64_t{1} << 62;

// One tensor of the header. The range counts from the end of the header.
struct Entry {
  std::string name;
  DType dtype;
  Shape shape;
  uint64_t begin;
  uint64_t end;
};

DType parse_dtype(const std::string& tensor, const std::string& name) {
  for (const DType dtype :
       {DType::kF32, DType::kBF16, DType::kF16, DType::kI32, DType::kI64, DType::kU8}) {
    if (name_of(dtype) == name) return dtype;
  }
  throw InputError(fmt::format(
      "tensor '{}' has type {}, and hastu reads F32, BF16, F16, I32, I64 and U8", tensor, name));
}

Entry parse_entry(const std::string& name, const JsonField& fields) {
  const std::vector<JsonField> range = fields["data_offsets"].items();
  if (range.size() != 2) fields["data_offsets"].fail("must have two items");
  Entry entry{.name = name,
              .dtype = parse_dtype(name, fields["dtype"].text()),
              .begin = static_cast<uint64_t>(range[0].integer(0)),
              .end = static_cast<uint64_t>(range[1].integer(0))};

  uint64_t bytes = size_of(entry.dtype);
  uint64_t span = bytes;  // counts empty dimensions as 1, since strides must not overflow either
  for (const JsonField& dimension : fields["shape"].items()) {
    const auto size = static_cast<uint64_t>(dimension.integer(0));
    if (size > kMaxTensorBytes / span) {
      throw InputError(fmt::format("the shape of tensor '{}' is impossibly large", name));
    }
    span *= std::max<uint64_t>(size, 1);
    bytes *= size;
    entry.shape.push_back(static_cast<int64_t>(size));
  }
  if (entry.shape.empty()) entry.shape = {1};
  if (entry.end < entry.begin || entry.end - entry.begin != bytes) {
    throw InputError(fmt::format("tensor '{}' of shape {} needs {} bytes, but has bytes {} to {}",
                                 name, to_string(entry.shape), bytes, entry.begin, entry.end));
  }
  return entry;
}

Metadata parse_metadata(const JsonField& header) {
  Metadata metadata;
  for (const auto& [key, value] : header.get(kMetadataKey, Json::object()).members()) {
    metadata[key] = value.text();
  }
  return metadata;
}

// The tensors in file order, which must cover the data exactly.
std::vector<Entry> parse_entries(const JsonField& header, uint64_t data_bytes) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.members()) {
    if (name != kMetadataKey) entries.push_back(parse_entry(name, fields));
  }
  std::ranges::sort(entries, {}, [](const Entry& e) { return std::pair(e.begin, e.end); });
  uint64_t covered = 0;
  for (const Entry& entry : entries) {
    if (entry.begin != covered) {
      throw InputError(fmt::format("tensor '{}' overlaps another or leaves a gap", entry.name));
    }
    covered = entry.end;
  }
  if (covered != data_bytes) {
    throw InputError(fmt::format("its header describes {} bytes of tensors, but it holds {}{}",
                                 covered, data_bytes, covered > data_bytes ? " (cut short?)" : ""));
  }
  return entries;
}

}  // namespace

SafetensorsFile::SafetensorsFile(std::filesystem::path path) : path_(std::move(path)) {
  try {
    read();
  } catch (const InputError& fault) {
    throw InputError(
        fmt::format("cannot read {} as a safetensors file: {}", path_.string(), fault.what()));
  }
}

void SafetensorsFile::read() {
  const std::span<std::byte> file = mapping_.emplace(path_).bytes();
  uint64_t header_bytes = 0;
  if (file.size() < sizeof header_bytes) throw InputError("it is too short");
  std::memcpy(&header_bytes, file.data(), sizeof header_bytes);
  const uint64_t rest = file.size() - sizeof header_bytes;
  if (header_bytes > std::min<uint64_t>(rest, kMaxHeaderBytes)) {
    throw InputError(fmt::format("it claims a header of {} bytes; it holds {}, and the limit is {}",
                                 header_bytes, rest, kMaxHeaderBytes));
  }
  data_start_ = sizeof header_bytes + header_bytes;
  const std::string_view text(reinterpret_cast<const char*>(file.data()) + sizeof header_bytes,
                              header_bytes);
  const JsonField header = JsonField::parse(text, "its header");
  metadata_ = parse_metadata(header);
  for (const Entry& entry : parse_entries(header, rest - header_bytes)) {
    std::span<std::byte> bytes = file.subspan(data_start_ + entry.begin, entry.end - entry.begin);
    if ((data_start_ + entry.begin) % size_of(entry.dtype) != 0) {
      bytes = copies_.emplace_back(bytes.begin(), bytes.end());
    }
    tensors_[entry.name] = Tensor(bytes.data(), entry.dtype, entry.shape);
  }
}

const Tensor& SafetensorsFile::tensor(const std::string& name) const {
  if (!tensors_.contains(name)) {
    throw InputError(fmt::format("{} has no tensor '{}'", path_.string(), name));
  }
  return tensors_.at(name);
}

const std::string& SafetensorsFile::metadata(const std::string& key) const {
  if (!metadata_.contains(key)) {
    throw InputError(fmt::format("{} has no metadata '{}'", path_.string(), key));
  }
  return metadata_.at(key);
}

Tensor SafetensorsFile::optional_tensor(const std::string& name) const {
  return tensors_.contains(name) ? tensors_.at(name) : Tensor();
}

int64_t TensorSpec::bytes() const {
  return static_cast<int64_t>(Tensor(nullptr, dtype, shape).bytes());
}

void order_for_alignment(std::vector<TensorSpec>& specs) {
  std::ranges::stable_sort(specs, std::greater(),
                           [](const TensorSpec& spec) { return size_of(spec.dtype); });
}

std::string safetensors_header(const std::filesystem::path& path, std::span<const TensorSpec> specs,
                               const Metadata& metadata) {
  Json::Object header;
  if (!metadata.empty()) header.emplace_back(kMetadataKey, metadata);
  int64_t offset = 0;
  for (const TensorSpec& spec : specs) {
    header.emplace_back(spec.name,
                        Json{{"dtype", name_of(spec.dtype)},
                             {"shape", spec.shape},
                             {"data_offsets", Json::Array{offset, offset + spec.bytes()}}});
    offset += spec.bytes();
  }
  std::string text = Json(std::move(header)).with_sorted_keys().dump();
  text.resize(round_up(text.size(), sizeof(uint64_t)), ' ');
  const uint64_t length = text.size();
  if (length > SafetensorsFile::kMaxHeaderBytes) {
    throw Error("cannot write {}: its header of {} bytes passes the limit of {}", path.string(),
                length, SafetensorsFile::kMaxHeaderBytes);
  }
  return text.insert(0, reinterpret_cast<const char*>(&length), sizeof length);
}

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const Metadata& metadata) {
  std::vector<TensorSpec> specs;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.present() || !tensor.dense()) {
      throw Error("cannot save tensor '{}', which is absent or strided", name);
    }
    specs.push_back({name, tensor.dtype(), tensor.shape()});
  }
  order_for_alignment(specs);
  const std::string header = safetensors_header(path, specs, metadata);
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(header)));
  for (const TensorSpec& spec : specs) {
    const Tensor& tensor = tensors.at(spec.name);
    file.write({tensor.data<std::byte>(), tensor.bytes()});
  }
  file.commit();
}

}  // namespace hastu
