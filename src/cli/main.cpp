// The hastu command: parses the line, runs one command, and turns failures into exit statuses.
#include <algorithm>
#include <cstdlib>
#include <iostream>

#include "cli/commands.h"
#include "cli/failure.h"
#include "core/version.h"

namespace {

using hastu::cli::kBadInput;
using hastu::cli::kFailure;

// libgomp's idle threads spin for milliseconds, which makes runs that share cores many times
// slower. It is linked statically, and so reads its settings after this.
[[gnu::constructor(101)]] void shorten_spinning() {
  if (std::getenv("OMP_WAIT_POLICY") == nullptr) ::setenv("GOMP_SPINCOUNT", "4000", /*replace=*/0);
}

int report(const hastu::cli::Failure& failure) {
  if (!hand_to_caller(failure)) std::cerr << "hastu: " << failure.message.text() << '\n';
  return failure.status;
}

// NVIDIA's scripts take --gin-config-file and no command, and they train.
std::vector<const char*> with_implied_command(int argc, char** argv) {
  std::vector<const char*> words(argv, argv + argc);
  const auto names_config = [](std::string_view word) {
    return word.starts_with("--gin-config-file");
  };
  if (argc > 1 && argv[1][0] == '-' && std::ranges::any_of(words, names_config)) {
    words.insert(words.begin() + 1, "train");
  }
  return words;
}

int run(int argc, char** argv) {
  CLI::App app("Train, evaluate and query HSTU generative recommenders.", "hastu");
  app.set_version_flag("--version", hastu::version());
  app.footer("Example:\n  hastu train --data ratings.csv --out runs/first");
  app.require_subcommand(1);
  hastu::cli::add_commands(app);
  const std::vector<const char*> words = with_implied_command(argc, argv);
  try {
    app.parse(static_cast<int>(words.size()), words.data());  // runs the chosen command
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  return std::cout.flush() ? 0 : report({"could not write to standard output", kFailure});
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const std::exception& error) {
    return report(hastu::cli::failure_of(error));
  }
}
