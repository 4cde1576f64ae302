#include "embedding/dumps.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <iterator>

#include "core/error.h"
#include "core/random.h"
#include "embedding/delta.h"

namespace hastu::embedding {
namespace {

using Path = std::filesystem::path;

constexpr const char* kFormat = "hastu-embedding";

// It tells files apart and shows damage. It is no defence against forgery.
class Digest {
 public:
  void add(const void* data, size_t bytes) {
    add_word(bytes);
    for (size_t offset = 0; offset < bytes; offset += sizeof(uint64_t)) {
      uint64_t word = 0;
      std::memcpy(&word, static_cast<const char*>(data) + offset,
                  std::min(sizeof(word), bytes - offset));
      add_word(word);
    }
  }
  std::string text() const { return fmt::format("{:016x}", state_); }

 private:
  void add_word(uint64_t word) { state_ = RandomKey(0).bits(state_ ^ word); }

  uint64_t state_ = 0;
};

std::string id_of(const NamedTensors& tensors, const std::string& parent) {
  Digest digest;
  digest.add(parent.data(), parent.size());
  for (const auto& [name, tensor] : tensors) {
    digest.add(name.data(), name.size());
    digest.add(tensor.data(), tensor.bytes());
  }
  return digest.text();
}

// Returns the file's id. A full dump is number 0, and has no parent.
std::string write_file(const Path& path, const Delta& delta, size_t number,
                       const std::string& parent) {
  NamedTensors tensors;
  add_tensors(delta.changed, "", tensors);
  const auto add = [&](const char* name, const std::vector<int64_t>& keys) {
    tensors[name] = Tensor(const_cast<int64_t*>(keys.data()), DType::kI64, {std::ssize(keys)});
  };
  add("removed_keys", delta.removed_keys);
  add("removed_counter_keys", delta.removed_counter_keys);
  std::string id = id_of(tensors, parent);
  write_safetensors(
      path, tensors,
      {{"format", kFormat}, {"number", std::to_string(number)}, {"parent", parent}, {"id", id}});
  return id;
}

std::vector<int64_t> read_keys(const SafetensorsFile& file, const std::string& name) {
  const Tensor& tensor = file.tensor(name);
  if (tensor.dtype() != DType::kI64) {
    throw InputError(fmt::format("{}: tensor '{}' must be I64", file.path().string(), name));
  }
  return {tensor.data<int64_t>(), tensor.data<int64_t>() + tensor.elements()};
}

std::string title_of(const std::string& number) {
  return number == "0" ? "a full dump" : "delta " + number;
}

// `id` is that of the file before, and becomes this one's.
Delta read_file(const Path& path, size_t number, std::string& id) {
  const SafetensorsFile file(path);
  const auto refuse = [&](const std::string& why) { throw InputError(path.string() + " " + why); };
  if (!file.metadata().contains("format") || file.metadata("format") != kFormat) {
    refuse("is not a dump of an embedding table");
  }
  Delta delta{read_snapshot(file, ""), read_keys(file, "removed_keys"),
              read_keys(file, "removed_counter_keys")};
  if (const std::string expected = std::to_string(number); file.metadata("number") != expected) {
    refuse(fmt::format("is {}, but {} must come here", title_of(file.metadata("number")),
                       title_of(expected)));
  }
  if (file.metadata("parent") != id) refuse("is a delta of another table or another dump");
  id = id_of(file.tensors(), id);
  if (file.metadata("id") != id) refuse("is damaged: its contents do not match its id");
  return delta;
}

std::vector<int64_t> missing_from(const std::vector<int64_t>& now,
                                  const std::vector<int64_t>& before) {
  std::vector<int64_t> missing;
  std::ranges::set_difference(before, now, std::back_inserter(missing));
  return missing;
}

bool has_state_of(const Snapshot& snapshot, Optimizer optimizer) {
  return snapshot.first_moments.empty() != (optimizer == Optimizer::kAdam) &&
         snapshot.square_sums.empty() != (optimizer == Optimizer::kRowwiseAdagrad);
}

// So that two spellings of a path are equal.
Path resolved(const Path& path) {
  std::error_code error;
  const Path result =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path, error), error);
  return error ? path : result;
}

}  // namespace

void DumpChain::write_full(Table& table, const Path& path) {
  Delta all{table.export_snapshot()};
  last_id_ = write_file(path, all, 0, "");
  paths_ = {resolved(path)};
  keys_ = std::move(all.changed.keys);
  counter_keys_ = std::move(all.changed.counter_keys);
  table.forget_changes();
}

void DumpChain::write_delta(Table& table, const Path& path) {
  if (paths_.empty()) throw InputError("an incremental dump must follow a full dump or a load");
  if (std::ranges::count(paths_, resolved(path)) > 0 && std::filesystem::exists(path)) {
    throw InputError(
        fmt::format("an incremental dump cannot replace {}, which it builds on", path.string()));
  }
  Changes changes = table.export_changes();
  const Delta delta{std::move(changes.changed), missing_from(changes.keys, keys_),
                    missing_from(changes.counter_keys, counter_keys_)};
  last_id_ = write_file(path, delta, paths_.size(), last_id_);
  paths_.push_back(resolved(path));
  keys_ = std::move(changes.keys);
  counter_keys_ = std::move(changes.counter_keys);
  table.forget_changes();
}

void DumpChain::load(Table& table, const std::vector<Path>& paths) {
  if (paths.empty()) throw InputError("there is no dump to load");
  std::string id;
  Snapshot snapshot = read_file(paths[0], 0, id).changed;
  for (size_t number = 1; number < paths.size(); ++number) {
    const Delta delta = read_file(paths[number], number, id);
    try {
      snapshot = applied(snapshot, delta);
    } catch (const InputError& error) {
      throw InputError(fmt::format("{}: {}", paths[number].string(), error.what()));
    }
  }
  try {
    table.import_snapshot(snapshot);
  } catch (const InputError& error) {
    throw InputError(fmt::format("{}: {}", paths.back().string(), error.what()));
  }
  // Under another optimiser every key differs from the files, and the next delta has them all.
  if (has_state_of(snapshot, table.config().optimizer)) table.forget_changes();
  paths_.resize(paths.size());
  std::ranges::transform(paths, paths_.begin(), resolved);
  last_id_ = id;
  keys_ = std::move(snapshot.keys);
  counter_keys_ = std::move(snapshot.counter_keys);
}

}  // namespace hastu::embedding
