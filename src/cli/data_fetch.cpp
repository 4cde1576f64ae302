// hastu data fetch.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <memory>

#include "cli/commands.h"
#include "core/status_line.h"
#include "core/text.h"
#include "data/datasets/fetch.h"
#include "data/datasets/named_sets.h"

namespace hastu::cli {
namespace {

std::string progress_text(int64_t done, int64_t total) {
  std::string text = byte_size(static_cast<double>(done));
  if (total > 0) {
    text += fmt::format(" of {} ({}%)", byte_size(static_cast<double>(total)), 100 * done / total);
  }
  return text;
}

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
    StatusLine status(std::cerr, stderr_columns());
    const auto show = [&](int64_t done, int64_t total) {
      if (status.due()) status.show(progress_text(done, total));
    };
    status.note(set.terms);
    data::fetch(set, {.out = options->out,
                      .mirror = options->mirror,
                      .say = [&](const std::string& line) { status.note(line); },
                      .progress = show});
    status.note("next: " + next_command(set, options->out));
    std::cout << (std::filesystem::path(options->out) / set.folder).string() << '\n';
  });
}

}  // namespace hastu::cli
