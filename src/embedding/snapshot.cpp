#include "embedding/snapshot.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "core/error.h"
#include "embedding/snapshot_fields.h"

namespace hastu::embedding {
namespace {

constexpr int64_t kMaxCount = int64_t{1} << 62;  // so that counting on cannot overflow

template <class T>
constexpr DType kTypeOf = std::is_same_v<T, float> ? DType::kF32 : DType::kI64;

template <class T>
Tensor view(const T* values, const Shape& shape) {
  return {const_cast<T*>(values), kTypeOf<T>, shape};
}

template <class T>
void read_list(const NamedTensors& tensors, const std::string& name, std::vector<T>& list) {
  if (!tensors.contains(name)) throw InputError(fmt::format("tensor '{}' is missing", name));
  const Tensor& tensor = tensors.at(name);
  if (tensor.dtype() != kTypeOf<T>) {
    throw InputError(fmt::format("tensor '{}' must be {}, got {}", name, name_of(kTypeOf<T>),
                                 name_of(tensor.dtype())));
  }
  list.assign(tensor.data<T>(), tensor.data<T>() + tensor.elements());
}

int64_t read_number(const NamedTensors& tensors, const std::string& name) {
  std::vector<int64_t> list;
  read_list(tensors, name, list);
  if (list.size() != 1) {
    throw InputError(fmt::format("tensor '{}' must hold one number, got {}", name, list.size()));
  }
  return list[0];
}

void check_ascending(const char* name, const std::vector<int64_t>& keys) {
  const auto at = std::ranges::adjacent_find(keys, std::greater_equal());
  if (at != keys.end()) {
    throw InputError(
        fmt::format("the table's {} must ascend, but {} follows {}", name, at[1], at[0]));
  }
}

void check_length(const char* name, size_t length, size_t expected) {
  if (length != 0 && length != expected) {
    throw InputError(
        fmt::format("the table's {} must be {} values, got {}", name, expected, length));
  }
}

void check_count(const char* name, int64_t value, int64_t most) {
  if (value < 0 || value > most) {
    throw InputError(fmt::format("the table's {} must be from 0 to {}, got {}", name, most, value));
  }
}

void check_scores(const char* name, const std::vector<int64_t>& scores, size_t keys, int64_t most) {
  check_length(name, scores.size(), keys);
  for (const int64_t score : scores) check_count(name, score, most);
}

}  // namespace

void validate(const Snapshot& snapshot) {
  for_each_total(
      [&](const char* name, auto total) { check_count(name, snapshot.*total, kMaxCount); });

  const size_t keys = snapshot.keys.size();
  const size_t floats = snapshot.rows.size();
  check_ascending("keys", snapshot.keys);
  if (keys == 0 ? floats != 0 : floats == 0 || floats % keys != 0) {
    throw InputError(fmt::format("{} values are not the rows of {} keys", floats, keys));
  }
  check_length("first_moments", snapshot.first_moments.size(), floats);
  check_length("square_sums", snapshot.square_sums.size(), keys);
  if (snapshot.second_moments.size() != snapshot.first_moments.size()) {
    throw InputError(fmt::format("the table has {} first_moments but {} second_moments",
                                 snapshot.first_moments.size(), snapshot.second_moments.size()));
  }
  check_scores("frequencies", snapshot.frequencies, keys, kMaxCount);
  check_scores("last_uses", snapshot.last_uses, keys, snapshot.batches);

  const size_t counters = snapshot.counter_keys.size();
  check_ascending("counter_keys", snapshot.counter_keys);
  check_scores("counter_frequencies", snapshot.counter_frequencies, counters, kMaxCount);
  check_scores("counter_last_uses", snapshot.counter_last_uses, counters, snapshot.batches);
}

void add_tensors(const Snapshot& snapshot, const std::string& prefix, NamedTensors& tensors) {
  validate(snapshot);
  const int64_t keys = std::ssize(snapshot.keys);
  const auto add_list = [&](const std::string& name, auto member) {
    const auto& list = snapshot.*member;
    tensors[prefix + name] = view(list.data(), stored_shape(name, keys, std::ssize(list)));
  };
  tensors[prefix + "version"] = view(&kSnapshotVersion, {1});
  for_each_key_list(add_list);
  for_each_counter_list(add_list);
  for_each_total([&](const char* name, auto total) {
    tensors[prefix + name] = view(&(snapshot.*total), {1});
  });
}

Snapshot read_snapshot(const NamedTensors& tensors, const std::string& prefix) {
  if (const int64_t version = read_number(tensors, prefix + "version");
      version != kSnapshotVersion) {
    throw InputError(
        fmt::format("the table is stored in version {}, and this hastu reads version {}", version,
                    kSnapshotVersion));
  }
  Snapshot snapshot;
  const auto read = [&](const char* name, auto list) {
    read_list(tensors, prefix + name, snapshot.*list);
  };
  for_each_key_list(read);
  for_each_counter_list(read);
  for_each_total(
      [&](const char* name, auto total) { snapshot.*total = read_number(tensors, prefix + name); });
  validate(snapshot);
  return snapshot;
}

Snapshot read_snapshot(const SafetensorsFile& file, const std::string& prefix) {
  try {
    return read_snapshot(file.tensors(), prefix);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", file.path().string(), error.what()));
  }
}

}  // namespace hastu::embedding
