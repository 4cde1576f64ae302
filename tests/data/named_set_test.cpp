// The data sets that NVIDIA's configs name, on small synthetic files in their publishers' formats.
#include "data/log_fixture.h"
#include "data/packing.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

const std::string kRatingsDat = "10::7::5::978300761\n9::8::1::978300760\n10::8::4::978300760\n";
const std::string kUsers = "10::F::18::3::00501\n9::M::25::0::10001\n";
const std::string kFeatures =
    "rating: 0 3 4; user_id: 9 10; sex: M F; age_group: 25 18; occupation: 0 3; "
    "zip_code: 10001 00501; rating -> 0 3 4";

const std::string kKuaiRandHeader =
    "user_id,video_id,date,time_ms,is_click,is_like,is_follow,is_comment,is_forward,is_hate,"
    "long_view,is_profile_enter\n";

class NamedSets : public LogTest {
 protected:
  Log load(const std::string& path, const std::string& name,
           const std::string& columns = "") const {
    return read_log(folder / path, {.columns = columns, .dataset = name, .needs_labels = true});
  }
  std::string features(const std::string& path, const std::string& name,
                       const std::string& columns = "") const {
    return spell_features(load(path, name, columns).interactions);
  }
  std::string set_refusal(const std::string& path, const std::string& name) const {
    return refusal_of(folder / path, ReadOptions{.dataset = name, .needs_labels = true});
  }
};

TEST_F(NamedSets, MovieLensIsFoundHoweverItIsKept) {
  write("a/ml-1m/ratings.dat", kRatingsDat);
  write("a/ml-1m/users.dat", kUsers);
  write("b/ratings.dat.gz", pack(kGzip, {{"", kRatingsDat}}));
  write("b/users.dat.gz", pack(kGzip, {{"", kUsers}}));
  const std::string zip =
      pack(kZip, {{"ml-1m/ratings.dat", kRatingsDat}, {"ml-1m/users.dat", kUsers}});
  write("c/ml-1m.zip", zip);
  write("d/movielens1m.zip", zip);
  for (const char* path :
       {"a", "a/ml-1m", "a/ml-1m/ratings.dat", "b", "b/ratings.dat.gz", "c", "c/ml-1m.zip", "d"}) {
    EXPECT_EQ(spell(load(path, "ml-1m").interactions),
              "9: 8@978300760; 10: 8@978300760 7@978300761")
        << path;
    EXPECT_EQ(features(path, "ml-1m"), kFeatures) << path;
  }
  EXPECT_EQ(features("a", "ml-1m", "label=rating>=4,context=sex"),
            "rating: 0 3 4; sex: M F; rating>=4 -> 0 1 1");
  EXPECT_EQ(features("a", "ml-1m", "action=none,context=none"), "rating -> 0 3 4");
}

TEST_F(NamedSets, AnotherSetNeverStandsIn) {
  write("store/ml-latest-small/ratings.csv", "userId,movieId,rating\n1,2,3\n");
  for (const char* path : {"store", "nowhere"}) {
    EXPECT_THAT(set_refusal(path, "ml-20m"), HasSubstr("hastu data fetch ml-20m --out"));
  }
  EXPECT_THAT(set_refusal("store", "ml-2m"),
              HasSubstr("the names are ml-1m, ml-20m, kuairand-pure"));
}

TEST_F(NamedSets, AUsersOwnLogGivesWhatItHas) {
  write("whole", kRatingsDat);
  write("half", "User;Movie;Rating;Sex\n1;a;0,5;F\n1;b;5;F\n");
  write("clicks", "user,item\n1,a\n");
  EXPECT_EQ(features("whole", "ml-20m"), "rating: 1 7 9; user_id: 9 10; rating -> 1 7 9");
  EXPECT_EQ(features("half", "ml-20m"), "rating: 0 9; user_id: 1; rating -> 0 9");
  EXPECT_THAT(load("half", "ml-1m", "action=rating,label=rating>1").description,
              HasSubstr("absent here, and so left out: age_group, occupation, zip_code"));
  EXPECT_THAT(set_refusal("half", "ml-1m"),
              HasSubstr("half:2: column rating has \"0,5\", which is not 1 to 5"));
  EXPECT_THAT(set_refusal("clicks", "ml-20m"), HasSubstr("ranking needs labels"));

  const Log retrieval = read_log(folder / "clicks", {.dataset = "ml-20m"});
  EXPECT_EQ(spell_features(retrieval.interactions), "user_id: 1; ->");
  EXPECT_THAT(retrieval.description, HasSubstr("absent here: rating"));

  write("some", "user_id,video_id,long_view,is_click,label\n1,a,1,1,0\n1,b,0,1,1\n");
  const Log some = load("some", "kuairand-1k");
  EXPECT_THAT(some.interactions.labels, ElementsAre(65, 1));
  EXPECT_EQ(some.interactions.tasks.size(), 8);
  EXPECT_THAT(some.description, HasSubstr("always 0: is_like, is_follow, is_comment, is_forward"));
}

TEST_F(NamedSets, TheFileOfUsersIsChecked) {
  write("ratings.dat", kRatingsDat);
  write("users.dat", "10::F::18::3::00501\n");
  EXPECT_THAT(load("", "ml-1m").statistics.missing_contexts, ElementsAre(0, 1, 1, 1, 1));
  write("users.dat", kUsers + "10::F::18::3::00501\n");
  EXPECT_THAT(set_refusal("", "ml-1m"),
              HasSubstr("users.dat:3: the user \"10\" has a row already"));
  write("users.dat", kUsers + "11::F\n");
  EXPECT_THAT(set_refusal("", "ml-1m"), HasSubstr("users.dat:3: the row has 2 fields"));
}

