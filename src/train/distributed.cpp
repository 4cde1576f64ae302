#include "train/distributed.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <string_view>

#include "core/error.h"

namespace hastu::train {
namespace {

constexpr const char* kBatchMultipleKey = "TrainerArgs.batch_size_multiple";
constexpr const char* kTensorParallelKey = "TensorModelParallelArgs.tensor_model_parallel_size";

void bind_unless_bound(std::vector<gin::Binding>& bindings, const char* key, int64_t value) {
  if (std::ranges::count(bindings, key, &gin::Binding::key) > 0) return;
  bindings.push_back({.key = key, .value = {value}, .origin = "the count of ranks"});
}

template <class List>
size_t hash_of(const List& list) {
  return std::hash<std::string_view>()(
      {reinterpret_cast<const char*>(list.data()), list.size() * sizeof(*list.data())});
}

void check_same(parallel::HostCommunicator& world, const char* what, size_t hash) {
  const std::vector<size_t> all = world.all_gather(std::vector{hash});
  const auto other = std::ranges::find_if(all, [&](size_t each) { return each != all.front(); });
  if (other == all.end()) return;
  throw InputError(fmt::format(
      "ranks 0 and {} have different {}; all need the same arguments, and to see the same files",
      other - all.begin(), what));
}

}  // namespace

std::vector<gin::Binding> for_new_run(std::vector<gin::Binding> bindings, int ranks) {
  if (ranks > 1 && config::configure({}, bindings).has_nvidia_defaults()) {
    bind_unless_bound(bindings, kBatchMultipleKey, ranks);
  }
  return bindings;
}

std::vector<gin::Binding> for_stored_run(std::vector<gin::Binding> bindings, const Config& stored,
                                         int ranks) {
  if (ranks > 1 && ranks % stored.tensor_parallel_size != 0) {
    bind_unless_bound(bindings, kTensorParallelKey, std::gcd(ranks, stored.tensor_parallel_size));
  }
  return bindings;
}

parallel::Mesh mesh_for(const Run& run, parallel::HostCommunicator& world, const Device& device,
                        parallel::Collectives collectives) {
  check_same(world, "checkpoints", run.state.steps);
  check_same(world, "settings", hash_of(config::to_gin(run.config)));
  check_same(world, "logs",
             hash_of(std::vector{hash_of(run.log.offsets), hash_of(run.log.items),
                                 hash_of(run.log.times), hash_of(run.log.labels)}));
  const int tensor_parallel = run.config.tensor_parallel_size;
  if (world.size() % tensor_parallel != 0) {
    throw InputError(fmt::format("{} is {}, and must divide the count of ranks, {}",
                                 kTensorParallelKey, tensor_parallel, world.size()));
  }
  return {world, device, tensor_parallel, collectives};
}

std::string describe(const Device& device, const parallel::Mesh* mesh) {
  if (mesh == nullptr) return device.description();
  const auto counted = [](int count, const char* noun) {
    return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
  };
  return fmt::format("{} ({} of {}), each {}", counted(mesh->world.size(), "rank"),
                     counted(mesh->replicas.size(), "replica"),
                     counted(mesh->tensor_parallel.size(), "part"), device.description());
}

}  // namespace hastu::train
