// Between a whole dynamic table and its shards, one a rank.
#pragma once

#include <vector>

#include "core/streamed_tensor.h"
#include "embedding/table.h"
#include "parallel/host_communicator.h"

namespace hastu::parallel {

// The shards' capacities add up to the table's. But if that `holds_every_key` that can come, each
// shard has room to spare, so that an uneven hash evicts nothing.
embedding::TableConfig shard_config(const embedding::TableConfig& whole, bool holds_every_key,
                                    int rank, int ranks);

// The keys of `whole` that `rank` owns; it need not have the others. If they are more than its
// shard holds, those that the shard would evict first are left out, and counted as evicted.
embedding::Snapshot shard_of(const embedding::Snapshot& whole, const embedding::TableConfig& shard,
                             int rank, int ranks);

// The stored tensors of the whole table, named as by embedding::add_tensors(), where they differ
// from those of the first rank's shard. All ranks have to stream each together, and the first gets
// it in pieces of about `piece_values`. `own` must outlive them.
std::vector<StreamedTensor> gathered_tensors(HostCommunicator& world,
                                             const embedding::Snapshot& own,
                                             int64_t piece_values = 1 << 22);

// A collective: the sums over the ranks.
embedding::Counts total_counts(HostCommunicator& world, const embedding::Counts& own);

}  // namespace hastu::parallel
