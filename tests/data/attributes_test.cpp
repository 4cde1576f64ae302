#include <fmt/format.h>
#include <gmock/gmock.h>

#include "core/text.h"
#include "data/items/attribute_reader.h"
#include "data/items/where.h"
#include "support/fixtures.h"
#include "support/fuzz.h"
#include "support/message_of.h"

namespace hastu::data {
namespace {

using ::testing::HasSubstr;

// "a: toys, red|big, 4.5; b: , , 2"
std::string spell_rows(const AttributeTable& table) {
  std::vector<std::string> rows;
  for (int32_t row = 0; row < table.ids.size(); ++row) {
    std::vector<std::string> cells;
    for (const Attribute& column : table.columns) {
      std::vector<std::string> parts;
      for (int64_t at = column.offsets[row]; at < column.offsets[row + 1]; ++at) {
        parts.push_back(column.type == AttributeType::kNumber ? fmt::to_string(column.numbers[at])
                        : column.type == AttributeType::kVector
                            ? fmt::to_string(column.vectors[at])
                            : std::string(column.values[column.entries[at]]));
      }
      cells.push_back(join(parts, "|"));
    }
    rows.push_back(std::string(table.ids[row]) + ": " + join(cells, ", "));
  }
  return join(rows, "; ");
}

class ItemTable : public ::testing::Test {
 protected:
  AttributeTable read(const std::string& text, const AttributeOptions& options = {}) const {
    return read_attributes(folder.write("items", text), options);
  }
  std::string refusal(const std::string& text, const AttributeOptions& options = {}) const {
    return test::message_of([&] { read(text, options); });
  }
  test::ScratchFolder folder;
};

const std::string kShopTable =
    "title,sku,shelf,colours,price,vector,url\n"
    "A red ball,a,toys,red|big,4.5,\"[0.5, 1]\",https://shop.example/a\n"
    "Blue cup,b,home,blue,NULL,,https://shop.example/b\n"
    "Kite,c,toys,,12,\"[2, 0.25]\",\n";

TEST_F(ItemTable, FindsTheIdsAndEachType) {
  const AttributeTable table = read(kShopTable);
  EXPECT_EQ(describe(table),
            "3 rows: title (text), shelf (category, 2 values), colours (tags, 3 values), price "
            "(number), vector (vector of 2), url (label)");
  EXPECT_EQ(spell_rows(table),
            "a: A red ball, toys, red|big, 4.5, 0.5|1, https://shop.example/a; b: Blue cup, home, "
            "blue, , , https://shop.example/b; c: Kite, toys, , 12, 2|0.25, ");
}

TEST_F(ItemTable, EveryFormGivesOneTable) {
  const AttributeTable clean = read("item,tags,price,v\n1,a|b,1299.5,0.5 1\n2,b,3,2 3\n");
  EXPECT_EQ(spell_rows(clean), "1: a|b, 1299.5, 0.5|1; 2: b, 3, 2|3");
  for (const char* form : {
           "Stock list\n\nitem;tags;price;v\r\n1;a, b;1.299,50 €;[0.5 1. ]\r\n2;b;3 €;[2. 3.]\r\n",
           ",id,tags,price,v,\n0,1,\"['a', 'b']\",\"$1,299.50\",0.5|1,\n1,2,['b'],$3,2|3,\n",
           ("item_id:token\ttags:token_seq\tprice:float\tv:float_seq\n1\ta b\t1299.5\t0.5 1\n"
            "2\tb\t3\t2 3\n"),
           "item,tags,price,v\n1,a|b|a,1299.5,0.5 1\n2,b,3,2 3\n2,b,3,2 3\n,,,\n",
           R"({"tags": ["a", "b"], "price": 1299.5, "v": [0.5, 1], "item": 1}
              {"item": 2, "tags": ["b"], "price": 3, "v": [2, 3]})",
       }) {
    EXPECT_EQ(read(form), clean) << form << '\n' << spell_rows(read(form));
  }
}

TEST_F(ItemTable, ReadsTablesWithoutAHeader) {
  EXPECT_EQ(describe(read("1::Toy Story (1995)::Animation|Comedy\n2::Heat, The (1995)::Action\n")),
            "2 rows: title (text), genres (tags, 3 values)");
  EXPECT_EQ(describe(read("1::F::1::10::48067\n2::M::56::16::02460\n", {.role = Role::kUser})),
            "2 rows: gender (category, 2 values), age (number), occupation (category, 2 values), "
            "zip (category, 2 values)");
  EXPECT_EQ(spell_rows(read("a1,book\na2,game\n")), "a1: book; a2: game");
  EXPECT_EQ(spell_rows(read("ball,toys\ncup,home\n", {.types = "header=no"})),
            "ball: toys; cup: home");
}

TEST_F(ItemTable, SpellsDatesInTheirOrder) {
  for (const char* rows : {"1,31/01/2024\n2,02/03/2024\n", "1,1/31/2024\n2,3/2/2024\n",
                           "1,31 Jan 2024\n2,2024-03-02T00:00:00\n"}) {
    EXPECT_EQ(spell_rows(read(std::string("item,added\n") + rows)), "1: 2024-01-31; 2: 2024-03-02");
  }
  const AttributeTable open = read("item,added\n1,01/02/2024\n");
  EXPECT_THAT(test::message_of([&] { Where::parse("added>2024-01-15", open); }),
              HasSubstr("column \"added\" has \"01/02/2024\""));
}

TEST_F(ItemTable, FindsAFieldThatOnlyALateRecordHas) {
  std::string lines;
  for (int item = 0; item < 30'000; ++item)
    lines += fmt::format("{{\"id\": {}, \"a\": 1}}\n", item);
  EXPECT_EQ(describe(read(lines + R"({"id": "last", "b": "x"})")),
            "30,001 rows: a (number), b (category, 1 value)");
}

TEST_F(ItemTable, TakesTypesThatAreGiven) {
  EXPECT_EQ(describe(read(kShopTable, {.types = "id=title,price=category,3=skip,vector=label"})),
            "3 rows: sku (category, 3 values), colours (tags, 3 values), price (category, 2 "
            "values), vector (label), url (label)");
  EXPECT_THAT(refusal(kShopTable, {.types = "cost=number"}), HasSubstr("which is no column"));
  EXPECT_THAT(refusal(kShopTable, {.types = "price=float"}), HasSubstr("--item-types takes"));
  EXPECT_THAT(refusal(kShopTable, {.types = "shelf=number"}),
              HasSubstr("items:2: in column \"shelf\", \"toys\" is no number"));
}

TEST_F(ItemTable, TheLogTellsWhichColumnHasTheIds) {
  IdMap known;
  known.add("x2");
  known.add("7");
  EXPECT_THAT(refusal("id,a\nx2,1\n7.0,2\n", {.known = &known}), HasSubstr("as whole numbers"));
  EXPECT_EQ(spell_rows(read("id,sku\n1,x1\n2,x2\n", {.known = &known})), "x1: 1; x2: 2");
  EXPECT_THAT(refusal("id,shelf\n1,a\n", {.known = &known}), HasSubstr("none of the log's items"));
}

TEST_F(ItemTable, NamesTheRowThatIsWrong) {
  EXPECT_THAT(refusal("item,shelf\n1,a\n2,b\n1,c\n"),
              HasSubstr("items:4: the item \"1\" also has"));
  EXPECT_THAT(refusal("item,shelf\n1,a\n,b\n"), HasSubstr("items:3: the item ID is missing"));
  EXPECT_THAT(refusal("item,v\n1,[0.5 1]\n2,[1 2 3]\n"), HasSubstr("items:3: in column \"v\""));
  EXPECT_THAT(refusal("item,v\n1,[0.5 ... 1]\n"), HasSubstr("cut short"));
  EXPECT_THAT(refusal("item,price\n1,2.5\n2,#REF!\n3,4\n"), HasSubstr("items:3: in column"));
  EXPECT_THAT(refusal("item,a,a\n1,2,3\n"), HasSubstr("several columns are named"));
  EXPECT_THAT(refusal("item,shelf\n"), HasSubstr("has no rows"));
  EXPECT_THAT(refusal("item,title\n1,Caf\xE9\n"), HasSubstr("--encoding"));
  EXPECT_EQ(spell_rows(read("item,title\n1,Caf\xE9\n", {.reading = {.encoding = "latin1"}})),
            "1: Café");
  EXPECT_EQ(spell_rows(read("item,price\n1,ask\n,4\n3,5\n",
                            {.types = "price=number", .reading = {.missing = Missing::kSkip}})),
            "1: ; 3: 5");
}

TEST_F(ItemTable, ANewerTableKeepsTheTypesAndWins) {
  const AttributeTable older = read("item,tags,price\n1,a|b,2.5\n2,b,3\n");
  const AttributeTable newer = read("item,Tags,stock\n3,c,7\n1,,0\n", {.older = &older});
  const AttributeTable both = merged(older, newer);
  EXPECT_EQ(spell_rows(both), "1: , 2.5, 0; 2: b, 3, ; 3: c, , 7");
  EXPECT_EQ(both.columns[0].values[0], "a");
  EXPECT_EQ(spell_rows(rows_of(older, newer.ids)), "3: , ; 1: a|b, 2.5");
  EXPECT_THAT(test::message_of([&] { merged(older, read("item,price\n1,low\n")); }),
              HasSubstr("had the type number"));
}

TEST_F(ItemTable, ReadsPublishedTables) {
  const auto data = test::test_data("data");
  if (!data) GTEST_SKIP();
  EXPECT_EQ(
      describe(read_attributes(*data / "ml-1m/movies.dat.xz", {.reading = {.encoding = "latin1"}})),
      "3,883 rows: title (text), genres (tags, 18 values)");
  EXPECT_EQ(describe(read_attributes(*data / "amazon-beauty/items.csv.xz")),
            "12,101 rows: attributes (tags, 637 values), keywords (text)");
  EXPECT_THAT(describe(read_attributes(*data / "online-retail/items.csv.xz")),
              HasSubstr("title (text), price (number)"));
}

TEST_F(ItemTable, SurvivesDamage) {
  const test::Corpus corpus{
      {kShopTable, "1::A b::x|y\n2::C::y\n", R"({"id": 1, "v": [0.5, 2], "t": ["a"], "p": 3})"},
      {",", "|", "[", "]", "\"", "\n", "NULL", "1e99", "...", "id", "$", "[]"}};
  test::fuzz(corpus, 600, "items", [&](const std::string& text) {
    const AttributeTable table = read(text);
    EXPECT_EQ(spell_rows(merged(table, table)), spell_rows(table));
  });
}

}  // namespace
}  // namespace hastu::data
