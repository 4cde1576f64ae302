#include "parallel/sharded_lookup.h"

#include <algorithm>
#include <numeric>

#include "core/build_switches.h"

namespace hastu::parallel {
namespace {

using embedding::Access;

template <class Work>
void run([[maybe_unused]] const Device& device, int64_t count, const Work& work) {
  if constexpr (kWithCuda) {
    if (device.is_cuda()) return gpu::run(device, count, work);
  }
  for (int64_t index = 0; index < count; ++index) work(index);
}

}  // namespace

ShardedLookup::Box::Box(Arena& arena, int64_t capacity, int row_width)
    : keys(arena.zeros(DType::kI64, {capacity})),
      repeats(arena.zeros(DType::kI32, {capacity})),
      rows(arena.zeros(DType::kF32, {capacity, row_width})) {}

RankBuffers ShardedLookup::Box::buffers(const Tensor& list) const {
  const size_t bytes = list.bytes() / list.size(0);
  RankBuffers result(runs.size());
  auto* next = list.data<std::byte>();
  for (size_t replica = 0; replica < runs.size(); ++replica) {
    result[replica] = {next, runs[replica] * bytes};
    next += result[replica].size();
  }
  return result;
}

ShardedLookup::Inbox::Inbox(const Device& device, const embedding::TableConfig& config,
                            int64_t capacity, int row_width)
    : arena(device), box(arena, capacity, row_width), found(arena, config, capacity) {}

ShardedLookup::ShardedLookup(Arena& arena, const Mesh& mesh, embedding::Table& shard,
                             int64_t most_keys, int row_width)
    : device_(arena.device()),
      mesh_(mesh),
      shard_(shard),
      routes_{.ranks = mesh.world.size(),
              .parts = mesh.tensor_parallel.size(),
              .part = mesh.tensor_parallel.rank()},
      counts_(arena.zeros(DType::kI32, {mesh.replicas.size()})),
      outbox_(arena, std::max<int64_t>(most_keys, 1), row_width) {
  routes_.places = arena.zeros(DType::kI32, outbox_.keys.shape()).data<int32_t>();
  inbox_.emplace(device_, shard.config(), outbox_.keys.size(0), row_width);
}

void ShardedLookup::look_up(const embedding::Keys& keys, Access access, embedding::Found& found,
                            const Tensor& rows) {
  shard_.find(keys, Access::kEvaluation, found);  // only to number them
  routes_.distinct = found.distinct_count();
  routes_.keys = found.distinct_keys();
  routes_.occurrences = found.occurrences();
  post(keys.values.size(0));
  serve(access);
  move_rows(rows, /*to_places=*/false);
  if (mesh_.tensor_parallel.size() > 1)
    mesh_.tensor_parallel.device().all_reduce(rows);  // all but one have zeros
}

void ShardedLookup::stand_by(Access access) {
  outbox_.runs.assign(mesh_.replicas.size(), 0);
  serve(access);
}

void ShardedLookup::post(int64_t most_distinct) {
  device_.zero(counts_);
  run(device_, most_distinct, CountKeys{routes_, counts_.data<int32_t>()});
  std::vector<int32_t> counts = download<int32_t>(device_, counts_);
  outbox_.runs.assign(counts.begin(), counts.end());
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
  upload(device_, counts, counts_);
  run(device_, most_distinct,
      PostKeys{routes_, counts_.data<int32_t>(), outbox_.keys.data<int64_t>(),
               outbox_.repeats.data<int32_t>()});
}

void ShardedLookup::serve(Access access) {
  std::vector<int64_t> runs = mesh_.replicas.host().all_to_all_counts(outbox_.runs);
  received_ = std::reduce(runs.begin(), runs.end());
  if (received_ > inbox_->box.keys.size(0)) {
    device_.synchronize();
    inbox_.emplace(device_, shard_.config(), received_ + received_ / 2,
                   static_cast<int>(outbox_.rows.size(1)));
  }
  Box& in = inbox_->box;
  in.runs = std::move(runs);

  Communicator& replicas = mesh_.replicas.device();
  replicas.all_to_all(outbox_.buffers(outbox_.keys), in.buffers(in.keys));
  embedding::Keys keys{in.keys.rows(received_)};
  if (access == Access::kTraining) {
    replicas.all_to_all(outbox_.buffers(outbox_.repeats), in.buffers(in.repeats));
    keys.repeats = in.repeats.data<int32_t>();
    keys.most_occurrences = outbox_.keys.size(0) * replicas.size();
  }
  shard_.find(keys, access, inbox_->found);
  // Gradients have been in the padding columns, which a table does not write.
  if (in.rows.size(1) > shard_.config().width) device_.zero(in.rows.rows(received_));
  shard_.read(inbox_->found, in.rows.rows(received_));
  replicas.all_to_all(in.buffers(in.rows), outbox_.buffers(outbox_.rows));
}

void ShardedLookup::update(const Tensor& gradients, const ops::UpdateControl* control) {
  if (gradients.present()) move_rows(gradients, /*to_places=*/true);
  const Box& in = inbox_->box;
  mesh_.replicas.device().all_to_all(outbox_.buffers(outbox_.rows), in.buffers(in.rows));
  shard_.update(inbox_->found, in.rows.rows(received_), control);
}

void ShardedLookup::move_rows(const Tensor& by_number, bool to_places) const {
  using Piece = MoveRows::Piece;
  const auto pieces = static_cast<int>(by_number.size(1) * sizeof(float) / sizeof(Piece));
  run(device_, by_number.size(0) * pieces,
      MoveRows{routes_, to_places, pieces, by_number.data<Piece>(), outbox_.rows.data<Piece>()});
}

}  // namespace hastu::parallel
