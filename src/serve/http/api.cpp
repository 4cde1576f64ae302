#include "serve/http/api.h"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <chrono>
#include <variant>

#include "infer/answer_text.h"

namespace hastu::serve {
namespace {

constexpr std::string_view kOpenApi =
#include "openapi.inc"
    ;

constexpr std::string_view kHealth = "/healthz";
constexpr std::string_view kMetrics = "/metrics";
constexpr std::string_view kUsers = "/v1/users/";

// A constant-time comparison.
bool is_token(std::string_view authorization, std::string_view token) {
  constexpr std::string_view kScheme = "Bearer ";
  if (authorization.size() != kScheme.size() + token.size() ||
      ::strncasecmp(authorization.data(), kScheme.data(), kScheme.size()) != 0) {
    return false;
  }
  int differences = 0;
  for (size_t index = 0; index < token.size(); ++index) {
    differences |= authorization[kScheme.size() + index] ^ token[index];
  }
  return differences == 0;
}

HttpResponse failure(int status, std::string_view message, std::string_view field = {}) {
  return {.status = status, .body = error_json(message, field)};
}

HttpResponse failure(int status, std::string_view message, const char* header, const char* value) {
  return {.status = status, .body = error_json(message), .headers = {{header, value}}};
}

HttpResponse overloaded(std::string_view reason) {
  return failure(503, reason, "Retry-After", "1");
}

HttpResponse failure(const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    using Kind = Refusal::Kind;
    const Kind kind = refusal.kind();
    if (kind == Kind::kBusy) return overloaded(refusal.text_with_fields());
    const int status = kind == Kind::kUnknownUser ? 404 : kind == Kind::kFull ? 507 : 400;
    return failure(status, refusal.text_with_fields(), refusal.request_field());
  } catch (const std::exception& other) {
    return failure(500, other.what());
  }
}

// What is kept of a request for its answer.
struct Asked {
  Action action;
  std::optional<std::string> user;
  std::string item;
  size_t events;

  HttpResponse response_to(const Outcome& outcome) const {
    if (outcome.error) return failure(outcome.error);
    if (action == Action::kAddEvents) return {.body = added_json(*user, events, outcome.answer)};
    if (action == Action::kEraseUser) return {.body = erased_json(*user)};
    if (action == Action::kSimilar) return {.body = infer::similar_json(item, outcome.answer)};
    return {.body = infer::answer_json(user, outcome.answer)};
  }
};

}  // namespace

struct Api::Route {
  std::string_view path;
  const char* method;
  std::variant<std::monostate, Action, ItemAction> action;  // none for a page
};

void check_token(const Address& address, const std::string& token) {
  if (token.empty() && !address.is_loopback()) {
    throw InputError(fmt::format(
        "other machines could reach {}, so it needs a token: give --token-file, or set HASTU_TOKEN",
        address.url()));
  }
  if (!std::ranges::all_of(token, [](char c) { return c > ' ' && c <= '~'; })) {
    throw InputError("the token must be one word of printable ASCII, for a header to carry it");
  }
}

Handler Api::handler() {
  return [this](const HttpRequest& request, const Respond& send) {
    const Route* route = route_for(request.path);
    const Respond respond = [this, send, route,
                             start = Clock::now()](std::function<HttpResponse()> make) {
      send([this, route, start, make = std::move(make)] {
        HttpResponse response = make();
        metrics_.record(route != nullptr ? route->path : "other", response.status,
                        std::chrono::duration<double>(Clock::now() - start).count());
        return response;
      });
    };
    if (std::optional<HttpResponse> refusal = refusal_of(request, route)) {
      respond([response = std::move(*refusal)] { return response; });
      return;
    }
    try {
      if (const auto* action = std::get_if<Action>(&route->action)) {
        submit(*action, request, respond);
      } else if (const auto* of_items = std::get_if<ItemAction>(&route->action)) {
        submit(*of_items, request, respond);
      } else {
        respond([this, route] { return page(*route); });
      }
    } catch (const std::exception&) {
      respond([error = std::current_exception()] { return failure(error); });
    }
  };
}

