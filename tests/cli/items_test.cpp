// Tables of items, filters, similar items and tables of results, through the command.
#include <fmt/format.h>

#include <map>
#include <numeric>
#include <set>

#include "cli/command.h"
#include "core/text.h"

namespace hastu::test {
namespace {

using ::testing::ElementsAre, ::testing::HasSubstr, ::testing::StartsWith;

// Item i is on shelf i % 4, and costs i. The log lacks those from 20 on.
class ShopCommand : public Command {
 protected:
  void SetUp() override {
    std::string log = "user,item,time\n";
    for (int event = 0; event < 240; ++event) {
      log +=
          fmt::format("u{},i{},{}\n", event / 8, (event / 8 + event % 8) % 20, 1700000000 + event);
    }
    std::string items = "item,title,shelf,price\n";
    for (int item = 0; item < 24; ++item) {
      items += fmt::format("i{0},\"=thing, no. {0}\",s{1},{0}\n", item, item % 4);
    }
    folder_.write("log.csv", log);
    folder_.write("items.csv", items);
    output_of("train --data log.csv --items items.csv --out run --epochs 1 --device cpu" + kSmall);
  }

  std::set<std::string> items_of(const std::string& arguments) const {
    return json_of(arguments + " --device cpu")["items"];
  }
};

TEST_F(ShopCommand, FiltersAndShowsColumns) {
  const std::string ask = "recommend run --user u0 --include-seen ";
  EXPECT_THAT(items_of(ask + "--where 'shelf==s1 and price>10'"), ElementsAre("i13", "i17", "i21"));
  folder_.write("only.txt", "\xEF\xBB\xBFitem_id\r\ni22\r\n\"i3\"\r\ngone\r\ni5\r\n");
  EXPECT_THAT(items_of(ask + "--only only.txt --exclude i5"), ElementsAre("i22", "i3"));
  const nlohmann::json capped = json_of(ask + "--cap shelf=1 --show shelf --device cpu");
  EXPECT_THAT(capped["columns"]["shelf"], ::testing::UnorderedElementsAre("s0", "s1", "s2", "s3"));
  EXPECT_THAT(output_of(ask + "--where price==7 --show title --device cpu"),
              HasSubstr("=thing, no. 7"));
  expect_failure(ask + "--where colour==red --device cpu", 2, "columns are title, shelf, price");
  expect_failure(ask + "--only log.csv --device cpu", 2, "knows none of the items");
}

TEST_F(ShopCommand, TakesANewerTable) {
  folder_.write("newer.csv", "price;item;shelf\n0,5;kite;s1\n99;i0;s0\n");
  const std::string ask = " --history i9 --where 'price<1'";
  EXPECT_THAT(items_of("recommend run" + ask), ElementsAre("i0"));
  EXPECT_THAT(items_of("recommend run --items newer.csv" + ask), ElementsAre("kite"));
  output_of("export run --items newer.csv --out model");
  EXPECT_EQ(json_of("recommend model --device cpu" + ask),
            json_of("recommend run --items newer.csv --device cpu" + ask));
}

TEST_F(ShopCommand, SimilarItemsAreThoseOfTheVectors) {
  output_of("export run --item-vectors items.out.csv --user-vectors users.out.csv --device cpu");
  const std::string text = read("items.out.csv");
  ASSERT_THAT(text, StartsWith("item,vector_0,vector_1,"));
  std::map<std::string, std::vector<double>> vectors;
  for (const std::string_view line : split(after(text, "\n"), '\n')) {
    for (const std::string_view number : split(after(line, ","), ',')) {
      vectors[std::string(before(line, ","))].push_back(parse_finite(number).value());
    }
  }
  ASSERT_EQ(vectors.size(), 24);
  const nlohmann::json answer = json_of("similar run --item i23 --top 30 --device cpu");
  EXPECT_EQ(answer["item"], "i23");
  ASSERT_EQ(answer["items"].size(), 23);
  for (size_t place = 0; place < 23; ++place) {
    const std::vector<double>& other = vectors[answer["items"][place]];
    EXPECT_NEAR(answer["scores"][place].get<double>(),
                std::inner_product(other.begin(), other.end(), vectors["i23"].begin(), 0.0), 1e-5);
  }
  EXPECT_EQ(std::ranges::count(read("users.out.csv"), '\n'), 31);
  expect_failure("similar run --item nothing --device cpu", 2, "no vector for the item");
}

TEST_F(ShopCommand, WritesATableWhoseTextIsNoFormula) {
  folder_.write("users.txt", "u3\n@stranger\n");
  const std::string ask = "recommend run --users users.txt --device cpu --out top.csv ";
  expect_failure(ask, 2, "--or-popular");
  EXPECT_FALSE(exists("top.csv"));
  output_of(ask + "--or-popular --where price==1 --show title,price");
  EXPECT_THAT(read("top.csv"),
              ::testing::MatchesRegex("user,rank,item,score,popular,title,price\n"
                                      "u3,1,i1,[-0-9.e]+,0,\"'=thing, no. 1\",1\n"
                                      "'@stranger,1,i1,0[0-9.]+,1,\"'=thing, no. 1\",1\n"));
  expect_failure("recommend run --all --device cpu --out top.xlsx", 2, ".csv or .parquet");
}

}  // namespace
}  // namespace hastu::test
