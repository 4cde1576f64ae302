#include "model/checkpoint_file.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.h"

namespace hastu::model::stored {
namespace {

// 64-bit FNV-1a over all of a file but its checksum. It finds accidents, not forgeries.
std::string checksum_of(const NamedTensors& tensors, const Metadata& metadata) {
  uint64_t hash = 0xcbf29ce484222325;
  const auto add = [&hash](std::string_view bytes) {
    for (const unsigned char byte : bytes) hash = (hash ^ byte) * 0x100000001b3;
  };
  for (const auto& [key, value] : metadata) {
    if (key != "checksum") add(key + value);
  }
  for (const auto& [name, tensor] : tensors) {
    add(name);
    add({tensor.data<char>(), tensor.bytes()});
  }
  return fmt::format("{:016x}", hash);
}

template <class Visitor>
void visit_strings(const SafetensorsFile& file, const std::string& name, Visitor visit) {
  const std::vector<char> text = values_of<char>(file, name + ".text", DType::kU8);
  const std::vector<int64_t> offsets = read_offsets(file, name + ".offsets", text.size());
  for (size_t index = 0; index + 1 < offsets.size(); ++index) {
    visit(std::string_view(text.data() + offsets[index], text.data() + offsets[index + 1]));
  }
}

}  // namespace

std::string write_file(const std::filesystem::path& path, const std::string& format,
                       const NamedTensors& tensors, Metadata metadata) {
  metadata["format"] = format;
  metadata["version"] = std::to_string(kVersion);
  std::string checksum = checksum_of(tensors, metadata);
  metadata["checksum"] = checksum;
  write_safetensors(path, tensors, metadata);
  return checksum;
}

SafetensorsFile open_file(const std::filesystem::path& path, const std::string& format) {
  SafetensorsFile file(path);
  if (!file.metadata().contains("format") || file.metadata("format") != format) {
    throw InputError(fmt::format("{} is not a {} file", path.string(), format));
  }
  version_of(file);  // a newer format may have another checksum
  if (file.metadata("checksum") != checksum_of(file.tensors(), file.metadata())) {
    damaged(file, "its contents do not match its checksum");
  }
  return file;
}

int version_of(const SafetensorsFile& file) {
  for (int version = 1; version <= kVersion; ++version) {
    if (file.metadata("version") == std::to_string(version)) return version;
  }
  throw InputError(fmt::format(
      "{} has format version {}, and this hastu reads versions 1 to {}; use a newer hastu",
      file.path().string(), file.metadata("version"), kVersion));
}

void damaged(const SafetensorsFile& file, std::string_view fault) {
  throw InputError(fmt::format("{} is damaged: {}", file.path().string(), fault));
}

std::vector<int64_t> read_offsets(const SafetensorsFile& file, const std::string& name,
                                  size_t total) {
  std::vector<int64_t> offsets = values_of<int64_t>(file, name, DType::kI64);
  if (offsets.empty() || offsets.front() != 0 || offsets.back() != static_cast<int64_t>(total) ||
      !std::ranges::is_sorted(offsets)) {
    damaged(file, fmt::format("{} does not rise from 0 to {}", name, total));
  }
  return offsets;
}

std::vector<std::string> read_strings(const SafetensorsFile& file, const std::string& name) {
  std::vector<std::string> strings;
  visit_strings(file, name, [&](std::string_view text) { strings.emplace_back(text); });
  return strings;
}

data::IdMap read_ids(const SafetensorsFile& file, const std::string& name) {
  data::IdMap ids;
  visit_strings(file, name, [&](std::string_view id) {
    const int32_t next = ids.size();
    if (ids.add(id) != next) damaged(file, name + " holds an ID twice");
  });
  return ids;
}

}  // namespace hastu::model::stored
