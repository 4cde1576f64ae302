#include "bench/search_timing.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <iostream>
#include <optional>
#include <ranges>

#include "bench/synthetic_catalogue.h"
#include "core/host_memory.h"
#include "core/json.h"
#include "core/random.h"
#include "core/stopwatch.h"
#include "core/table.h"
#include "core/text.h"
#include "gpu/timing.h"
#include "ops/row_math.h"
#include "ops/topk/graph_search.h"

namespace hastu::bench {
namespace {

constexpr int kRankDepth = 200;

// The best items of some users by a plain scan in fp32, which is given the catalogue in pieces.
class PlainScan {
 public:
  PlainScan(std::vector<float> users, int width, int top)
      : users_(std::move(users)), width_(width), top_(top), best_(users_.size() / width) {}

  void add(int32_t first, std::span<const float> rows) {
    const int64_t count = std::ssize(rows) / width_;
    std::vector<float> scores(best_.size() * count);
#pragma omp parallel for
    for (int64_t row = 0; row < count; ++row) {
      const float* const item = &rows[row * width_];
      const float length = std::sqrt(ops::dot(item, item, width_));
      for (size_t user = 0; user < best_.size(); ++user) {
        scores[user * count + row] = ops::dot(&users_[user * width_], item, width_) / length;
      }
    }
#pragma omp parallel for
    for (size_t user = 0; user < best_.size(); ++user) {
      std::vector<ops::ScoredItem>& best = best_[user];
      const uint64_t least = best.size() == top_ ? best.back().order : 0;
      for (int32_t row = 0; row < count; ++row) {
        const auto scored = ops::ScoredItem::of(scores[user * count + row], first + row);
        if (scored.order > least) best.push_back(scored);
      }
      ops::keep_best(best, top_);
      std::ranges::sort(best, std::greater(), &ops::ScoredItem::order);
    }
  }

  // The share of its users' `top` best items that were found.
  double recall(std::span<const ops::Found> found, size_t top) const {
    double hits = 0, all = 0;
    for (size_t user = 0; user < best_.size(); ++user) {
      std::vector<int32_t> items(found[user].best.size());
      std::ranges::transform(found[user].best, items.begin(), &ops::ScoredItem::item);
      std::ranges::sort(items);
      for (const ops::ScoredItem wanted : best_[user] | std::views::take(top)) {
        hits += std::ranges::binary_search(items, wanted.item()) ? 1 : 0;
        all += 1;
      }
    }
    return hits / all;
  }

 private:
  std::vector<float> users_;
  int64_t width_;
  size_t top_;
  std::vector<std::vector<ops::ScoredItem>> best_;
};

// Synthetic items and users, and the searches of them.
class SyntheticCatalogue {
 public:
  SyntheticCatalogue(const Device& device, const SearchShape& shape, int users)
      : arena_(device),
        user_rows_(arena_.zeros(DType::kF32, {users, shape.width})),
        items_(arena_, shape.items, shape.width),
        users_(arena_, users, shape.width),
        search_(ops::make_search(arena_, items_, users_, std::ranges::max(shape.tops))) {
    const SyntheticVectors vectors(device, shape, users);
    const int32_t piece = std::min(shape.items, SyntheticVectors::kPieceItems);
    Arena scratch(device);
    const Tensor rows = scratch.zeros(DType::kF32, {piece, shape.width});
    vectors.write_users(user_rows_);
    plain_.emplace(download<float>(device, user_rows_.rows(shape.checked)), shape.width,
                   std::ranges::max(shape.tops));

    const std::shared_ptr<void> on_host = allocate_host(device, rows.bytes());
    for (int64_t first = 0; first < shape.items; first += piece) {
      const auto count = static_cast<int32_t>(std::min<int64_t>(piece, shape.items - first));
      vectors.write_piece(static_cast<int32_t>(first), rows);
      items_.write(static_cast<int32_t>(first), count, rows);
      if (shape.checked == 0) continue;
      const std::span values(static_cast<float*>(on_host.get()), size_t{1} * count * shape.width);
      download_bytes(device, rows.rows(count), std::as_writable_bytes(values));
      plain_->add(static_cast<int32_t>(first), values);
    }
    device.synchronize();
  }

  size_t bytes() const { return arena_.bytes(); }
  const PlainScan& plain() const { return *plain_; }

  // From now on the search is the approximate one.
  ops::GraphSearch& graph() { return graph_ ? *graph_ : graph_.emplace(items_, users_, *search_); }

  // For the users from `first` on.
  std::vector<ops::Found> find(std::span<const ops::SearchQuery> queries, int64_t first = 0) {
    users_.write(0, static_cast<int32_t>(queries.size()),
                 user_rows_.slice(0, first, std::ssize(queries)));
    return (graph_ ? *graph_ : *search_).find(queries);
  }

