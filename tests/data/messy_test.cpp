// What people and spreadsheets do to a file.
#include <algorithm>

#include "data/log/column_names.h"
#include "data/log_fixture.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

using Messy = LogTest;

std::string with_swapped_bytes(std::string text) {
  for (size_t index = 0; index + 1 < text.size(); index += 2)
    std::swap(text[index], text[index + 1]);
  return text;
}

// One user with the items a, b, ... at these times.
std::string log_at(const std::vector<std::string>& times) {
  std::string text = "user;item;time\n";
  char item = 'a';
  for (const std::string& time : times)
    text.append("u;").append(1, item++).append(";").append(time).append("\n");
  return text;
}

TEST_F(Messy, WideTextIsReadAsUtf8) {
  const std::u16string table = u"user\titem\r\n007\t\u00E9\u4E2D\U0001F600\r\n";
  const std::u32string widest = U"\uFEFFuser,item\n007,\u00E9\u4E2D\U0001F600";
  for (const std::string& text :
       {utf16(u"\uFEFF" + table), with_swapped_bytes(utf16(u"\uFEFF" + table)),
        std::string(reinterpret_cast<const char*>(widest.data()), 4 * widest.size())}) {
    EXPECT_EQ(events(text), "007: é中😀");
  }

  const std::string whole = utf16(u"\uFEFFuser,item\n1,2\n1,3");
  EXPECT_THAT(refusal(whole.substr(0, whole.size() - 1)),
              HasSubstr("log:3: the text is not valid UTF-16"));
  EXPECT_THAT(refusal(whole + std::string("\0\xD8x\0", 4)),
              HasSubstr("log:3: the text is not valid UTF-16"));
}

TEST_F(Messy, AnyOtherEncodingIsNamed) {
  const std::string latin = "user,item\nann,tea\nJos\xE9,\x80\n";
  EXPECT_THAT(refusal(latin),
              AllOf(HasSubstr("log:3: the bytes of \"Jos\\xE9\""), HasSubstr("--encoding")));
  EXPECT_EQ(events_with(latin, {.encoding = "windows-1252"}), "ann: tea; José: €");
  EXPECT_EQ(events_with("\xEF\xBB\xBFuser,item\né,1\n", {.encoding = "windows-1252"}), "é: 1");
  EXPECT_EQ(events_with("user,item\n1,\x93\xFA\n", {.encoding = "shift_jis"}), "1: 日");
  EXPECT_THAT(refusal_with(latin, {.encoding = "ascii"}),
              HasSubstr("log:3: the text is not valid ascii"));
  EXPECT_THAT(refusal_with(latin, {.encoding = "klingon"}), HasSubstr("no encoding \"klingon\""));

  const std::string wide = utf16(u"user,item\n1,\u00E9\n");
  EXPECT_THAT(refusal(wide), HasSubstr("--encoding utf-16le"));
  EXPECT_EQ(events_with(wide, {.encoding = "utf-16le"}), "1: é");

  const std::string titled = "user,item,title\n1,2,caf\xE9\n";
  EXPECT_EQ(events(titled), "1: 2");
  EXPECT_THAT(refusal(titled, "action=title"), HasSubstr("--encoding"));
}

TEST_F(Messy, WideCharactersMayStraddleBlocks) {
  std::u16string wide = u"\uFEFFuser,item\n";
  std::string narrow = "user,item\n";
  for (int row = 0; row < 60'000; ++row) {
    wide += u"1,\U0001F600\U0001F601\n";
    narrow += "1,😀😁\n";
  }
  EXPECT_TRUE(read(utf16(wide)).interactions == read(narrow).interactions);
}

TEST_F(Messy, DecimalCommasAreNoSeparators) {
  for (const char* text :
       {"1|8|4,5|978300761\n1|7|3|978300760\n", "1 8 4,5 978300761\n1 7 3,5 978300760\n",
        "1 8 4 978300761\n1 7 3,5 978300760\n1 9 3,5 978300762\n"}) {
    EXPECT_THAT(events(text), HasSubstr("1: 7@978300760 8@978300761")) << text;
  }
  EXPECT_EQ(events("auth0|1,5\nauth0|1,6\n"), "auth0|1: 5 6");
  EXPECT_THAT(refusal("user,item,rating\n1,2,4,5\n"), HasSubstr("needs quotes"));
}

TEST_F(Messy, ATitleIsSkippedOrNamed) {
  const std::string table = "who,what,when\n1,8,2000-12-31 22:12:41\n1,7,2000-12-31 22:12:40\n";
  const Log log = read("Report 2024\n" + table, {.columns = "user=who,item=what,time=when"});
  EXPECT_EQ(spell(log.interactions), "1: 7@978300760 8@978300761");
  EXPECT_THAT(log.description, HasSubstr("rows skipped above the header: 1"));
  EXPECT_THAT(refusal("Report 2024\n" + table.substr(14)),
              AllOf(HasSubstr("log:1: "), HasSubstr("a title")));
}

