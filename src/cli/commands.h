// Each function adds a command, with its options and its callback, to the app or to its parent.
#pragma once

#include <CLI/CLI.hpp>

namespace hastu::cli {

void add_train(CLI::App& app);
void add_config(CLI::App& app);
void add_eval(CLI::App& app);
void add_recommend(CLI::App& app);
void add_rank(CLI::App& app);
void add_similar(CLI::App& app);
void add_export(CLI::App& app);
void add_serve(CLI::App& app);
void add_update(CLI::App& app);
void add_events(CLI::App& app);
void add_attend(CLI::App& app);
void add_bench(CLI::App& app);
void add_bench_train(CLI::App& bench);
void add_bench_serve(CLI::App& bench);
void add_data(CLI::App& app);
void add_data_fetch(CLI::App& parent);
void add_data_items(CLI::App& parent);
void add_lab(CLI::App& app);
void add_lab_probe(CLI::App& lab);
void add_lab_ladder(CLI::App& lab);
void add_doctor(CLI::App& app);

inline void add_commands(CLI::App& app) {
  add_train(app);
  add_config(app);
  add_eval(app);
  add_recommend(app);
  add_rank(app);
  add_similar(app);
  add_export(app);
  add_serve(app);
  add_update(app);
  add_events(app);
  add_attend(app);
  add_bench(app);
  add_data(app);
  add_lab(app);
  add_doctor(app);
}

}  // namespace hastu::cli
