// Logs that are not a row of text an event: JSON, lists, partitions, and times in two columns.
#include <fmt/format.h>

#include "data/datasets/synthetic.h"
#include "data/log_fixture.h"
#include "data/packing.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Forms = LogTest;

const std::string kTwoUsers = "1: 7@978300760 8@978300761; 2: 8@978300762";

TEST_F(Forms, EveryShapeOfJsonGivesTheSameEvents) {
  for (
      const std::string text : {
          R"({"user":1,"item":8,"time":978300761}
              {"time":978300760,"item":"7","user":1.0,"note":"a \"b\"\n"}

              {"user":2,"item":8,"time":978300762,"score":NaN})",
          ("\xEF\xBB\xBF[\r\n {\"user\": 1,\r\n  \"item\": 7, \"time\": "
           "\"2000-12-31T22:12:40Z\"},\r\n"
           R"({"user":1,"item":8,"time":"2000-12-31T22:12:41Z"},{"user":2,"item":8,"time":"2000-12-31T22:12:42Z"}])"),
          R"({"user":{"id":1},"product":{"id":7,"tags":["x"]},"meta":{"ts":978300760}}
              {"user":{"id":1},"product":{"id":8},"meta":{"ts":978300761}}
              {"user":{"id":2},"product":{"id":8},"meta":{"ts":978300762}})",
          R"({"session":1,"time":5,"events":[{"item_id":8,"ts":978300761000},{"ts":978300760000,"item_id":7}]}
              {"session":3,"time":5,"events":[]}
              {"session":2,"time":5,"events":[{"item_id":8,"ts":978300762000}]})",
          R"({"user_id":1,"item_ids":[7,8],"timestamps":[978300760,978300761]}
              {"user_id":2,"item_ids":[8],"timestamps":[978300762]})",
          R"({"user":1,"orders":[{"time":978300760,"skus":[7]},{"time":978300761,"skus":[8]}]}
              {"user":2,"orders":[{"time":978300762,"skus":[8]}]})",
          R"({"data":[{"user":1,"item":7,"time":978300760},{"user":1,"item":8,"time":978300761},
                       {"user":2,"item":8,"time":978300762}]})",
          R"({"user":{"0":1,"1":1,"5":2},"item":{"0":7,"1":8,"5":8},
               "time":{"0":978300760000,"1":978300761000,"5":978300762000}})",
          R"({"user":[1,1,2],"item":[7,8,8],"time":[978300760,978300761,978300762]})",
      }) {
    EXPECT_EQ(events(text), kTwoUsers) << text;
    EXPECT_EQ(events(pack(kGzip, {{"a", text}})), kTwoUsers) << text;
  }
}

TEST_F(Forms, JsonKeepsItsValues) {
  EXPECT_EQ(events(R"({"user":123456789012345678901234,"item":"\u00e9 007"})"),
            "123456789012345678901234: é 007");
  const Log log = read(
      R"({"s":1,"town":"Rome","e":[{"aid":7,"type":"view","paid":false},{"aid":8,"type":"buy","paid":true}]})",
      {.columns = "user=s,item=aid,action=e.type,label=paid,context=town"});
  EXPECT_EQ(spell_features(log.interactions), "e.type: view buy; town: Rome; paid -> 0 1");
  EXPECT_EQ(events("{4F2A-1},7\n"), "{4F2A-1}: 7");
}

TEST_F(Forms, JsonRecordsMayStraddleBlocks) {
  const Interactions expected = synthetic_log({.users = 900});
  std::string text;
  for (int32_t user = 0; user < expected.user_count(); ++user) {
    for (int64_t event = expected.offsets[user]; event < expected.offsets[user + 1]; ++event) {
      text += fmt::format(R"({}{{"user": {}, "item": "{}", "time": {}, "text": "{:>{}}"}})",
                          text.empty() ? '[' : ',', expected.user_ids[user],
                          expected.item_ids[expected.items[event]], expected.times[event], "\\\"",
                          event == 5000 ? 3 << 20 : 40);
    }
  }
  EXPECT_TRUE(read(text + ']').interactions == expected);
  EXPECT_THAT(refusal(text), HasSubstr("truncated"));
}

