// A retrieval model's score with its counted signals:
//
//   cosine + a prior from the item's popularity + the combiner's term, if the item is related
//
// The first two are HSTU's product and a bias, which a search takes over the whole catalogue. The
// third is there for few items, which are scored one by one. So the top k of the sum is exact.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "signals/combiner.h"
#include "signals/related.h"

namespace hastu::signals {

struct ItemSignals {
  ItemCounts counts;
  Combiner combiner;

  std::vector<float> priors() const;
  // To the scores of those of `items` that are related. Each comes in as the item's cosine plus its
  // prior, or as minus infinity for one that is removed.
  void add_terms(const Relations& relations, std::span<const int32_t> items,
                 std::span<float> scores) const;

  bool operator==(const ItemSignals&) const = default;
};

// A score as answers show it: in the same order, and between -1 and 1 as a cosine is.
float squashed(float score);

// One of the items that compete in an example for the combiner. An example's are consecutive.
struct Candidate {
  Inputs inputs;
  int32_t example;
  bool is_related;
  bool is_target;
};

// `related` is null for an item that is not.
Candidate candidate_of(const ItemCounts& counts, const Relations& relations, int32_t item,
                       const Related* related, float cosine);

// By a softmax over each example's candidates, of which at least one is a target. Nothing if the
// examples are too few to learn from.
std::optional<Combiner> fit_to_candidates(std::span<const Candidate> candidates);

}  // namespace hastu::signals
