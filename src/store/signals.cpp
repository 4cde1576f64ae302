#include "store/signals.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace hastu::store {
namespace {

using signals::Combiner, signals::Link;

constexpr const char* kCombiners = "signals.combiners";
constexpr const char* kItemEvents = "signals.item_events";
constexpr const char* kItemRecent = "signals.item_recent";
constexpr const char* kItemRepeats = "signals.item_repeats";
constexpr const char* kLinkOffsets = "signals.link_offsets";
constexpr const char* kLinks = "signals.links";
constexpr const char* kTrendClock = "signals.trend_clock";  // the span, the time, and 1 if live
constexpr const char* kTrends = "signals.trends";
constexpr const char* kFollowerOffsets = "signals.follower_offsets";
constexpr const char* kFollowers = "signals.followers";
constexpr const char* kTransitions = "signals.transitions";
constexpr const char* kLabelsOverall = "signals.labels_overall";
constexpr const char* kLabelsOfItems = "signals.labels_of_items";
constexpr const char* kLabelsOfActions = "signals.labels_of_actions";

// Structs of 4-byte fields, as a row of `Word` each.
template <class Word, class Struct>
void add_structs(FileWriter& file, const char* name, std::span<const Struct> values) {
  file.add(name, Tensor(const_cast<Struct*>(values.data()), kTypeOf<Word>,
                        {std::ssize(values), sizeof(Struct) / sizeof(Word)}));
}

template <class Word, class Struct>
std::vector<Struct> read_structs(const StoredFile& file, const std::string& name) {
  const int64_t words = file.size_of(name);
  if (words % (sizeof(Struct) / sizeof(Word)) != 0) file.damaged(name + " has a broken row");
  std::vector<Struct> values(words * sizeof(Word) / sizeof(Struct));
  auto* next = reinterpret_cast<std::byte*>(values.data());
  file.stream<Word>(name, 0, words, [&](std::span<const Word> piece) {
    next = std::ranges::copy(std::as_bytes(piece), next).out;
  });
  return values;
}

bool is_count(float value) {
  return value >= 0 && std::isfinite(value);
}

// Whether `offsets`, which rise, cut a run of more than `most` elements.
bool has_run_over(const std::vector<int64_t>& offsets, int64_t most) {
  const auto is_over = [most](int64_t first, int64_t end) { return end - first > most; };
  return std::ranges::adjacent_find(offsets, is_over) != offsets.end();
}

std::vector<float> read_counts(const StoredFile& file, const std::string& name, int64_t size) {
  std::vector<float> counts = file.read<float>(name);
  if (std::ssize(counts) != size || !std::ranges::all_of(counts, is_count)) {
    file.damaged(name + " are not the counts that its model needs");
  }
  return counts;
}

signals::ItemCounts read_item_counts(const StoredFile& file, int32_t items) {
  signals::ItemCounts counts{.events = read_counts(file, kItemEvents, items),
                             .recent = read_counts(file, kItemRecent, items),
                             .repeats = read_counts(file, kItemRepeats, items),
                             .links = read_structs<int32_t, Link>(file, kLinks)};
  counts.offsets = file.read_offsets(kLinkOffsets, std::ssize(counts.links));
  const auto is_valid = [items](const Link& link) {
    return link.item >= 0 && link.item < items && is_count(link.follows) &&
           is_count(link.precedes) && is_count(link.together) && is_count(link.adjacent);
  };
  if (std::ssize(counts.offsets) != items + 1 ||
      has_run_over(counts.offsets, signals::kMostLinksOfAnItem) ||
      !std::ranges::all_of(counts.links, is_valid)) {
    file.damaged("its links do not fit its items");
  }
  return counts;
}

void add_trends(FileWriter& file, const signals::TrendSignals& signals) {
  const signals::Trends trends = signals.trends.rescaled();
  std::vector<signals::ItemTrend> items;
  std::vector<int64_t> offsets{0};
  std::vector<int32_t> followers;
  std::vector<signals::Transitions> transitions;
  for (const signals::Trends::Entry& entry : trends.entries()) {
    items.push_back(entry.trend);
    followers.insert(followers.end(), entry.followers.begin(), entry.followers.end());
    transitions.insert(transitions.end(), entry.transitions.begin(), entry.transitions.end());
    offsets.push_back(std::ssize(followers));
  }
  file.add_list(kTrendClock,
                file.keep<int64_t>({trends.span(), trends.now(), signals.is_live ? 1 : 0}));
  add_structs<int32_t, signals::ItemTrend>(file, kTrends, file.keep(std::move(items)));
  file.add_list(kFollowerOffsets, file.keep(std::move(offsets)));
  file.add_list(kFollowers, file.keep(std::move(followers)));
  add_structs<float, signals::Transitions>(file, kTransitions, file.keep(std::move(transitions)));
}

signals::TrendSignals read_trends(const StoredFile& file, int32_t items, const Combiner& combiner,
                                  const Combiner& blend) {
  const std::vector<int64_t> clock = file.read<int64_t>(kTrendClock);
  const auto trends = read_structs<int32_t, signals::ItemTrend>(file, kTrends);
  const std::vector<int32_t> followers = file.read<int32_t>(kFollowers);
  const auto transitions = read_structs<float, signals::Transitions>(file, kTransitions);
  const std::vector<int64_t> offsets = file.read_offsets(kFollowerOffsets, std::ssize(followers));
  const auto is_item = [items](int32_t item) { return item >= 0 && item < items; };
  const auto are_counts = [](const signals::Transitions& each) {
    return is_count(each.next_lately) && is_count(each.next) && is_count(each.later) &&
           is_count(each.earlier);
  };
  const auto is_valid = [&](const signals::ItemTrend& trend) {
    return is_item(trend.item) && std::ranges::all_of(trend.events, is_count) &&
           is_count(trend.openings) && std::isfinite(trend.age) && are_counts(trend.to_all);
  };
  if (clock.size() != 3 || clock[0] < 1 || offsets.size() != trends.size() + 1 ||
      transitions.size() != followers.size() ||
      has_run_over(offsets, signals::Trends::kMostTransitions) ||
      !std::ranges::all_of(trends, is_valid) || !std::ranges::all_of(followers, is_item) ||
      !std::ranges::all_of(transitions, are_counts)) {
    file.damaged("its trends do not fit its items");
  }
  std::vector<signals::Trends::Entry> entries;
  for (size_t index = 0; index < trends.size(); ++index) {
    const int64_t first = offsets[index], end = offsets[index + 1];
    entries.push_back({trends[index],
                       {followers.begin() + first, followers.begin() + end},
                       {transitions.begin() + first, transitions.begin() + end}});
  }
  return {{clock[0], clock[1], std::move(entries)}, combiner, blend, clock[2] != 0};
}

signals::LabelCounts read_label_counts(const StoredFile& file, const model::ModelConfig& config) {
  const int outputs = config.ranking->widths.back();
  int64_t actions = 0;
  for (const model::Feature& feature : config.schema.features) {
    if (feature.scope == model::Scope::kEvent) actions = feature.values;
  }
  const int64_t width = outputs + 1;
  return {outputs, read_counts(file, kLabelsOverall, width),
          read_counts(file, kLabelsOfItems, width * config.schema.item().values),
          read_counts(file, kLabelsOfActions, width * actions)};
}

}  // namespace

