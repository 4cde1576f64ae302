#include "model/borrowed_terms.h"

#include <algorithm>
#include <span>
#include <vector>

#include "core/error.h"

namespace hastu::model {
namespace {

constexpr float kBorrowedShare = 0.5F;  // chosen on items held out of the Amazon training logs

void add_scaled_row(float factor, const float* row, std::span<float> sum) {
  for (size_t at = 0; at < sum.size(); ++at) sum[at] += factor * row[at];
}

}  // namespace

// A term's share is a ridge regression of the items' centred vectors on its weight in their bags.
Array with_borrowed_rows(const Array& terms, const Array& own_rows, const Attributes& attributes) {
  if (terms.shape.size() != 2 || own_rows.shape.size() != 2 ||
      terms.shape[1] != own_rows.shape[1] || terms.shape[0] != attributes.lexicon.terms.size() ||
      own_rows.shape[0] > attributes.table.ids.size()) {
    throw InputError("the model's weights do not fit its table of items");
  }
  const int64_t width = terms.shape[1];
  std::vector<float> learnt = terms.collect();
  std::vector<float> products(learnt.size()), mean(width), vector(width);
  std::vector<double> weights(terms.shape[0]), squares(terms.shape[0]);

  int64_t first = 0;
  own_rows.stream([&](std::span<const float> piece) {
    const int64_t count = std::ssize(piece) / width;
    const EncodedRows bags =
        encode(attributes.lexicon, attributes.table, first, count, Vectors::kLeftOut);
    for (int64_t item = 0; item < count; ++item) {
      const std::span bag(bags.entries.data() + bags.offsets[item],
                          bags.entries.data() + bags.offsets[item + 1]);
      std::copy_n(&piece[item * width], width, vector.begin());
      for (const auto [term, weight] : bag) add_scaled_row(weight, &learnt[term * width], vector);
      add_scaled_row(1 / static_cast<float>(own_rows.shape[0]), vector.data(), mean);
      for (const auto [term, weight] : bag) {
        add_scaled_row(weight, vector.data(), std::span(products).subspan(term * width, width));
        weights[term] += weight;
        squares[term] += weight * weight;
      }
    }
    first += count;
  });

  for (int64_t term = 0; term < terms.shape[0]; ++term) {
    const std::span row = std::span(learnt).subspan(term * width, width);
    const double share = kBorrowedShare / (squares[term] + 1);
    add_scaled_row(static_cast<float>(share), &products[term * width], row);
    add_scaled_row(static_cast<float>(-share * weights[term]), mean.data(), row);
  }
  return Array::of(terms.shape, std::move(learnt));
}

}  // namespace hastu::model
