#include "serve/http/server.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <unordered_map>

#include "core/error.h"
#include "core/files.h"

namespace hastu::serve {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kIdleSeconds = 120;
constexpr int kMaxHeaderBytes = 32 << 10;  // the longest ID fits a path, with every byte escaped
constexpr int64_t kShortBytes = 16 << 10;  // that any connection may hold
constexpr rlim_t kMostSpareDescriptors = 64;
constexpr timeval kTick{.tv_sec = 0, .tv_usec = 100'000};
constexpr auto kLongestDrain = std::chrono::seconds(10);  // for clients that are slow
constexpr auto kPauseInOverload = std::chrono::milliseconds(4);

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

[[noreturn]] void fail_to_set_up() {
  throw Error("cannot set up the HTTP server: out of memory or of files");
}

template <class T>
T* made(T* pointer) {
  if (pointer == nullptr) fail_to_set_up();
  return pointer;
}

std::string_view method_of(const evhttp_request* request) {
  switch (evhttp_request_get_command(request)) {
    case EVHTTP_REQ_GET:
      return "GET";
    case EVHTTP_REQ_HEAD:
      return "HEAD";
    case EVHTTP_REQ_POST:
      return "POST";
    case EVHTTP_REQ_DELETE:
      return "DELETE";
    default:
      return "other";
  }
}

std::string path_of(const evhttp_request* request) {
  const char* encoded = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
  size_t length = 0;
  const Owned<void> path(evhttp_uridecode(encoded != nullptr ? encoded : "", 0, &length),
                         std::free);
  return {static_cast<const char*>(path.get()), length};
}

std::string_view header_of(evhttp_request* request, const char* name) {
  const char* value = evhttp_find_header(evhttp_request_get_input_headers(request), name);
  return value != nullptr ? value : "";
}

int socket_of(evhttp_connection* connection) {
  return bufferevent_getfd(evhttp_connection_get_bufferevent(connection));
}

bool is_hung_up(int socket) {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return ::poll(&state, 1, 0) > 0;
}

// libevent then frees the connection. Only a reset wakes a client that is waiting to send more.
void cut_off(int socket) {
  const linger resets{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &resets, sizeof(resets));
  ::shutdown(socket, SHUT_RDWR);
}

// The last descriptors are kept for the state and for new models. A new descriptor is the lowest
// that is free, so it tells how many are in use.
bool has_room_for_a_connection() {
  const FileDescriptor lowest(::eventfd(0, EFD_CLOEXEC));
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  const rlim_t spare = std::min(limit.rlim_cur / 3, kMostSpareDescriptors);
  return lowest.get() >= 0 && static_cast<rlim_t>(lowest.get()) < limit.rlim_cur - spare;
}

// libevent turns reading and writing off and on for every request. With a list of changes, those
// that cancel out make no system call.
event_base* new_base() {
  const Owned<event_config> config(made(event_config_new()), event_config_free);
  event_config_set_flag(config.get(), EVENT_BASE_FLAG_EPOLL_USE_CHANGELIST);
  return made(event_base_new_with_config(config.get()));
}

}  // namespace

// All but post() runs on the loop's own thread, so libevent needs no locks.
class HttpServer::Loop {
 public:
  Loop(const Address& address, Handler handler, std::atomic<int64_t>& held_bytes)
      : handler_(std::move(handler)), held_bytes_(held_bytes) {
    evhttp* http = http_.get();
    evhttp_set_timeout(http, kIdleSeconds);
    evhttp_set_max_headers_size(http, kMaxHeaderBytes);
    evhttp_set_max_body_size(http, kMostBytesRead);
    evhttp_set_allowed_methods(http, UINT16_MAX);
    evhttp_set_bevcb(http, new_stream, nullptr);
    evhttp_set_gencb(
        http, [](evhttp_request* request, void*) { current->handle(request); }, nullptr);
    socket_ = made(evhttp_accept_socket_with_handle(http, address.listen()));
    // With no descriptor left, accepting would fail without end. The next tick tries again.
    evconnlistener_set_error_cb(listener(),
                                [](evconnlistener* full, void*) { evconnlistener_disable(full); });
    if (wakeup_.get() < 0 || event_add(woken_.get(), nullptr) != 0) fail_to_set_up();
    event_add(ticked_.get(), &kTick);
    thread_ = std::jthread([this] {
      current = this;
      run();
    });
  }
  ~Loop() { drain(); }

