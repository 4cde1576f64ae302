// Fetching a made-up data set from a server on this machine.
#include "data/datasets/fetch.h"

#include <fmt/format.h>

#include <cstdlib>

#include "data/columns/log_paths.h"
#include "data/datasets/checksum.h"
#include "data/datasets/named_sets.h"
#include "data/log_fixture.h"
#include "data/loopback_server.h"
#include "data/packing.h"

namespace hastu::data {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

std::string reply(const std::string& status, const std::string& body = "") {
  return fmt::format("HTTP/1.1 {}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", status,
                     body.size(), body);
}

class Fetch : public LogTest {
 protected:
  void SetUp() override {
#ifndef HASTU_WITH_CURL
    GTEST_SKIP() << "built without libcurl";
#endif
    ::setenv("no_proxy", "127.0.0.1", 1);
  }

  // What went wrong, or nothing.
  std::string fetch_from(const std::string& site, const std::string& mirror = "") {
    const Publication set{.name = "ml-1m",
                          .site = site,
                          .archive = "ml-1m.zip",
                          .checksum = checksum_of(write("original", zip), ""),
                          .folder = "ml-1m",
                          .files = {"ratings.dat"}};
    try {
      fetch(set,
            {.out = folder / "out", .mirror = mirror, .progress = [&](int64_t done, int64_t total) {
               progress = {done, total};
             }});
    } catch (const Error& error) {
      return error.what();
    }
    return "";
  }

  std::vector<std::string> left() const {
    const std::vector<fs::path> entries = sorted_entries(folder / "out");
    std::vector<std::string> names(entries.size());
    std::ranges::transform(entries, names.begin(), &fs::path::filename);
    return names;
  }

  void expect_fetched() const {
    EXPECT_THAT(left(), ElementsAre("ml-1m", "ml-1m.zip"));
    EXPECT_EQ(spell(read_log(folder / "out", {.dataset = "ml-1m"}).interactions), "1: 2@978300760");
  }