void add_signals(FileWriter& file, const signals::Signals& signals) {
  if (const auto& of_items = signals.of_items) {
    std::vector combiners{of_items->combiner};
    if (const auto& of_trends = of_items->of_trends) {
      combiners.insert(combiners.end(), {of_trends->combiner, of_trends->blend});
      add_trends(file, *of_trends);
    }
    add_structs<float, Combiner>(file, kCombiners, file.keep(std::move(combiners)));
    file.add_list(kItemEvents, of_items->counts.events);
    file.add_list(kItemRecent, of_items->counts.recent);
    file.add_list(kItemRepeats, of_items->counts.repeats);
    file.add_list(kLinkOffsets, of_items->counts.offsets);
    add_structs<int32_t, Link>(file, kLinks, of_items->counts.links);
  }
  if (const auto& of_labels = signals.of_labels) {
    add_structs<float, Combiner>(file, kCombiners, of_labels->combiners);
    file.add_list(kLabelsOverall, of_labels->counts.overall);
    file.add_list(kLabelsOfItems, of_labels->counts.of_items);
    file.add_list(kLabelsOfActions, of_labels->counts.of_actions);
  }
}

std::vector<Combiner> read_combiners(const StoredFile& file) {
  return file.has(kCombiners) ? read_structs<float, Combiner>(file, kCombiners)
                              : std::vector<Combiner>();
}

signals::Signals read_signals(const StoredFile& file, const model::ModelConfig& config) {
  if (!file.has(kCombiners)) return {};
  std::vector<Combiner> combiners = read_combiners(file);
  if (std::ssize(combiners) != (config.ranking      ? config.ranking->widths.back()
                                : file.has(kTrends) ? 3
                                                    : 1)) {
    file.damaged("its combiners do not fit its model");
  }
  if (config.ranking)
    return {.of_labels = {{read_label_counts(file, config), std::move(combiners)}}};
  const int32_t items = config.schema.item().values;
  signals::ItemSignals of_items{read_item_counts(file, items), combiners[0]};
  if (file.has(kTrends)) of_items.of_trends = read_trends(file, items, combiners[1], combiners[2]);
  return {.of_items = std::move(of_items)};
}

}  // namespace hastu::store
