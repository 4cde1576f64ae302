// Where a pass's tokens come from and go to, as the lists that its kernels read.
//
//   tokens   | in the cache ....... | new ..... | candidates |
//   rows                        | <- from the first that is new, or that predicts
//   stored                          |-----------|
#pragma once

#include <span>

#include "model/batch_table.h"
#include "serve/pass/buckets.h"
#include "serve/pass/query.h"
#include "serve/pass/staging.h"

namespace hastu::serve {

// A query that has its place in a pass.
struct Admitted {
  const Query* query;
  int reused;       // tokens that need not be stored
  int first_token;  // that gets a row
  int targets;      // candidates that get one
  PageIds pages;

  int tokens() const { return static_cast<int>(query->history.tokens.size()); }
  int rows() const { return tokens() - first_token + targets; }
};

// Lists that the model does not read are empty.
struct PassLists {
  // The most that they take of a Staging.
  static size_t bytes(const Buckets& buckets, int page_size, const model::BatchTable* table);

  PassLists(Staging& staging, const model::Model& model, const Buckets& buckets, Bucket bucket,
            int page_size, const model::BatchTable* table);

  void fill(const model::Model& model, std::span<const Admitted> pass, int page_size) const;

  Staged<int32_t> query_offsets, key_offsets, page_offsets;  // [sequences + 1]
  Staged<int32_t> contexts, targets;                         // [sequences]
  Staged<int32_t> page_ids;
  Staged<int32_t> items, positions, slots, ages, query_times;  // [rows]
  Staged<int32_t> key_times;                                   // [key rows]

  // For dynamic tables, where `items` then holds slots.
  Staged<int32_t> key_counts;
  Staged<int64_t> keys;
  const model::BatchTable* table;
};

}  // namespace hastu::serve
