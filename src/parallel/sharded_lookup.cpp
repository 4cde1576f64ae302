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

ShardedLookup::Buffer::Buffer(Arena& arena, int64_t capacity, int row_width)
    : keys(arena.zeros(DType::kI64, {capacity})),
      repeats(arena.zeros(DType::kI32, {capacity})),
      rows(arena.zeros(DType::kF32, {capacity, row_width})) {}

ShardedLookup::ReceiveSide::ReceiveSide(const Device& device, const embedding::TableConfig& config,
                                        int64_t capacity, int row_width)
    : arena(device), buffer(arena, capacity, row_width), found(arena, config, capacity) {}

ShardedLookup::ShardedLookup(Arena& arena, const Mesh& mesh, embedding::Table& shard,
                             int64_t most_keys, int row_width)
    : device_(arena.device()),
      mesh_(mesh),
      shard_(shard),
      routes_{.ranks = mesh.world.size(),
              .tensor_parallel_size = mesh.tensor_parallel.size(),
              .tensor_parallel_rank = mesh.tensor_parallel.rank()},
      counts_(arena.zeros(DType::kI32, {mesh.replicas.size()})),
      send_(arena, std::max<int64_t>(most_keys, 1), row_width) {
  routes_.places = arena.zeros(DType::kI32, send_.keys.shape()).data<int32_t>();
  receive_.emplace(device_, shard.config(), send_.keys.size(0), row_width);
}

void ShardedLookup::look_up(const embedding::Keys& keys, Access access, embedding::Found& found,
                            const Tensor& rows) {
  shard_.find(keys, Access::kEvaluation, found);  // only to number them
  routes_.distinct = found.distinct_count();
  routes_.keys = found.distinct_keys();
  routes_.occurrences = found.occurrences();
  pack_keys(keys.values.size(0));
  exchange_and_read(access);
  move_rows(rows, /*to_places=*/false);
  // One rank of the replica has fetched each row, and the others have zeros there.
  if (mesh_.tensor_parallel.size() > 1) mesh_.tensor_parallel.device().all_reduce(rows);
}

void ShardedLookup::stand_by(Access access) {
  send_.counts_by_rank.assign(mesh_.replicas.size(), 0);
  exchange_and_read(access);
}

void ShardedLookup::pack_keys(int64_t most_distinct) {
  device_.zero(counts_);
  run(device_, most_distinct, CountKeys{routes_, counts_.data<int32_t>()});
  std::vector<int32_t> counts = download<int32_t>(device_, counts_);
  send_.counts_by_rank.assign(counts.begin(), counts.end());
  std::exclusive_scan(counts.begin(), counts.end(), counts.begin(), 0);
  upload(device_, counts, counts_);
  run(device_, most_distinct,
      PackKeys{routes_, counts_.data<int32_t>(), send_.keys.data<int64_t>(),
               send_.repeats.data<int32_t>()});
}

void ShardedLookup::exchange_and_read(Access access) {
  std::vector<int64_t> counts_by_rank =
      mesh_.replicas.host().all_to_all_counts(send_.counts_by_rank);
  received_ = std::reduce(counts_by_rank.begin(), counts_by_rank.end());
  if (received_ > receive_->buffer.keys.size(0)) {
    device_.synchronize();
    receive_.emplace(device_, shard_.config(), received_ + received_ / 2,
                     static_cast<int>(send_.rows.size(1)));
  }
  Buffer& in = receive_->buffer;
  in.counts_by_rank = std::move(counts_by_rank);

  Communicator& replicas = mesh_.replicas.device();
  replicas.all_to_all(send_.by_rank(send_.keys), in.by_rank(in.keys));
  embedding::Keys keys{in.keys.rows(received_)};
  if (access == Access::kTraining) {
    replicas.all_to_all(send_.by_rank(send_.repeats), in.by_rank(in.repeats));
    keys.repeats = in.repeats.data<int32_t>();
    keys.most_occurrences = send_.keys.size(0) * replicas.size();
  }
  shard_.find(keys, access, receive_->found);
  // Gradients have been in the padding columns, which a table does not write.
  if (in.rows.size(1) > shard_.config().width) device_.zero(in.rows.rows(received_));
  shard_.read(receive_->found, in.rows.rows(received_));
  replicas.all_to_all(in.by_rank(in.rows), send_.by_rank(send_.rows));
}

void ShardedLookup::update(const Tensor& gradients, const ops::UpdateControl* control) {
  if (gradients.present()) move_rows(gradients, /*to_places=*/true);
  const Buffer& in = receive_->buffer;
  mesh_.replicas.device().all_to_all(send_.by_rank(send_.rows), in.by_rank(in.rows));
  shard_.update(receive_->found, in.rows.rows(received_), control);
}

void ShardedLookup::move_rows(const Tensor& by_number, bool to_places) const {
  using Piece = MoveRows::Piece;
  const auto pieces = static_cast<int>(by_number.size(1) * sizeof(float) / sizeof(Piece));
  run(device_, by_number.size(0) * pieces,
      MoveRows{routes_, to_places, pieces, by_number.data<Piece>(), send_.rows.data<Piece>()});
}

}  // namespace hastu::parallel
