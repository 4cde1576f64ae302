// Logs that could be read in two ways: each stops, and each option that it names gives its reading.
#include <fmt/format.h>

#include "core/json.h"
#include "data/log_fixture.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Question = LogTest;

TEST_F(Question, AllAreAskedAtOnce) {
  const std::string text =
      "Invoice,StockCode,InvoiceDate,Customer ID\n1,a,12/1/2010 8:26,Jos\xE9\n2,b,12/2/2010 "
      "8:26,\n";
  EXPECT_THAT(refusal(text),
              AllOf(HasSubstr("5 things"), HasSubstr("--columns item=NAME"),
                    HasSubstr("--columns time=InvoiceDate"), HasSubstr("--missing skip"),
                    HasSubstr("--time-format month-first"), HasSubstr("--encoding")));
  EXPECT_EQ(events_with(text, {.columns = "item=StockCode,time=InvoiceDate",
                               .time_format = TimeFormat::kMonthFirst,
                               .missing = Missing::kSkip,
                               .encoding = "latin1"}),
            "José: a@1291191960");
  EXPECT_THAT(refusal("a,b,when\n1,2,978300760\n"),
              AllOf(HasSubstr("3 things"), HasSubstr("user=NAME"), HasSubstr("item=NAME")));
}

TEST_F(Question, RivalColumns) {
  EXPECT_THAT(refusal("user,item,began,ended\n1,a,978300760,978300761\n"),
              AllOf(HasSubstr("time=began"), HasSubstr("time=ended")));
  const std::string lines = "user,item,Product ID\n1,1,a\n2,1,b\n";
  EXPECT_THAT(refusal(lines),
              HasSubstr("could be the item; pass --columns item=item or --columns item=3"));
  EXPECT_EQ(events(lines, "item=3"), "1: a; 2: b");
  EXPECT_THAT(refusal("visitor_id,customer_id,item\n1,5,a\n2,5,b\n1,6,b\n"),
              HasSubstr("could be the user"));
  for (const char* names : {"created_at,event_date", "created_at,bought", "timestamp,event_time"}) {
    EXPECT_THAT(refusal(fmt::format(
                    "user,item,{}\n1,b,2020-01-01,2024-01-16\n1,a,2020-01-01,2024-01-15\n", names)),
                HasSubstr("could be the time"))
        << names;
  }
}

TEST_F(Question, NoneAboutColumnsThatAreNoRivals) {
  for (const char* text : {
           "user_id,session_id,item_id,timestamp\n1,s1,a,978300760\n1,s2,b,978300761\n",
           "user_id,member,track_id,artist_id,timestamp\n1,yes,a,x,978300760\n1,no,b,x,978300761\n",
           "user_id,item_id,product_id,timestamp\n1,a,p1,978300760\n1,b,p2,978300761\n",
           "user,item,timestamp,date\n1,a,978300760,2000-12-31\n1,b,978300761,2000-12-31\n",
           "user,item,timestamp,created_at\n1,a,978300760,1999-01-01\n1,b,978300761,1999-01-01\n",
       }) {
    EXPECT_EQ(events(text), "1: a@978300760 b@978300761") << text;
  }
}

TEST_F(Question, ValuesThatContradictTheUsualPlaces) {
  for (const char* swapped : {"B00AAAAAA1,A2SUAM1J3GNN3B,5\n", "item_7,user_1,5\n", "i7,u1,5\n"}) {
    EXPECT_THAT(refusal(swapped), HasSubstr("--columns user=2,item=1")) << swapped;
  }
  EXPECT_EQ(events("i7,u1,5\n", "user=1,item=2"), "i7: u1");

  const std::string indexed = "0,7,10,978300760\n1,7,11,978300761\n2,8,10,978300762\n";
  EXPECT_THAT(refusal(indexed), HasSubstr("column 1 is a row number"));
  EXPECT_EQ(events(indexed, "user=2,item=3"), "7: 10@978300760 11@978300761; 8: 10@978300762");
  EXPECT_THAT(refusal("1,978300760,7\n1,978300761,8\n"),
              HasSubstr("column 2 looks like Unix times"));

  std::string sessions;
  std::string ratings;
  std::string sparse_index;
  std::string plays;
  for (int row = 0; row < 40; ++row) {
    sessions += fmt::format("{} {} {} 978300760\n", 5 + row / 8, row / 4, row % 7);
    ratings += fmt::format("{} {} {} 978300760\n", 5 + row / 8, row % 5, row % 13);
    sparse_index += fmt::format("{} {} {} 978300760\n", 3 * row, row / 8, row % 7);
    plays += fmt::format("{} {} {}\n", 5 + row / 8, row % 13, 500 - row);
  }
  EXPECT_THAT(refusal(sessions), AllOf(HasSubstr("sessions"), HasSubstr("--columns item=3")));
  EXPECT_EQ(read(sessions, {.columns = "item=3"}).interactions.item_count(), 7);
  EXPECT_EQ(read(sessions, {.columns = "item=2"}).interactions.item_count(), 10);
  EXPECT_THAT(refusal(ratings), HasSubstr("so few values"));
  EXPECT_THAT(refusal(sparse_index), HasSubstr("no value comes twice in column 1"));
  EXPECT_THAT(refusal(plays), HasSubstr("times or counts"));
}

