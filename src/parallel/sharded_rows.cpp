#include "parallel/sharded_rows.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "ops/loss/softmax_loss.h"

namespace hastu::parallel {

void ShardedRows::Segments::resize(std::vector<int64_t> counts_by_rank) {
  counts_ = std::move(counts_by_rank);
  count_ = std::reduce(counts_.begin(), counts_.end());
  if (indices_.present() && count_ <= indices_.size(0)) return;
  arena_.device().synchronize();  // queued work may still use the old memory
  arena_ = Arena(arena_.device());
  indices_ = arena_.zeros(DType::kI32, {count_ + count_ / 2 + 1});
  if (width_ > 0) rows_ = arena_.zeros(DType::kF32, {indices_.size(0), width_});
}

ShardedRows::ShardedRows(const Device& device, const Axis& ranks, int32_t rows, int width)
    : device_(device),
      ranks_(ranks),
      table_rows_(rows),
      sent_(device, width),
      received_(device, width),
      places_(device, 0) {}

void ShardedRows::request(ops::RowList list) {
  std::vector<int32_t> places =
      download<int32_t>(device_, {const_cast<int32_t*>(list.indices), DType::kI32, {list.count}});
  std::vector<int32_t> distinct = places;
  std::erase_if(distinct, [](int32_t row) { return row < 0; });
  std::ranges::sort(distinct);
  distinct.erase(std::unique(distinct.begin(), distinct.end()), distinct.end());
  for (int32_t& row : places) {
    if (row >= 0)
      row = static_cast<int32_t>(std::ranges::lower_bound(distinct, row) - distinct.begin());
  }

  // Shards are ranges, so the sorted rows are grouped by owner.
  std::vector<int64_t> counts(ranks_.size());
  ops::Shard owner{0, ranks_.size()};
  for (int32_t& row : distinct) {
    while (row >= owner.first_of(table_rows_) + owner.size_of(table_rows_)) ++owner.index;
    ++counts[owner.index];
    row -= owner.first_of(table_rows_);
  }
  places_.resize({list.count});
  sent_.resize(counts);
  received_.resize(ranks_.host().all_to_all_counts(counts));
  upload(device_, places, places_.indices());
  upload(device_, distinct, sent_.indices());
  ranks_.device().all_to_all(sent_.by_rank(sent_.indices()),
                             received_.by_rank(received_.indices()));
}

void ShardedRows::deliver(const Tensor& listed) const {
  ranks_.device().all_to_all(received_.by_rank(rows()), sent_.by_rank(sent_.rows()));
  ops::gather_rows(device_, sent_.rows(), places_.list(), listed);
}

void ShardedRows::collect_gradients(const Tensor& listed) const {
  device_.zero(sent_.rows());
  ops::scatter_add_rows(device_, listed, places_.list(), sent_.rows());
  ranks_.device().all_to_all(sent_.by_rank(sent_.rows()), received_.by_rank(rows()));
}

}  // namespace hastu::parallel
