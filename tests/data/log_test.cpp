#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <random>
#include <sstream>

#include "data/datasets/synthetic.h"
#include "data/log/statistics.h"
#include "data/log_fixture.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

TEST_F(LogTest, EverySpellingGivesTheSameEvents) {
  for (const char* text : {
           "1::8::5::978300761\n1::7::3::978300760\n",
           "1\t8\t5\t978300761\n1\t7\t3\t978300760",
           "1 8  5 978300761\n 1 7 3 978300760 \n",
           "1|8|978300761\n1|7|978300760\n",
           "1,8,978300761,5\n1,7,978300760,3\n",
           "1;8;4,5;978300761\n1;7;3,5;978300760\n",
           "1,8,a|b|c|d|e|f,978300761\n1,7,a|b|c|d|e|f,978300760\n",
           "userId,movieId,rating,timestamp\r\n1,8,4.0,978300761\r\n1,7,4.0,978300760\r\n",
           "Sales report\nMay, 2024,,\n\nuser,item,time\n1,8,978300761\n1,7,978300760\n",
           "sep=;\nuser;item;time\n1;8;978300761\n1;7;978300760\n",
           "user,item,time\r1,8,978300761\r1,7,978300760\r",
           "\xEF\xBB\xBF\"User ID\";\"ITEM_ID\";\"Time\"\n\"1\";\"8\";\"978300761\"\n1;7;978300760",
           "\n\nuser, item, time\n\n1, 8, 978300761\n,,\n  \n1 , \"7\" , 978300760\n\n",
           ",ts,item,user\n0,978300761000,8,1,\n1,978300760999,7,1,\n",
           "user_id:token\titem_id:token\ttimestamp:float\n1\t8\t978300761.0\n1\t7\t9.7830076e8\n",
           "user,item,date\n1,8,2000-12-31T22:12:41Z\n1,7,2000-12-31 23:12:40+01:00\n",
           "user,item,ts,x\n1,8,978300761,\"a, \"\"b\"\"\nc\"\n1,7,978300760,\"Heat\" 2\n",
       }) {
    EXPECT_EQ(events(text), "1: 7@978300760 8@978300761") << text;
  }
}

TEST_F(LogTest, KeepsIdsAsTheyAreSpelled) {
  EXPECT_EQ(events("user,item\n7,007\n7,7\n07,18446744073709551615\n7,\"a,\"\"b\"\"\"\n7,é:1\n"),
            "7: 007 7 a,\"b\" é:1; 07: 18446744073709551615");
  EXPECT_EQ(events("a:b::c:\n"), "a:b: c:");
}

TEST_F(LogTest, TheCatalogueHasOnlyTheItemsThatOccur) {
  const Interactions log = read("user,item\n1,1000000000000\n1,0\n2,5\n2,0\n").interactions;
  EXPECT_EQ(spell(log), "1: 1000000000000 0; 2: 5 0");
  EXPECT_EQ(log.item_count(), 3);
}

TEST_F(LogTest, SaysWhatItChose) {
  EXPECT_EQ(
      read("userId,movieId,timestamp\n1,2,978300760\n").description,
      "comma-separated with a header; user=userId, item=movieId, time=timestamp (Unix seconds)");
  EXPECT_EQ(
      read("1\t2\t5\n").description,
      "tab-separated with no header; user=1, item=2, time=none (events keep the file's order)");
}

TEST_F(LogTest, TellsAThirdColumnOfTimesFromRatingsAndActions) {
  EXPECT_EQ(events("u,b\nu,a\n"), "u: b a");
  EXPECT_EQ(events("1,2,5\n1,3,0.5\n"), "1: 2 3");
  EXPECT_EQ(events("1;2;4,5\n1;3;0,5\n"), "1: 2 3");
  EXPECT_EQ(events("1,2,movie\n1,3,click\n"), "1: 2 3");
  EXPECT_EQ(events("1,2,200\n1,3,100\n"), "1: 3@100 2@200");
  EXPECT_THAT(refusal("1,2,01/02/2024\n"), HasSubstr("--time-format"));
}

TEST_F(LogTest, ChoosesAmongSeveralTimeColumns) {
  EXPECT_EQ(events("user_id,video_id,date,hourmin,time_ms,play_time_ms\n"
                   "1,b,20220410,1700,1649581149287,1\n1,a,20220410,1700,1649581149286,2\n"),
            "1: a@1649581149 b@1649581149");
  EXPECT_EQ(events("user,item,time_ms,timestamp\n1,a,350,978300760\n"), "1: a@978300760");
  EXPECT_THAT(refusal("user,item,date,time\n1,a,2024-01-31,evening\n"), HasSubstr("\"evening\""));
  EXPECT_THAT(refusal("user,item,when\n1,a,978300760\n"), HasSubstr("--columns time=when"));
  EXPECT_THAT(refusal("1,a,978300760,5,978300761\n"), HasSubstr("--columns time=3"));
}

