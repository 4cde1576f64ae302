#include "core/json.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <random>

namespace hastu {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Json random_value(std::mt19937_64& random, int depth) {
  const auto text = [&] {
    std::string bytes(random() % 4, ' ');
    for (char& c : bytes) c = static_cast<char>(random() % (random() % 2 == 0 ? 128 : 256));
    return bytes;
  };
  const uint64_t kind = random() % (depth == 0 ? 6 : 8);
  if (kind == 0) return nullptr;
  if (kind == 1) return random() % 2 == 0;
  if (kind == 2) return random();
  if (kind == 3) return static_cast<int64_t>(random());
  if (kind == 4) return std::bit_cast<double>(random());
  if (kind == 5) return text();
  Json container = kind == 6 ? Json::array() : Json::object();
  for (uint64_t count = random() % 5; count > 0; --count) {
    if (kind == 6) container.push_back(random_value(random, depth - 1));
    if (kind == 7) container[std::to_string(count) + text()] = random_value(random, depth - 1);
  }
  return container;
}

TEST(Json, IsWrittenAsAnotherWriterDoesAndReadBack) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 500; ++trial) {
    Json value = random_value(random, 3);
    const std::string text = value.dump();
    EXPECT_EQ(Json::parse(text).dump(), text);
    EXPECT_EQ(nlohmann::ordered_json::parse(text).dump(), text);
    EXPECT_EQ(nlohmann::ordered_json::parse(text).dump(2), value.dump_indented());
    EXPECT_EQ(nlohmann::json::parse(text).dump(), std::move(value).with_sorted_keys().dump());
  }
}

TEST(Json, IsBuiltFromOrdinaryTypes) {
  Json json{{"z", 1},
            {"list", std::vector{0.5, std::nan("")}},
            {"map", std::map<std::string, bool>{{"a", true}}},
            {"none", std::optional<int>()},
            {"inner", {{"name", "x"}}}};
  json.update({{"z", 2.0}, {"new", UINT64_MAX}});
  EXPECT_EQ(json.dump(), R"({"z":2.0,"list":[0.5,null],"map":{"a":true},"none":null,)"
                         R"("inner":{"name":"x"},"new":18446744073709551615})");
}

TEST(Json, ReplacesOrRefusesWhatIsNotUtf8) {
  EXPECT_EQ(Json("a\xff").dump(), "\"a\xef\xbf\xbd\"");
  EXPECT_EQ(Json("a\xff").dump_exactly(), std::nullopt);
  EXPECT_EQ(Json("\xc3\xa9").dump_exactly(), "\"\xc3\xa9\"");
}

TEST(Json, KeepsTheLastValueOfARepeatedKey) {
  EXPECT_EQ(Json::parse(R"({"a":1,"b":2,"a":3})").dump(), R"({"a":3,"b":2})");
  // So many that comparing each with each would never end.
  constexpr size_t kKeys = 300'000;
  std::string text = "{";
  for (size_t key = 0; key < kKeys; ++key) text += '"' + std::to_string(key) + "\":0,";
  const Json many = Json::parse(text + R"("7":1})");
  EXPECT_EQ(many.as<Json::Object>()->size(), kKeys);
  EXPECT_EQ(many.find("7")->dump(), "1");
}

TEST(Json, SaysWhereParsingStopped) {
  const auto expect = [](const std::string& text, JsonError::Kind kind, size_t bytes) {
    try {
      Json::parse(text);
      ADD_FAILURE() << text;
    } catch (const JsonError& error) {
      EXPECT_EQ(std::tuple(error.kind, error.bytes_read, error.key), std::tuple(kind, bytes, "a"));
    }
  };
  expect(R"({"a":{"b":?}})", JsonError::Kind::kSyntax, 11);
  expect(std::string(R"({"a":1})") + '\0' + "more", JsonError::Kind::kSyntax, 8);
  expect(R"({"a":1e999})", JsonError::Kind::kNumberTooLarge, 10);
  expect(R"({"a":)" + std::string(1'000'000, '['), JsonError::Kind::kTooDeep, 0);
}

TEST(JsonField, NamesTheDocumentAndThePlace) {
  const JsonField root = JsonField::parse(R"({"runs":[{"epochs":1.5,"best":null}]})", "a.json");
  const JsonField run = root["runs"].items()[0];
  EXPECT_EQ(run["epochs"].number(), 1.5);
  EXPECT_EQ(run.get("best", 3).integer(), 3);
  EXPECT_EQ(run.get("name", "none").text(), "none");
  const auto refusal = [](const char* text) { return ThrowsMessage<InputError>(HasSubstr(text)); };
  EXPECT_THAT([&] { run["epochs"].count(1, 9); },
              refusal("a.json: runs[0].epochs must be a whole number from 1 to 9"));
  EXPECT_THAT([&] { run["name"]; }, refusal("a.json: runs[0].name is missing"));
  EXPECT_THAT([&] { root.items(); }, refusal("a.json: the top level must be a list"));
  EXPECT_THAT([] { JsonField::parse("{", "b.json"); }, refusal("b.json is not JSON"));
}

}  // namespace
}  // namespace hastu
