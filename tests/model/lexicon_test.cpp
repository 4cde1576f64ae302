#include "model/lexicon.h"

#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <string>

#include "core/error.h"
#include "data/items/attribute_reader.h"
#include "support/fixtures.h"

namespace hastu::test {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Key;
using ::testing::Pair;

data::AttributeTable table_from(const std::string& csv, const std::string& types) {
  const ScratchFolder folder;
  return data::read_attributes(folder.write("items.csv", csv), {.types = types});
}

std::map<std::string, float> bag_of(const model::Lexicon& lexicon,
                                    const data::AttributeTable& table, int32_t row) {
  std::map<std::string, float> bag;
  for (const auto [term, weight] :
       encode(lexicon, table, row, 1, model::Vectors::kInBags).entries) {
    bag[std::string(lexicon.terms[term])] += weight;
  }
  return bag;
}

TEST(Lexicon, KeepsTheWordsThatCanBeLearntAndPassedOn) {
  const data::AttributeTable table = table_from(
      "item_id,title\n1,\"Red, RED shoe\"\n2,red hat 紅茶\n3,blue shoe 茶\n4,red lone new\n5,new\n",
      "title=text");
  const model::Lexicon lexicon = model::extended({}, table, /*logged_rows=*/3);
  const std::map<std::string, float> bag = bag_of(lexicon, table, 0);
  EXPECT_THAT(bag, ElementsAre(Key("title=red"), Key("title=shoe")));
  EXPECT_LT(bag.at("title=red"), bag.at("title=shoe"));  // which is rarer
  EXPECT_NEAR(std::hypot(bag.at("title=red"), bag.at("title=shoe")), 1, 1e-6);
  EXPECT_THAT(bag_of(lexicon, table, 2), ElementsAre(Key("title=shoe"), Key("title=茶")));
  EXPECT_THAT(bag_of(lexicon, table, 3), ElementsAre(Key("title=red")));
  EXPECT_TRUE(bag_of(lexicon, table, 4).empty());

  const model::Lexicon grown = model::extended(lexicon, table, 5);
  EXPECT_EQ(bag_of(grown, table, 0), bag);
  EXPECT_EQ(grown.terms.find("title=new"), lexicon.terms.size());
}

TEST(Lexicon, PutsANumberBetweenTwoQuantiles) {
  const model::Lexicon lexicon =
      model::extended({}, table_from("item_id,price\n1,10\n2,20\n3,60\n", "price=number"), 3);
  const data::AttributeTable newer =
      table_from("item_id,price\na,30\nb,5\nc,1e9\nd,\n", "price=number");
  EXPECT_THAT(bag_of(lexicon, newer, 0), ElementsAre(Pair("price<1", 0.75), Pair("price<2", 0.25)));
  EXPECT_THAT(bag_of(lexicon, newer, 1), ElementsAre(Pair("price<0", 1)));
  EXPECT_THAT(bag_of(lexicon, newer, 2), ElementsAre(Pair("price<2", 1)));
  EXPECT_TRUE(bag_of(lexicon, newer, 3).empty());
}

TEST(Lexicon, CentresVectors) {
  const data::AttributeTable table =
      table_from("item_id,v\n1,\"[13, 4]\"\n2,\"[7, -4]\"\n3,\n", "v=vector");
  const model::Lexicon lexicon = model::extended({}, table, 3);
  EXPECT_THAT(bag_of(lexicon, table, 0),
              ElementsAre(Pair("v#0", FloatNear(0.6, 1e-6)), Pair("v#1", FloatNear(0.8, 1e-6))));
  EXPECT_TRUE(bag_of(lexicon, table, 2).empty());
  EXPECT_THROW(bag_of(lexicon, table_from("item_id,v\n1,\"[1, 2, 3]\"\n", "v=vector"), 0),
               InputError);
}

}  // namespace
}  // namespace hastu::test
