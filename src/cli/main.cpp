// The hastu command: parses the line, runs one command, and turns failures into exit statuses.
#include <algorithm>
#include <iostream>
#include <new>

#include "cli/commands.h"
#include "core/error.h"

namespace {

constexpr int kFailure = 1;
constexpr int kBadInput = 2;

int report(const char* message, int status) {
  std::cerr << "hastu: " << message << '\n';
  return status;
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
  app.set_version_flag("--version", HASTU_VERSION);
  app.footer("Example:\n  hastu train --data ratings.csv --out runs/first");
  app.require_subcommand(1);
  hastu::cli::add_commands(app);
  const std::vector<const char*> words = with_implied_command(argc, argv);
  try {
    app.parse(static_cast<int>(words.size()), words.data());  // runs the chosen command
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kBadInput;
  }
  return std::cout.flush() ? 0 : report("could not write to standard output", kFailure);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return run(argc, argv);
  } catch (const hastu::InputError& error) {
    return report(error.what(), kBadInput);
  } catch (const std::bad_alloc&) {
    return report("out of host memory", kFailure);
  } catch (const std::exception& error) {
    return report(error.what(), kFailure);
  }
}
