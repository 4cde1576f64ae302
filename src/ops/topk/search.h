// The exact search of a catalogue, for many users at once.
//
// A score is the product of a user's and an item's fine vectors, plus the item's prior. One scan of
// the coarse vectors bounds every score from both sides, and only the items whose bounds leave a
// doubt are scored finely. So a result is that of a plain scan of the fine vectors, and does not
// depend on the other users, the threads or the order of the work.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "ops/topk/topk.h"
#include "ops/topk/unit_vectors.h"

namespace hastu::ops {

// Below any score, so that an item which the model lacks comes after all that it knows.
inline constexpr float kUnknownItemScore = -2;

// What is asked for one user. The lists are in the host's memory.
struct SearchQuery {
  int top = 0;                          // of the items that are allowed and not excluded
  std::span<const int32_t> excluded;    // in any order, and with any repeats
  const uint32_t* allowed = nullptr;    // a bitmap in the device's memory; see has_item()
  std::span<const int32_t> candidates;  // to be scored in any case; negative if unknown
};

struct Found {
  std::vector<ScoredItem> best;  // in falling order; fewer than `top` if fewer items are left
  std::vector<float> scores;     // of the candidates
};

// A score of one user, with which the items' are compared.
struct Threshold {
  int32_t user;
  float score;
};

// queries[u] is for row u of the users. Both calls wait for the device.
class Search {
 public:
  virtual ~Search() = default;

  virtual std::vector<Found> find(std::span<const SearchQuery> queries,
                                  bool with_priors = true) = 0;

  // For each threshold, the items that are allowed, not excluded and not below it. A count is exact
  // up to `depth`. A larger one is above `depth` too, but is of the coarse scores, whose errors
  // mostly cancel. The queries are those of the last find(), and all allow the same items.
  virtual std::vector<int32_t> count_reaching(std::span<const SearchQuery> queries,
                                              std::span<const Threshold> thresholds, int depth) = 0;
};

// Leaves the `top` best, in no order.
void keep_best(std::vector<ScoredItem>& all, size_t top);

// `items` and `users` must outlive it. No query's `top` will be above `most_top`.
std::unique_ptr<Search> make_search(Arena& arena, const UnitVectors& items,
                                    const UnitVectors& users, int most_top);

namespace gpu {
std::unique_ptr<Search> make_search(Arena& arena, const UnitVectors& items,
                                    const UnitVectors& users, int most_top);
}  // namespace gpu

}  // namespace hastu::ops
