#include "data/datasets/named_sets.h"

#include <fmt/format.h>

#include <array>

#include "core/error.h"
#include "core/text.h"

namespace hastu::data {
namespace {

NamedFeature dynamic(std::string name, int64_t capacity = 10'000'000) {
  return {std::move(name), capacity, true};
}

NamedSet movielens_1m() {
  return {.name = "ml-1m",
          .kind = NamedSet::Kind::kWholeStars,
          .items = dynamic("movie_id"),
          .actions = {"rating", 11},
          .contexts = {dynamic("user_id"),
                       {"sex", 3},
                       {"age_group", 8},
                       {"occupation", 22},
                       {"zip_code", 3440}},
          .tasks = {"rating"},
          .classes = 5,
          .folder = "ml-1m",
          .log_files = {"ratings.dat"},
          .user_file = "users.dat"};
}

NamedSet movielens_20m() {
  return {.name = "ml-20m",
          .kind = NamedSet::Kind::kHalfStars,
          .items = dynamic("movie_id"),
          .actions = {"rating", 11},
          .contexts = {dynamic("user_id")},
          .tasks = {"rating"},
          .classes = 10,
          .folder = "ml-20m",
          .log_files = {"ratings.csv"}};
}

struct KuaiRandSizes {
  int64_t videos = 10'000'000;
  int64_t actions;
  int64_t active_degrees = 10;
  int64_t fan_ranges = 10;
  std::vector<std::string> parts{""};  // of each period's log
};

NamedSet kuairand_set(const std::string& edition, const KuaiRandSizes& sizes) {
  const std::string suffix = lower_case(edition);
  NamedSet set{.name = "kuairand-" + suffix,
               .kind = NamedSet::Kind::kKuaiRand,
               .items = dynamic("video_id", sizes.videos),
               .actions = {"action_weights", sizes.actions},
               .contexts = {dynamic("user_id"),
                            {"user_active_degree", sizes.active_degrees},
                            {"follow_user_num_range", 9},
                            {"fans_user_num_range", sizes.fan_ranges},
                            {"friend_user_num_range", 8},
                            {"register_days_range", 8}},
               .tasks = {"is_click", "is_like", "is_follow", "is_comment", "is_forward", "is_hate",
                         "long_view", "is_profile_enter"},
               .folder = "KuaiRand-" + edition,
               .user_file = fmt::format("user_features_{}.csv", suffix)};
  for (const char* period : {"4_08_to_4_21", "4_22_to_5_08"}) {
    for (const std::string& part : sizes.parts) {
      set.log_files.push_back(fmt::format("log_standard_{}_{}{}.csv", period, suffix, part));
    }
  }
  return set;
}

}  // namespace

std::span<const NamedSet> named_sets() {
  static const std::array sets{
      movielens_1m(), movielens_20m(), kuairand_set("Pure", {.actions = 226}),
      kuairand_set("1K", {.actions = 233, .active_degrees = 8, .fan_ranges = 9}),
      kuairand_set("27K", {.videos = 32'038'725, .actions = 246, .parts = {"_part1", "_part2"}})};
  return sets;
}

const NamedSet& named_set(std::string_view name) {
  std::vector<std::string> names;
  names.reserve(named_sets().size());
  for (const NamedSet& set : named_sets()) {
    if (set.name == name) return set;
    names.push_back(set.name);
  }
  throw InputError(
      fmt::format("there is no data set {}; the names are {}", cite(name), list_of(names)));
}

}  // namespace hastu::data