TEST_F(Question, ARowOfTheColumnsNumbers) {
  EXPECT_EQ(events("0,1,2\n5,7,978300760\n"), "5: 7@978300760");
  EXPECT_EQ(events(",0,1,2\n0,5,7,978300760\n"), "5: 7@978300760");
  EXPECT_EQ(events("0,1\n0,2\n"), "0: 1 2");
  const std::string text = "0,1,2\n5,7,4\n";
  EXPECT_THAT(refusal(text), HasSubstr("--header yes"));
  EXPECT_EQ(events_with(text, {.header = HeaderRow::kYes}), "5: 7");
  EXPECT_EQ(events_with(text, {.header = HeaderRow::kNo}), "0: 1; 5: 7");
}

TEST_F(Question, ListsThatMayNotBeEvents) {
  const std::string codes = "user\titem\n1\tN1 N2 N3\n";
  EXPECT_THAT(refusal(codes), HasSubstr("--lists cells"));
  EXPECT_EQ(read(codes, {.lists = Lists::kCells}).interactions.event_count(), 3);
  EXPECT_EQ(read(codes, {.lists = Lists::kNone}).interactions.event_count(), 1);

  const std::string samples = "user_id,item_id,item_id_list\n1,3,1 2\n1,4,1 2 3\n";
  EXPECT_THAT(refusal(samples), HasSubstr("lists of items in item_id_list"));
  EXPECT_EQ(events(samples, "item=item_id"), "1: 3 4");
  EXPECT_THAT(refusal(samples, "item=item_id_list"), HasSubstr("repeat the same history"));
}

TEST_F(Question, ARowOfTotals) {
  for (const char* totals : {"Total,2\n", "Grand total:,\n", "TOTAL (2 rows),2"}) {
    const std::string text = std::string("user,item\n1,a\n1,b\n") + totals;
    EXPECT_THAT(refusal(text), AllOf(HasSubstr("log:4: "), HasSubstr("totals")));
    EXPECT_EQ(events_with(text, {.missing = Missing::kSkip}), "1: a b");
  }
  EXPECT_EQ(events_with("user,item\ntotal,a\n", {.missing = Missing::kKeep}), "total: a");
  EXPECT_EQ(events("user,item\ntotal,a\n1,b\n"), "total: a; 1: b");
}

TEST_F(Question, AQuoteThatSwallowsRows) {
  const std::string text = "user\titem\ttitle\n1\ta\t\"Heat\n1\tb\tUp\n1\tc\t12\"\n";
  EXPECT_THAT(refusal(text), AllOf(HasSubstr("log:2: "), HasSubstr("--quotes none")));
  EXPECT_EQ(events_with(text, {.quotes = Quotes::kNone}), "1: a b c");
  EXPECT_EQ(events_with(text, {.quotes = Quotes::kCsv}), "1: a");
  EXPECT_THAT(refusal("user\titem\n1\t\"a\n1\tb\n"), HasSubstr("--quotes none"));
  EXPECT_EQ(events("user,item,review\n1,a,\"Good.\nWell, no, bad\"\n"), "1: a");
}

