// The few shapes that passes are rounded up to, each small one of which is one CUDA graph.
#pragma once

#include <compare>
#include <vector>

#include "model/model.h"

namespace hastu::infer {

struct Bucket {
  int sequences = 0;
  int rows = 0;  // the tokens that are computed: those not in the cache, and candidates

  auto operator<=>(const Bucket&) const = default;
};

class Buckets {
 public:
  Buckets(const model::Model& model, int max_batch);

  // What one pass can take. Any one query fits.
  Bucket largest() const { return largest_; }
  int most_keys() const { return most_keys_; }

  int longest_history() const { return history_; }  // in tokens
  int longest_sequence(Bucket bucket) const;
  int key_rows(Bucket bucket) const;  // enough for all its sequences' keys

  // Whether its kernels take longer than launching them does. It then needs no graph, and so can
  // have shapes that follow its queries.
  bool is_large(Bucket bucket) const { return bucket.rows > most_small_rows_; }

  int round_rows(int rows) const;
  Bucket fit(int sequences, int rows) const;
  std::vector<Bucket> all() const;  // that fit() can return

 private:
  int history_, candidates_;
  int least_rows_, most_small_rows_;
  Bucket largest_;
  int most_keys_;
};

}  // namespace hastu::infer
