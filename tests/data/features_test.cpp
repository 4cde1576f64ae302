// Columns of labels, actions and contexts.
#include <fmt/format.h>

#include <random>

#include "data/log_fixture.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class Features : public LogTest {
 protected:
  std::string features(const std::string& text, const std::string& columns) const {
    return spell_features(read(text, {.columns = columns}).interactions);
  }
};

const std::string kRatings =
    "user,item,time,rating,sex,age\n1,b,2,3.5,F,30\n2,a,1,4,M,007\n1,a,1,4.5,F,29\n";

TEST_F(Features, AreReadOnlyWhenAskedFor) {
  EXPECT_EQ(features(kRatings, ""), "->");
  const Log log = read(kRatings, {.columns = "action=rating,label=rating>=4,context=sex+6"});
  EXPECT_EQ(spell_features(log.interactions),
            "rating: 4.5 3.5 4; sex: F M; age: 29 007; rating>=4 -> 1 0 1");
  EXPECT_THAT(log.varying_users, ElementsAre(0, 1));
  EXPECT_THAT(log.statistics.positives, ElementsAre(2));
  EXPECT_THAT(log.description,
              AllOf(HasSubstr("action=rating, label=rating>=4, context=sex+age"),
                    HasSubstr("age varies, and is taken from their first event: 1")));
}

TEST_F(Features, ASpreadsheetsSpellingChangesNothing) {
  const ReadOptions options{.columns = "action=rating,label=rating>3,5,context=sex+age"};
  const std::string saved =
      "Export\r\nUser;Item;Time;RATING;Sex;Age\r\n1;b;2;3,50;F;30\r\n2;a;1;\"4,0\";M;007\r\n"
      "1;a;1; 4,5 ;F;29\r\n";
  EXPECT_EQ(read(saved, options).interactions, read(kRatings, options).interactions);
  EXPECT_THAT(read(saved, options).interactions.labels, ElementsAre(1, 0, 1));
}

TEST_F(Features, LabelsAreBitsClassesOrComparisons) {
  const std::string text =
      "user,item,a,b,n,kind\n1,x,1,FALSE,0,view\n1,y,no,true,5.0,buy\n1,z,1.0,Y,2,view\n";
  EXPECT_EQ(features(text, "label=a+b"), "a+b: 1 2 3; a b -> 1 2 3");
  EXPECT_EQ(features(text, "label=n"), "n: 0 5 2; n -> 0 5 2");
  EXPECT_EQ(features(text, "action=a+b"), "a+b: 1 2 3; ->");
  EXPECT_EQ(features(text, "action=b"), "b: false true Y; ->");
  EXPECT_EQ(features(text, "action=none,label=kind=buy + kind != buy"),
            "kind==buy kind!=buy -> 2 1 2");
  EXPECT_EQ(features(text, "action=none,label=n<2+n<=2+n==2+n>2"), "n<2 n<=2 n==2 n>2 -> 3 8 6");
  EXPECT_THAT(read(text, {.columns = "label=kind==Buy"}).description,
              HasSubstr("the same for every event: kind==Buy"));
}

TEST_F(Features, NeedNoHeader) {
  EXPECT_EQ(features("1::8::5::978300761\n1::7::3::978300760\n", "action=3,label=rating>=4"),
            "3: 3 5; rating>=4 -> 0 1");
  EXPECT_EQ(events("1,a,50\n1,b,20\n", "label=3>30"), "1: a b");  // and so it is not the time
}

TEST_F(Features, AnUnfitValueOrRequestIsNamed) {
  EXPECT_THAT(refusal(kRatings, "label=rating"),
              AllOf(HasSubstr("log:2: column rating has \"3.5\""), HasSubstr("label=rating>=4")));
  EXPECT_THAT(refusal(kRatings, "label=age+sex"), HasSubstr("\"30\", which is not 0, 1"));
  EXPECT_THAT(refusal(kRatings, "label=rating>1+sex>1"), HasSubstr("log:3: column sex has \"M\""));
  EXPECT_THAT(refusal("user,item,y\n1,a,-1\n", "label=y"), HasSubstr("whole number from 0"));
  EXPECT_THAT(refusal("user;item;ms\n1;a;1,250\n", "label=ms>500"),
              HasSubstr("decimals or thousands"));
  for (const std::string role : {"label", "action", "context"}) {
    EXPECT_THAT(
        refusal(kRatings, role + "=town"),
        AllOf(HasSubstr("log: --columns " + role + "=town: no such column"), HasSubstr("\"sex\"")));
  }
  EXPECT_THAT(refusal(kRatings, "label=rating>=high"), HasSubstr("\"rating>=high\" is neither"));
  EXPECT_THAT(refusal(kRatings, "context=sex+sex"), HasSubstr("repeated"));
  std::string many = "label=4>0";
  for (int task = 1; task < 32; ++task) many += "+4>0";
  EXPECT_THAT(refusal(kRatings, many), HasSubstr("the limit is 31"));
}

