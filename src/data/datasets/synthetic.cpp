// Items are numbered episodes of ten genres, such as "jazz-17", and each user favours two genres.
// A user mostly goes on to one of the next few episodes within minutes, and otherwise comes back
// hours later to start somewhere else. Nobody takes an item twice.
#include "data/datasets/synthetic.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ostream>
#include <vector>

#include "core/error.h"
#include "core/portable.h"
#include "core/random.h"

namespace hastu::data {
namespace {

constexpr std::array kGenres{"jazz",  "rock",  "folk",  "soul",  "punk",
                             "blues", "opera", "disco", "metal", "salsa"};
constexpr auto kGenreCount = static_cast<int32_t>(kGenres.size());
constexpr int32_t kShortest = 5;
constexpr int64_t kStart = 1'704'067'200;  // 2024-01-01
constexpr int32_t kHour = 3600;
constexpr float kGoOnChance = 0.75F;
constexpr float kFavouriteChance = 0.9F;

// Item i is episode i / 10 of genre i % 10.
std::string item_name(int32_t item) {
  return fmt::format("{}-{}", kGenres[item % kGenreCount], item / kGenreCount + 1);
}

class Listener {
 public:
  Listener(RandomKey key, int32_t items)
      : key_(key),
        items_(items),
        favourites_{below(kGenreCount), below(kGenreCount)},
        time_(kStart + below(300 * 24 * kHour)) {}

  // Skewed towards short histories, as real logs are: the square of a uniform draw averages 1/3.
  int32_t draw_length(int32_t mean) {
    const float spread = 3.0F * static_cast<float>(mean - kShortest);
    return std::min(items_, kShortest + static_cast<int32_t>(spread * skewed()));
  }

  int32_t next_item() {
    const bool goes_on = !seen_.empty() && uniform() < kGoOnChance;
    int32_t item = goes_on ? later_episode(seen_.back()) : fresh_start();
    for (int32_t tries = 1; std::ranges::count(seen_, item) > 0; ++tries) {
      item = (item + (tries < kGenreCount ? kGenreCount : 1)) % items_;
    }
    time_ += goes_on ? 60 + below(600) : 2 * kHour + below(72 * kHour);
    return seen_.emplace_back(item);
  }

  int64_t time() const { return time_; }

 private:
  int32_t later_episode(int32_t item) {
    const auto skipped = static_cast<int32_t>(3 * skewed());
    return (item + (1 + skipped) * kGenreCount) % items_;
  }

  // Early episodes are the popular ones.
  int32_t fresh_start() {
    const int32_t genre = uniform() < kFavouriteChance ? favourites_[below(2)] : below(kGenreCount);
    const auto episodes = static_cast<float>(ceil_div(items_, kGenreCount));
    return (static_cast<int32_t>(episodes * skewed()) * kGenreCount + genre) % items_;
  }

  float uniform() { return key_.uniform(draws_++); }
  int32_t below(int32_t bound) { return static_cast<int32_t>(key_.below(draws_++, bound)); }
  float skewed() {
    const float draw = uniform();
    return draw * draw;
  }

  RandomKey key_;
  uint64_t draws_ = 0;
  int32_t items_;
  std::array<int32_t, 2> favourites_;
  int64_t time_;
  std::vector<int32_t> seen_;
};

// Calls emit(user, item, time) for every event, user by user and oldest first.
template <class Emit>
void generate(const SyntheticOptions& options, Emit emit) {
  if (options.users < 1 || options.items < kShortest || options.mean_length < kShortest) {
    throw InputError(
        fmt::format("a synthetic log needs a user, {0} items and a mean length of {0}, but got "
                    "{1}, {2} and {3}",
                    kShortest, options.users, options.items, options.mean_length));
  }
  for (int32_t user = 0; user < options.users; ++user) {
    Listener listener(RandomKey(options.seed).child(user), options.items);
    const std::string name = std::to_string(user + 1);
    for (int32_t left = listener.draw_length(options.mean_length); left > 0; --left) {
      const int32_t item = listener.next_item();
      emit(name, item_name(item), listener.time());
    }
  }
}

}  // namespace

Interactions synthetic_log(const SyntheticOptions& options) {
  Interactions log;
  generate(options, [&](const std::string& user, const std::string& item, int64_t time) {
    if (log.user_ids.add(user) + 1 == std::ssize(log.offsets))
      log.offsets.push_back(log.offsets.back());
    ++log.offsets.back();
    log.items.push_back(log.item_ids.add(item));
    log.times.push_back(time);
  });
  return log;
}

void write_synthetic_log(std::ostream& out, const SyntheticOptions& options) {
  out << "user_id,item_id,timestamp\n";
  generate(options, [&](const std::string& user, const std::string& item, int64_t time) {
    out << user << ',' << item << ',' << time << '\n';
  });
}

void write_synthetic_items(std::ostream& out, const SyntheticOptions& options) {
  constexpr std::array kSeries{"Nights", "Classics", "Sessions", "on the Road"};
  out << "item_id,title,genre,price\n";
  for (int32_t item = 0; item < options.items; ++item) {
    std::string genre = kGenres[item % kGenreCount];
    genre.front() += 'A' - 'a';
    out << fmt::format("{},\"{} {}, Vol. {}\",{},{}.99\n", item_name(item), genre,
                       kSeries[item % kGenreCount % kSeries.size()], item / kGenreCount + 1,
                       kGenres[item % kGenreCount], 5 + RandomKey(options.seed).below(item, 25));
  }
}

}  // namespace hastu::data
