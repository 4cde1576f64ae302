#include "train/evaluation/baselines.h"

#include <algorithm>
#include <numeric>

#include "train/evaluation/retrieval_metrics.h"

namespace hastu::train {
namespace {

using signals::Related;

constexpr std::array<float (*)(const Related&), kBaselineNames.size()> kBaselineScores{
    [](const Related& /*unused*/) { return 0.0F; }, [](const Related& each) { return each.own; },
    [](const Related& each) { return each.by_rules(); },
    [](const Related& each) { return each.together; }};

struct Popularity {
  std::vector<int32_t> items;   // the most popular first
  std::vector<int32_t> places;  // by item, from 0

  explicit Popularity(std::span<const float> events) : items(events.size()), places(events.size()) {
    std::iota(items.begin(), items.end(), 0);
    std::ranges::stable_sort(items, std::greater(), [&](int32_t item) { return events[item]; });
    for (int32_t place = 0; place < std::ssize(items); ++place) places[items[place]] = place;
  }
};

// Ranks one prediction at a time. Items are known by their places in popularity.
class BaselineRanker {
 public:
  BaselineRanker(const infer::Predictions& predictions, const Popularity& popularity)
      : predictions_(predictions), popularity_(popularity), marks_(popularity.items.size()) {}

  void rank(size_t index, model::Removed removed, const signals::Relations& relations,
            std::vector<infer::Ranks>& results) {
    const infer::Prediction& prediction = predictions_.all[index];
    const ops::ItemRun run = predictions_.removed_by(prediction, removed);
    for (const int32_t item : std::span(predictions_.log->items).subspan(run.first, run.count)) {
      mark(popularity_.places[item], kRemoved);
    }
    const size_t removed_items = marked_.size();
    for (size_t baseline = 0; baseline < results.size(); ++baseline) {
      scored_.clear();
      for (const Related& related : relations.related) {
        const float score = kBaselineScores[baseline](related);
        const int32_t place = popularity_.places[related.item];
        if (score > 0 && mark(place, kScored)) scored_.push_back(ops::ScoredItem::of(score, place));
      }
      int32_t* rank = &results[baseline].of_targets[prediction.first_target];
      for (const int32_t item : predictions_.targets_of(prediction))
        *rank++ = rank_of(popularity_.places[item]);
      list_best(&results[baseline].best[index * kListLength]);
      unmark_from(removed_items);
    }
    unmark_from(0);
  }

 private:
  enum Mark : uint8_t { kNone, kRemoved, kScored };

  bool mark(int32_t place, Mark as) {
    if (marks_[place] != kNone) return false;
    marks_[place] = as;
    marked_.push_back(place);
    return true;
  }

  void unmark_from(size_t first) {
    for (; marked_.size() > first; marked_.pop_back()) marks_[marked_.back()] = kNone;
  }

  int32_t rank_of(int32_t place) const {
    if (marks_[place] == kRemoved) return ops::kMissed;
    if (marks_[place] == kScored) {
      const uint64_t own = std::ranges::find(scored_, place, &ops::ScoredItem::item)->order;
      return static_cast<int32_t>(std::ranges::count_if(
          scored_, [own](ops::ScoredItem each) { return each.order >= own; }));
    }
    const int64_t passed =
        std::ranges::count_if(marked_, [place](int32_t each) { return each < place; });
    return static_cast<int32_t>(std::ssize(scored_) + place + 1 - passed);
  }

  void list_best(int32_t* best) {
    const int32_t* const end = best + kListLength;
    const auto last = scored_.begin() + std::min<int64_t>(kListLength, std::ssize(scored_));
    std::ranges::partial_sort(scored_, last, std::greater(), &ops::ScoredItem::order);
    for (auto next = scored_.begin(); next != last; ++next)
      *best++ = popularity_.items[next->item()];
    for (size_t place = 0; place < marks_.size() && best != end; ++place) {
      if (marks_[place] == kNone) *best++ = popularity_.items[place];
    }
  }

  const infer::Predictions& predictions_;
  const Popularity& popularity_;
  std::vector<Mark> marks_;
  std::vector<int32_t> marked_;
  std::vector<ops::ScoredItem> scored_;
};

}  // namespace

std::vector<infer::Ranks> baseline_ranks(const infer::Predictions& predictions,
                                         model::Removed removed,
                                         const signals::ItemCounts& counts) {
  const Popularity popularity(counts.events);
  const bool has_links = !counts.offsets.empty();
  std::vector<infer::Ranks> results(
      has_links ? kBaselineNames.size() : 1,
      {std::vector<int32_t>(predictions.targets.size()),
       std::vector(predictions.all.size() * kListLength, ops::kNoItem)});
#pragma omp parallel
  {
    BaselineRanker ranker(predictions, popularity);
    signals::Relater relater;
#pragma omp for schedule(dynamic, 64)
    for (size_t index = 0; index < predictions.all.size(); ++index) {
      ranker.rank(index, removed,
                  has_links ? relater(counts, predictions.past_of(predictions.all[index]))
                            : signals::Relations(),
                  results);
    }
  }
  return results;
}

}  // namespace hastu::train
