// Many threads at once. tests/CMakeLists.txt also builds these under ThreadSanitizer.
#include <fmt/format.h>
#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <iterator>
#include <sstream>

#include "core/json.h"
#include "serve/http/api.h"
#include "serve/rig.h"
#include "support/fixtures.h"
#include "support/http_client.h"

// The sanitizer cannot see the atomic count of an exception's owners, which is inside libstdc++.
// And libevent may drop a closed descriptor from its own epoll set after another thread has been
// given that number, which does nothing.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" const char* __tsan_default_suppressions() {
  return "race:exception_ptr::_M_release\nrace:epoll_apply_one_change";
}

namespace hastu::test {
namespace {

using serve::Action;

// Of a retrieval model, whose items have no commas or quotes.
Answer answer_in(const std::string& json) {
  const auto list = [&](const std::string& name) {
    const size_t begin = json.find('[', json.find(name)) + 1;
    std::string text = json.substr(begin, json.find(']', begin) - begin);
    std::ranges::replace_if(
        text, [](char c) { return c == ',' || c == '"'; }, ' ');
    return std::istringstream(text);
  };
  std::istringstream items = list("items");
  std::istringstream scores = list("scores");
  return {.items = {std::istream_iterator<std::string>(items), {}},
          .scores = {std::istream_iterator<float>(scores), {}}};
}

template <class Work>
void on_threads(int count, Work work) {
  std::vector<std::jthread> threads(count);
  for (int index = 0; index < count; ++index) threads[index] = std::jthread(work, index);
}

using Threads = OnDevice;
INSTANTIATE_TEST_SUITE_P(, Threads, kEachDevice, path_name);

// One thread appends, one changes the checkpoint, and the rest ask. An answer must be that of one
// whole model, for a history that the user had while the request was under way.
TEST_P(Threads, AgreeOnOneUserThroughAppendsAndReloads) {
  constexpr int kEvents = 80;
  const std::array<Rig, 2> rigs{Rig(device(), serving_recipe("own_event")),
                                Rig(device(), serving_recipe("own_event"), 0.5F)};
  const History history = rigs[0].history(1, kEvents);
  std::vector<std::array<Answer, 2>> expected(kEvents + 1);
  for (int events = 1; events <= kEvents; ++events) {
    for (const int rig : {0, 1})
      expected[events][rig] = rigs[rig].expected(part_of(history, 0, events));
  }

  std::atomic<int> checkpoint = 0;
  EngineOptions options = rigs[0].options({.pages = 4, .host_pages = 4});
  options.reload_milliseconds = 1;
  serve::Engine engine(device(),
                       {[&](const Device& own) { return rigs[checkpoint % 2].source().load(own); },
                        [&] { return std::to_string(checkpoint); }},
                       options);
  const auto append = [&](int event) {
    engine.call(Action::kAddEvents, {.user = "new", .history = part_of(history, event, event + 1)});
  };
  append(0);

  std::atomic<int> appended = 1;
  on_threads(4, [&](int thread) {
    while (thread == 0 && appended < kEvents) {
      append(appended);
      if (++appended % 20 != 10) continue;
      const int reloads = ++checkpoint;
      while (engine.status().reloads + engine.status().failed_reloads < reloads)
        std::this_thread::yield();
    }
    while (appended < kEvents) {
      const int before = appended;
      const Answer answer = engine.call(Action::kRecommend, rigs[0].request("new"));
      const int after = std::min(appended + 1, kEvents);
      bool matches = false;
      for (int events = before; events <= after; ++events) {
        for (const Answer& one : expected[events]) matches = matches || rigs[0].agree(answer, one);
      }
      EXPECT_TRUE(matches) << "between " << before << " and " << after << " events";
      if (thread == 1) engine.call(Action::kRecommend, {.user = "user4"});  // which evicts
    }
  });
  EXPECT_EQ(engine.status().reloads, 4);
}

// Twice as many clients as the queue and a batch hold, and twice as many pages as the cache has.
// HASTU_FUZZ_SCALE makes it longer.
TEST_P(Threads, SoakAtTwiceTheCapacityWithRightAnswersAndFlatMemory) {
  constexpr int kClients = 8;
  const char* scale = std::getenv("HASTU_FUZZ_SCALE");
  const int rounds = 40 * (scale != nullptr ? std::stoi(scale) : 1);
  const Rig rig(device(), serving_recipe("own_event"));
  std::vector<History> histories(kClients);
  std::vector<Answer> expected(kClients);
  for (int client = 0; client < kClients; ++client) {
    histories[client] = rig.history(client, 40);
    expected[client] = rig.expected(histories[client]);
  }

  EngineOptions options = rig.options({.pages = 4, .host_pages = 4});
  options.max_batch = options.max_queue = 2;
  serve::Engine engine(device(), rig.source(), options);
  serve::Api api(engine, "");
  const serve::HttpServer server({"127.0.0.1", 0}, 2, api.handler());

  std::atomic<int> refused = 0;
  const auto visit = [&](int client, int round) {
    Connection connection(server.address().port());
    const auto insist = [&](const char* method, const std::string& path, const std::string& body) {
      Reply reply;
      while ((reply = connection.ask(method, path, body)).status == 503) {
        ++refused;
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
      EXPECT_EQ(reply.status, 200) << reply.body;
      return reply.body;
    };
    const std::string user = fmt::format("client{}-{}", client, round % 20);
    const History& events = histories[client];
    insist("POST", "/v1/events",
           Json{{"user", user}, {"items", events.items}, {"times", events.times}}.dump());
    const std::string request =
        fmt::format(R"({{"user":"{}","top":45,"include_seen":true}})", user);
    for (int repeat = 0; repeat < 2; ++repeat) {
      EXPECT_TRUE(rig.agree(answer_in(insist("POST", "/v1/recommend", request)), expected[client]));
    }
    insist("GET", "/metrics", "");
    insist("DELETE", "/v1/users/" + user, "");
  };
  const auto heap_after = [&](int count) {
    on_threads(kClients, [&](int client) {
      for (int round = 0; round < count; ++round) visit(client, round);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // for the connections to be freed
    return static_cast<int64_t>(mallinfo2().uordblks);
  };

  const int64_t warm = heap_after(20);
  EXPECT_LT(heap_after(rounds) - warm, 256 << 10);
  EXPECT_GT(refused, 0);
  EXPECT_GT(engine.status().totals.offloaded, 0);
  EXPECT_EQ(engine.status().pages.device_pages_used, 0);
  EXPECT_EQ(engine.status().event_bytes, kClients * 20 * 128);  // of the erasures
}

}  // namespace
}  // namespace hastu::test