TEST_F(Features, RankingLooksForALabel) {
  const ReadOptions ranking{.needs_labels = true};
  EXPECT_EQ(spell_features(read("user,item,click,Label\n1,a,0,1\n", ranking).interactions),
            "label: 1; label -> 1");
  EXPECT_THAT(refusal_of(write("log", kRatings), ranking),
              AllOf(HasSubstr("ranking needs labels"), HasSubstr("\"rating\", \"sex\", \"age\"")));
}

TEST_F(Features, MissingOnesAreCounted) {
  const std::string text =
      "user,item,kind,y,town\n1,a,,1,\n1,b,buy,,Rome\n2,c,NULL,0,Rome\n2,d,buy,NaN,Rome\n";
  ReadOptions options{.columns = "action=kind,label=y,context=town"};
  EXPECT_THAT(refusal_of(write("log", text), options),
              AllOf(HasSubstr("log:3: the label is missing"), HasSubstr("time 0, label 2)")));
  options.missing = Missing::kSkip;
  const Log log = read(text, options);
  EXPECT_EQ(spell_features(log.interactions), "kind:  NULL; town:  Rome; y -> 1 0");
  EXPECT_EQ(log.skipped_rows, 2);
  EXPECT_EQ(log.statistics.missing_actions, 2);
  EXPECT_THAT(log.statistics.missing_contexts, ElementsAre(1));
  EXPECT_THAT(log.description, AllOf(HasSubstr("action is missing"), HasSubstr("town is missing")));
}

// Each row's action spells out the rest of it.
TEST_F(Features, StayWithTheirEventsThroughFilesTiesAndFilters) {
  std::mt19937 random(1);
  std::array<std::string, 2> texts{"user,item,time,row,y\n", "y\trow\ttime\titem\tuser\n"};
  for (int row = 0; row < 600; ++row) {
    const auto [user, item, time] = std::array{random() % 60, random() % 150, random() % 4};
    const std::string all = fmt::format("{}/{}/{}/{}", user, item, time, row);
    texts[row / 300] += row < 300 ? fmt::format("{},{},{},{},{}\n", user, item, time, all, row)
                                  : fmt::format("{}\t{}\t{}\t{}\t{}\n", row, all, time, item, user);
  }
  const std::vector paths{write("a", texts[0]), write("b", texts[1])};
  for (const Ties ties : {Ties::kFileOrder, Ties::kShuffle}) {
    ReadOptions options{.ties = ties, .minimum = {6, 3}};
    const Interactions plain = read_logs(paths, options).interactions;
    options.columns = "action=row,label=y,context=row";
    const Interactions log = read_logs(paths, options).interactions;
    ASSERT_EQ(spell(log), spell(plain));
    ASSERT_LT(log.event_count(), 600);
    ASSERT_EQ(log.actions->ids.size(), log.event_count());

    int64_t ties_out_of_order = 0;
    for (int32_t user = 0; user < log.user_count(); ++user) {
      const int64_t first = log.offsets[user];
      const auto action = [&](int64_t event) {
        return log.actions->ids[log.actions->values[event]];
      };
      EXPECT_EQ(log.contexts[0].ids[log.contexts[0].values[user]], action(first));
      for (int64_t event = first; event < log.offsets[user + 1]; ++event) {
        EXPECT_EQ(action(event),
                  fmt::format("{}/{}/{}/{}", log.user_ids[user], log.item_ids[log.items[event]],
                              log.times[event], log.labels[event]));
        if (event == first || log.times[event] != log.times[event - 1]) continue;
        ties_out_of_order += log.labels[event] < log.labels[event - 1] ? 1 : 0;
      }
    }
    EXPECT_EQ(ties_out_of_order > 0, ties == Ties::kShuffle);
  }
}

TEST_F(Features, StayWithTheirEventsInALogOfManyBatches) {
  constexpr int kUsers = 20'000;
  constexpr int kRows = 4 * kUsers;
  std::string text = "user,item,y\n";
  for (int row = 0; row < kRows; ++row)
    text += fmt::format("{},a long name {},{}\n", row % kUsers, row, row);
  const Interactions log = read(text, {.columns = "label=y,action=none"}).interactions;
  ASSERT_EQ(log.event_count(), kRows);
  for (int event = 0; event < kRows; ++event) {
    ASSERT_EQ(log.labels[event], event / 4 + event % 4 * kUsers);
    ASSERT_EQ(log.item_ids[log.items[event]], fmt::format("a long name {}", log.labels[event]));
  }
  EXPECT_THAT(refusal(text + "1,2\n"), HasSubstr("log:80002: the row has 2 fields"));
}

TEST_F(Features, FilesMustHaveTheSame) {
  write("logs/a", "user,item,rating\n1,a,4\n");
  write("logs/b", "user,item\n1,a\n");
  EXPECT_THAT(refusal_of(folder / "logs", "label=rating"),
              HasSubstr("logs/b: --columns label=rating: no such"));
  EXPECT_THAT(refusal_of(folder / "logs", ReadOptions{.dataset = "ml-20m"}),
              HasSubstr("name only the files of one log"));
}

}  // namespace
}  // namespace hastu::data
