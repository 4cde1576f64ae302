#include "model/borrowed_terms.h"

#include <omp.h>

#include <algorithm>
#include <span>
#include <vector>

#include "core/error.h"
#include "core/portable.h"
#include "core/vectorized.h"

namespace hastu::model {
namespace {

constexpr float kBorrowedShare = 0.5F;  // chosen on items held out of the Amazon training logs
constexpr int64_t kLineFloats = 16;

void add_scaled_row(float factor, const float* row, float* sum, int64_t width) {
#pragma omp simd
  for (int64_t at = 0; at < width; ++at) sum[at] += factor * row[at];
}

// Sums over the items' vectors, for some of their columns. Columns do not mix, so each thread takes
// a strip of them, and the sums do not depend on the number of threads.
class Strip {
 public:
  Strip(int64_t first, int64_t columns, int64_t terms, int64_t width)
      : first_(first),
        columns_(columns),
        width_(width),
        products_(terms * columns),
        total_(columns) {}

  void add(const EncodedRows& bags, const float* own_rows, const float* terms) {
    std::vector<float> vector(columns_);
    for (int64_t item = 0; item < bags.size(); ++item) {
      const std::span bag(bags.entries.data() + bags.offsets[item],
                          bags.entries.data() + bags.offsets[item + 1]);
      std::copy_n(own_rows + item * width_ + first_, columns_, vector.begin());
      for (const auto [term, weight] : bag) {
        add_scaled_row(weight, terms + term * width_ + first_, vector.data(), columns_);
      }
      add_scaled_row(1, vector.data(), total_.data(), columns_);
      for (const auto [term, weight] : bag) {
        add_scaled_row(weight, vector.data(), &products_[term * columns_], columns_);
      }
    }
  }

  // Adds `share` of the term's products with the centred vectors.
  void lend(int64_t term, double share, double mean_weight, float* terms) const {
    float* const row = terms + term * width_ + first_;
    add_scaled_row(static_cast<float>(share), &products_[term * columns_], row, columns_);
    add_scaled_row(static_cast<float>(-share * mean_weight), total_.data(), row, columns_);
  }

 private:
  int64_t first_, columns_, width_;
  std::vector<float> products_;  // [terms, columns]: the vectors, each by the term's weight in it
  std::vector<float> total_;
};

std::vector<Strip> strips_of(int64_t terms, int64_t width) {
  const int64_t columns = round_up(ceil_div(width, int64_t{omp_get_max_threads()}), kLineFloats);
  std::vector<Strip> strips;
  for (int64_t first = 0; first < width; first += columns) {
    strips.emplace_back(first, std::min(columns, width - first), terms, width);
  }
  return strips;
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
  std::vector<Strip> strips = strips_of(terms.shape[0], width);
  std::vector<double> weights(terms.shape[0]), squares(terms.shape[0]);

  int64_t items = 0;
  own_rows.stream([&](std::span<const float> piece) {
    const int64_t count = std::ssize(piece) / width;
    const EncodedRows bags =
        encode(attributes.lexicon, attributes.table, items, count, Vectors::kLeftOut);
#pragma omp parallel for if (count > 1024)
    for (Strip& strip : strips) vectorized([&] { strip.add(bags, piece.data(), learnt.data()); });
    for (const auto [term, weight] : bags.entries) {
      weights[term] += weight;
      squares[term] += weight * weight;
    }
    items += count;
  });

  for (int64_t term = 0; items > 0 && term < terms.shape[0]; ++term) {
    const double share = kBorrowedShare / (squares[term] + 1);
    const double mean_weight = weights[term] / static_cast<double>(items);
    for (const Strip& strip : strips) strip.lend(term, share, mean_weight, learnt.data());
  }
  return Array::of(terms.shape, std::move(learnt));
}

}  // namespace hastu::model