TEST_F(Forms, MalformedJsonIsNamedByItsLine) {
  const std::string first = "{\"user\":1,\n\"item\":2}\n";
  for (const auto& [rest, problem] : std::vector<std::pair<std::string, std::string>>{
           {R"({"user":1,"item":)", "truncated"},
           {R"({"user":1,item:2})", "not JSON"},
           {"7", "expected an object"},
           {R"({"user":1,"item":null})", "item ID is missing"},
           {R"({"user":1})", "item ID is missing"},
           {R"({"user":[1,2],"item":[1,2,3]})", "a list of 2, but column item one of 3"},
           {R"({"user":1,"item":1e17})", "was rounded"},
           {"{\"x\":" + std::string(100'000, '['), "nests more than 64 deep"}}) {
    EXPECT_THAT(refusal(first + rest), AllOf(HasSubstr("log:3: "), HasSubstr(problem)));
  }
  EXPECT_THAT(refusal("[1,2,3]\n[1,4,5]\n"), HasSubstr("log:1: expected an object"));
  EXPECT_THAT(refusal("{'user': 1, 'item': 2}\n"), HasSubstr("Python's dictionaries"));
  EXPECT_THAT(refusal("[]"), HasSubstr("no events"));
}

TEST_F(Forms, EverySpellingOfAListGivesTheSameEvents) {
  for (const char* text : {
           "user,item,time\n1,\"[7, 8]\",\"[978300760, 978300761]\"\n3,[],[]\n2,[8],[978300762]\n",
           "user;item;time\n1;['8' '7'];[978300761 978300760]\n2;[\"\\u0038\"];[978300762]\n",
           "user\titem\ttime\n1\t{7,8}\t{978300760,978300761}\n2\t{8}\t{978300762}\n",
           "user_id,items,timestamps\n1,7|8,978300760|978300761\n2,8,978300762\n",
           ("user_id:token\titem_id_list:token_seq\ttimestamp_list:float_seq\n1\t7 8\t978300760 "
            "978300761\n2\t8\t978300762\n"),
       }) {
    EXPECT_EQ(events(text), kTwoUsers) << text;
  }
  EXPECT_EQ(events("user,item,time\n1,\"[7, 8]\",5\n1,[9],4\n"), "1: 9@4 7@5 8@5");
  EXPECT_EQ(events("1\t7 8 9\n2\t8\n"), "1: 7 8 9; 2: 8");
  EXPECT_EQ(events("user,item\n1,Toy Story 2\n1,[REC] 2\n"), "1: Toy Story 2 [REC] 2");
  EXPECT_EQ(events_with("user,item\n1,[7]\n", {.lists = Lists::kNone}), "1: [7]");
  EXPECT_THAT(refusal("user,item\n1,[1 2 ... 8 9]\n"), HasSubstr("log:2: the list was cut short"));
  EXPECT_THAT(refusal("user,item,time\n1,[7 8],[5 soon]\n"), HasSubstr("log:2"));
}

TEST_F(Forms, AListMayBeLongerThanTheSample) {
  std::string text = "user,item\n1,\"[0";
  for (int item = 1; item < 30'000; ++item) text += ", " + std::to_string(item);
  EXPECT_EQ(read(text + "]\"\n").interactions.item_count(), 30'000);
}

TEST_F(Forms, ARowMayBeAUserAndTheirItems) {
  EXPECT_EQ(events("0 1 2\n1 2 3 4 \n2 5\n3\n"), "0: 1 2; 1: 2 3 4; 2: 5");
  const std::string words = "ann,tea,jam\nbob,jam\n";
  EXPECT_THAT(refusal(words), HasSubstr("--lists rows"));
  EXPECT_EQ(events_with(words, {.lists = Lists::kRows}), "ann: tea jam; bob: jam");
  EXPECT_THAT(refusal("7 1 2 3 4\n9 2 3 4 5\n5 3 4 5 6\n"), HasSubstr("--lists rows"));
}

TEST_F(Forms, PartitionsAreColumns) {
  write("days/dt=2024-01-16/kind=a%3Ab/part.csv", "user,item\n1,b\n");
  write("days/dt=2024-01-15/kind=__HIVE_DEFAULT_PARTITION__/part.json", R"({"user":1,"item":"a"})");
  const Log log = read_log(folder / "days", {.columns = "action=kind"});
  EXPECT_EQ(spell(log.interactions), "1: a@1705276800 b@1705363200");
  EXPECT_EQ(spell_features(log.interactions), "kind:  a:b; ->");

  write("users/date=2024-01-15/user_id=ann/part.csv", "item,created_at\na,978300760\n");
  EXPECT_EQ(spell(read_log(folder / "users").interactions), "ann: a@978300760");
}

TEST_F(Forms, ADateAndATimeOfDayAreJoined) {
  const std::string expected = "1: b@1705309200 a@1705343400";
  for (const char* text : {
           "user,item,date,time\n1,a,2024-01-15,18:30:00\n1,b,2024-01-15,09:00:00\n",
           "user,item,time,date\n1,a,6:30 PM,15/01/2024\n1,b,9:00 AM,15/01/2024\n",
           "user,item,date,time\n1,a,20240115,183000\n1,b,20240115,090000\n",
           "user,item,event_date,time_of_day\n1,a,2024-01-15,18:30\n1,b,2024-01-15,09:00\n",
           "1 a 2024-01-15 18:30:00\n1 b 2024-01-15 09:00:00\n",
       }) {
    EXPECT_EQ(events(text), expected) << text;
  }
  const std::string minutes = "user,item,date,time\n1,a,20240115,1830\n1,b,20240115,900\n";
  EXPECT_THAT(refusal(minutes), HasSubstr("--columns time=date+time"));
  EXPECT_EQ(events(minutes, "time=date+time"), expected);
  EXPECT_THAT(refusal(minutes + "1,c,20240115,2500\n", "time=3+4"),
              HasSubstr("log:4: \"2500\" is no time of day"));
}

}  // namespace
}  // namespace hastu::data