  // Each query has its target as its one candidate.
  void rank(std::span<const ops::SearchQuery> queries) {
    std::vector<ops::Threshold> thresholds;
    for (const ops::Found& found : find(queries))
      thresholds.push_back({static_cast<int32_t>(thresholds.size()), found.scores[0]});
    search_->count_reaching(queries, thresholds, kRankDepth);
  }

 private:
  Arena arena_;
  Tensor user_rows_;
  ops::UnitVectors items_, users_;
  std::unique_ptr<ops::Search> search_;
  std::optional<ops::GraphSearch> graph_;
  std::optional<PlainScan> plain_;
};

}  // namespace

void time_search(const Device& device, const SearchShape& shape, bool json, std::ostream& out) {
  const Ceilings ceilings = measure_ceilings(device);
  const int users =
      std::max({std::ranges::max(shape.batches), shape.checked, shape.ranked, kTimedReplays});
  SyntheticCatalogue catalogue(device, shape, users);
  infer::DeviceSets sets(device, shape.items);

  // A user's items are one to rank, and then those excluded.
  std::vector<int32_t> items(size_t{1} * users * (1 + shape.excluded));
  for (size_t index = 0; index < items.size(); ++index)
    items[index] = static_cast<int32_t>(RandomKey(2).below(index, shape.items));
  const auto queries_of = [&](int count, int top, const uint32_t* allowed) {
    std::vector<ops::SearchQuery> queries(count);
    for (size_t user = 0; user < queries.size(); ++user) {
      const auto own = std::span(items).subspan(user * (1 + shape.excluded), 1 + shape.excluded);
      queries[user] = {top, own.subspan(1), allowed, own.first(top == 0 ? 1 : 0)};
    }
    return queries;
  };

  std::optional<int> breadth;
  double linking_seconds = 0;
  Json records = Json::array();
  Table table{{"work", "index", "allowed", "batch", "ms", "floor ms", "users a second", "recall"}};
  const auto report = [&](int top, double share, int batch, double seconds,
                          std::optional<double> recall) {
    const double floor = ceilings.floor_seconds(search_work(shape, batch));
    records.push_back({{"device", device.description()},
                       {"items", shape.items},
                       {"width", shape.width},
                       {"top", top},
                       {"breadth", breadth},
                       {"linking_seconds", linking_seconds},
                       {"allowed", share},
                       {"batch", batch},
                       {"ms", 1e3 * seconds},
                       {"floor_ms", 1e3 * floor},
                       {"recall", recall},
                       {"bytes", catalogue.bytes()}});
    table.push_back({top > 0 ? fmt::format("top {}", top) : "ranks",
                     breadth ? fmt::format("hnsw {}", *breadth) : "exact",
                     fmt::format("{:g}", share), std::to_string(batch),
                     fmt::format("{:.3f}", 1e3 * seconds), fmt::format("{:.3f}", 1e3 * floor),
                     fmt::format("{:.0f}", batch / seconds),
                     recall ? fmt::format("{:.5f}", *recall) : ""});
  };
  const auto time_tops = [&](double share, const infer::Allowed& allowed) {
    for (const int top : shape.tops) {
      std::optional<double> recall;
      if (!allowed && shape.checked > 0) {
        recall = catalogue.plain().recall(
            catalogue.find(std::vector(shape.checked, ops::SearchQuery{top})), top);
      }
      for (const int batch : shape.batches) {
        const std::vector<ops::SearchQuery> queries =
            queries_of(batch, top, sets.words_of(allowed));
        const double seconds = median_host_seconds(
            [&](int turn) { catalogue.find(queries, turn % (users - batch + 1)); });
        report(top, share, batch, seconds, recall);
      }
    }
  };
  for (const double share : shape.shares) {
    const infer::Allowed allowed = random_set(shape.items, share);
    time_tops(share, allowed);
    if (shape.ranked == 0) continue;
    const std::vector<ops::SearchQuery> queries =
        queries_of(shape.ranked, 0, sets.words_of(allowed));
    report(0, share, shape.ranked, median_host_seconds([&](int) { catalogue.rank(queries); }), {});
  }
  for (const int each : shape.breadths) {
    const Stopwatch linking;
    catalogue.graph().set_breadth(each);
    if (!breadth) {
      linking_seconds = linking.seconds();
      std::cerr << fmt::format("linking the graph took {:.1f} s\n", linking_seconds);
    }
    breadth = each;
    time_tops(1, nullptr);
  }

  if (json) {
    out << records.dump_indented() << '\n';
    return;
  }
  out << fmt::format("{}: {} synthetic items of width {}, in {}\n\n", device.description(),
                     shape.items, shape.width, byte_size(static_cast<double>(catalogue.bytes())))
      << aligned(table, "", Align::kRight);
}

}  // namespace hastu::bench
