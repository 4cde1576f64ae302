#include "train/update/update.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <future>
#include <numeric>

#include "core/stopwatch.h"
#include "state/backlog.h"
#include "train/erased_rows.h"
#include "train/evaluation/candidate_lists.h"
#include "train/evaluation/combining.h"
#include "train/evaluation/ranking_metrics.h"
#include "train/saver.h"
#include "train/stages.h"
#include "train/update/fine_tuner.h"
#include "train/update/posted_log.h"

namespace hastu::train {
namespace {

namespace fs = std::filesystem;
using Outcome = store::UpdateRecord::Outcome;

constexpr int64_t kMostScored = 3000;  // predictions, of the earlier posts and of the newest each
// The newest are a tenth of the posted events; or a quarter, up to this many.
constexpr int64_t kEnoughNewest = 500;
constexpr double kErrorsOfWorse = 2;  // standard errors of the difference between two models
constexpr size_t kMostReportBytes = 1 << 28;

// A model's figure for each of some predictions. Higher is better.
using Figures = std::vector<double>;

double mean_figure(std::span<const double> figures) {
  return std::accumulate(figures.begin(), figures.end(), 0.0) / static_cast<double>(figures.size());
}

bool is_worse(const Figures& figures, const Figures& than) {
  if (figures.size() < 2) return false;
  Figures gains(figures.size());
  std::ranges::transform(figures, than, gains.begin(), std::minus());
  const double mean = mean_figure(gains);
  double squares = 0;
  for (const double gain : gains) squares += (gain - mean) * (gain - mean);
  return !(mean >= -kErrorsOfWorse * std::sqrt(squares) / static_cast<double>(gains.size()));
}

// Some posted events, on which a model is measured as if a server had answered just before each.
class LiveTest {
 public:
  // `events` are some of `posted`, and `served` are the old model's signals.
  LiveTest(const Run& run, std::span<const Stamp> events, std::span<const Stamp> posted,
           const signals::Signals& served)
      : run_(run) {
    if (run.config.model.ranking) {
      windows_ = sample_of(windows_over(run, events), kMostScored, run.log, run.config).windows;
      return;
    }
    predictions_ = predictions_at(run.log, run.config, events, kMostScored);
    if (served.of_items && served.of_items->of_trends)
      trending_ = read_trends(served.of_items->of_trends->trends, posted, predictions_);
  }

  // `known` counts, for each item, the events that the model has learnt from.
  Figures measure(infer::WindowScorer& scorer, const model::Events& events,
                  const signals::Signals& signals, std::span<const float> known) {
    if (run_.config.model.ranking) return measure_labels(scorer, events, signals);
    const signals::ItemSignals* of_items = signals.of_items ? &*signals.of_items : nullptr;
    const signals::TrendSignals* of_trends =
        of_items != nullptr && of_items->of_trends ? &*of_items->of_trends : nullptr;
    lists_ = candidate_lists_of(
        scorer, run_.config, predictions_, trending_,
        {known, of_items, of_trends != nullptr ? &of_trends->combiner : nullptr});
    Figures figures;
    for (const CandidateList& candidates : lists_)
      figures.push_back(ndcg_of(candidates, of_trends != nullptr ? &of_trends->blend : nullptr));
    return figures;
  }

  std::span<const CandidateList> lists() const { return lists_; }  // of the last measure()

 private:
  Figures measure_labels(infer::WindowScorer& scorer, const model::Events& events,
                         const signals::Signals& signals) const {
    if (windows_.empty()) return {};
    const model::RankingHead& head = *run_.config.model.ranking;
    std::vector<float> logits = scorer.logits(events, windows_);
    if (signals.of_labels) add_signals(*signals.of_labels, run_.config, run_.log, windows_, logits);
    const std::vector<int32_t> labels = labels_of(run_.log, windows_);
    const size_t outputs = head.widths.back();
    Figures figures;
    for (size_t index = 0; index < labels.size(); ++index) {
      if (labels[index] == model::kUnknown) continue;
      const store::Metrics one =
          metrics_of(head, std::span(logits).subspan(index * outputs, outputs),
                     std::span(labels).subspan(index, 1));
      figures.push_back(-store::mean_of(one.log_loss).value_or(0));
    }
    return figures;
  }

