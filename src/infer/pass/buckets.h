// The few shapes that passes are rounded up to, each of which is one CUDA graph.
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

  // Attention reads pages under no bias and no contexts, so such models' are gathered first.
  bool gathers() const { return gathers_; }

  int round_rows(int rows) const;
  Bucket fit(int sequences, int rows) const;
  std::vector<Bucket> all() const;  // that fit() can return

 private:
  int history_, candidates_;
  bool gathers_;
  int least_rows_;
  Bucket largest_;
  int most_keys_;
};

}  // namespace hastu::infer
