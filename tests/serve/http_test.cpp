#include <gmock/gmock.h>
#include <sys/resource.h>
#include <unistd.h>

#include <list>

#include "serve/http/api.h"
#include "serve/json.h"
#include "serve/rig.h"
#include "support/fuzz.h"
#include "support/http_client.h"

namespace hastu::test {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kRecommend = "/v1/recommend";
const std::string kUser = R"({"user": "user1"})";

class Http : public ::testing::Test {
 protected:
  void start(const std::string& token = "", int max_queue = 100) {
    EngineOptions options = rig_.options();
    options.max_queue = max_queue;
    engine_.emplace(Device::cpu(), source_, options);
    state_ = options.state_folder;
    api_.emplace(*engine_, token);
    server_.emplace(serve::Address("127.0.0.1", 0), 2, api_->handler());
    port_ = server_->address().port();
    client_.emplace(port_);
  }
  void wait_for_queue(int length) {
    while (engine_->status().queued < length) std::this_thread::yield();
  }

  Rig rig_{Device::cpu(), serving_recipe("own_event")};
  serve::Source source_ = rig_.source();
  std::optional<serve::Engine> engine_;
  std::optional<serve::Api> api_;
  std::optional<serve::HttpServer> server_;
  std::filesystem::path state_;
  int port_ = 0;
  std::optional<Connection> client_;
};

TEST_F(Http, ServesEachRouteOnOneConnection) {
  start();
  EXPECT_EQ(
      client_->post("/v1/events", R"({"user": "a/b ü", "items": ["item1", 7], "times": [5, 6]})")
          .body,
      R"({"user":"a/b ü","added":2,"durable":true,"unknown_items":["7"]})"
      "\n");
  const Answer best = engine_->call(serve::Action::kRecommend, {.user = "a/b ü", .top = 2});
  EXPECT_THAT(client_->post(kRecommend, R"({"user": "a/b ü", "top": 2, "exclude": null})").body,
              HasSubstr(R"({"user":"a/b ü","items":[")" + best.items[0] + "\",\"" + best.items[1] +
                        R"("],"scores":[)"));
  EXPECT_EQ(client_->post("/v1/rank", R"({"history": ["item1"], "candidates": ["x"]})").body,
            R"({"user":null,"items":["x"],"scores":[-2],"unknown_items":["x"]})"
            "\n");
  EXPECT_EQ(client_->ask("DELETE", "/v1/users/a%2Fb%20%C3%BC").status, 200);
  EXPECT_EQ(client_->post(kRecommend, R"({"user": "a/b ü"})").status, 404);

  EXPECT_THAT(client_->ask("GET", "/healthz?x=1").body,
              HasSubstr(R"("status":"ok","kind":"retrieval")"));
  EXPECT_THAT(client_->ask("GET", "/openapi.json").body, HasSubstr("/v1/users/{id}"));
  EXPECT_EQ(client_->ask("GET", "/v2").status, 404);
  EXPECT_THAT(client_->ask("PUT", kRecommend).head,
              ::testing::AllOf(HasSubstr(" 405 "), HasSubstr("Allow: POST")));
  const std::string metrics = client_->ask("GET", "/metrics").body;
  EXPECT_THAT(metrics, HasSubstr(R"(hastu_requests_total{route="/v1/recommend",status="404"} 1)"));
  EXPECT_THAT(metrics,
              HasSubstr(R"(hastu_request_seconds_bucket{route="/v1/recommend",le="+Inf"} 3)"));
  EXPECT_THAT(metrics, HasSubstr("hastu_history_tokens_total{source=\"cache\"} 1\n"));
}

TEST_F(Http, NamesTheFieldOfAWrongRequest) {
  start();
  const std::vector<std::array<std::string, 3>> cases{
      {kRecommend, "{}", "user"},
      {kRecommend, R"({"user": "user1", "history": ["item1"]})", "user"},
      {kRecommend, R"({"user": ["user1"]})", "user"},
      {kRecommend, R"({"user": "user1", "top": 0})", "top"},
      {kRecommend, R"({"user": "user1", "top": 1.5})", "top"},
      {kRecommend, R"({"user": "user1", "top": ten})", "top"},
      {kRecommend, R"({"user": "user1", "topk": 1})", "topk"},
      {kRecommend, R"({"user": "user1", "exclude": "item1"})", "exclude"},
      {kRecommend, R"({"user": "user1", "include_seen": 1})", "include_seen"},
      {kRecommend, R"({"history": []})", "history"},
      {kRecommend, R"({"history": ["item1", )", "history"},
      {kRecommend, R"({"history": ["item1", "item2"], "times": [2, 1]})", "times"},
      {"/v1/rank", kUser, "candidates"},
      {"/v1/events", kUser, "items"},
      {"/v1/events", R"({"items": ["item1"]})", "user"},
      {"/v1/events", R"({"user": 1, "items": ["item1"], "times": [1, 2]})", "times"},
      {"/v1/events", R"({"user": 1, "items": ["item1"], "times": [1700000000000]})", "times"}};
  for (const auto& [path, body, field] : cases) {
    const Reply reply = client_->post(path, body);
    EXPECT_EQ(reply.status, 400) << body;
    EXPECT_THAT(reply.body, HasSubstr("\"field\":\"" + field + '"')) << body;
  }
  for (const std::string& value : {std::string("1e999"), std::string(100, '[')}) {
    EXPECT_THAT(client_->post(kRecommend, R"({"top": )" + value + R"(, "user": "1"})").body,
                HasSubstr(R"("field":"top")"));
  }
  for (const std::string& body :
       {std::string(), std::string("[]"), std::string(R"({"top": 1e999})"), kUser + '\0',
        std::string(100'000, '[')}) {
    EXPECT_EQ(client_->post(kRecommend, body).status, 400);
  }
}

TEST_F(Http, RefusesLongBodies) {
  start();
  EXPECT_EQ(client_->post(kRecommend, kUser + std::string(serve::kMaxBodyBytes - kUser.size(), ' '))
                .status,
            200);
  const Reply reply = client_->post(kRecommend, std::string(serve::kMaxBodyBytes + 1, ' '));
  EXPECT_EQ(reply.status, 413);
  EXPECT_THAT(reply.body, HasSubstr("the limit is 1048576"));
  client_->send("POST /v1/rank HTTP/1.1\r\nContent-Length: 9000000000\r\n\r\n");
  EXPECT_EQ(client_->receive().status, 413);
}

TEST_F(Http, Answers503WhileTheQueueIsFull) {
  start("", 1);
  Connection queued(port_);
  {
    const Gate gate(*engine_);
    queued.send(http_request("POST", kRecommend, kUser));
    wait_for_queue(1);
    const Reply reply = client_->post(kRecommend, kUser);
    EXPECT_EQ(reply.status, 503);
    EXPECT_THAT(reply.head, HasSubstr("Retry-After: 1"));
    EXPECT_EQ(client_->ask("GET", "/healthz").status, 200);
  }
  EXPECT_EQ(queued.receive().status, 200);
  EXPECT_EQ(client_->post(kRecommend, kUser).status, 200);
}

TEST_F(Http, AnswersPipelinedRequestsInOrderAndOutlivesClientsThatLeave) {
  start();
  {
    const Gate gate(*engine_);
    Connection(port_).send(http_request("POST", kRecommend, kUser));
    Connection(port_).send("POST /v1/rank HTTP/1.1\r\nContent-Length: 50\r\n\r\n{");
    client_->send("DELETE /v1/users/user1 HTTP/1.1\r\n\r\n");
    wait_for_queue(2);
    client_->send(http_request("POST", kRecommend, kUser) + http_request("GET", "/healthz"));
  }
  for (const int status : {200, 404, 200}) EXPECT_EQ(client_->receive().status, status);
}

TEST_F(Http, DropsTheQueriesOfClientsThatHaveLeftAndKeepsTheirPosts) {
  start();
  {
    const Gate gate(*engine_);
    Connection(port_).send(http_request("POST", kRecommend, kUser));
    Connection(port_).send(
        http_request("POST", "/v1/events", R"({"user": "new", "items": ["item1"]})"));
    wait_for_queue(2);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  EXPECT_EQ(client_->ask("DELETE", "/v1/users/nobody").status, 200);
  EXPECT_EQ(client_->post(kRecommend, R"({"user": "new"})").status, 200);
  EXPECT_EQ(engine_->status().totals.queries, 1);
}

TEST_F(Http, StopsReadingFromAClientThatNeverReads) {
  start("s3cret");
  std::string requests;
  while (requests.size() < 1 << 20) requests += http_request("GET", "/openapi.json");
  int mebibytes = 0;
  while (mebibytes < 100 && client_->send_within(requests, std::chrono::milliseconds(500))) {
    ++mebibytes;
  }
  EXPECT_LT(mebibytes, 100);
  EXPECT_EQ(Connection(port_).ask("GET", "/healthz").status, 200);
}

TEST_F(Http, CutsOffLongRequestsPastItsMemoryAndServesShortOnes) {
  start();
  const std::string begun =
      "POST /v1/rank HTTP/1.1\r\nContent-Length: 8000000\r\n\r\n" + std::string(7'999'999, ' ');
  std::list<Connection> hoarders;
  const size_t fitting = serve::HttpServer::kMostBytesHeld / begun.size();
  while (hoarders.size() < fitting + 3) hoarders.emplace_back(port_).send(begun);
  EXPECT_EQ(client_->post(kRecommend, kUser).status, 200);
  // Those that are cut off do not wait for their last byte.
  const auto is_cut_off = [](const Connection& hoarder) { return hoarder.is_closed(); };
  while (std::ranges::none_of(hoarders, is_cut_off)) std::this_thread::yield();
  EXPECT_FALSE(hoarders.front().is_closed());
}

TEST_F(Http, KeepsDescriptorsForTheStateHoweverManyConnect) {
  start();
  EXPECT_EQ(client_->ask("GET", "/healthz").status, 200);
  // The clients share the process, so they take their descriptors first.
  const int lowest = FileDescriptor(::dup(0)).get();
  std::list<Connection> idle(100);
  rlimit usual{};
  getrlimit(RLIMIT_NOFILE, &usual);
  const rlimit tight{.rlim_cur = rlim_t{180} + lowest, .rlim_max = usual.rlim_max};
  setrlimit(RLIMIT_NOFILE, &tight);
  for (Connection& connection : idle) connection.connect(port_);
  std::this_thread::sleep_for(std::chrono::milliseconds(200));
  EXPECT_EQ(client_->ask("DELETE", "/v1/users/user1").status, 200);
  EXPECT_NO_THROW(engine_->reload());
  setrlimit(RLIMIT_NOFILE, &usual);
  EXPECT_EQ(idle.back().ask("GET", "/healthz").status, 200);
}

TEST_F(Http, IsUnhealthyAndTakesNoPostsOnceItsStateIsDeleted) {
  start();
  EXPECT_EQ(client_->ask("DELETE", "/v1/users/user1").status, 200);
  std::filesystem::remove_all(state_);
  EXPECT_EQ(client_->post("/v1/events", R"({"user": "new", "items": ["item1"]})").status, 500);
  const Reply health = client_->ask("GET", "/healthz");
  EXPECT_EQ(health.status, 503);
  EXPECT_THAT(health.body, HasSubstr("state"));
  EXPECT_THROW(engine_->reload(), Error);
  EXPECT_EQ(client_->post(kRecommend, kUser).status, 404);
}

TEST_F(Http, TakesTheLongestIdInABodyAndInAPath) {
  start();
  const std::string id(serve::kMaxIdBytes, '/');
  const std::string body = R"({"items": ["item1"], "user": ")" + id;
  EXPECT_EQ(client_->post("/v1/events", body + "\"}").status, 200);
  EXPECT_EQ(client_->post("/v1/events", body + "/\"}").status, 400);
  std::string path = "/v1/users/";
  for (size_t byte = 0; byte < id.size(); ++byte) path += "%2F";
  EXPECT_EQ(client_->ask("DELETE", path).status, 200);
  EXPECT_EQ(client_->post(kRecommend, R"({"user": ")" + id + "\"}").status, 404);
}

TEST_F(Http, AnswersOnlyToALoopbackNameWithoutAToken) {
  start();
  const auto status_for = [&](const std::string& host) {
    client_->send("GET /metrics HTTP/1.1\r\nHost: " + host + "\r\n\r\n");
    return client_->receive().status;
  };
  for (const char* host : {"LocalHost:80", "127.0.0.1:8080", "[::1]:1", "[::1]"}) {
    EXPECT_EQ(status_for(host), 200) << host;
  }
  for (const char* host : {"shop.example", "localhost.example:80", "127.0.0.1.example", "["}) {
    EXPECT_EQ(status_for(host), 403) << host;
  }
}

TEST_F(Http, AnswersWhatHasBegunBeforeItStops) {
  start();
  const std::string request = http_request("POST", kRecommend, kUser);
  Connection slow(port_);
  EXPECT_EQ(slow.ask("GET", "/healthz").status, 200);
  slow.send(request.substr(0, 30));
  std::jthread stopper;
  {
    const Gate gate(*engine_);
    client_->send(request);
    wait_for_queue(1);
    stopper = std::jthread([&] { server_.reset(); });
    std::this_thread::sleep_for(std::chrono::milliseconds(400));
  }
  EXPECT_EQ(client_->receive().status, 200);
  slow.send(request.substr(30));
  EXPECT_EQ(slow.receive().status, 200);
}

// For a while the model claims to read no events, so a query fails within its pass.
TEST_F(Http, IsUnhealthyAfterAFailedPassAndTrustsNothingThatItStored) {
  model::ModelConfig* config = nullptr;
  source_.load = [&](const Device& device) {
    infer::Trained trained = rig_.source().load(device);
    config = &const_cast<model::ModelConfig&>(trained.model->config());
    return trained;
  };
  start();
  EXPECT_EQ(client_->post(kRecommend, kUser).status, 200);
  const int usual = std::exchange(config->max_history, 0);
  EXPECT_EQ(client_->post(kRecommend, R"({"user": "user2"})").status, 500);
  config->max_history = usual;
  EXPECT_EQ(client_->ask("GET", "/healthz").status, 503);
  EXPECT_EQ(client_->post(kRecommend, kUser).status, 200);
  EXPECT_EQ(client_->ask("GET", "/healthz").status, 200);
  EXPECT_EQ(engine_->status().totals.reused_tokens, 0);
}

TEST_F(Http, AsksForItsTokenOnAllButHealth) {
  start("s3cret");
  for (const char* header :
       {"", "Authorization: Bearer s3cre\r\n", "Authorization: Bearer s3crex\r\n",
        "Authorization: Basic  s3cret\r\n"}) {
    EXPECT_EQ(client_->ask("DELETE", "/v1/users/user1", "", header).status, 401);
    EXPECT_EQ(client_->ask("GET", "/metrics", "", header).status, 401);
  }
  EXPECT_EQ(client_->ask("GET", "/healthz").status, 200);
  EXPECT_EQ(client_->ask("POST", kRecommend, kUser, "Authorization: Bearer s3cret\r\n").status,
            200);
}

TEST_F(Http, RefusesWebPagesWithoutATokenAndASecondServerOnItsPort) {
  start();
  EXPECT_EQ(client_->ask("POST", kRecommend, kUser, "Origin: null\r\n").status, 403);
  EXPECT_THAT([&] { serve::HttpServer(server_->address(), 1, api_->handler()); },
              ThrowsMessage<Error>(HasSubstr("cannot listen on http://127.0.0.1:")));
}

// An Address opens no socket.
TEST(HttpAddress, NeedsATokenUnlessItIsLoopback) {
  for (const char* host : {"localhost", "127.0.0.1", "::1"})
    EXPECT_NO_THROW(serve::check_token({host, 0}, ""));
  for (const char* host : {"0.0.0.0", "::"}) {
    EXPECT_THAT(
        [&] {
          serve::check_token({host, 0}, "");
        },
        ThrowsMessage<InputError>(HasSubstr("needs a token")));
    EXPECT_NO_THROW(serve::check_token({host, 0}, "s3cret"));
  }
  EXPECT_THROW(serve::check_token({"localhost", 0}, "two words"), InputError);
  EXPECT_THROW(serve::Address("not an address", 0), InputError);
  EXPECT_THROW(serve::Address("localhost", 65536), InputError);
}

TEST(HttpBody, TakesRatingsAndFlagsAsActionsButNotAsIds) {
  const auto parse = [](const char* body) {
    return serve::parse_request(serve::Action::kRank, body);
  };
  EXPECT_THAT(
      parse(R"({"history": [1, 2, 3, 4], "actions": [4.0, 4.5, true, "TRUE"]})").history.actions,
      ::testing::ElementsAre("4.0", "4.5", "true", "TRUE"));
  EXPECT_THROW(parse(R"({"history": [4.0]})"), serve::Refusal);
  EXPECT_THROW(parse(R"({"history": [1], "actions": [[4]]})"), serve::Refusal);
}

TEST(HttpBody, IsAnsweredOrRefusedHoweverDamaged) {
  const Rig rig(Device::cpu(), serving_recipe("classes"));
  serve::Engine engine(Device::cpu(), rig.source(), rig.options());
  const Corpus corpus{
      .samples =
          {R"({"user": "user0", "candidates": ["item1", 22, "item33", "item4", "item5"]})",
           R"({"history": ["item1", "item2"], "times": [-5, 1700000000], "candidates": ["a"],)"
           R"( "actions": ["action1", "action2"], "contexts": {"age": "age1"}})"},
      .words = {"null", "[", "]", "{", "}", "\"", "\\", "\\u0000", "1e400", "99999999999",
                "\"user\":"}};
  fuzz(corpus, 2000, "", [&](const std::string& body) {
    const Request request = serve::parse_request(serve::Action::kRank, body);
    EXPECT_EQ(engine.call(serve::Action::kRank, request).items, request.candidates);
  });
}

}  // namespace
}  // namespace hastu::test