TEST_F(NamedSets, KuaiRandKeepsTheUsersOfEveryStandardLog) {
  const Members members{
      {"KuaiRand-Pure/data/log_standard_4_08_to_4_21_pure.csv",
       kKuaiRandHeader + "1,50,20220408,1649400000000,1,1,1,1,1,1,1,1\n0,51,20220408,1649400000900,"
                         "1,0,0,0,0,0,1,0\n"
                         "0,52,20220408,1649400000100,0,1,0,0,0,0,0,1\n"},
      {"KuaiRand-Pure/data/log_standard_4_22_to_5_08_pure.csv",
       kKuaiRandHeader + "2,53,20220422,1650600000000,0,0,0,0,0,0,0,0\n0,51,20220422,1650600000000,"
                         "0,0,0,0,0,1,0,0\n"},
      {"KuaiRand-Pure/data/log_random_4_22_to_5_08_pure.csv", "not read"},
      {"KuaiRand-Pure/data/user_features_pure.csv",
       "user_id,user_active_degree,follow_user_num_range,fans_user_num_range,friend_user_num_range,"
       "register_days_range,onehot_feat0\n0,full_active,\"(0,10]\",0,\"[1,5)\",730+,\n"}};
  write("packed/KuaiRand-Pure.tar.gz", pack(kTarGzip, members));
  for (const auto& [name, text] : members) write("loose/" + name, text);

  const Log log = load("loose", "kuairand-pure");
  EXPECT_EQ(spell(log.interactions), "0: 52@1649400000 51@1649400000 51@1650600000");
  EXPECT_EQ(log.interactions.item_count(), 2);
  EXPECT_THAT(
      spell_features(log.interactions),
      AllOf(HasSubstr("action_weights: 130 65 32; user_id: 0; user_active_degree: full_active; "
                      "follow_user_num_range: (0,10];"),
            HasSubstr("long_view is_profile_enter -> 130 65 32")));
  EXPECT_THAT(log.description, HasSubstr("not being in every file: 2, with 2 events"));
  EXPECT_EQ(load("packed", "kuairand-pure").interactions, log.interactions);
  EXPECT_EQ(load("loose/KuaiRand-Pure", "kuairand-1k").interactions, log.interactions);

  std::filesystem::remove(folder / ("loose/" + members[1].first));
  EXPECT_THAT(set_refusal("loose", "kuairand-pure"),
              HasSubstr("lacks log_standard_4_22_to_5_08_pure.csv"));
}

TEST_F(NamedSets, NvidiasProcessedFileIsTheSameLog) {
  const std::string header =
      "user_id,movie_id,rating,unix_timestamp,sex,age_group,occupation,zip_code\n";
  write("ml-1m/processed_seqs.csv",
        header +
            "9,[8],[0],[978300760],M,25,0,10001\n"
            "10,\"[8, 7]\",\"[3, 4]\",\"[978300760, 978300761]\",F,18,3,00501\n");
  EXPECT_EQ(features("", "ml-1m"), kFeatures);
  EXPECT_THAT(load("", "ml-1m", "label=rating>=4").interactions.labels, ElementsAre(0, 1, 1));

  write("short", header + "9,\"[8, 7]\",\"[0, 1]\",[978300760],1,1,1,1\n");
  EXPECT_THAT(set_refusal("short", "ml-1m"),
              HasSubstr("short:2: column unix_timestamp has a list of 1"));
  write("high", header + "9,\"[8, 7]\",\"[0, 5]\",\"[1, 2]\",1,1,1,1\n");
  EXPECT_THAT(set_refusal("high", "ml-1m"), HasSubstr("high:2, event 2: column rating has \"5\""));
}

TEST_F(NamedSets, AProcessedRowMayBeLongerThanOthers) {
  constexpr int kEvents = 70'000;
  std::string videos;
  std::string actions;
  for (int event = 1; event < kEvents; ++event) {
    videos.append(60, '7').append(", ");
    actions += "1, ";
  }
  write("long",
        "user_id,video_id,action_weights\n0,\"[" + videos + "8]\",\"[" + actions + "130]\"\n");
  const Log log = load("long", "kuairand-27k", "label=is_like");
  EXPECT_EQ(log.interactions.event_count(), kEvents);
  EXPECT_THAT(log.statistics.positives, ElementsAre(1));
  EXPECT_EQ(log.interactions.actions->ids[1], "130");
}

TEST(PublicLogs, GiveMovieLensItsContexts) {
  const auto path = test::test_data("data");
  if (!path) GTEST_SKIP() << "HASTU_TEST_DATA is not set";
  const Log log = read_log(*path, {.columns = "label=rating>=4", .dataset = "ml-1m"});
  std::vector<int32_t> sizes(log.interactions.contexts.size());
  std::ranges::transform(log.interactions.contexts, sizes.begin(),
                         [](const Feature& context) { return context.ids.size(); });
  EXPECT_THAT(sizes, ElementsAre(6040, 2, 7, 21, 3439));
  EXPECT_THAT(log.statistics.positives, ElementsAre(575'281));
}

}  // namespace
}  // namespace hastu::data
