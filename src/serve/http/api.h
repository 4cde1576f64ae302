// The routes of docs/openapi.json, between an HttpServer and an Engine.
#pragma once

#include <string>

#include "serve/engine.h"
#include "serve/http/metrics.h"
#include "serve/http/server.h"
#include "serve/json.h"

namespace hastu::serve {

inline constexpr size_t kMaxBodyBytes = 1 << 20;

// Throws InputError unless `token`, which is empty for none, is enough to listen on `address` with.
void check_token(const Address& address, const std::string& token);

class Api {
 public:
  // `engine` must outlive it, and it the server that it handles requests for.
  // A request that would wait for longer than `timeout` is refused.
  Api(Engine& engine, std::string token, Timeout timeout = {})
      : engine_(engine), token_(std::move(token)), timeout_(timeout) {}

  Handler handler();

 private:
  struct Route;

  static const Route* route_for(std::string_view path);
  std::optional<HttpResponse> refusal_of(const HttpRequest& request, const Route* route) const;
  HttpResponse page(const Route& route) const;
  // These throw a Refusal for a body that they cannot read.
  void submit(Action action, const HttpRequest& request, const Respond& respond);
  void submit(ItemAction action, const HttpRequest& request, const Respond& respond);

  Engine& engine_;
  std::string token_;
  Timeout timeout_;
  Metrics metrics_;
};

}  // namespace hastu::serve
