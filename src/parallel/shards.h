// Between a whole dynamic table and its shards, one a rank.
#pragma once

#include "embedding/table.h"
#include "parallel/host_communicator.h"

namespace hastu::parallel {

// The shards' capacities add up to the table's. But if that `holds_every_key` that can come, each
// shard has room to spare, so that an uneven hash evicts nothing.
embedding::TableConfig shard_config(const embedding::TableConfig& whole, bool holds_every_key,
                                    int rank, int ranks);

// The keys of `whole` that `rank` owns. If they are more than its shard holds, those that the shard
// would evict first are left out, and counted as evicted.
embedding::Snapshot shard_of(const embedding::Snapshot& whole, const embedding::TableConfig& shard,
                             int rank, int ranks);

// These two are collective. The first rank gets the whole table, and the others an empty one.
embedding::Snapshot gather_shards(HostCommunicator& world, embedding::Snapshot own);
embedding::Counts total_counts(HostCommunicator& world, const embedding::Counts& own);

}  // namespace hastu::parallel
