// What a run's safetensors files share: a format's name, a version and a checksum, and the way that
// vectors and strings are stored. Readers throw an InputError that names the file.
#pragma once

#include <deque>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "core/safetensors.h"
#include "data/log/id_map.h"

namespace hastu::model::stored {

// Written always. Every earlier version is read too.
inline constexpr int kVersion = 2;

// Returns the checksum.
std::string write_file(const std::filesystem::path& path, const std::string& format,
                       const NamedTensors& tensors, Metadata metadata);
SafetensorsFile open_file(const std::filesystem::path& path, const std::string& format);
int version_of(const SafetensorsFile& file);

[[noreturn]] void damaged(const SafetensorsFile& file, std::string_view fault);

// For writing only: a Tensor has no read-only form.
template <class Values>
Tensor view_of(const Values& values, DType dtype) {
  return {const_cast<typename Values::value_type*>(values.data()), dtype, {std::ssize(values)}};
}

template <class T>
std::vector<T> values_of(const SafetensorsFile& file, const std::string& name, DType dtype) {
  const Tensor& tensor = file.tensor(name);
  if (tensor.dtype() != dtype) damaged(file, name + " is not " + std::string(name_of(dtype)));
  return {tensor.data<T>(), tensor.data<T>() + tensor.elements()};
}

// `total` elements, cut into consecutive runs.
std::vector<int64_t> read_offsets(const SafetensorsFile& file, const std::string& name,
                                  size_t total);

// Lays strings end to end: they are too many for the header, and need not be valid UTF-8. It owns
// what the tensors view.
class StringPacker {
 public:
  explicit StringPacker(NamedTensors& tensors) : tensors_(tensors) {}

  // `strings` is an IdMap or a vector.
  template <class Strings>
  void add(const std::string& name, const Strings& strings) {
    Packed& packed = packed_.emplace_back();
    for (int32_t index = 0; index < static_cast<int32_t>(strings.size()); ++index) {
      packed.text += strings[index];
      packed.offsets.push_back(std::ssize(packed.text));
    }
    tensors_[name + ".text"] = view_of(packed.text, DType::kU8);
    tensors_[name + ".offsets"] = view_of(packed.offsets, DType::kI64);
  }

 private:
  struct Packed {
    std::string text;
    std::vector<int64_t> offsets{0};
  };

  NamedTensors& tensors_;
  std::deque<Packed> packed_;  // which moves no element as it grows
};

std::vector<std::string> read_strings(const SafetensorsFile& file, const std::string& name);
data::IdMap read_ids(const SafetensorsFile& file, const std::string& name);

}  // namespace hastu::model::stored
