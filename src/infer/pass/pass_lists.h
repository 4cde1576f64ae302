// Where a pass's tokens come from and go to, as the lists that its kernels read.
//
//   tokens   | in the cache ....... | new ..... | candidates |
//   rows                        | <- from the first event that is new, that predicts, or that
//                                      late layers read
//   stored                          |-----------|
#pragma once

#include <span>
#include <vector>

#include "infer/pass/buckets.h"
#include "infer/pass/query.h"
#include "infer/pass/staging.h"
#include "model/embedder.h"

namespace hastu::infer {

// A query that has its place in a pass.
struct Admitted {
  const Query* query;
  ops::PlacedWindow window;  // of its own history, with the candidates that get a row
  int reused;                // events whose keys and values need not be stored
  PageIds pages;
};

// For each feature, the keys that model::table_keys() gives; none for a dense one.
using FeatureKeys = std::vector<std::vector<int64_t>>;

struct PassLists {
  // The most that they take of a Staging.
  static size_t bytes(const model::ModelConfig& config, const Buckets& buckets, int page_size,
                      const model::Embedder& embedder);

  // Restarts the staging.
  PassLists(Staging& staging, const model::ModelConfig& config, const Buckets& buckets,
            Bucket bucket, int page_size, const model::Embedder& embedder);

  void fill(std::span<const Admitted> pass, const ops::BatchLayout& layout, const FeatureKeys& keys,
            int page_size) const;

  ops::Batch host{}, device{};  // the same lists, for the host to write and the device to read

  Staged<int32_t> key_offsets, page_offsets;  // [sequences + 1]
  Staged<int32_t> page_ids;
  Staged<int32_t> slots;      // [rows]: where in the pages a row's keys and values go
  Staged<int32_t> key_times;  // [key rows], for a model with a time bias
};

}  // namespace hastu::infer
