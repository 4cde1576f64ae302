// hastu serve: a run behind HTTP.
#include <sys/resource.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "cli/commands.h"
#include "cli/device_options.h"
#include "cli/item_options.h"
#include "core/files.h"
#include "core/stop_signals.h"
#include "serve/http/api.h"
#include "serve/source.h"

namespace hastu::cli {
namespace {

constexpr size_t kMostTokenBytes = 4096;
constexpr rlim_t kWantedDescriptors = 16384;
constexpr size_t kMebibyte = 1 << 20;

struct ServeArguments {
  std::string run;
  std::string host = "127.0.0.1";
  int port = 8080;
  std::optional<std::string> token_file;
  std::optional<int> threads;
  int max_delay_ms = 250;
  std::optional<double> cache_mib, host_cache_mib;
  size_t events_mib = EngineOptions().event_bytes / kMebibyte;
  EngineOptions options;
  ItemOptions items;
  DeviceOptions device;
};

std::string token_of(const ServeArguments& arguments) {
  if (!arguments.token_file) {
    const char* token = std::getenv("HASTU_TOKEN");
    return token != nullptr ? token : "";
  }
  std::string token = read_text(*arguments.token_file, kMostTokenBytes);
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  if (token.empty()) throw InputError(*arguments.token_file + " holds no token");
  return token;
}

EngineOptions options_of(const ServeArguments& arguments) {
  EngineOptions options = arguments.options;
  if (arguments.cache_mib) options.cache_bytes = *arguments.cache_mib * kMebibyte;
  if (arguments.host_cache_mib) options.host_cache_bytes = *arguments.host_cache_mib * kMebibyte;
  options.event_bytes = arguments.events_mib * kMebibyte;
  return options;
}

// Each connection takes a descriptor. A limit on files' sizes then fails a post, not the server.
void set_process_limits() {
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = std::max(files.rlim_cur, std::min(files.rlim_max, kWantedDescriptors));
  ::setrlimit(RLIMIT_NOFILE, &files);
  std::signal(SIGXFSZ, SIG_IGN);
}

void run_serve(const ServeArguments& arguments) {
  set_process_limits();
  const serve::Address address(arguments.host, arguments.port);
  const std::string token = token_of(arguments);
  serve::check_token(address, token);
  const Device device = arguments.device.open();
  serve::Engine engine(device, serve::run_source(arguments.run, arguments.items.resolve()),
                       options_of(arguments),
                       [](const std::string& notice) { std::cerr << notice + '\n'; });
  serve::Api api(engine, token, std::chrono::milliseconds(arguments.max_delay_ms));

  catch_stop_signals();
  const int cores = static_cast<int>(std::thread::hardware_concurrency());
  const serve::HttpServer server(address, arguments.threads.value_or(std::clamp(cores / 3, 1, 8)),
                                 api.handler());
  std::cerr << "serving " + engine.status().origin + " on " + device.description() + '\n';
  std::cerr << "posts and erasures are kept in " + engine.status().state + '\n';
  std::cout << "listening on " << server.address().url() << '\n' << std::flush;
  while (!stop_requested()) std::this_thread::sleep_for(std::chrono::milliseconds(20));
  std::cerr << "stopping, once the requests under way are answered\n";
}

}  // namespace

void add_serve(CLI::App& app) {
  const auto arguments = std::make_shared<ServeArguments>();
  EngineOptions& options = arguments->options;
  CLI::App& command = *app.add_subcommand("serve", "Answer HTTP requests with a saved model");
  command.footer(
      "Example:\n"
      "  hastu serve runs/first --port 8080\n"
      R"(  curl localhost:8080/v1/recommend -d '{"user": "42", "top": 5}')");
  const auto add = [&](const char* name, auto& value, const char* help) {
    return command.add_option(name, value, help)->capture_default_str();
  };
  const CLI::Validator size = CLI::Range(0.0, 1e9).description("");
  command
      .add_option("run", arguments->run, "The folder that `hastu train` or `hastu export` wrote")
      ->type_name("RUN")
      ->required();
  add("--host", arguments->host, "The address to listen on; any but loopback needs a token");
  add("--port", arguments->port, "The port, or 0 for any that is free");
  command
      .add_option("--token-file", arguments->token_file,
                  "Holds the bearer token that requests must have (default: $HASTU_TOKEN)")
      ->type_name("FILE");
  command
      .add_option(
          "--state", options.state_folder,
          "Where posts and erasures are kept: a folder or a redis:// URL (default: RUN/state)")
      ->type_name("STATE");
  add("--events-mib", arguments->events_mib, "Memory for posted events")->check(size);
  command
      .add_option("--cache-mib", arguments->cache_mib,
                  "Memory for keys and values (default: by the run and the free memory)")
      ->check(size);
  command
      .add_option("--host-cache-mib", arguments->host_cache_mib,
                  "Host memory for those that are evicted (default: likewise)")
      ->check(size);
  add("--recent-users", options.recent_users,
      "Users whose vectors are kept, to answer them again with no pass through the model");
  add("--page-size", options.page_size, "Tokens in a page of the cache: a multiple of 32");
  add("--max-batch", options.max_batch, "Requests in a batch");
  add("--max-wait-us", options.max_wait_microseconds,
      "How long a request may be held back to fill its batch");
  add("--max-queue", options.max_queue, "Requests that may wait; more get status 503");
  add("--max-delay-ms", arguments->max_delay_ms,
      "A request that would wait longer gets 503 at once")
      ->check(CLI::Range(1, 3'600'000).description(""));
  add("--reload-ms", options.reload_milliseconds,
      "The time between looks for a new checkpoint, or 0 for never");
  command.add_option("--threads", arguments->threads, "For connections (default: by the cores)")
      ->check(CLI::Range(1, 256).description(""));
  add("--index", options.index, "The search: exact, or on the CPU the approximate hnsw")
      ->type_name("exact|hnsw");
  const CLI::Option* breadth =
      add("--breadth", options.breadth, "Items that hnsw's walks keep beyond those wanted");
  arguments->items.add_to(command);
  arguments->device.add_to(command);
  command.callback([arguments, breadth] {
    if (breadth->count() > 0 && arguments->options.index != "hnsw") {
      throw InputError("{} requires {}", option("breadth"), option("index", "hnsw"));
    }
    run_serve(*arguments);
  });
}

}  // namespace hastu::cli
