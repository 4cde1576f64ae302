// How a model reads a table of items or users. Each row of the table becomes a bag of weighted
// terms, and the model learns a vector for each term:
//
//   a category, a tag, a word   a term each, weighted by its rarity
//   a number                    the two quantiles that it lies between
//   a vector                    a term for each dimension
#pragma once

#include <cstdint>
#include <vector>

#include "data/items/attributes.h"
#include "ops/embedding_bag.h"

namespace hastu::model {

struct Lexicon {
  data::IdMap terms;
  // By term: a word's inverse document frequency, a quantile, or a dimension's mean.
  std::vector<double> values;

  bool operator==(const Lexicon&) const = default;
};

// A table as a model keeps it. Its row n is value n of a feature, and any further rows are new IDs.
struct Attributes {
  data::AttributeTable table;
  Lexicon lexicon;
};

// `lexicon`, followed by the table's terms that it lacks. Those are learnt from the first
// `logged_rows`, so a term needs one of them, and another row to pass what was learnt on to.
Lexicon extended(Lexicon lexicon, const data::AttributeTable& table, int32_t logged_rows);

// A column of vectors, which is too dense for bags.
struct VectorBlock {
  int32_t first_term;
  int32_t terms;              // the dimensions, padded to a multiple of 8
  std::vector<float> values;  // [rows, terms]: centred, and of length 1 or 0
};

struct EncodedRows {
  std::vector<int64_t> offsets{0};  // as in ops::Bags
  std::vector<ops::BagEntry> entries;
  std::vector<VectorBlock> blocks;

  int64_t size() const { return static_cast<int64_t>(offsets.size()) - 1; }
  EncodedRows padded_to(int64_t rows) &&;  // with empty ones
  void scale(float factor);
};

enum class Vectors { kInBlocks, kInBags, kLeftOut };

// Of the table's rows [first, first + count). What the lexicon lacks is left out.
// Throws InputError for a vector of another length than the lexicon's.
EncodedRows encode(const Lexicon& lexicon, const data::AttributeTable& table, int64_t first,
                   int64_t count, Vectors vectors);

}  // namespace hastu::model