const Api::Route* Api::route_for(std::string_view path) {
  static constexpr std::array<Route, 11> kRoutes{
      {{"/v1/recommend", "POST", Action::kRecommend},
       {"/v1/similar", "POST", Action::kSimilar},
       {"/v1/rank", "POST", Action::kRank},
       {"/v1/events", "POST", Action::kAddEvents},
       {"/v1/items", "POST", ItemAction::kAdd},
       {"/v1/items/withdraw", "POST", ItemAction::kWithdraw},
       {"/v1/items/restore", "POST", ItemAction::kRestore},
       {kUsers, "DELETE", Action::kEraseUser},
       {kHealth, "GET"},
       {kMetrics, "GET"},
       {"/openapi.json", "GET"}}};
  const auto found =
      std::ranges::find(kRoutes, path.starts_with(kUsers) ? kUsers : path, &Route::path);
  return found == kRoutes.end() ? nullptr : &*found;
}

std::optional<HttpResponse> Api::refusal_of(const HttpRequest& request, const Route* route) const {
  if (request.path != kHealth) {
    if (!token_.empty() && !is_token(request.authorization, token_)) {
      return failure(401, "send the server's token as 'Authorization: Bearer TOKEN'",
                     "WWW-Authenticate", "Bearer");
    }
    // CSRF: any web page that the operator opens can make the browser post to loopback.
    if (token_.empty() && !request.origin.empty()) {
      return failure(403, "a server without a token takes no requests from web pages");
    }
    // DNS rebinding: a page can give loopback a name of its own, and then read the answers too.
    if (token_.empty() && !names_loopback(request.host)) {
      return failure(403, "a server without a token answers only to localhost and its addresses");
    }
  }
  if (route == nullptr) return failure(404, "there is no such route; /openapi.json lists them");
  if ((request.method == "HEAD" ? "GET" : request.method) != route->method) {
    return failure(405, fmt::format("this route takes {}", route->method), "Allow", route->method);
  }
  if (request.body.size() > kMaxBodyBytes) {
    return failure(413, fmt::format("the body has {} bytes, and the limit is {}",
                                    request.body.size(), kMaxBodyBytes));
  }
  if (std::holds_alternative<std::monostate>(route->action)) return {};  // a page is not queued
  // An overloaded server must not spend time on parsing. The engine checks again as it queues the
  // request, since others may have filled the queue by then.
  const Admission admission = engine_.admission(timeout_);
  if (admission != Admission::kAdmitted) return overloaded(reason_for(admission));
  return {};
}

HttpResponse Api::page(const Route& route) const {
  const EngineStatus status = engine_.status();
  if (route.path == kHealth) return {status.is_healthy() ? 200 : 503, health_json(status)};
  if (route.path == kMetrics) {
    return {.body = metrics_.text(status, engine_.last_update()),
            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
  }
  return {.body = std::string(kOpenApi)};
}

void Api::submit(Action action, const HttpRequest& request, const Respond& respond) {
  Request parsed = action == Action::kEraseUser
                       ? Request{.user = std::string(request.path.substr(kUsers.size()))}
                       : parse_request(action, request.body);
  const Asked asked{action, parsed.user, parsed.item, parsed.history.items.size()};
  engine_.submit(
      action, std::move(parsed),
      [asked, respond](Outcome outcome) {
        respond([asked, outcome = std::move(outcome)] { return asked.response_to(outcome); });
      },
      {timeout_, request.has_left});
}

void Api::submit(ItemAction action, const HttpRequest& request, const Respond& respond) {
  std::vector<state::ItemChange> items = parse_items(action, request.body);
  const size_t count = items.size();
  engine_.submit(std::move(items),
                 [action, count, respond](Outcome outcome) {
                   respond([action, count, outcome = std::move(outcome)] {
                     return outcome.error
                                ? failure(outcome.error)
                                : HttpResponse{.body = items_json(action, count, outcome.answer)};
                   });
                 },
                 {timeout_, request.has_left});
}

}  // namespace hastu::serve