TEST_F(Question, StrayTimes) {
  for (const char* stray : {"0", "-1", "4102444800", "99999999999"}) {
    const std::string text = fmt::format(
        "user,item,time,y\n2,z,{0},1\n1,a,1600000000,0\n1,z,{0},1\n1,z,{0},1\n1,b,1700000000,1\n",
        stray);
    EXPECT_THAT(refusal(text), AllOf(HasSubstr("decades"), HasSubstr("3 of 5"))) << stray;
    const Log log = read(text, {.columns = "label=y,action=none", .missing = Missing::kSkip});
    EXPECT_EQ(spell(log.interactions), "1: a@1600000000 b@1700000000");
    EXPECT_EQ(spell_features(log.interactions), "y -> 0 1");
    EXPECT_EQ(log.interactions.item_count(), 2);
    EXPECT_EQ(log.skipped_rows, 3);
    EXPECT_EQ(read(text, {.missing = Missing::kKeep}).interactions.event_count(), 5);
  }
  EXPECT_THAT(refusal("user,item,time\n1,a,2024-01-01\n1,b,9999-12-31\n"),
              HasSubstr("the time 9999-12-31"));
  EXPECT_THAT(refusal("user,item,time\n1,a,20240101\n1,b,0\n1,c,20240102\n"), HasSubstr("decades"));
}

TEST_F(Question, SpoiltIdsAndTimes) {
  for (const std::string id : {"1.23457E+17", "1.2345678901234568e+17", "\xEF\xBB\xBFu"}) {
    const std::string text = "user,item\n1,a\n" + id + ",b\n";
    EXPECT_THAT(refusal(text), AllOf(HasSubstr("log:3: the user ID"), HasSubstr("--ids keep")));
    EXPECT_EQ(events_with(text, {.ids = Ids::kKeep}), "1: a; " + id + ": b");
  }
  for (const char* text : {"user,item\n7,a\n7.0,b\n", "user,item\n7.0,a\n7,b\n"}) {
    EXPECT_THAT(refusal(text), AllOf(HasSubstr("\"7.0\""), HasSubstr("--ids whole")));
    EXPECT_EQ(events_with(text, {.ids = Ids::kWhole}), "7: a b");
  }
  EXPECT_EQ(events("user,item\n7.0,1E5\n"), "7.0: 1E5");

  const std::string rounded = "user,item,time\n1,a,1.7E+12\n1,b,1.70001E+12\n";
  EXPECT_THAT(refusal(rounded), HasSubstr("rounded the times"));
  EXPECT_EQ(events_with(rounded, {.time_format = TimeFormat::kUnix}),
            "1: a@1700000000 b@1700010000");
}

TEST_F(Question, NoneStopsARunOfTheFirstRelease) {
  const ReadOptions stored =
      parse_read_options(JsonField::parse(R"({"columns": "", "ties": "file"})", "state"));
  EXPECT_EQ(events_with("user,item,product_id,time\nNULL,[7],a,0\n7.0,caf\xE9,b,978300760\n7,1,c,"
                        "978300760\nTotal,1,d,978300760\n",
                        stored),
            "NULL: [7]@0; 7.0: caf\xE9@978300760; 7: 1@978300760; Total: 1@978300760");
  EXPECT_EQ(events_with("user,item,date,time\n1,a,20240115,183000\n", stored), "1: a@183000");
  EXPECT_EQ(events_with("0,1,2\n5,7,978300760\n", stored), "0: 1@2; 5: 7@978300760");
  write("days/date=2024-01-15/part.csv", "user,item\n1,a\n");
  EXPECT_EQ(spell(read_log(folder / "days", stored).interactions), "1: a");
}

TEST(StoredOptions, ComeBackAsTheyWere) {
  const ReadOptions options{
      "user=2",     Ties::kShuffle, 0,    TimeFormat::kUnix, Missing::kKeep, {2, 3},
      "ml-1m",      true,           "%F", "latin1",          HeaderRow::kNo, Quotes::kNone,
      Lists::kRows, Ids::kWhole};
  const std::string text = json_of(options).dump();
  const ReadOptions back = parse_read_options(JsonField::parse(text, "state"));
  EXPECT_EQ(json_of(back).dump(), text);
  EXPECT_EQ(back.ids, Ids::kWhole);
  EXPECT_FALSE(back.first_reading);
}

}  // namespace
}  // namespace hastu::data
