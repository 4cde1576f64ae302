#include "core/safetensors.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <fstream>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/files.h"
#include "core/json_depth.h"
#include "core/json_dump.h"
#include "core/portable.h"

namespace hastu {
namespace {

using Json = nlohmann::json;

static_assert(std::endian::native == std::endian::little, "safetensors files are little-endian");

constexpr const char* kMetadataKey = "__metadata__";
constexpr int kMaxHeaderDepth = 3;  // the header, a tensor, its shape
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

bool is_list_of_counts(const Json& list) {
  return list.is_array() && std::all_of(list.begin(), list.end(), [](const Json& value) {
           return value.is_number_unsigned();
         });
}

Entry parse_entry(const std::string& name, const Json& fields) {
  const bool complete = fields.is_object() && fields.value("dtype", Json()).is_string() &&
                        is_list_of_counts(fields.value("shape", Json())) &&
                        is_list_of_counts(fields.value("data_offsets", Json())) &&
                        fields.at("data_offsets").size() == 2;
  if (!complete) {
    throw InputError(fmt::format("tensor '{}' lacks a valid dtype, shape or data_offsets", name));
  }
  Entry entry{.name = name,
              .dtype = parse_dtype(name, fields.at("dtype")),
              .begin = fields.at("data_offsets")[0],
              .end = fields.at("data_offsets")[1]};

  uint64_t bytes = size_of(entry.dtype);
  uint64_t span = bytes;  // counts empty dimensions as 1, since strides must not overflow either
  for (const uint64_t size : fields.at("shape")) {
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

Json parse_header(const std::string& text) {
  if (nests_deeper_than(text, kMaxHeaderDepth)) throw InputError("its header is nested too deeply");
  Json header = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!header.is_object()) throw InputError("its header is not a JSON object");
  return header;
}

Metadata parse_metadata(const Json& fields) {
  const auto is_string = [](const Json& value) { return value.is_string(); };
  if (fields.is_null()) return {};
  if (!fields.is_object() || !std::all_of(fields.begin(), fields.end(), is_string)) {
    throw InputError("its metadata is not a map of strings");
  }
  return fields.get<Metadata>();
}

// The tensors in file order, which must cover the data exactly.
std::vector<Entry> parse_entries(const Json& header, uint64_t data_bytes) {
  std::vector<Entry> entries;
  for (const auto& [name, fields] : header.items()) {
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

void read_exactly(std::istream& file, void* to, size_t bytes) {
  if (!file.read(static_cast<char*>(to), static_cast<std::streamsize>(bytes))) {
    throw InputError("it is too short or unreadable");
  }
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
  std::error_code error;
  const uint64_t file_bytes = std::filesystem::file_size(path_, error);
  if (error) throw InputError(error.message());
  std::ifstream file(path_, std::ios::binary);

  uint64_t header_bytes = 0;
  read_exactly(file, &header_bytes, sizeof header_bytes);
  const uint64_t rest = file_bytes - sizeof header_bytes;
  if (header_bytes > std::min<uint64_t>(rest, kMaxHeaderBytes)) {
    throw InputError(fmt::format("it claims a header of {} bytes; it holds {}, and the limit is {}",
                                 header_bytes, rest, kMaxHeaderBytes));
  }
  std::string text(header_bytes, ' ');
  read_exactly(file, text.data(), text.size());

  const Json header = parse_header(text);
  metadata_ = parse_metadata(header.value(kMetadataKey, Json()));
  for (const Entry& entry : parse_entries(header, rest - header_bytes)) {
    std::vector<std::byte>& block = storage_.emplace_back(entry.end - entry.begin);
    read_exactly(file, block.data(), block.size());
    tensors_[entry.name] = Tensor(block.data(), entry.dtype, entry.shape);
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

void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const Metadata& metadata) {
  Json header = Json::object();
  if (!metadata.empty()) header[kMetadataKey] = metadata;
  std::vector<std::span<const std::byte>> data;
  uint64_t offset = 0;
  // Wide types first, so that every tensor is aligned for readers that map the file.
  for (const size_t width : {8, 4, 2, 1}) {
    for (const auto& [name, tensor] : tensors) {
      if (size_of(tensor.dtype()) != width) continue;
      if (!tensor.present() || !tensor.dense()) {
        throw Error(fmt::format("cannot save tensor '{}', which is absent or strided", name));
      }
      header[name] = {{"dtype", name_of(tensor.dtype())},
                      {"shape", tensor.shape()},
                      {"data_offsets", {offset, offset + tensor.bytes()}}};
      data.emplace_back(tensor.data<std::byte>(), tensor.bytes());
      offset += tensor.bytes();
    }
  }

  std::string text = dump_json(header);
  text.resize(round_up(text.size(), sizeof(uint64_t)), ' ');
  const uint64_t header_bytes = text.size();
  if (header_bytes > SafetensorsFile::kMaxHeaderBytes) {
    throw Error(fmt::format("cannot write {}: its header of {} bytes passes the limit of {}",
                            path.string(), header_bytes, SafetensorsFile::kMaxHeaderBytes));
  }
  data.insert(data.begin(),
              {std::as_bytes(std::span(&header_bytes, 1)), std::as_bytes(std::span(text))});
  write_atomically(path, data);
}

}  // namespace hastu
