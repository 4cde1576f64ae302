// A small run, and `hastu serve` on it.
#pragma once

#include <algorithm>
#include <csignal>
#include <optional>
#include <string>

#include "cli/command.h"
#include "support/http_client.h"

namespace hastu::test {

inline bool same_scores(const nlohmann::json& a, const nlohmann::json& b) {
  if (a["user"] != b["user"] || a["items"] != b["items"]) return false;
  const auto values_of = [](const nlohmann::json& answer) {
    std::vector<float> values;
    for (const nlohmann::json& entry : answer["scores"]) {
      for (const nlohmann::json& value : entry) values.push_back(value);  // a number is its own one
    }
    return values;
  };
  return max_difference(values_of(a), values_of(b)) < 1e-4;
}

// It is listening once it has been made.
class Server : public Process {
 public:
  Server(const std::filesystem::path& folder, const std::string& arguments)
      : Process(folder, "serve " + arguments + " --device cpu --port 0 --cache-mib 4") {
    const std::string prefix = "listening on http://127.0.0.1:";
    eventually([&] { return output().ends_with('\n') || errors().starts_with("hastu: "); });
    if (!output().starts_with(prefix)) throw std::runtime_error("it did not start: " + errors());
    port_ = std::stoi(output().substr(prefix.size()));
  }

  int port() const { return port_; }
  // The value of a line of /metrics that ends with `name`.
  int64_t metric(const std::string& name) const {
    const std::string metrics = Connection(port_).ask("GET", "/metrics").body;
    return std::stoll(metrics.substr(metrics.rfind(name + ' ') + name.size()));
  }

 private:
  int port_ = 0;
};

class Serve : public Command {
 protected:
  using json = nlohmann::json;

  void train(const std::string& options = "--epochs 1", const std::string& log = "log.csv") {
    output_of("train --data " + log + " --out run --device cpu " + options + kSmall);
  }
  void start(const std::string& options = "", const std::string& served = "run") {
    port_ = server_.emplace(folder_ / "", served + ' ' + options).port();
  }
  json post(const std::string& path, const json& body) const {
    const Reply reply = Connection(port_).post(path, body.dump());
    EXPECT_EQ(reply.status, 200) << reply.body;
    return json::parse(reply.body);
  }
  json recommend(const json& body) const { return post("/v1/recommend", body); }
  json command(const std::string& options) const {
    return json_of("recommend run --device cpu " + options);
  }
  // Those whose result was "served" or "refused".
  int64_t reloads(const std::string& result) const {
    return server_->metric("hastu_reloads_total{result=\"" + result + "\"}");
  }

  std::optional<Server> server_;
  int port_ = 0;
};

}  // namespace hastu::test
