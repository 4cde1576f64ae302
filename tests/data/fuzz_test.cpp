// Whatever is done to a log, it is refused by name or read into consistent histories.
#include "support/fuzz.h"

#include <algorithm>

#include "data/log/time_column.h"
#include "data/log_fixture.h"

namespace hastu::data {
namespace {

const std::vector<std::string> kWords{
    ",",    ";",    "\t",   "::",           "|",        " ",    "\"",
    "\"\"", "\n",   "\r",   "\r\n",         "-",        "/",    ".",
    ":",    "T",    "Z",    "E+",           "PM",       "Feb",  "NULL",
    "user", "item", "time", "\xEF\xBB\xBF", "\xFF\xFE", "\xD8", std::string(1, '\0')};

void check(const Log& log, MinimumCounts minimum) {
  const Interactions& events = log.interactions;
  ASSERT_GT(events.event_count(), 0);
  ASSERT_EQ(std::ssize(events.offsets), events.user_count() + 1);
  ASSERT_EQ(std::ssize(events.items), events.event_count());
  ASSERT_TRUE(!events.has_times() || events.times.size() == events.items.size());

  EXPECT_EQ(events.labels.size(), events.tasks.empty() ? 0 : events.items.size());
  if (events.actions) {
    ASSERT_EQ(events.actions->values.size(), events.items.size());
    EXPECT_EQ(std::ranges::max(events.actions->values), events.actions->ids.size() - 1);
  }
  for (const Feature& context : events.contexts) {
    ASSERT_EQ(std::ssize(context.values), events.user_count());
    EXPECT_EQ(std::ranges::max(context.values), context.ids.size() - 1);
  }

  std::vector<int64_t> counts(events.item_count());
  for (int32_t user = 0; user < events.user_count(); ++user) {
    EXPECT_GE(events.length(user), minimum.user_events);
    EXPECT_FALSE(events.user_ids[user].empty());
    EXPECT_TRUE(std::ranges::is_sorted(events.times_of(user)));
    for (const int32_t item : events.items_of(user)) ++counts.at(item);
  }
  EXPECT_GE(std::ranges::min(counts), minimum.item_events);
}

class LogFuzz : public LogTest {
 protected:
  void fuzz(const std::vector<std::string>& samples, int rounds, const ReadOptions& options = {}) {
    test::fuzz({samples, kWords}, rounds, "/log",
               [&](const std::string& text) { check(read(text, options), options.minimum); });
  }
};

TEST_F(LogFuzz, Tables) {
  fuzz({"user,item,time\n1,\"a\"\"b\",978300761\n2,b,978300760.5\n1,\"c\nd\",9.7830076e8\n",
        "1::8::5::978300761000\n1::7::3::978300760000\n2::7::4::978300762000\n",
        "Sales\r\nUser ID;Item;x;Date\r\n007;a;4,5;31.01.2024 18:30\r\n007;b;3;1.2.2024\r\n",
        "u1\ti1\t2024-01-31T18:30:00+01:00\nu1\ti2\t31 Jan 2024 6:30 PM\n",
        "1 2 20240131\n1 3 20240130\n", "1|2|4,5\n1|3|2\n", "a,b\nc,d\n",
        utf16(u"\uFEFFuser\titem\tts\n\u00E9\t\U0001F600\t1700000000\n\u00E9\tb\t1600000000\n")},
       2500);
}

TEST_F(LogFuzz, TablesWithEveryOption) {
  fuzz({"who,what,when\n1,a,1/2/24\n1,b,1/3/24\n2,a,\n2,b,2/1/24\n2,a,3/1/24\n,a,1/1/24\n3,NULL,1/"
        "1/24\n"
        "4,c,1/1/24\n"},
       1000,
       {.columns = "user=who,item=2,time=when",
        .ties = Ties::kShuffle,
        .time_format = TimeFormat::kMonthFirst,
        .missing = Missing::kSkip,
        .minimum = {2, 2}});
}

TEST_F(LogFuzz, TablesWithFeatures) {
  fuzz({"user;item;time;stars;liked;town\n1;a;3;4,5;true;Rome\n1;b;2;1;0;\n2;a;1;;1;Oslo\n"}, 600,
       {.columns = "action=stars,label=stars>=4+liked,context=town+user",
        .missing = Missing::kSkip});
}

TEST_F(LogFuzz, NvidiasProcessedFile) {
  fuzz({"user_id,video_id,time_ms,action_weights,fans_user_num_range\n"
        "7,\"[5, 6]\",\"[1649581149287, 1649581149288]\",\"[65, "
        "0]\",2\n3,[6],[1649581149287],[255],1\n"},
       600, {.dataset = "kuairand-1k"});
}

TEST_F(LogFuzz, Lists) {
  test::Corpus corpus{{"user,item,time\n1,\"['a', 'b\\'c']\",\"[978300760, 978300761]\"\n2,[7 "
                       "8],[978300760 978300762]\n",
                       "user_id\titem_ids\ttimes\n1\t7|8\t978300760|978300761\n2\t8\t978300760\n",
                       "1 7 8\n2 7 8 9\n3 9 8 7 6\n",
                       "user,item,date,time\n1,a,20240131,183000\n1,b,20240130,090000\n"},
                      kWords};
  corpus.words.insert(corpus.words.end(), {"[", "]", "{", "}", "'", "\\", "...", "Total"});
  test::fuzz(corpus, 1500, "/log", [&](const std::string& text) { check(read(text), {}); });
}

TEST_F(LogFuzz, Json) {
  const test::Corpus corpus{
      {R"({"user": 1, "item": "a\u00e9", "time": 978300760.5, "x": {"y": [1, null]}})"
       "\n"
       R"({"item": 7, "user": 1, "time": 978300761})",
       R"([{"user": 1, "events": [{"item": 7, "ts": 978300760}, {"item": 8, "ts": 978300761}]}, {"user": 2, "events": []}])"},
      {"{", "}", "[", "]", ",", ":", "\"", "\\", "null", "NaN", "1e99", "\n",
       "\"item\":", std::string(1, '\0')}};
  test::fuzz(corpus, 1500, "/log", [&](const std::string& text) { check(read(text), {}); });
}

TEST_F(LogFuzz, ColumnRequests) {
  const auto path = folder.write("log", "user,item,stars,kind\n1,a,4.5,buy\n1,b,1,view\n");
  test::fuzz(
      {{"user=1,action=kind,label=stars>=3,5+kind==buy,context=4+user", "label=3!=1,time=none"},
       {"+", ",", "=", ">", "<", "!=", "none", "label=", "0", " "}},
      1000, "",
      [&](const std::string& columns) { check(read_log(path, {.columns = columns}), {}); });
}

TEST(TimeFuzz, AColumnKeepsItsOrder) {
  const test::Corpus corpus{
      {"2023-11-14T22:59:59.5-0800\n2023/1/1", "11/14/2023 22:13 +01\n1/2/1969 0:00:60 -23:59",
       "Tue, 14 Nov 2023 10:13:20 PM GMT\nMay 1st, 2020", "1,700,000,000.5\n1,7E+09",
       "1700002799999999999\n-1700002799999999999", "20231114225959\n202311150000",
       "60.5\n45244,92"},
      kWords};
  for (const TimeFormat format :
       {TimeFormat::kAuto, TimeFormat::kMonthFirst, TimeFormat::kSpreadsheet}) {
    test::Corpus readable = corpus;
    if (format == TimeFormat::kSpreadsheet) readable.samples = {"45244.92\n45244,5", "0\n2958465"};
    test::fuzz(readable, 10'000, "\"", [&](const std::string& text) {
      TimeColumn column({.time_format = format});
      std::vector<int64_t> ticks;
      for (size_t start = 0; start < text.size();) {
        const std::string value = text.substr(start, text.find('\n', start) - start);
        start += value.size() + 1;
        const std::optional<int64_t> added = column.add(value);
        if (!added) throw InputError(column.why_refused(value));
        ticks.push_back(*added);
      }
      column.settle(ticks);
      std::ranges::sort(ticks);
      for (int64_t& each : ticks) each = column.seconds(each);
      EXPECT_TRUE(std::ranges::is_sorted(ticks));
    });
  }
}

}  // namespace
}  // namespace hastu::data