  void drain() {
    post([this] {
      if (socket_ == nullptr) return;
      evhttp_del_accept_socket(http_.get(), std::exchange(socket_, nullptr));
      deadline_ = Clock::now() + kLongestDrain;
      heard_ = true;
    });
  }

 private:
  // libevent's callbacks find their loop here.
  static inline thread_local Loop* current = nullptr;

  // A connection is busy from a request's first byte, which only its bufferevent sees. libevent
  // reads on while an answer waits to be sent, so the bufferevent needs a high watermark.
  static bufferevent* new_stream(event_base* base, void*) {
    if (!has_room_for_a_connection()) {
      evconnlistener_disable(current->listener());
    }
    bufferevent* stream = bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);
    if (stream == nullptr) return nullptr;
    bufferevent_setwatermark(stream, EV_READ, 0, kMostBytesRead + kMaxHeaderBytes);
    evbuffer_add_cb(bufferevent_get_input(stream), on_input, stream);
    return stream;
  }
  static void on_input(evbuffer*, const evbuffer_cb_info* change, void* stream) {
    if (change->n_added == 0) return;
    void* connection = nullptr;
    bufferevent_getcb(static_cast<bufferevent*>(stream), nullptr, nullptr, nullptr, &connection);
    current->hold(static_cast<evhttp_connection*>(connection), change->n_added);
  }
  static void on_close(evhttp_connection* connection, void* loop) {
    static_cast<Loop*>(loop)->release(connection);
  }
  static void on_sent(evhttp_request* request, void*) {
    evhttp_connection* connection = evhttp_request_get_connection(request);
    const size_t unread =
        evbuffer_get_length(bufferevent_get_input(evhttp_connection_get_bufferevent(connection)));
    current->release(connection);
    if (unread > 0) current->hold(connection, unread);
  }

  // Counts bytes until the connection's next answer is sent.
  void hold(evhttp_connection* connection, size_t bytes) {
    heard_ = true;
    const auto [entry, is_new] = busy_.try_emplace(connection, 0);
    if (is_new) evhttp_connection_set_closecb(connection, on_close, this);
    const int64_t before = counted(entry->second);
    entry->second += static_cast<int64_t>(bytes);
    const int64_t more = counted(entry->second) - before;
    if (more > 0 && held_bytes_.fetch_add(more) + more > static_cast<int64_t>(kMostBytesHeld)) {
      cut_off(socket_of(connection));
    }
  }
  void release(evhttp_connection* connection) {
    const auto entry = busy_.extract(connection);
    if (entry && counted(entry.mapped()) > 0) held_bytes_ -= counted(entry.mapped());
  }
  static int64_t counted(int64_t bytes) { return std::max<int64_t>(bytes - kShortBytes, 0); }

  // In overload the loop pauses after sending refusals, and so takes requests in bursts. Waking for
  // each one would take more processor time from the engine than the refusals themselves do.
  void run() {
    while (!is_drained_) {
      event_base_loop(base_.get(), EVLOOP_ONCE);
      if (!std::exchange(has_refused_, false)) continue;
      event_base_loop(base_.get(), EVLOOP_ONCE | EVLOOP_NONBLOCK);  // sends the refusals
      std::this_thread::sleep_for(kPauseInOverload);
    }
  }

  evconnlistener* listener() const { return evhttp_bound_socket_get_listener(socket_); }

  void post(std::function<void()> task) {
    const std::scoped_lock lock(mutex_);
    if (tasks_.empty()) eventfd_write(wakeup_.get(), 1);
    tasks_.push_back(std::move(task));
  }

  void run_tasks() {
    eventfd_t count = 0;
    eventfd_read(wakeup_.get(), &count);
    std::vector<std::function<void()>> tasks;
    {
      const std::scoped_lock lock(mutex_);
      tasks.swap(tasks_);
    }
    for (const std::function<void()>& task : tasks) task();
  }

