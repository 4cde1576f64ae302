// Attention on the CPU, a tile of scores at a time.
// With S = Q K^T + bias and P = silu(alpha S) / N:
//
//   forward    out += P V
//   backward   dV += P^T dout     dS = dout V^T * silu'(alpha S) alpha / N
//              dK += dS^T Q       dQ += dS K
//
// One thread owns a head of a sequence and takes its tiles in a fixed order, so the results do not
// depend on the number of threads. No tile reaches outside its sequence.
#include "attention/cpu/kernels.h"

#include <algorithm>
#include <span>
#include <vector>

#include "attention/cpu/bias.h"
#include "attention/cpu/dense_bias.h"
#include "attention/cpu/head_rows.h"
#include "attention/cpu/masking.h"
#include "attention/validate.h"
#include "core/silu.h"
#include "core/vectorized.h"

namespace hastu::attention::cpu {
namespace {

// The heads of all sequences are dealt into at most this many shares. Threads take whole shares,
// and each share has its own sums for the bias tables.
constexpr int64_t kMaxShares = 256;

enum class CachePart { kKeys, kValues };  // in their order within a page

// One head of a sequence's keys or values. With a paged cache they are first copied to `gathered`.
HeadRows key_rows(const Problem& problem, const Sequence& sequence, int head, CachePart part,
                  std::vector<float>& gathered) {
  const Tensor& packed = part == CachePart::kKeys ? problem.k : problem.v;
  const PagedCache& cache = problem.cache;
  if (!cache.present()) return {packed, sequence.first_key, head};

  const int64_t width = packed.size(2);
  const int64_t page_size = cache.pages.size(2);
  const int targets = problem.targets.present()
                          ? std::min(problem.targets.data<int32_t>()[sequence.index], sequence.keys)
                          : 0;
  const int cached = sequence.keys - targets;
  gathered.resize(sequence.keys * width);

  const Tensor pages = cache.pages.select(1, static_cast<int>(part));
  const int32_t* ids =
      cache.page_ids.data<int32_t>() + cache.page_offsets.data<int32_t>()[sequence.index];
  for (int64_t first = 0; first < cached; first += page_size) {
    HeadRows(pages.select(0, ids[first / page_size]), 0, head)
        .copy_to(gathered.data() + first * width, std::min(page_size, cached - first));
  }
  HeadRows(packed, sequence.first_query + sequence.queries - targets, head)
      .copy_to(gathered.data() + cached * width, targets);
  return {Tensor(gathered.data(), DType::kF32, {sequence.keys, 1, width}), 0, 0};
}

Sequence sequence_at(const Problem& problem, int64_t index) {
  const auto count_in = [&](const Tensor& counts) {
    return counts.present() ? counts.data<int32_t>()[index] : 0;
  };
  const int32_t* query_offsets = problem.query_offsets.data<int32_t>() + index;
  const int32_t* key_offsets = problem.key_offsets.data<int32_t>() + index;
  const int queries = length_of(problem.query_offsets, problem.used_queries, index);
  const int keys = length_of(problem.key_offsets, problem.used_keys, index);
  return {index,
          query_offsets[0],
          queries,
          key_offsets[0],
          keys,
          SequenceMask(problem.mask, queries, keys, count_in(problem.contexts),
                       count_in(problem.targets))};
}

int64_t head_count(const Problem& problem) {
  return (problem.query_offsets.size(0) - 1) * problem.q.size(1);
}

int64_t share_count(const Problem& problem) {
  return std::min(head_count(problem), kMaxShares);
}

// Calls visit(sequence, head, share) in parallel. Each run of `together` heads stays in one share.
template <class Visitor>
void for_each_head(const Problem& problem, int64_t together, Visitor visit) {
  const int64_t heads = problem.q.size(1);
  const int64_t runs = head_count(problem) / together;
  const int64_t shares = share_count(problem);
#pragma omp parallel for schedule(dynamic)
  for (int64_t share = 0; share < shares; ++share) {
    const int64_t end = runs * (share + 1) / shares * together;
    for (int64_t index = runs * share / shares * together; index < end; ++index) {
      vectorized([&] {
        visit(sequence_at(problem, index / heads), static_cast<int>(index % heads), share);
      });
    }
  }
}

// The rows past the last offset, and those after each sequence's used ones.
void zero_spare_rows(const Tensor& rows, const Tensor& offsets, const Tensor& used) {
  const auto zero = [&](int begin, int64_t end) {
    for (int head = 0; head < rows.size(1); ++head) HeadRows(rows, begin, head).zero(end - begin);
  };
  const int32_t* starts = offsets.data<int32_t>();
  zero(starts[offsets.size(0) - 1], rows.size(0));
  for (int64_t sequence = 0; sequence < used.elements(); ++sequence) {
    zero(starts[sequence] + used.data<int32_t>()[sequence], starts[sequence + 1]);
  }
}

// A table's gradient, summed share by share and then in the shares' order.
class TableSums {
 public:
  TableSums(const Tensor& gradient, int64_t shares)
      : gradient_(gradient.data<float>()),
        entries_(gradient.elements()),
        sums_(shares * entries_) {}

  std::span<double> of_share(int64_t share) {
    return std::span(sums_).subspan(share * entries_, entries_);
  }