TEST_F(Messy, ATitleWithNoHeaderBelowItIsNamed) {
  const std::string rows = "1,7,4,978300760\n1,8,5,978300761\n2,7,3,978300762\n";
  for (const char separator : {',', '\t', ';', ' '}) {
    for (const std::string title : {"Ratings", "Our ratings", "Ratings,,,", "Ratings,May 2024\n",
                                    "Exported,2024-05-01", "Report\nMade by:,Ann"}) {
      std::string text = title + '\n';
      text += rows;
      std::ranges::replace(text, ',', separator);
      EXPECT_THAT(refusal(text), HasSubstr("looks like a title; remove it")) << text;
    }
  }
  EXPECT_THAT(refusal("who,what,stars,when\n" + rows), HasSubstr("no user column"));
  EXPECT_THAT(refusal("user,item\n" + rows), HasSubstr("but the header has 2"));
  EXPECT_EQ(events("who,what,,\n" + rows, "user=who,item=what,time=none"), "1: 7 8; 2: 7");
  EXPECT_EQ(events("ann,7,\nu1,8,x\nu2,8,y\n"), "ann: 7; u1: 8; u2: 8");
}

TEST_F(Messy, ATitleAsWideAsTheHeaderIsSkippedOrNamed) {
  EXPECT_EQ(events("Exported,by,Ann\nuser,item,time\n1,7,978300760\n"), "1: 7@978300760");
  for (const std::string text : {"Exported,2024-01-01\n\nuser,item\n1,7\n",
                                 "Exported,by,Ann\n\nuser,item,rating\n1,7,5\n"}) {
    EXPECT_THAT(refusal(text), HasSubstr("log:3: this row is a header; remove the rows above it"));
  }
  EXPECT_EQ(events("1,7,guest,page\n1,8,member,video\n", "user=1,item=2,time=none"), "1: 7 8");
}

TEST_F(Messy, PlaceholdersAreKnownInAnyCase) {
  for (const std::string id : {"NONE", "none", "NAN", "Nan", "UNDEFINED", " "}) {
    const std::string text = "user,item\nann,7\n\"" + id + "\",8\n";
    EXPECT_THAT(refusal(text), HasSubstr("--missing keep takes \"" + id + "\" for an ID"));
    EXPECT_EQ(events_with(text, {.missing = Missing::kKeep}), "ann: 7; " + id + ": 8");
    EXPECT_EQ(spell(read(text, {.missing = Missing::kSkip}).interactions), "ann: 7");
  }
}

TEST(Columns, AreMergedByRole) {
  EXPECT_EQ(merge_columns("label=rating>=4", "time=time"), "label=rating>=4,time=time");
  EXPECT_EQ(merge_columns("Time =a,label=r>=3,5,", "time=none"), "label=r>=3,5,time=none");
  EXPECT_EQ(merge_columns("user=a", ""), "user=a");
}

TEST_F(Messy, AHeaderFurtherDownIsNoEvent) {
  EXPECT_THAT(refusal("user,item\n1,2\n\xEF\xBB\xBFuser,item\n"),
              HasSubstr("log:3: this row is a header"));
  EXPECT_THAT(refusal("who,what\n1,2\nwho,what\n", "user=who,item=what"),
              HasSubstr("log:3: this row is a header"));
}

TEST_F(Messy, TheWholeColumnShowsWhetherTheDayComesFirst) {
  const std::string clean =
      events(log_at({"2024-02-01 00:30+01:00", "2024-01-02", "2024-01-31 18:30"}));
  EXPECT_EQ(clean, "u: b@1704153600 c@1706725800 a@1706743800");
  EXPECT_EQ(events(log_at({"01/02/2024 00:30+01:00", "02/01/2024", "31/01/2024 18:30"})), clean);
  EXPECT_EQ(events(log_at({"2/1/2024 12:30 AM +01:00", "1/2/2024", "1/31/2024 6:30 PM"})), clean);
  EXPECT_EQ(events(log_at({"31.01.2024 23:30", "2.1.2024", "31.01.2024 18:30"})), clean);
  EXPECT_THAT(read(log_at({"1/2/2024", "1/31/2024"})).description, HasSubstr("month first"));
  EXPECT_EQ(events(log_at({"01/01/2024"})), "u: a@1704067200");

  EXPECT_THAT(refusal(log_at({"1/2/2024", "31/1/2024", "1/30/2024"})),
              HasSubstr("log:4: the date \"1/30/2024\" has the month first, but \"31/1/2024\""));
  EXPECT_THAT(refusal(log_at({"31/02/2024"})), HasSubstr("log:2: the calendar has no day"));
  EXPECT_THAT(refusal(log_at({"2024-01-31 10:00 CET"})), HasSubstr("the zone"));
}

