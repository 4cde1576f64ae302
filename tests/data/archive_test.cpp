#include <sstream>
#include <vector>

#include "data/datasets/synthetic.h"
#include "data/log_fixture.h"
#include "data/packing.h"
#include "support/fuzz.h"

namespace hastu::data {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

const std::vector<Packing> kPackings{
    kGzip,
    kZip,
    {"xz", archive_write_set_format_raw, archive_write_add_filter_xz},
    {"bz2", archive_write_set_format_raw, archive_write_add_filter_bzip2},
    {"zst", archive_write_set_format_raw, archive_write_add_filter_zstd},
    kTarGzip};

constexpr SyntheticOptions kSmallLog{.users = 300};

std::string small_log() {
  std::ostringstream text;
  write_synthetic_log(text, kSmallLog);
  return text.str();
}

using Archive = LogTest;

TEST_F(Archive, IsRecognisedByItsContents) {
  for (const Packing& packing : kPackings) {
    EXPECT_TRUE(read(pack(packing, {{"a", small_log()}})).interactions == synthetic_log(kSmallLog))
        << packing.name;
  }
  EXPECT_EQ(events(pack(kGzip, {{"a", "1,2\n"}}) + pack(kGzip, {{"b", "1,3\n"}})), "1: 2 3");
}

TEST_F(Archive, IsRefusedWhenTruncated) {
  for (const Packing& packing : kPackings) {
    const std::string whole = pack(packing, {{"a", small_log()}});
    for (const size_t size : {size_t{40}, whole.size() / 2, whole.size() - 1}) {
      EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("truncated"))
          << packing.name << " cut to " << size << " of " << whole.size();
    }
  }
}

TEST_F(Archive, IsRefusedWhenItsChecksumIsWrong) {
  std::string bytes = pack(kGzip, {{"a", small_log()}});
  bytes[bytes.size() - 8] ^= 1;
  EXPECT_THAT(refusal(bytes), HasSubstr("damaged"));
}

TEST_F(Archive, GivesTheRatingsOfAMovieLensZip) {
  for (const std::string name : {"ml/ratings.dat", "ml/u.data", "ml/ratings.csv", "ml/ml.inter"}) {
    const Log log = read(pack(kZip, {{"ml/README", "text"},
                                     {"ml/movies.dat", "1::Heat::Crime\n"},
                                     {name, "1::2::5::978300760\n"},
                                     {"__MACOSX/._ml.inter", "x"}}));
    EXPECT_EQ(spell(log.interactions), "1: 2@978300760");
    EXPECT_THAT(log.description, HasSubstr(name));
  }
}

TEST_F(Archive, ThatIsAnotherKindOfSpreadsheetIsNamedAsOne) {
  EXPECT_THAT(refusal(pack(kZip, {{"[Content_Types].xml", "<x/>"}, {"xl/workbook.bin", "?"}})),
              HasSubstr("save it as xlsx or CSV"));
}

TEST_F(Archive, MayHoldWideText) {
  EXPECT_EQ(events(pack(kGzip, {{"a", utf16(u"\uFEFFuser,item\n1,2\n")}})), "1: 2");
}

TEST_F(Archive, IsReadOrRefusedHoweverItIsDamaged) {
  test::Corpus corpus{.words = {"PK\3\4", "PK\5\6", "\x1F\x8B", "\xFF\xFF", std::string(4, '\0')}};
  for (const Packing& packing : kPackings)
    corpus.samples.push_back(pack(packing, {{"a", "user,item\n1,2\n1,3\n"}}));
  test::fuzz(corpus, 1500, "/log", [&](const std::string& bytes) {
    EXPECT_GT(read(bytes).interactions.event_count(), 0);
  });
}

TEST_F(Archive, AsksWhichMemberWhenThatIsUnclear) {
  const auto zip = folder.write(
      "a.zip",
      pack(kZip, {{"logs/may.csv", "1,2\n"}, {"logs/june.csv", "3,4\n"}, {"bad.csv", "1,2\n3\n"}}));
  EXPECT_THAT(refusal_of(zip), AllOf(HasSubstr("logs/june.csv"), HasSubstr("a.zip/logs/may.csv")));
  EXPECT_EQ(spell(read_log(zip / "logs/may.csv").interactions), "1: 2");
  EXPECT_EQ(spell(read_log(zip / "june.csv").interactions), "3: 4");
  EXPECT_THAT(refusal_of(zip / "july.csv"), HasSubstr("no single file is named july.csv"));
  EXPECT_THAT(refusal_of(zip / "bad.csv"), HasSubstr("a.zip/bad.csv:2: "));
}

}  // namespace
}  // namespace hastu::data