  const Run& run_;
  std::vector<model::Window> windows_;  // for a ranking model
  infer::Predictions predictions_;
  std::vector<signals::Trending> trending_;
  std::vector<CandidateList> lists_;
};

// All of the log's events, up to each user's first of `unseen`.
Parts parts_before(const Run& run, std::span<const Stamp> unseen) {
  Parts parts = parts_in(Stage::kFinal, run.log, run.config, {});
  for (const Stamp stamp : unseen) {
    int64_t& end = parts.users[stamp.user].train.end;
    end = std::min(end, stamp.event);
  }
  return parts;
}

void note_as_learnt(const Parts& parts, Run& run) {
  run.learnt_events.resize(parts.users.size());
  std::ranges::transform(parts.users, run.learnt_events.begin(),
                         [](const data::UserParts& own) { return own.train.size(); });
}

// The stored run with a longer log, of which it has learnt what precedes each user's `posted`.
Run run_with(const store::StoredModel& stored, data::Interactions log,
             std::span<const Stamp> posted, const Tables& tables) {
  Run run = extended_run(stored, std::move(log), tables);
  note_as_learnt(parts_before(run, posted), run);
  return run;
}

// Counts the signals again on the training events of `parts`. The trends are left as they are.
void recount(const Run& run, const Parts& parts, signals::Signals& signals) {
  if (signals.of_labels)
    signals.of_labels->counts = signals::count_labels(run.config.model, run.log, parts);
  if (signals.of_items)
    signals.of_items->counts = signals::count_items(run.log, parts, run.config.model.baskets);
}

store::Reports reports_in(const fs::path& folder) {
  const auto text_of = [&](const char* file) {
    return fs::exists(folder / file) ? read_text(folder / file, kMostReportBytes) : std::string();
  };
  store::Reports reports{text_of(store::kMetricsFile), text_of(store::kReportFile)};
  if (reports.metrics_json.ends_with('\n')) reports.metrics_json.pop_back();
  return reports;
}

// One attempt at a new model.
class Updater {
 public:
  Updater(const Device& device, const store::StoredModel& stored, PostedLog posted,
          const Tables& tables)
      : posted_(std::move(posted.posted)),
        run_(run_with(stored, std::move(posted.log), posted_, tables)),
        reading_(std::async(std::launch::async, [&stored] { return stored.signals(); })),
        tuner_(device, run_, stored.vocabulary.items().size(), posted_),
        signals_(reading_.get()) {
    signals_.make_room(run_.log.item_count());
  }

  // Notes the figures in `record`. False if the model has become worse.
  bool learn(store::UpdateRecord& record) {
    if (posted_.empty()) return true;
    const int64_t count = std::ssize(posted_);
    const int64_t newest_count = std::max(count / 10, std::min(count / 4, kEnoughNewest));
    const std::span<const Stamp> earlier = std::span(posted_).first(count - newest_count);
    const std::span<const Stamp> newest = std::span(posted_).last(newest_count);
    LiveTest of_earlier(run_, earlier, posted_, signals_),
        of_newest(run_, newest, posted_, signals_);
    infer::WindowScorer scorer(tuner_.model(), run_.log.item_ids);
    const auto measure = [&](LiveTest& test, const Parts& learnt) {
      return test.measure(scorer, tuner_.events(), signals_,
                          signals::count_events(run_.log, learnt));
    };
    const auto figure_of = [&](const Figures& figures) {
      return figures.empty() ? std::nullopt : std::optional(std::abs(mean_figure(figures)));
    };

    Parts learnt = parts_before(run_, posted_);
    const Figures on_earlier = measure(of_earlier, learnt), before = measure(of_newest, learnt);
    record.scored = std::ssize(on_earlier) + std::ssize(before);
    record.quality = figure_of(on_earlier.empty() ? before : on_earlier);
    record.newest_before = figure_of(before);
    if (!on_earlier.empty() && !before.empty()) {
      *record.quality += (*record.newest_before - *record.quality) *
                         static_cast<double>(newest_count) / static_cast<double>(count);
    }

    // The blend is fitted on the old model's scores, which are as stale on these posts as the new
    // model's will be on the next ones.
    if (signals::TrendSignals* trends = signals_.of_trends())
      trends->blend = signals::fit_to_choices(choices_of(of_earlier.lists()), &trends->blend)
                          .value_or(trends->blend);
    if (!tuner_.learn(earlier)) return false;
    learnt = parts_before(run_, newest);
    recount(run_, learnt, signals_);
    const Figures after = measure(of_newest, learnt);
    record.newest_after = figure_of(after);
    return !is_worse(after, before) && tuner_.learn(newest);
  }

