// The reader's parts on their own: rows, times and IDs; and the synthetic log.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "core/error.h"
#include "data/columns/row_reader.h"
#include "data/datasets/synthetic.h"
#include "data/log/id_map.h"
#include "data/log/statistics.h"
#include "data/log/time_column.h"

namespace hastu::data {
namespace {

std::string in_quotes(const std::string& value) {
  std::string text = "\"";
  for (const char c : value) text.append(c == '"' ? 2 : 1, c);
  return text + '"';
}

TEST(RowReader, GivesBackRandomTablesHoweverTheBytesArrive) {
  std::mt19937 random(1);
  const std::vector<std::string> pieces{"a", "b", "7", " ", "\"", ",", ":", "\t", "\n"};
  for (const std::string separator : {",", "\t", "::"}) {
    for (const char* line_break : {"\n", "\r\n", "\r"}) {
      std::vector<std::pair<int64_t, std::vector<std::string>>> rows;  // with their lines
      std::string text;
      for (int64_t line = 1; line < 200; ++line) {
        std::vector<std::string>& row =
            rows.emplace_back(line, std::vector<std::string>{"x"}).second;
        text += "x";
        for (size_t fields = random() % 4; fields > 0; --fields) {
          std::string& value = row.emplace_back();
          for (size_t left = random() % 4; left > 0; --left)
            value += pieces[random() % pieces.size()];
          line += std::ranges::count(value, '\n');
          text += separator;
          text += value.find_first_not_of("ab7") == value.npos ? value : in_quotes(value);
        }
        text += line_break;
      }

      size_t served = 0;
      const auto trickle = [&](std::span<char> buffer) {
        const size_t count = text.copy(buffer.data(), 1 + random() % 7, served);
        served += count;
        return count;
      };
      RowReader reader("table", trickle, {separator, ""});
      for (const auto& [line, expected] : rows) {
        const Row row = reader.next();
        ASSERT_EQ(std::vector<std::string>(row.begin(), row.end()), expected);
        ASSERT_EQ(reader.line(), line);
      }
      EXPECT_TRUE(reader.next().empty());
    }
  }
}

std::optional<int64_t> seconds_of(const char* text) {
  TimeColumn column;
  std::optional<int64_t> ticks = column.add(text);
  if (!ticks || column.ambiguity()) return std::nullopt;
  column.settle({&*ticks, 1});
  return column.seconds(*ticks);
}

TEST(TimeColumn, ReadsEveryForm) {
  for (const char* text : {"1700002799",
                           "1700002799.9",
                           "1700002799,0",
                           "1.700002799E+9",
                           "1700002799999",
                           "1700002799999999",
                           "1700002799999999999",
                           "20231114225959",
                           "2023-11-14T22:59:59",
                           "2023/11/14 22:59:59.999",
                           "2023-11-14 22:59:59 UTC",
                           "2023-11-15T04:29:59+05:30",
                           "2023-11-14T14:59:59.5-0800",
                           "2023-11-14 23:59:59+01",
                           "1,700,002,799",
                           "1.700.002.799,5",
                           "1 700 002 799",
                           "1,700002799E+09",
                           "14/11/2023 22:59:59",
                           "11/14/2023  10:59:59 PM",
                           "14.11.2023, 22:59:59",
                           "14 Nov 2023 22:59:59",
                           "14-NOV-2023 22:59:59",
                           "November 14th, 2023 10:59:59pm",
                           "Tue, 14 Nov 2023 22:59:59 GMT",
                           "14/Nov/2023:23:59:59 +0100",
                           "Tue Nov 14 22:59:59 +0000 2023",
                           "Tue Nov 14 22:59:59 2023",
                           "Tue Nov 14 2023 23:59:59 GMT+0100 (Paris)",
                           "2023-11-14 22:59:59.5 +0000 UTC",
                           "20231114T225959Z"}) {
    EXPECT_EQ(seconds_of(text), 1'700'002'799) << text;
  }
  EXPECT_EQ(seconds_of("2024-02-29"), 1'709'164'800);
  EXPECT_EQ(seconds_of("20240229"), 1'709'164'800);
  EXPECT_EQ(seconds_of("1969-12-31 23:59:59.5"), -1);
  EXPECT_EQ(seconds_of("-0.5"), -1);
}

TEST(TimeColumn, RefusesTheRest) {
  for (const char* text : {"",
                           "-",
                           "--5",
                           "nan",
                           "inf",
                           "1e30",
                           "99999999999999999999",
                           "12x",
                           "1,234",
                           "2023-02-29",
                           "2023-13-01",
                           "2023-01-01 24:30",
                           "2023-01-01 13:00 PM",
                           "13/13/2023",
                           "Nov Nov 2023",
                           "1,700,0000",
                           "1,700.000,000",
                           "2023-01-01T10:00 CET",
                           "01/02/2024",
                           "10:00:00"}) {
    EXPECT_EQ(seconds_of(text), std::nullopt) << text;
  }
}

TEST(TimeColumn, KeepsTheOrderOfFractions) {
  const auto ticks = [](const char* text) { return parse_time(text).value().ticks; };
  EXPECT_LT(ticks("1700002799.09"), ticks("1700002799.1"));
  EXPECT_LT(ticks("1700002799000000001"), ticks("1700002799000000002"));
  EXPECT_LT(ticks("2023-11-14T22:59:59.001"), ticks("2023-11-14T22:59:59.002"));
}

TEST(IdMap, NumbersIdsInOrderOfAppearance) {
  const auto id = [](int number) { return std::string(number % 23, '0') + std::to_string(number); };
  IdMap ids;
  for (int pass = 0; pass < 2; ++pass) {
    for (int number = 0; number < 20'000; ++number) ASSERT_EQ(ids.add(id(number)), number);
  }
  ASSERT_EQ(ids.size(), 20'000);
  for (int number = 0; number < ids.size(); ++number) {
    ASSERT_EQ(ids[number], id(number));
    ASSERT_EQ(ids.find(id(number)), number);
  }
  EXPECT_EQ(ids.find("1"), std::nullopt);
  EXPECT_EQ(ids.find(""), std::nullopt);

  std::vector<std::string_view> twice(2 * size_t{20'000});
  for (int row = 0; row < std::ssize(twice); ++row) twice[row] = ids[row / 2];
  std::vector<int32_t> indices(twice.size());
  IdMap again;
  again.add_all(twice, indices);
  EXPECT_EQ(again, ids);
  for (int row = 0; row < std::ssize(twice); ++row) ASSERT_EQ(indices[row], row / 2);
}

TEST(Synthetic, DependsOnItsOptionsAlone) {
  EXPECT_TRUE(synthetic_log({.users = 20}) == synthetic_log({.users = 20}));
  EXPECT_FALSE(synthetic_log({.users = 20}) == synthetic_log({.users = 20, .seed = 1}));
  EXPECT_THROW(synthetic_log({.users = 0}), InputError);
  for (const int32_t items : {5, 10, 33, 1000}) {
    const Interactions log = synthetic_log({.users = 50, .items = items});
    EXPECT_EQ(log.user_count(), 50);
    EXPECT_LE(log.item_count(), items);
    EXPECT_GE(summarise(log).shortest_history, 5);
    EXPECT_EQ(summarise(log).repeated_events, 0);
  }
}

TEST(Synthetic, AnItemPredictsTheNext) {
  const Interactions log = synthetic_log();
  std::vector<std::vector<int>> followers(log.item_count(), std::vector<int>(log.item_count()));
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const auto items = log.items_of(user);
    for (size_t index = 2; index < items.size(); ++index)
      ++followers[items[index - 2]][items[index - 1]];
  }
  int hits = 0;
  for (int32_t user = 0; user < log.user_count(); ++user) {
    const auto last_two = log.items_of(user).last(2);
    const std::vector<int>& counts = followers[last_two[0]];
    hits += std::ranges::max_element(counts) - counts.begin() == last_two[1] ? 1 : 0;
  }
  EXPECT_GT(hits, log.user_count() / 4);
}

}  // namespace
}  // namespace hastu::data