TEST_F(Messy, TimesWithTwoMeaningsNeedAFormat) {
  const auto with = [&](TimeFormat format, const std::string& time) {
    return read(log_at({time}), {.time_format = format}).interactions.times.at(0);
  };
  for (const char* time : {"01/02/2024", "1/2/24", "1-Feb-24", "45323"}) {
    EXPECT_THAT(refusal(log_at({time})), AllOf(HasSubstr(time), HasSubstr("--time-format")));
  }
  for (const char* time : {"01/02/2024", "1/2/24", "1-Feb-24", "2024-02-01"}) {
    EXPECT_EQ(with(TimeFormat::kDayFirst, time), 1'706'745'600) << time;
  }
  EXPECT_EQ(with(TimeFormat::kMonthFirst, "02/01/2024"), 1'706'745'600);
  EXPECT_EQ(with(TimeFormat::kMonthFirst, "12/31/99"), 946'598'400);
  EXPECT_EQ(with(TimeFormat::kSpreadsheet, "45323"), 1'706'745'600);
  EXPECT_EQ(with(TimeFormat::kSpreadsheet, "45244,9259259259"), 1'700'000'000);
  EXPECT_EQ(with(TimeFormat::kUnix, "45323"), 45'323);
  EXPECT_EQ(with(TimeFormat::kUnix, "20240201"), 20'240'201);
  EXPECT_THROW(with(TimeFormat::kDayFirst, "1/31/2024"), InputError);
  EXPECT_THROW(with(TimeFormat::kSpreadsheet, "1700000000"), InputError);
}

TEST_F(Messy, AnyOtherSpellingOfDatesTakesAPattern) {
  const std::string text = log_at({"2024年2月1日 6.30.01,5 PM", "2024年2月1日 6.30.01,25 PM"});
  EXPECT_THAT(refusal(text), HasSubstr("--time-format"));
  EXPECT_EQ(events_with(text, {.time_pattern = "%Y年%m月%d日 %I.%M.%S,%f %p"}),
            "u: b@1706812201 a@1706812201");
  EXPECT_EQ(events_with(log_at({"240201"}), {.time_pattern = "%y%m%d"}), "u: a@1706745600");
  EXPECT_THAT(refusal_with(log_at({"1.2.2024", "1.2.24"}), {.time_pattern = "%d.%m.%Y"}),
              HasSubstr("log:3: the time \"1.2.24\" does not fit"));
  EXPECT_THAT(refusal_with(text, {.time_pattern = "dayfirst"}), HasSubstr("has no year"));
  EXPECT_THAT(refusal_with(text, {.time_pattern = "%F %T %Z"}), HasSubstr("cannot have %Z"));
}

TEST_F(Messy, MissingValuesAreCountedAndSkippedOnlyOnRequest) {
  const std::string text =
      "user,item,time\n1,a,1\n,b,2\n1,,3\n1,c,\n1,d,NaT\nNULL,e,6\nNULL,\\N,7\n1,f,8\n";
  EXPECT_THAT(refusal(text),
              AllOf(HasSubstr("log:3: the user ID is missing"),
                    HasSubstr("6 of 8 (user 3, item 1, time 2)"), HasSubstr("--missing skip")));
  const Log log = read(text, {.missing = Missing::kSkip});
  EXPECT_EQ(spell(log.interactions), "1: a@1 f@8");
  EXPECT_EQ(log.skipped_rows, 6);
  EXPECT_THAT(log.description, HasSubstr("6 of 8 (user 3, item 1, time 2)"));
  EXPECT_THROW(read("user,item,time\n1,a,\n", {.missing = Missing::kSkip}), InputError);
}

TEST_F(Messy, RepeatsAreKeptAndCounted) {
  const Log log = read("user,item,time\n1,a,1\n2,a,1\n1,b,1\n1,a,1\n1,a,2\n");
  EXPECT_EQ(log.interactions.event_count(), 5);
  EXPECT_EQ(log.statistics.repeated_events, 2);
  EXPECT_EQ(log.statistics.duplicate_events, 1);
  EXPECT_THAT(log.description, AllOf(HasSubstr("had before: 2"), HasSubstr("same second: 1")));
}

TEST_F(Messy, LinesMayReachTheirLimitsButNotPassThem) {
  const auto with_row_of = [](size_t bytes) {
    return "user,item,note\n1,2," + std::string(bytes - 4, 'x') + "\n";
  };
  EXPECT_EQ(read(with_row_of(4 << 20)).interactions.event_count(), 1);
  EXPECT_THAT(refusal(with_row_of((4 << 20) + 1)),
              HasSubstr("log:2: the row is longer than 4 MiB"));
  EXPECT_THAT(refusal(std::string(5 << 20, 'x')), HasSubstr("log:1: the row is longer than 4 MiB"));
}

}  // namespace
}  // namespace hastu::data
