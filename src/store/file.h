// What the stored files of a model share. Each is a safetensors file with a format's name, a
// version and checksums, and keeps lists of strings in one way. docs/checkpoints.md has the layout.
#pragma once

#include <algorithm>
#include <deque>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include "core/readers.h"
#include "core/safetensors.h"
#include "core/streamed_tensor.h"
#include "data/log/id_map.h"
#include "model/parameters.h"

namespace hastu::store {

struct Format {
  const char* name;
  int version;            // that is written; every earlier one is read too
  int checked_by_blocks;  // from this version on. Before it, one checksum covers the whole file
};

inline constexpr Format kCheckpointFormat{"hastu-checkpoint", 4, 3};
inline constexpr Format kEventsFormat{"hastu-events", 4, 3};
inline constexpr Format kExportFormat{"hastu-model", 2, 1};

template <class T>
inline constexpr DType kTypeOf = std::is_same_v<T, float>     ? DType::kF32
                                 : std::is_same_v<T, int64_t> ? DType::kI64
                                 : std::is_same_v<T, int32_t> ? DType::kI32
                                                              : DType::kU8;

// What FileWriter::write() throws when it is asked to stop.
struct Cancelled : std::exception {};

// Gathers a file's contents, and then streams them to disk. What it is given views of must last
// until then.
class FileWriter {
 public:
  void add(const std::string& name, const Tensor& dense);
  void add(const std::string& name, const model::Array& array);
  void add(const StreamedTensor& tensor) { entries_[tensor.spec.name] = tensor; }

  template <class Values>
  void add_list(const std::string& name, const Values& values) {
    using T = typename Values::value_type;
    add(name, Tensor(const_cast<T*>(values.data()), kTypeOf<T>, {std::ssize(values)}));
  }

  // As their bits, since no tensor holds doubles.
  void add_doubles(const std::string& name, const std::vector<double>& values);

  // Takes over values that would not last, and returns them to be added.
  template <class T>
  const std::vector<T>& keep(std::vector<T> values) {
    const auto kept = std::make_shared<const std::vector<T>>(std::move(values));
    kept_.push_back(kept);
    return *kept;
  }

  // Strings are too many for the header, and need not be valid UTF-8. `strings` is an IdMap or a
  // vector, and is copied.
  template <class Strings>
  void add_strings(const std::string& name, const Strings& strings) {
    Packed& packed = packed_.emplace_back();
    for (int32_t index = 0; index < static_cast<int32_t>(strings.size()); ++index) {
      packed.text += strings[index];
      packed.offsets.push_back(std::ssize(packed.text));
    }
    add_list(name + ".text", packed.text);
    add_list(name + ".offsets", packed.offsets);
  }

  // Atomically. Returns the file's fingerprint.
  std::string write(const std::filesystem::path& path, const Format& format, Metadata metadata,
                    const Readers& readers = {}, const std::stop_token& stop = {}) const;

 private:
  struct Packed {
    std::string text;
    std::vector<int64_t> offsets{0};
  };

  std::map<std::string, StreamedTensor> entries_;
  std::deque<Packed> packed_;  // which moves no element as it grows
  std::vector<std::shared_ptr<const void>> kept_;
};

// A mapped file. Only what is read is checked, and nothing is passed on unchecked. Any thread may
// read. Every failure is an InputError that names the file.
class StoredFile {
 public:
  StoredFile(const std::filesystem::path& path, const Format& format);

  const std::filesystem::path& path() const { return file_.path(); }
  int version() const { return version_; }
  const std::string& fingerprint() const { return fingerprint_; }

  const std::string& metadata(const std::string& key) const;
  bool has(const std::string& name) const { return file_.tensors().contains(name); }
  int64_t size_of(const std::string& name) const { return file_.tensor(name).elements(); }

  // Of the tensors whose names start with `prefix`, by the rest of their names.
  std::map<std::string, Shape> shapes(const std::string& prefix) const;

  // Passes the values [first, first + count) of a tensor to `sink`, a piece at a time. No more than
  // a piece is resident.
  template <class T>
  void stream(const std::string& name, int64_t first, int64_t count,
              const std::function<void(std::span<const T>)>& sink) const {
    visit(name, kTypeOf<T>, first, count, [&](const Tensor& piece) {
      sink({piece.data<T>(), static_cast<size_t>(piece.elements())});
    });
  }

  template <class T>
  std::vector<T> read(const std::string& name, int64_t first, int64_t count) const {
    std::vector<T> values;
    values.reserve(std::clamp<int64_t>(count, 0, size_of(name)));
    stream<T>(name, first, count, [&](std::span<const T> piece) {
      values.insert(values.end(), piece.begin(), piece.end());
    });
    return values;
  }
  template <class T>
  std::vector<T> read(const std::string& name) const {
    return read<T>(name, 0, size_of(name));
  }

  std::vector<double> read_doubles(const std::string& name) const;
  // Offsets that cut `total` elements into consecutive runs.
  std::vector<int64_t> read_offsets(const std::string& name, int64_t total) const;
  std::vector<std::string> read_strings(const std::string& name) const;
  data::IdMap read_ids(const std::string& name) const;

  [[noreturn]] void damaged(std::string_view fault) const;

 private:
  void visit(const std::string& name, DType dtype, int64_t first, int64_t count,
             const std::function<void(const Tensor&)>& take) const;
  void open_checksums();
  void check(const Tensor& part) const;
  void check_whole() const;
  bool block_is_intact(int64_t block) const;

  SafetensorsFile file_;
  int version_;
  std::string fingerprint_;
  std::span<const std::byte> data_, checksums_;  // empty before checked_by_blocks
  mutable std::mutex checking_;
  mutable bool checked_whole_ = false;
};

}  // namespace hastu::store
