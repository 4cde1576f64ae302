// Workbooks, written here as Excel and other programs write them.
#include <fmt/format.h>

#include "data/log_fixture.h"
#include "data/packing.h"
#include "support/fuzz.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

// The strings are 0 "user", 1 "item", 2 "time" and 3 "a&b". Style 1 is a built-in date, 2 one of
// the workbook's own, and 3 a number.
std::string workbook_of(const Members& sheets, const std::string& properties = "") {
  std::string list;
  std::string relationships =
      R"(<Relationship Id="s" Type="x/sharedStrings" Target="/xl/strings.xml"/><Relationship Id="t" Type="x/styles" Target="styles.xml"/>)";
  Members members{
      {"xl/strings.xml",
       "<sst><si><t>user</t></si><si><r><t>it</t></r><r><t>em</t></r><rPh><t>?</t></rPh></si>"
       "<si><t>time</t></si><si><t>a&amp;b</t></si></sst>"},
      {"xl/styles.xml",
       R"(<styleSheet><numFmts><numFmt numFmtId="164" formatCode="dd\.mm\.yyyy"/><numFmt numFmtId="165" formatCode="[Red]0 &quot;days&quot;"/></numFmts>)"
       R"(<cellStyleXfs><xf numFmtId="14"/></cellStyleXfs><cellXfs><xf/><xf numFmtId="22"/><xf numFmtId="164"/><xf numFmtId="165"/></cellXfs></styleSheet>)"}};
  for (const auto& [name, rows] : sheets) {
    list += fmt::format(R"(<sheet name="{0}" r:id="r{0}"/>)", name);
    relationships +=
        fmt::format(R"(<Relationship Id="r{0}" Type="x/worksheet" Target="{0}.xml"/>)", name);
    members.emplace_back("xl/" + name + ".xml",
                         "<x:worksheet><x:sheetData>" + rows + "</x:sheetData></x:worksheet>");
  }
  members.emplace_back("xl/workbook.xml",
                       "<workbook>" + properties + "<sheets>" + list + "</sheets></workbook>");
  members.emplace_back("xl/_rels/workbook.xml.rels",
                       "<Relationships>" + relationships + "</Relationships>");
  return pack(kZip, members);
}

const std::string kSheetHeader =
    R"(<row r="3"><c r="B3" t="s"><v>0</v></c><c t="s"><v>1</v></c><c t="s"><v>2</v></c></row>)";
const std::string kSheetEvents =
    R"(<row r="4"><c r="B4" s="3"><v>17850</v></c><c r="C4" t="s"><v>3</v></c><c r="D4" s="1"><v>45244.925925925927</v></c></row>)"
    R"(<row r="5"><c r="A5" s="1"/></row>)"
    R"(<row r="6"><c r="B6" t="str"><f>B4</f><v>17850</v></c><c t="inlineStr"><is><t>007_x005F_</t></is></c><c s="2"><v>45244</v></c></row>)";
const std::string kSheetHistory = "17850: 007_@1699920000 a&b@1700000000";

using Workbooks = LogTest;

TEST_F(Workbooks, GiveCellsOfEveryType) {
  const std::string title = R"(<row r="1"><c r="A1" t="inlineStr"><is><t>Sales</t></is></c></row>)";
  const std::string book = workbook_of({{"Log", title + kSheetHeader + kSheetEvents}});
  EXPECT_EQ(events(book), kSheetHistory);
  EXPECT_EQ(events(pack(kZip, {{"Online Retail.xlsx", book}})), kSheetHistory);
  EXPECT_EQ(events(workbook_of({{"Log", kSheetEvents}}), "user=2,item=3"), kSheetHistory);
  EXPECT_EQ(
      events(workbook_of({{"Log", kSheetHeader + kSheetEvents}}, R"(<workbookPr date1904="1"/>)")),
      "17850: 007_@1826236800 a&b@1826316800");
}