TEST_F(LogTest, ColumnsOverrideByNameOrNumber) {
  const std::string text = "When,what,who\n20,5,1\n10,6,1\n";
  EXPECT_EQ(events(text, "user=who,item=what,time=when"), "1: 6@10 5@20");
  EXPECT_EQ(events(text, "user=3, item=2, time=1"), "1: 6@10 5@20");
  EXPECT_EQ(events(text, "user=who,item=2,time=none"), "1: 5 6");
  EXPECT_EQ(events("20,5,1\n10,6,1\n", "user=3,time=1"), "1: 6@10 5@20");

  EXPECT_THAT(refusal(text), AllOf(HasSubstr("log: no user column"), HasSubstr("\"who\"")));
  EXPECT_THAT(refusal("who,what\nu1,i1\nu2,i2\n"), HasSubstr("no user column"));
  EXPECT_THAT(refusal(text, "user=nobody"), HasSubstr("user=nobody: no such column"));
  EXPECT_THAT(refusal(text, "user=0"), HasSubstr("columns 1 to 3"));
  EXPECT_THAT(refusal(text, "user=who,item=3"), HasSubstr("two roles"));
  EXPECT_THAT(refusal(text, "usr=who"), HasSubstr("\"usr=who\""));
  EXPECT_THAT(refusal("user,item,item\n1,2,3\n"), HasSubstr("several columns"));
  EXPECT_THAT(refusal("2024-01-31,1,2\n"), HasSubstr("holds dates"));
}

TEST_F(LogTest, AMalformedRowIsNamedByFileAndLine) {
  const std::string start = "user,item,time,text\r\n\r\n1,2,978300760,\"two\r\nlines\"\r\n";
  const std::map<std::string, std::string> problems{
      {"1,2", "2 fields, but the header has 4"},
      {"1,2,978300760,a,b", "5 fields"},
      {",2,978300760,", "user ID is missing"},
      {"1,\"\",978300760,", "item ID is missing"},
      {"1,2,,", "time is missing"},
      {"1,2,soon,", "\"soon\""},
      {"1,2,978300760000,", "milliseconds"},
      {"1,2,978300760,\"open", "not closed"},
      {"1,2,978300760,\"open\n1,2,978300760,\"text\"", "not closed"},
      {"user,item,time,text", "is a header"},
      {std::string(300, '1') + std::string(1, '\0'), "NUL"},
      {std::string(5 << 20, '1'), "longer than 4 MiB"}};
  for (const auto& [row, problem] : problems) {
    EXPECT_THAT(refusal(start + row + "\n1,2,978300760,\n"),
                AllOf(HasSubstr("/log:5: "), HasSubstr(problem)));
  }
  EXPECT_THAT(refusal("1,2\nuser,item\n3,4\n"), HasSubstr("/log:2: this row is a header"));
  EXPECT_THAT(refusal("1::2::5::never\n1::2::5::978300760\n"), HasSubstr("/log:1: "));
}

TEST_F(LogTest, RefusesWhatIsNoLog) {
  EXPECT_THAT(refusal(""), HasSubstr("is empty"));
  EXPECT_THAT(refusal("\n\n"), HasSubstr("is empty"));
  EXPECT_THAT(refusal("user,item\n"), HasSubstr("no events"));
  EXPECT_THAT(refusal("1\n2\n"), HasSubstr("log:1: expected a user and an item"));
  EXPECT_THAT(refusal("version https://git-lfs.github.com/spec/v1\noid sha256:0a\nsize 9\n"),
              HasSubstr("Git LFS pointer"));
  EXPECT_THAT(refusal("<!DOCTYPE html>\n<p>Sign in, please</p>\n"), HasSubstr("HTML"));
  EXPECT_THAT(refusal_of(folder / "absent"), HasSubstr("No such file"));
  std::filesystem::create_directory(folder / "bare");
  EXPECT_THAT(refusal_of(folder / "bare"), HasSubstr("holds no log"));
}

TEST_F(LogTest, TiesKeepFileOrderUnlessShuffled) {
  std::string text = "user,item,time\nu,last,3\n";
  for (int item = 0; item < 50; ++item) text += "u," + std::to_string(item) + ",2\n";
  text += "u,first,1\n";
  const Log kept = read(text);
  const std::vector<int32_t>& order = kept.interactions.items;
  EXPECT_EQ(kept.tied_events, 49);
  EXPECT_TRUE(std::is_sorted(order.begin() + 1, order.end() - 1));

  const auto shuffled = [&](uint64_t seed) {
    return read(text, {.ties = Ties::kShuffle, .seed = seed}).interactions.items;
  };
  EXPECT_EQ(shuffled(1), shuffled(1));
  EXPECT_NE(shuffled(1), shuffled(2));
  EXPECT_TRUE(std::ranges::is_permutation(shuffled(1), order));
  EXPECT_EQ(shuffled(1).front(), order.front());
  EXPECT_EQ(shuffled(1).back(), order.back());
  EXPECT_EQ(read("1,a,1649581149287\n1,b,1649581149286\n").tied_events, 0);
}

