// An answer with a cap on each category: the best items in turn, without those whose category is
// already full. If one search brings too few, the next leaves the full categories out.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "infer/items/catalogue.h"
#include "infer/items/filter.h"
#include "infer/score/item_index.h"

namespace hastu::infer {

// So many times its items are searched for at once.
inline constexpr int kSearchedForACap = 8;

class CappedAnswer {
 public:
  CappedAnswer(const Catalogue& catalogue, std::span<const Cap> caps, int top);

  void take(const Scores& found);  // the best first
  bool is_full() const { return std::ssize(chosen_.items) == top_; }
  Allowed left_of(const Allowed& allowed) const;  // the items that could still be taken

  Scores result() && { return std::move(chosen_); }

 private:
  std::vector<std::string> values_of(int32_t item, const Cap& cap) const;

  const Catalogue& catalogue_;
  std::span<const Cap> caps_;
  int top_;
  std::vector<std::map<std::string, int>> counts_;  // of each cap's values
  Scores chosen_;
};

}  // namespace hastu::infer
