// Small options that several commands take alike.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

namespace hastu::cli {

inline void add_set_option(CLI::App& command, std::vector<std::string>& overrides) {
  command.add_option("--set", overrides, "Overrides a setting; may be repeated")
      ->type_name("Class.field=VALUE")
      ->allow_extra_args(false);
}

// For the commands that read what a server was posted.
inline void add_state_option(CLI::App& command, std::string& state) {
  command
      .add_option("--state", state,
                  "The server's state: a folder or a redis:// URL (default: RUN/state)")
      ->type_name("STATE");
}

// Returns a function that adds to `command` an option from `least` to `most`, with its default.
inline auto ranged_option_adder(CLI::App& command) {
  return [&command](const char* name, auto& value, const char* help, auto least, auto most) {
    return command.add_option(name, value, help)
        ->check(CLI::Range(least, most).description(""))
        ->capture_default_str();
  };
}

}  // namespace hastu::cli