  void tick() {
    if (socket_ != nullptr) {
      if (has_room_for_a_connection()) evconnlistener_enable(listener());
      return;
    }
    const bool quiet = !std::exchange(heard_, false) && busy_.empty();
    is_drained_ = unanswered_ == 0 && (quiet || Clock::now() > deadline_);
  }

  void handle(evhttp_request* request) {
    // libevent does not read while a request is open, so it does not close the socket either.
    const int socket = socket_of(evhttp_request_get_connection(request));
    ++unanswered_;
    evbuffer* body = evhttp_request_get_input_buffer(request);
    const std::string path = path_of(request);
    handler_({.method = method_of(request),
              .path = path,
              .authorization = header_of(request, "Authorization"),
              .origin = header_of(request, "Origin"),
              .host = header_of(request, "Host"),
              .body = {reinterpret_cast<const char*>(evbuffer_pullup(body, -1)),
                       evbuffer_get_length(body)},
              .has_left = [socket] { return is_hung_up(socket); }},
             [this, request](std::function<HttpResponse()> make) {
               if (current == this) return send(request, make());
               post([this, request, make = std::move(make)] { send(request, make()); });
             });
  }

  // A request outlives its connection until it is answered, which frees it.
  void send(evhttp_request* request, const HttpResponse& response) {
    --unanswered_;
    has_refused_ = has_refused_ || response.status == HTTP_SERVUNAVAIL;
    evkeyvalq* headers = evhttp_request_get_output_headers(request);
    evhttp_add_header(headers, "Content-Type", response.content_type);
    for (const auto& [name, value] : response.headers) evhttp_add_header(headers, name, value);
    if (socket_ == nullptr) evhttp_add_header(headers, "Connection", "close");
    if (method_of(request) != "HEAD") {
      evbuffer_add(evhttp_request_get_output_buffer(request), response.body.data(),
                   response.body.size());
    }
    if (evhttp_connection* connection = evhttp_request_get_connection(request)) {
      hold(connection, response.body.size());
    }
    evhttp_request_set_on_complete_cb(request, on_sent, this);
    evhttp_send_reply(request, response.status, nullptr, nullptr);
  }

  template <void (Loop::*kMethod)()>
  Owned<event> new_event(int descriptor, short kind) {
    const auto call = [](evutil_socket_t, short, void*) { (current->*kMethod)(); };
    return {made(event_new(base_.get(), descriptor, kind | EV_PERSIST, call, nullptr)), event_free};
  }

  Handler handler_;
  std::atomic<int64_t>& held_bytes_;
  std::unordered_map<evhttp_connection*, int64_t> busy_;  // with the bytes that each holds
  int64_t unanswered_ = 0;
  bool heard_ = false;  // from a client, since the last tick
  bool has_refused_ = false;
  bool is_drained_ = false;
  Clock::time_point deadline_;

  std::mutex mutex_;
  std::vector<std::function<void()>> tasks_;
  FileDescriptor wakeup_{eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC)};

  Owned<event_base> base_{new_base(), event_base_free};
  Owned<event> woken_ = new_event<&Loop::run_tasks>(wakeup_.get(), EV_READ);
  Owned<event> ticked_ = new_event<&Loop::tick>(-1, 0);
  Owned<evhttp> http_{made(evhttp_new(base_.get())), evhttp_free};
  evhttp_bound_socket* socket_ = nullptr;  // null while draining
  std::jthread thread_;
};

HttpServer::HttpServer(const Address& address, int threads, const Handler& handler)
    : address_(address.reserved()) {
  std::signal(SIGPIPE, SIG_IGN);  // a client may leave before its answer
  loops_.reserve(threads);
  for (int index = 0; index < threads; ++index) {
    loops_.push_back(std::make_unique<Loop>(address_, handler, held_bytes_));
  }
}

HttpServer::~HttpServer() {
  for (const std::unique_ptr<Loop>& loop : loops_) loop->drain();
}

}  // namespace hastu::serve