  void add_to_gradient() const {
    std::vector<double> total(entries_);
    for (size_t first = 0; first < sums_.size(); first += entries_) {
      for (size_t entry = 0; entry < entries_; ++entry) total[entry] += sums_[first + entry];
    }
    for (size_t entry = 0; entry < entries_; ++entry) {
      gradient_[entry] += static_cast<float>(total[entry]);
    }
  }

 private:
  float* gradient_;
  size_t entries_;
  std::vector<double> sums_;  // [shares, entries]
};

}  // namespace

void forward(const Problem& problem, const Tensor& out) {
  zero_spare_rows(out, problem.query_offsets, problem.used_queries);
  for_each_head(problem, 1, [&](const Sequence& sequence, int head, int64_t /*share*/) {
    std::vector<float> gathered_keys;
    std::vector<float> gathered_values;
    const HeadRows q(problem.q, sequence.first_query, head);
    const int key_head = head / problem.heads_per_key_head();
    const HeadRows k = key_rows(problem, sequence, key_head, CachePart::kKeys, gathered_keys);
    const HeadRows v = key_rows(problem, sequence, key_head, CachePart::kValues, gathered_values);
    const BiasPlane dense_bias(problem.dense_bias, sequence, head);
    const HeadRows result(out, sequence.first_query, head);
    result.zero(sequence.queries);

    for_each_tile(problem, sequence, [&](const Tile& tile) {
      alignas(64) TileValues<float> scores;  // S, then P
      q.multiply(k, tile, scores.data());
      TileBias(problem.bias, sequence, tile).add_to(scores.data());
      dense_bias.add_to(tile, scores.data());

      const float half_alpha = problem.alpha / 2;
      const float scale = 1 / problem.divisor;
      for (int pair = 0; pair < tile.pairs(); ++pair) {
        scores[pair] = Silu::of_half(half_alpha * scores[pair]).value * scale;
      }
      zero_masked(problem, sequence, tile, scores.data());
      result.add_from_keys(v, tile, scores.data());
    });
  });
}

void backward(const Problem& problem, const Gradients& gradients) {
  zero_spare_rows(gradients.dq, problem.query_offsets, problem.used_queries);
  zero_spare_rows(gradients.dk, problem.key_offsets, problem.used_keys);
  zero_spare_rows(gradients.dv, problem.key_offsets, problem.used_keys);
  TableSums position_sums(gradients.position_table, share_count(problem));
  TableSums time_sums(gradients.time_table, share_count(problem));
  std::fill_n(gradients.dense_bias.data<float>(), gradients.dense_bias.elements(), 0.0F);
  // Heads that share keys, or a plane of the dense bias, add to their gradient one after another.
  const int group = problem.heads_per_key_head();
  const int64_t together = gradients.dense_bias.size(1) == 1 ? problem.q.size(1) : group;

  for_each_head(problem, together, [&](const Sequence& sequence, int head, int64_t share) {
    const HeadRows q(problem.q, sequence.first_query, head);
    const HeadRows k(problem.k, sequence.first_key, head / group);
    const HeadRows v(problem.v, sequence.first_key, head / group);
    const HeadRows dout(gradients.dout, sequence.first_query, head);
    const HeadRows dq(gradients.dq, sequence.first_query, head);
    const HeadRows dk(gradients.dk, sequence.first_key, head / group);
    const HeadRows dv(gradients.dv, sequence.first_key, head / group);
    const BiasPlane dense_bias(problem.dense_bias, sequence, head);
    const BiasPlane dense_gradient(gradients.dense_bias, sequence, head);
    dq.zero(sequence.queries);
    if (head % group == 0) {
      dk.zero(sequence.keys);
      dv.zero(sequence.keys);
    }

    for_each_tile(problem, sequence, [&](const Tile& tile) {
      alignas(64) TileValues<float> scores;   // S, then P
      alignas(64) TileValues<float> dscores;  // dP, then dS
      const TileBias bias(problem.bias, sequence, tile);
      q.multiply(k, tile, scores.data());
      bias.add_to(scores.data());
      dense_bias.add_to(tile, scores.data());
      dout.multiply(v, tile, dscores.data());

      const float half_alpha = problem.alpha / 2;
      const float scale = 1 / problem.divisor;
      const float derivative_scale = problem.alpha * scale;
      for (int pair = 0; pair < tile.pairs(); ++pair) {
        const Silu silu = Silu::of_half(half_alpha * scores[pair]);
        scores[pair] = silu.value * scale;
        dscores[pair] *= silu.derivative() * derivative_scale;
      }
      zero_masked(problem, sequence, tile, scores.data());
      zero_masked(problem, sequence, tile, dscores.data());

      dv.add_from_queries(dout, tile, scores.data());
      dk.add_from_queries(q, tile, dscores.data());
      dq.add_from_keys(k, tile, dscores.data());
      dense_gradient.add_from(tile, dscores.data());
      bias.add_position_gradient(dscores.data(), position_sums.of_share(share));
      bias.add_time_gradient(dscores.data(), time_sums.of_share(share));
    });
  });
  position_sums.add_to_gradient();
  time_sums.add_to_gradient();
}

}  // namespace hastu::attention::cpu