  void publish(store::RunFolder& folder, const Readers& readers, const state::Position& absorbed) {
    const Parts all = parts_before(run_, {});
    note_as_learnt(all, run_);
    std::future<void> trending = std::async(std::launch::async, [&, trends = signals_.of_trends()] {
      if (trends == nullptr) return;
      trends->trends = count_trends(run_.log, all, trends->trends.span());
      trends->is_live = trends->is_live || !posted_.empty();
    });
    recount(run_, all, signals_);
    trending.get();
    run_.state.absorbed = absorbed;
    ++run_.state.updates;
    folder.begin_training(readers, "");
    Saver(run_, tuner_.model(), tuner_.learner(), folder)
        .save_last({tuner_.model().export_tables(), reports_in(folder.path()), &signals_});
    folder.restart_logs(run_.state);
    folder.publish();
  }

 private:
  std::vector<Stamp> posted_;
  Run run_;
  std::future<signals::Signals> reading_;
  FineTuner tuner_;
  signals::Signals signals_;
};

void check_updatable(const fs::path& path, const store::StoredModel& stored) {
  if (stored.is_exported()) {
    throw InputError(
        "{} is an exported model, which has no events to add to; update the run that it came from",
        path.string());
  }
  const Stage stage = stored.state.stage;
  const fs::path replacement = path / store::kReplacementFolder;
  if (stage == Stage::kChoosing || (stage == Stage::kTesting && stored.config.refit) ||
      (fs::exists(replacement / store::kCheckpointFile) &&
       store::StoredModel(replacement).state.updates == 0)) {
    throw InputError(
        "the training in {} was interrupted; finish it first, with `hastu train` and {}",
        path.string(), switch_on("resume"));
  }
}

}  // namespace

store::UpdateRecord update(const Device& device, const fs::path& run, state::Store& state) {
  const Stopwatch watch;
  store::find_model(run, store::Which::kBest);  // before a folder is made for it
  store::RunFolder folder(run, store::RunFolder::IfOccupied::kOverwrite);
  store::StoredModel stored(run);
  check_updatable(run, stored);
  data::Interactions log = stored.read_log();
  const state::Backlog backlog =
      state::read_backlog(state, {log, log.item_ids, stored.state.absorbed});

  store::UpdateRecord record = store::last_update(run).value_or(store::UpdateRecord()).next();
  record.time = std::time(nullptr);
  record.metric = stored.config.model.ranking ? "log_loss" : "ndcg@10";
  record.erased_events = backlog.erasures.remove_from(log);
  if (backlog.posts.empty() && record.erased_events == 0) {
    state.retire(backlog.learnt);
    return record;
  }
  if (log.user_count() == 0)
    throw InputError("all users of the run's log have been erased; train a new run");

  empty_erased_rows(backlog.erasures, stored.vocabulary);
  const Tables tables{.items = posted_rows(stored.vocabulary, backlog.items)};
  const auto attempt = [&](data::Interactions from, std::span<const state::Post> posts,
                           const state::Position& absorbed) {
    const int32_t users = from.user_count(), items = from.item_count();
    PostedLog posted = with_posts(std::move(from), posts);
    record.events += std::ssize(posted.posted);
    record.new_users += posted.log.user_count() - users;
    record.new_items += posted.log.item_count() - items;
    Updater updater(device, stored, std::move(posted), tables);
    if (!updater.learn(record)) return false;
    updater.publish(folder, stored.readers(), absorbed);
    return true;
  };
  const bool is_published = attempt(std::move(log), backlog.posts, backlog.end);
  if (is_published) {
    state.retire(backlog.read);
  } else if (record.erased_events > 0) {  // they leave the old model's log instead
    log = stored.read_log();
    backlog.erasures.remove_from(log);
    attempt(std::move(log), {}, stored.state.absorbed);
  }
  record.outcome = is_published ? Outcome::kPublished : Outcome::kRefused;
  ++(is_published ? record.published : record.refused);
  record.seconds = watch.seconds();
  store::add_update(run, record);
  return record;
}

}  // namespace hastu::train
