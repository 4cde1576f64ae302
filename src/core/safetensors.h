// The safetensors format: the length of a JSON header as 8 little-endian bytes, the header, which
// gives each tensor's type, shape and byte range, and then the tensors' bytes.
#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include <optional>
#include <span>
#include "core/mapped_file.h"
#include "core/tensor.h"

namespace hastu {

using NamedTensors = std::map<std::string, Tensor>;
using Metadata = std::map<std::string, std::string>;

// A mapped file, whose values are read when they are first touched. It owns the memory that its
// tensors view, also after a move.
class SafetensorsFile {
 public:
  static constexpr size_t kMaxHeaderBytes = 16 << 20;

  // Throws InputError, naming the file and the fault. No claim of the header is believed before it
  // is checked against the file's size. A scalar is given the shape [1].
  explicit SafetensorsFile(std::filesystem::path path);
  SafetensorsFile(SafetensorsFile&&) = default;
  SafetensorsFile& operator=(SafetensorsFile&&) = default;

  const std::filesystem::path& path() const { return path_; }
  const NamedTensors& tensors() const { return tensors_; }
  const Metadata& metadata() const { return metadata_; }

  // These throw InputError if the file has no such entry.
  const Tensor& tensor(const std::string& name) const;
  const std::string& metadata(const std::string& key) const;

  Tensor optional_tensor(const std::string& name) const;  // absent if the file has none

  const MappedFile& mapping() const { return *mapping_; }
  std::span<const std::byte> header_bytes() const { return mapping_->bytes().first(data_start_); }
  std::span<const std::byte> data_bytes() const { return mapping_->bytes().subspan(data_start_); }
  bool is_wholly_mapped() const { return copies_.empty(); }

 private:
  void read();

  std::filesystem::path path_;
  std::optional<MappedFile> mapping_;
  size_t data_start_ = 0;
  std::vector<std::vector<std::byte>> copies_;  // of the tensors that the file does not align
  NamedTensors tensors_;
  Metadata metadata_;
};

struct TensorSpec {
  std::string name;
  DType dtype;
  Shape shape;

  int64_t bytes() const;
};

// Puts wide types first, so that every tensor of a file in this order is aligned.
void order_for_alignment(std::vector<TensorSpec>& specs);

// All that comes before the bytes of these tensors, in this order, in the file `path`.
std::string safetensors_header(const std::filesystem::path& path, std::span<const TensorSpec> specs,
                               const Metadata& metadata);

// Writes dense host tensors, atomically. The same contents always give the same bytes.
void write_safetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                       const Metadata& metadata = {});

}  // namespace hastu
