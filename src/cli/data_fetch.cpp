// hastu data fetch.
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "core/text.h"
#include "data/fetch/fetch.h"
#include "data/named_sets.h"

namespace hastu::cli {
namespace {

// On a terminal, one line that is redrawn. Elsewhere, a plain line now and then.
class Meter {
 public:
  Meter() = default;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;
  ~Meter() { std::cerr << erase_; }

  void say(const std::string& line) const { std::cerr << erase_ << line << '\n'; }

  void show(int64_t done, int64_t total) {
    if (Clock::now() < next_) return;
    next_ = Clock::now() + std::chrono::milliseconds(is_terminal_ ? 100 : 5000);
    std::string text = byte_size(static_cast<double>(done));
    if (total > 0) {
      text +=
          fmt::format(" of {} ({}%)", byte_size(static_cast<double>(total)), 100 * done / total);
    }
    std::cerr << erase_ << text << (is_terminal_ ? "" : "\n");
  }

 private:
  using Clock = std::chrono::steady_clock;

  bool is_terminal_ = ::isatty(STDERR_FILENO) == 1;
  const char* erase_ = is_terminal_ ? "\r\x1b[K" : "";
  Clock::time_point next_;
};

std::string next_command(const data::Publication& set, const std::filesystem::path& out) {
  if (std::ranges::count(data::named_sets(), set.name, &data::NamedSet::name) > 0) {
    return fmt::format("hastu data stats {} --dataset {}", out.string(), set.name);
  }
  return "hastu data stats " + (out / set.folder / set.files.front()).string();
}

}  // namespace

void add_data_fetch(CLI::App& parent) {
  struct Options {
    std::string name;
    std::string out{data::kDefaultDataFolder};
    std::string mirror;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *parent.add_subcommand("fetch", "Download a MovieLens or KuaiRand set from its publisher");
  command.add_option("NAME", options->name, data::publication_names())->required();
  command.add_option("--out", options->out, "The folder to put it in")->capture_default_str();
  command
      .add_option("--mirror", options->mirror, "Another site's folder that has the same archive")
      ->type_name("URL");
  command.footer("Example:\n  hastu data fetch ml-1m");
  command.callback([options] {
    const data::Publication& set = data::publication(options->name);
    Meter meter;
    meter.say(set.terms);
    data::fetch(set, {.out = options->out,
                      .mirror = options->mirror,
                      .say = [&](const std::string& line) { meter.say(line); },
                      .progress = [&](int64_t done, int64_t total) { meter.show(done, total); }});
    meter.say("next: " + next_command(set, options->out));
    std::cout << (std::filesystem::path(options->out) / set.folder).string() << '\n';
  });
}

}  // namespace hastu::cli
