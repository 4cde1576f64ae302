// Which events make a log: several files, folders, and the minimum counts.
#include <algorithm>
#include <map>
#include <random>

#include "data/log_fixture.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::HasSubstr;

class Files : public LogTest {
 protected:
  // Of a new folder that has the two files.
  std::string refusal_of_pair(const std::string& first, const std::string& second) const {
    write("pair/a", first);
    write("pair/b", second);
    return refusal_of(folder / "pair");
  }
};

TEST_F(Files, TiesKeepTheOrderOfTheFilesAndEachHasItsOwnLayout) {
  const std::vector paths{write("z", "user,item,time\n1,a,5\n2,x,1\n1,b,5\n"),
                          write("y", "Time;Item;User\r\n5;c;1\r\n4;d;1\r\n")};
  const Log log = read_logs(paths);
  EXPECT_EQ(spell(log.interactions), "1: d@4 a@5 b@5 c@5; 2: x@1");
  EXPECT_THAT(log.description, AllOf(HasSubstr("2 files, comma"), HasSubstr("/y: semicolon")));
}

TEST_F(Files, AFolderIsReadInOrderOfName) {
  write("logs/day=10/part-1.csv", "user,item\n1,d\n");
  write("logs/day=9/part-10.csv", "user,item\n1,c\n");
  write("logs/day=9/part-9.csv", "user,item\n1,b");
  write("logs/a.csv", "user,item\n1,a\n");
  write("logs/header.csv", "user,item\n");
  write("logs/nothing.csv", "");
  for (const char* name : {"logs/_SUCCESS", "logs/.hidden", "logs/README.md"}) write(name, "?");
  const Log log = read_log(folder / "logs");
  EXPECT_EQ(spell(log.interactions), "1: a b c d");
  EXPECT_THAT(log.description,
              AllOf(HasSubstr("4 files"), HasSubstr(".hidden, README.md, _SUCCESS"),
                    HasSubstr("header.csv"), HasSubstr("nothing.csv")));
}

TEST_F(Files, AnUnpackedDataSetGivesItsRatings) {
  write("ml/ratings.dat", "1::2::5::978300760\n");
  write("ml/movies.dat", "2::Heat::Crime\n");
  const Log log = read_log(folder / "ml");
  EXPECT_EQ(spell(log.interactions), "1: 2@978300760");
  EXPECT_THAT(log.description, HasSubstr("not read: movies.dat"));

  write("own/ratings.csv", "1,a\n");
  write("own/ratings2.csv", "1,b\n");
  EXPECT_EQ(spell(read_log(folder / "own").interactions), "1: a b");
}

TEST_F(Files, OneShowsTheOrderOfAnothersDates) {
  const std::vector paths{write("a", "1,a,02/01/2024\n"), write("b", "1,b,01/31/2024\n")};
  EXPECT_EQ(spell(read_logs(paths).interactions), "1: b@1706659200 a@1706745600");
}

TEST_F(Files, ThatDoNotBelongTogetherAreRefused) {
  const std::string timed = "user,item,time\n1,a,978300760\n";
  EXPECT_THAT(refusal_of_pair(timed, "user,item\n1,a\n"),
              HasSubstr("pair/b has a header and no times"));
  EXPECT_THAT(refusal_of_pair(timed, "1,a,978300760\n"), HasSubstr("pair/b has no header"));
  EXPECT_THAT(refusal_of_pair("1,a\n", "a,Heat,Crime\n"), HasSubstr("3 columns"));
  EXPECT_THAT(refusal_of_pair(timed, "user,item,time\n1,a,978300760000\n"),
              AllOf(HasSubstr("pair/b:2: "), HasSubstr("milliseconds")));
  EXPECT_THAT(refusal_of_pair(timed, "item,title\n1,Heat\n"), HasSubstr("pair/b: no user column"));
}

TEST_F(Files, NoneIsReadTwice) {
  const fs::path file = write("logs/a.csv", "1,2\n");
  EXPECT_THROW(read_logs(std::vector{file, folder / "logs"}), InputError);
  fs::create_directory_symlink(folder / "logs", folder / "logs/again");
  EXPECT_THAT(refusal_of(folder / "logs"), HasSubstr("would be read twice"));
}

using Minimum = LogTest;

TEST_F(Minimum, CountsHoldTogetherAndAreReported) {
  // Without z, user 3 is short; without user 3, y is rare.
  const std::string text = "user,item,time\n3,z,1\n3,y,2\n1,y,1\n1,b,3\n1,a,2\n2,a,1\n2,b,2\n";
  const Log log = read(text, {.minimum = {2, 2}});
  EXPECT_EQ(spell(log.interactions), "1: a@2 b@3; 2: a@1 b@2");
  EXPECT_EQ(log.interactions.item_count(), 2);
  EXPECT_EQ(log.filtered_events, 3);
  EXPECT_THAT(log.description, HasSubstr("1 of 3 users, 2 of 4 items and 3 of 7 events"));
  EXPECT_THAT(
      [&] {
        read(text, {.minimum = {4, 1}});
      },
      ::testing::ThrowsMessage<InputError>(HasSubstr("leave none of its 7 events")));
}

using Pairs = std::vector<std::pair<int, int>>;

std::string text_of(const Pairs& pairs) {
  std::string text = "user,item\n";
  for (const auto& [user, item] : pairs)
    text += std::to_string(user) + ',' + std::to_string(item) + '\n';
  return text;
}

Pairs filter_until_stable(Pairs pairs, MinimumCounts minimum) {
  for (size_t removed = 1; removed > 0;) {
    std::map<int, int> users;
    std::map<int, int> items;
    for (const auto& [user, item] : pairs) {
      ++users[user];
      ++items[item];
    }
    removed = std::erase_if(pairs, [&](const auto& pair) {
      return users[pair.first] < minimum.user_events || items[pair.second] < minimum.item_events;
    });
  }
  return pairs;
}

TEST_F(Minimum, CountsAgreeWithFilteringAgainAndAgain) {
  std::mt19937 random(3);
  Pairs pairs(1000);
  for (auto& [user, item] : pairs) {
    user = static_cast<int>(random() % 200);
    item = static_cast<int>(random() % 200);
  }
  std::ranges::stable_sort(pairs, {}, &Pairs::value_type::first);
  for (const MinimumCounts minimum : {MinimumCounts{6, 1}, {1, 6}, {3, 3}, {2, 5}, {4, 3}}) {
    const Pairs expected = filter_until_stable(pairs, minimum);
    ASSERT_LT(expected.size(), pairs.size());
    EXPECT_EQ(spell(read(text_of(pairs), {.minimum = minimum}).interactions),
              events(text_of(expected)));
  }
}

}  // namespace
}  // namespace hastu::data