  const std::string zip = pack(kZip, {{"ml-1m/ratings.dat", "1::2::5::978300760\n"},
                                      {"ml-1m/../../stray", "outside the set's folder"}});
  const std::string whole = reply("200 OK", zip);
  std::pair<int64_t, int64_t> progress;
};

TEST_F(Fetch, DownloadsOnceAndUnpacks) {
  const LoopbackServer server([&](const std::string&) { return whole; });
  EXPECT_EQ(fetch_from(server.url() + "/sets"), "");
  expect_fetched();
  EXPECT_FALSE(fs::exists(folder / "stray"));
  EXPECT_EQ(progress, std::pair(std::ssize(zip), std::ssize(zip)));

  EXPECT_EQ(fetch_from(server.url()), "");
  fs::remove_all(folder / "out/ml-1m");
  EXPECT_EQ(fetch_from(server.url()), "");
  expect_fetched();
  EXPECT_THAT(server.requests(), ElementsAre(HasSubstr("GET /sets/ml-1m.zip ")));
}

TEST_F(Fetch, UsesAMirrorAndFollowsItsRedirect) {
  const LoopbackServer server([&](const std::string& request) {
    return request.starts_with("GET /moved ") ? whole
                                              : reply("302 Found\r\nLocation: /moved", "see");
  });
  EXPECT_THAT(fetch_from(server.url(), "/a/folder"), HasSubstr("does not start with http"));
  EXPECT_EQ(fetch_from(server.url(), server.url() + "/mirror/"), "");
  expect_fetched();
  EXPECT_THAT(server.requests(),
              ElementsAre(HasSubstr("GET /mirror/ml-1m.zip "), HasSubstr("/moved")));
}

TEST_F(Fetch, KeepsNothingOfABadAnswer) {
  std::string corrupt = whole;
  corrupt[corrupt.size() / 2] ^= 1;
  const std::vector<std::pair<std::string, std::string>> cases{
      {corrupt, "has the checksum"},
      {reply("404 Not Found", "no"), "404"},
      {reply("302 Found\r\nLocation: /again"), "redirects"},
      {"", "cannot download"}};
  for (const auto& bad : cases) {
    const LoopbackServer server([&](const std::string&) { return bad.first; });
    EXPECT_THAT(fetch_from(server.url()), AllOf(HasSubstr(server.url()), HasSubstr(bad.second)));
    EXPECT_THAT(left(), IsEmpty());
  }
}

TEST_F(Fetch, GoesOnAfterBeingCutShort) {
  constexpr size_t kLost = 100;
  const size_t start = zip.size() - kLost;
  const std::string rest = reply(fmt::format("206 Partial Content\r\nContent-Range: bytes {}-{}/{}",
                                             start, zip.size() - 1, zip.size()),
                                 zip.substr(start));
  const LoopbackServer failing(
      [&](const std::string&) { return whole.substr(0, whole.size() - kLost); });

  // The second server knows no ranges, and the third refuses this one.
  for (const std::string& answer : {rest, whole, reply("416 Range Not Satisfiable")}) {
    fs::remove_all(folder / "out");
    EXPECT_THAT(fetch_from(failing.url()), HasSubstr("again to go on"));
    EXPECT_THAT(left(), ElementsAre(".ml-1m.zip.partial"));

    const LoopbackServer server([&](const std::string& request) {
      return request.find(fmt::format("Range: bytes={}-", start)) != request.npos ? answer : whole;
    });
    EXPECT_EQ(fetch_from(server.url()), "");
    expect_fetched();
    EXPECT_EQ(server.requests().size(), answer == rest ? 1 : 2);
  }
}

TEST_F(Fetch, KeepsADownloadThatStoppedAfterItsLastByte) {
  const LoopbackServer server(
      [&](const std::string&) { return reply("416 Range Not Satisfiable"); });
  write("out/.ml-1m.zip.partial", zip);
  EXPECT_EQ(fetch_from(server.url()), "");
  expect_fetched();
  EXPECT_THAT(server.requests(), IsEmpty());
}

TEST_F(Fetch, TakesASetThatChangesWholeAndWithoutASum) {
  EXPECT_EQ(publication("ml-latest-small").checksum, "");
  const LoopbackServer server([&](const std::string&) { return whole; });
  write("out/.ml-1m.zip.partial", "the start of an older edition");
  fetch({.name = "ml-1m",
         .site = server.url(),
         .archive = "ml-1m.zip",
         .folder = "ml-1m",
         .files = {"ratings.dat"}},
        {.out = folder / "out", .progress = [](int64_t, int64_t) {}});
  expect_fetched();
  EXPECT_EQ(server.requests().size(), 1);
}

TEST_F(Fetch, ReplacesNothingOfTheUsers) {
  const LoopbackServer server([&](const std::string&) { return whole; });
  write("out/ml-1m.zip", "mine");
  EXPECT_THAT(fetch_from(server.url()), HasSubstr("remove it to download it again"));
  write("out/ml-1m/notes", "mine");
  EXPECT_THAT(fetch_from(server.url()), HasSubstr("is in the way"));
  EXPECT_EQ(read_text(folder / "out/ml-1m.zip", 9) + read_text(folder / "out/ml-1m/notes", 9),
            "minemine");
  EXPECT_THAT(server.requests(), IsEmpty());
}

TEST(Checksum, GivesTheStandardsOwnExamples) {
  const test::ScratchFolder folder;
  for (const std::string sum :
       {"900150983cd24fb0d6963f7d28e17f72",
        "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"}) {
    EXPECT_EQ(checksum_of(folder.write("abc", "abc"), sum), sum);
  }
}

TEST(Catalogue, PutsEachNamedSetWhereItIsLookedFor) {
  for (const NamedSet& set : named_sets()) {
    EXPECT_EQ(publication(set.name).folder, set.folder);
    EXPECT_EQ(base_name(publication(set.name).files.front()), set.log_files.front());
  }
  EXPECT_THROW(publication("ml-2m"), InputError);
}

}  // namespace
}  // namespace hastu::data