TEST_F(Workbooks, AskWhichSheetWhenSeveralAreLogs) {
  const std::string log = kSheetHeader + kSheetEvents;
  EXPECT_EQ(
      events(workbook_of(
          {{"Empty", ""}, {"Notes", "<row><c><v>1</v></c><c><v>2</v></c></row>"}, {"Log", log}})),
      kSheetHistory);
  const auto path = write("book.xlsx", workbook_of({{"May", log}, {"June", log}}));
  EXPECT_THAT(refusal_of(path), AllOf(HasSubstr("May, June"), HasSubstr("book.xlsx/May")));
  EXPECT_EQ(spell(read_log(path / "June").interactions), kSheetHistory);
  EXPECT_EQ(read_logs(std::vector{path / "May", path / "June"}).interactions.event_count(), 4);
  EXPECT_THAT(refusal_of(path / "July"), HasSubstr("no sheet \"July\""));
}

TEST_F(Workbooks, MayHaveManyBlocksOfRows) {
  std::string rows = kSheetHeader;
  for (int row = 0; row < 20'000; ++row) {
    rows += fmt::format(
        R"(<row><c/><c><v>1</v></c><c t="str"><v>i{0}</v></c><c><v>{0}</v></c></row>)", row);
  }
  const Interactions log = read(workbook_of({{"Log", rows}})).interactions;
  ASSERT_EQ(log.event_count(), 20'000);
  for (int event = 0; event < 20'000; ++event)
    ASSERT_EQ(log.item_ids[log.items[event]], fmt::format("i{}", event));
}

TEST_F(Workbooks, NameWhatIsWrong) {
  std::string deep;
  for (int depth = 0; depth < 100; ++depth) deep += "<a>";
  for (const auto& [user, problem] :
       Members{{R"(<c r="B7" t="e"><v>#REF!</v></c>)", "log, row 7: the user ID is missing"},
               {R"(<c r="B7"><v>1234567890123450</v></c>)", "was rounded"},
               {R"(<c r="B7" t="s"><v>4</v></c>)", "row 7 names a string"},
               {R"(<c r="ZZZZ7"><v>1</v></c>)", "beyond the last column"},
               {"<c>", "the XML is damaged"},
               {deep, "nests more than 64 deep"},
               {"<c><v>" + std::string(5 << 20, '1') + "</v></c>", "longer than 4 MiB"}}) {
    const std::string row =
        R"(<row r="7">)" + user + R"(<c r="C7"><v>1</v></c><c s="1"><v>45244</v></c></row>)";
    EXPECT_THAT(refusal(workbook_of({{"Log", kSheetHeader + row}})), HasSubstr(problem));
  }
  EXPECT_THAT(refusal(pack(kZip, {{"xl/workbook.xml", "<!DOCTYPE a [<!ENTITY b 'c'>]><a/>"}})),
              HasSubstr("DOCTYPE"));
}

TEST_F(Workbooks, AreRefusedByTheSizeThatTheyDeclare) {
  std::string book = workbook_of({{"Log", kSheetHeader + kSheetEvents}});
  constexpr size_t kSizeInHeader = 22;
  constexpr size_t kSizeInDirectory = 24;
  book.replace(kSizeInHeader, 4, "\xFF\xFF\xFF\x7F");
  book.replace(book.find("PK\1\2") + kSizeInDirectory, 4, "\xFF\xFF\xFF\x7F");
  EXPECT_THAT(refusal(book), HasSubstr("strings.xml: it unpacks to more than 1 GiB"));
}

TEST_F(Workbooks, AreReadOrRefusedHoweverASheetIsDamaged) {
  const test::Corpus corpus{{kSheetHeader + kSheetEvents},
                            {"<row>", "</row>", "<c/>", "<c>", "</c>", "<v>9</v>", " t=\"s\"",
                             " s=\"1\"", "9", "-", "E", "A"}};
  test::fuzz(corpus, 600, "/log", [&](const std::string& rows) {
    EXPECT_GT(read(workbook_of({{"Log", rows}})).interactions.event_count(), 0);
  });
}

}  // namespace
}  // namespace hastu::data
