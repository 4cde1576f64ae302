#include <utility>

#include "infer/pass/head.h"
#include "infer/score/label_head.h"

namespace hastu::infer {
namespace {

class RankingHead : public Head {
 public:
  RankingHead(Arena& arena, const model::Model& model, const signals::Signals& signals,
              const Buckets& buckets)
      : config_(*model.config().ranking),
        has_actions_(model.config().schema.has(model::Scope::kEvent)),
        signals_(signals.of_labels),
        buckets_(buckets),
        head_(arena, model, buckets.largest().rows) {}

  std::vector<const Query*> begin(std::span<const Query> queries) override {
    queries_ = queries;
    results_.clear();
    std::vector<const Query*> all;
    all.reserve(queries.size());
    for (const Query& query : queries) all.push_back(&query);
    return all;
  }

  void take(const Tensor& rows, const int32_t* predicting_rows,
            std::span<const Admitted> pass) override {
    const ops::PlacedWindow& last = pass.back().window;
    const int count = last.before.predictions + last.candidates;
    logits_.clear();
    head_.score(rows, predicting_rows, buckets_.round_rows(count), count, logits_);
    auto next = logits_.begin();
    for (const Admitted& sequence : pass) {
      const auto end = next + ptrdiff_t{sequence.window.candidates} * head_.outputs();
      results_.push_back({.values = {std::exchange(next, end), end}});
    }
  }

  std::vector<Scores> finish() override {
    if (!signals_) return std::move(results_);
#pragma omp parallel for schedule(dynamic) if (queries_.size() >= kLeastQueriesForThreads)
    for (size_t index = 0; index < queries_.size(); ++index) {
      results_[index].values = with_signals(queries_[index], results_[index].values);
    }
    return std::move(results_);
  }

 private:
  std::vector<float> with_signals(const Query& query, std::span<const float> logits) const {
    const IndexedHistory::View latest = query.latest.view();
    const signals::UserRates rates =
        signals::rates_of(signals_->counts, latest.items(),
                          has_actions_ ? latest.values[1] : std::span<const int32_t>());
    std::vector<signals::Inputs> inputs;
    for (const int32_t item : query.candidates) {
      signals::add_inputs(config_, signals_->counts, rates, item,
                          logits.subspan(inputs.size(), head_.outputs()), inputs);
    }
    return signals_->logits(config_, inputs);
  }

  const model::RankingHead& config_;
  const bool has_actions_;
  const std::optional<signals::LabelSignals>& signals_;
  const Buckets& buckets_;
  LabelHead head_;
  std::vector<float> logits_;
  std::span<const Query> queries_;
  std::vector<Scores> results_;
};

}  // namespace

std::unique_ptr<Head> make_ranking_head(Arena& arena, const model::Model& model,
                                        const signals::Signals& signals, const Buckets& buckets) {
  return std::make_unique<RankingHead>(arena, model, signals, buckets);
}

}  // namespace hastu::infer
