#include "data/items/where.h"

#include <gmock/gmock.h>

#include "data/items/attribute_reader.h"
#include "support/fixtures.h"
#include "support/fuzz.h"
#include "support/message_of.h"

namespace hastu::data {
namespace {

class WhereTest : public ::testing::Test {
 protected:
  // The IDs that pass, and "-" if an empty row does.
  std::string passing(const std::string& text) const {
    const Where where = Where::parse(text, table_);
    const int32_t rows = table_.ids.size();
    const std::vector<uint8_t> passed = where.matches(table_, 0, rows + 1);
    std::string ids;
    for (int32_t row = 0; row <= rows; ++row) {
      EXPECT_EQ(where.matches(table_, row, 1)[0], passed[row]) << text;
      if (passed[row] != 0) ids += row < rows ? table_.ids[row] : "-";
    }
    return ids;
  }
  std::string refusal(const std::string& text) const {
    return test::message_of([&] { passing(text); });
  }

  test::ScratchFolder folder_;
  AttributeTable table_ = read_attributes(
      folder_.write("items.csv",
                    "item,shelf,price,tags,title,In Stock,added,size,vector\n"
                    "a,toys,5,red|Children's,A Red Ball,True,2024-01-31,9,[0.5 1]\n"
                    "b,home and garden,19.99,blue,\"Say \"\"hi\"\" mug\",False,2024-03-01,10,\n"
                    "c,toys,20,red|blue,Big kite,True,2023-12-24,XL,\n"
                    "d,,,,,,,,\n"));
};

TEST_F(WhereTest, PassesTheRowsThatItShould) {
  for (const auto& [text, ids] : std::initializer_list<std::pair<const char*, const char*>>{
           {"shelf==toys and price<20", "a"},
           {"shelf = 'home and garden'", "b"},
           {"shelf != toys", "bd-"},
           {"price<=20 AND price>5", "bc"},
           {"price==19.99", "b"},
           {"price between 5 and 19.99", "ab"},
           {"price in (5, 2e1)", "ac"},
           {"tags==red", "ac"},
           {"tags==Children's", "a"},
           {"tags not in [red, green]", "bd-"},
           {"tags in ()", ""},
           {"tags==blue or shelf==toys and price<10", "abc"},
           {"(tags==blue || shelf==toys) && price<10", "a"},
           {"not (tags==red & tags==blue)", "abd-"},
           {"title contains 'red b'", "a"},
           {R"(title=="Say ""hi"" mug" | title=="Say \"hi\" mug")", "b"},
           {"in_stock==true and `In Stock` is not empty", "ac"},
           {"vector is empty", "bcd-"},
           {"added>=2024-01-01", "ab"},
           {"size>9", "b"},
           {"shelf==nothing", ""}}) {
    EXPECT_EQ(passing(text), ids) << text;
  }
}

TEST_F(WhereTest, SaysWhatIsWrong) {
  using ::testing::HasSubstr;
  EXPECT_THAT(refusal("colour==red"), HasSubstr("the items' columns are shelf, price"));
  EXPECT_THAT(refusal("price<cheap"), HasSubstr("its type is number"));
  EXPECT_THAT(refusal("title==Big kite"), HasSubstr("needs quotes"));
  EXPECT_THAT(refusal("shelf=="), HasSubstr("needs a value at its end"));
  EXPECT_THAT(refusal("(shelf==toys"), HasSubstr("needs \")\""));
  EXPECT_THAT(refusal(std::string(1000, '(')), HasSubstr("nests more than"));
}

TEST_F(WhereTest, SurvivesDamage) {
  const test::Corpus corpus{{"shelf==toys and price<20", "not (tags in (red, 'a b') or size>=9)",
                             "title contains \"x\" | price not between 1 and 2", "added is empty"},
                            {" and ", " or ", "not ", "(", ")", "\"", "\\", ",", "==", "vector"}};
  test::fuzz(corpus, 3000, "--where", [&](const std::string& text) { passing(text); });
}

}  // namespace
}  // namespace hastu::data