TEST_F(LogTest, RowsMayComeInAnyOrder) {
  const SyntheticOptions options{.users = 700};  // several of the reader's blocks
  std::stringstream text;
  write_synthetic_log(text, options);
  const Interactions expected = synthetic_log(options);
  EXPECT_TRUE(read(text.str()).interactions == expected);

  std::vector<std::string> rows;
  for (std::string row; std::getline(text, row);) rows.push_back(row + '\n');
  std::shuffle(rows.begin() + 1, rows.end(), std::mt19937(1));
  std::string shuffled;
  for (const std::string& row : rows) shuffled += row;
  const Interactions log = read(shuffled).interactions;

  ASSERT_EQ(log.user_count(), expected.user_count());
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const int32_t twin = expected.user_ids.find(log.user_ids[user]).value();
    ASSERT_TRUE(std::ranges::equal(log.times_of(user), expected.times_of(twin)));
    ASSERT_TRUE(std::ranges::equal(log.items_of(user), expected.items_of(twin), [&](int a, int b) {
      return log.item_ids[a] == expected.item_ids[b];
    }));
  }
}

// Enough for several batches, buckets and chunks, with histories short and long.
TEST_F(LogTest, TiesKeepTheirOrderAndLabelsTheirEvents) {
  constexpr int kEvents = 70'000;
  std::mt19937 random(1);
  std::map<std::string, std::vector<std::pair<int64_t, int32_t>>> expected;  // times and rows
  std::string text = "user,item,time,label\n";
  for (int row = 0; row < kEvents; ++row) {
    const std::string user =
        std::to_string(random() % (row % 2 == 0 ? 10'000 : 1 + random() % 200));
    const int64_t time = 1'700'000'000 + static_cast<int64_t>(random() % 50);
    expected[user].emplace_back(time, row);
    text += fmt::format("{},i{},{},{}\n", user, row, time, row % 7);
  }
  const Interactions log = read(text, {.columns = "label=label"}).interactions;

  ASSERT_EQ(log.event_count(), kEvents);
  for (auto& [user, events] : expected) {
    std::ranges::sort(events);
    int64_t event = log.offsets[log.user_ids.find(user).value()];
    for (const auto& [time, row] : events) {
      ASSERT_EQ(log.times[event], time);
      ASSERT_EQ(log.items[event], row);  // each row has a new item
      ASSERT_EQ(log.labels[event++], row % 7);
    }
  }
}

TEST_F(LogTest, Summarises) {
  const Statistics statistics = summarise(
      read("user,item,time\na,x,30\nb,x,20\na,y,40\na,x,50\nc,y,25\nc,x,26\n").interactions);
  EXPECT_EQ(statistics.shortest_history, 1);
  EXPECT_EQ(statistics.median_history, 2);
  EXPECT_EQ(statistics.longest_history, 3);
  EXPECT_EQ(statistics.repeated_events, 1);
  EXPECT_EQ(statistics.first_time, 20);
  EXPECT_EQ(statistics.last_time, 50);
  EXPECT_FALSE(summarise(read("1,2\n").interactions).first_time);
}

TEST(PublicLogs, HaveTheirKnownCounts) {
  const std::map<std::string, std::vector<int64_t>> counts{
      {"ml-1m/ratings.dat.xz", {1'000'209, 6040, 3706}},
      {"ml-1m/reference_order.csv.xz", {1'000'209, 6040, 3706}},
      {"ml-100k/u.data.xz", {100'000, 943, 1682}},
      {"ml-latest-small/ratings.csv.xz", {100'836, 610, 9724}},
      {"amazon-beauty/train_timed.tsv.xz", {153'776, 22'363, 12'068}},
      {"kuairand/subset.tsv.xz", {41'828, 664, 9359}}};
  for (const auto& [name, expected] : counts) {
    const auto path = test::test_data("data/" + name);
    if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
    const Interactions log = read_log(*path).interactions;
    EXPECT_EQ((std::vector<int64_t>{log.event_count(), log.user_count(), log.item_count()}),
              expected)
        << name;
    EXPECT_TRUE(log.has_times()) << name;
  }
}

}  // namespace
}  // namespace hastu::data
