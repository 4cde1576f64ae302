// hastu train: trains a retrieval or a ranking model on a log, into a run folder.
#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "cli/commands.h"
#include "cli/common_options.h"
#include "cli/device_options.h"
#include "cli/epoch_teller.h"
#include "cli/log_options.h"
#include "cli/rank_options.h"
#include "cli/table_options.h"
#include "config/dataset.h"
#include "core/stop_signals.h"
#include "core/text.h"
#include "data/datasets/named_sets.h"
#include "report/json.h"
#include "report/text.h"
#include "state/run_state.h"
#include "train/distributed.h"
#include "train/erased_rows.h"
#include "train/other_log.h"
#include "train/trainer.h"

namespace hastu::cli {
namespace {

namespace fs = std::filesystem;
using Bindings = std::vector<gin::Binding>;
using IfOccupied = store::RunFolder::IfOccupied;

constexpr const char* kDefaultRunFolder = "./checkpoints";  // NVIDIA's

struct TrainArguments {
  std::string config;
  LogPaths data;
  std::string out;
  std::string from;
  std::optional<int64_t> epochs;
  std::vector<std::string> overrides;
  bool resume = false;
  bool overwrite = false;
  bool json = false;
  LogOptions log;
  TableOptions tables;
  std::vector<std::string> targets, weights;
  std::string a_log_option;  // the name of one that was given
  DeviceOptions device;
  RankOptions ranks;

  IfOccupied if_occupied() const {
    if (resume) return IfOccupied::kResume;
    return overwrite ? IfOccupied::kOverwrite : IfOccupied::kRefuse;
  }
};

// --data takes any number of paths, so it has also taken a config that follows it.
void take_config_from_data(TrainArguments& arguments) {
  if (arguments.config.empty() && arguments.data.size() > 1 &&
      arguments.data.back().extension() == ".gin") {
    arguments.config = arguments.data.back();
    arguments.data.pop_back();
  }
}

Bindings read_config(const fs::path& file) {
  try {
    return config::read_bindings(file, {});
  } catch (const InputError& error) {
    if (file.extension() == ".gin") throw;
    throw InputError("{}; {} was read as a config, and a log is given with {}", error.message(),
                     file.string(), option("data"));
  }
}

void bind_event_types(const TrainArguments& arguments, Bindings& bindings) {
  gin::Value::List targets;
  for (const std::string& action : arguments.targets) targets.push_back({action});
  if (!targets.empty()) {
    bindings.push_back(
        {.key = "RetrievalArgs.target_actions", .value = {targets}, .origin = "--targets"});
  }
  gin::Value::Dict weights;
  for (const std::string& pair : arguments.weights) {
    const size_t equals = pair.rfind('=');
    const std::optional<double> weight =
        equals == pair.npos ? std::nullopt : parse_finite(pair.substr(equals + 1));
    if (!weight) throw InputError("{} takes ACTION=WEIGHT, not {}", option("weights"), cite(pair));
    weights.keys.push_back({pair.substr(0, equals)});
    weights.values.push_back({*weight});
  }
  if (!weights.keys.empty()) {
    bindings.push_back(
        {.key = "RetrievalArgs.action_weights", .value = {weights}, .origin = "--weights"});
  }
}

Bindings bindings_of(const TrainArguments& arguments) {
  Bindings bindings = read_config(arguments.config);
  std::ranges::move(config::read_bindings({}, arguments.overrides), std::back_inserter(bindings));
  if (arguments.epochs) {
    bindings.push_back(
        {.key = "TrainerArgs.num_epochs", .value = {*arguments.epochs}, .origin = "--epochs"});
  }
  bind_event_types(arguments, bindings);
  return bindings;
}

void take_out_from(const config::Config& config, TrainArguments& arguments) {
  if (arguments.out.empty()) arguments.out = config.save_folder;
  if (!arguments.out.empty()) return;
  if (config.dataset.name.empty() && !config.dataset.benchmark) {
    throw InputError("{} is required: the folder for the run", option("out"));
  }
  arguments.out = kDefaultRunFolder;
}

LogPaths log_paths(const TrainArguments& arguments, const config::DatasetConfig& dataset) {
  if (!arguments.data.empty()) return arguments.data;
  if (dataset.name.empty() && dataset.path.empty()) {
    throw InputError(
        "{} is required, unless the config names a data set or {} finds a checkpoint in {}",
        option("data"), switch_on("resume"), arguments.out);
  }
  return {dataset.path.empty() ? data::kDefaultDataFolder : dataset.path};
}

// A user's attributes are read through the context that has their ID.
std::string with_user_context(const std::string& columns) {
  std::vector<std::string> contexts =
      data::ColumnRequest::parse(columns).contexts.value_or(std::vector<std::string>());
  if (std::ranges::count(contexts, model::kUserContext) > 0) return columns;
  contexts.emplace_back(model::kUserContext);
  return data::merge_columns(columns, "context=" + join(contexts, "+"));
}

// `options` come in as an earlier run's or the defaults, and go out as those that were used.
data::Interactions read_log(const TrainArguments& arguments, const config::Config& config,
                            data::ReadOptions& options) {
  if (config.dataset.benchmark) {
    if (!arguments.data.empty() || !arguments.a_log_option.empty()) {
      throw InputError("{} would have no effect: the config describes synthetic data",
                       option(arguments.data.empty() ? arguments.a_log_option : "data"));
    }
    std::cerr << "drawing the synthetic log that the config describes\n";
    return config::benchmark_log(config);
  }
  options = arguments.log.resolve(config::read_options_of(config, options));
  if (arguments.tables.has_users()) options.columns = with_user_context(options.columns);
  return read_and_describe(log_paths(arguments, config.dataset), options).interactions;
}

// Those who were erased from the run that this one replaces, or goes on from.
state::Erasures erasures_for(const TrainArguments& arguments) {
  state::Erasures erasures = state::erasures_for(arguments.out);
  erasures.add(state::erasures_for(arguments.from));
  return erasures;
}

data::Interactions without_erased_users(const state::Erasures& erasures, data::Interactions log) {
  if (const int64_t events = erasures.remove_from(log); events > 0) {
    if (log.user_count() == 0) throw InputError("every user of the log has been erased");
    std::cerr << events << " events of erased users are left out\n";
  }
  return log;
}

Readers readers_of_log(const TrainArguments& arguments, const config::Config& config) {
  if (config.dataset.benchmark) return {};
  LogPaths paths = log_paths(arguments, config.dataset);
  std::ranges::move(arguments.tables.paths(), std::back_inserter(paths));
  return Readers::of(paths);
}

// Only columns that the user named count: a published data set brings its own.
void note_unread_columns(const train::Run& run) {
  if (data::ColumnRequest::parse(run.state.read_options.columns).feature_columns().empty()) return;
  const model::ModelConfig& model = run.config.model;
  const auto note = [](bool unread, const char* columns, const std::string& setting) {
    if (unread)
      std::cerr << columns << " no effect on this model; to use them, add --set " << setting
                << '\n';
  };
  note(!model.ranking && !run.log.tasks.empty(), "labels are for ranking, and have",
       "RankingArgs.num_tasks=" + std::to_string(run.log.tasks.size()));
  note(run.log.actions && !model.needs_actions(), "actions have",
       model.ranking ? "NetworkArgs.actions=token" : "NetworkArgs.actions=sum");
  note(!run.log.contexts.empty() && !model.schema.has(model::Scope::kUser), "contexts have",
       "NetworkArgs.contexts=token");
}

// Without this check, the errors would name the stored settings that ranking forbids, one by one.
void check_same_task(const std::string& folder, const config::Config& stored,
                     const Bindings& bindings) {
  if (stored.model.ranking) return;
  for (const gin::Binding& binding : bindings) {
    if (!binding.key.starts_with("RankingArgs.")) continue;
    throw InputError(fmt::format(
        "{} holds a retrieval model, and a ranking model cannot go on from it ({} asks for "
        "ranking); train a new run",
        folder, binding.key));
  }
}

train::Run start(const TrainArguments& arguments, const config::Config& config) {
  data::ReadOptions options = config::read_options_of(config);
  const state::Erasures erasures = erasures_for(arguments);
  data::Interactions log = without_erased_users(erasures, read_log(arguments, config, options));
  train::Tables tables = arguments.tables.read(log, options, nullptr);
  train::empty_erased_rows(erasures, log.user_ids, tables.users);
  train::Run run = train::new_run(config, std::move(log), options, tables);
  run.readers = readers_of_log(arguments, config);
  note_unread_columns(run);
  return run;
}

train::Run go_on_from_earlier(const TrainArguments& arguments, const Bindings& bindings,
                              int ranks) {
  std::error_code absent;
  if (fs::equivalent(arguments.from, arguments.out, absent)) {
    throw InputError("the run to go on from is in {} itself; give another {}", arguments.out,
                     option("out"));
  }
  store::StoredModel earlier(arguments.from);
  check_same_task(arguments.from, earlier.config, bindings);
  config::Config config =
      config::configure(earlier.config, train::for_stored_run(bindings, earlier.config, ranks));
  config.load_folder = earlier.config.load_folder = arguments.from;
  data::ReadOptions options = train::without_unread_columns(earlier);
  if (config.dataset.columns != earlier.config.dataset.columns) {
    options.columns = config.dataset.columns;
  }
  const state::Erasures erasures = erasures_for(arguments);
  data::Interactions log = without_erased_users(erasures, read_log(arguments, config, options));

  std::cerr << "going on from " << arguments.from << ": " << earlier.origin() << '\n';

  const int32_t old_items = earlier.vocabulary.items().size();
  train::Tables tables = arguments.tables.read(log, options, &earlier.vocabulary);
  train::empty_erased_rows(erasures, log.user_ids, tables.users);
  train::empty_erased_rows(earlier.erasures(), earlier.vocabulary);
  train::Run run = train::continued_run(earlier, config, std::move(log), options, tables);
  // The earlier contexts come along, and they can be users' IDs.
  run.readers = readers_of_log(arguments, config) & earlier.readers();
  std::cerr << run.log.item_count() - old_items << " new items join its " << old_items << '\n'
            << (earlier.is_exported() ? "an export has no histories to carry over, and may have "
                                        "learnt from any event, so none is held out\n"
                                      : "");
  for (const config::Change& change : config::changes_between(earlier.config, run.config)) {
    std::cerr << "changing " << change.description << '\n';
  }
  return run;
}

train::Run resume(const TrainArguments& arguments, const Bindings& bindings,
                  const store::RunFolder& folder, int ranks) {
  train::Run run = train::resumed_run(store::StoredModel(folder.work_path(), store::Which::kLast));
  check_same_task(arguments.out, run.config, bindings);
  const std::vector<std::string> changes =
      train::reconfigure(run, train::for_stored_run(bindings, run.config, ranks));
  if (!arguments.data.empty() || !arguments.a_log_option.empty()) {
    if (!run.config.dataset.benchmark && arguments.data.empty() &&
        run.config.dataset.name.empty() && run.config.dataset.path.empty()) {
      throw InputError("{} requires {}", option(arguments.a_log_option), option("data"));
    }
    data::ReadOptions options = run.state.read_options;
    data::Interactions log = read_log(arguments, run.config, options);
    state::erasures_for(arguments.out).missing_from(run.log).remove_from(log);
    train::check_same_log(run, std::move(log),
                          data::name_of_log(log_paths(arguments, run.config.dataset)));
  }
  train::Tables tables = arguments.tables.read(run.log, run.state.read_options, &run.vocabulary);
  if (!tables.users.empty()) {
    train::empty_erased_rows(state::erasures_for(arguments.out), run.log.user_ids, tables.users);
  }
  train::check_same_tables(run, tables);
  std::cerr << "resuming from " << run.state.position()
            << (folder.replaces() ? ", in the unfinished run that --overwrite began\n" : "\n");
  for (const std::string& change : changes) std::cerr << "changing " << change << '\n';
  return run;
}

train::Run prepare(TrainArguments arguments, const Bindings& bindings,
                   const store::RunFolder& folder, int ranks) {
  if (arguments.resume && folder.has_checkpoint())
    return resume(arguments, bindings, folder, ranks);
  if (arguments.resume) std::cerr << arguments.out << " has no checkpoint yet: starting over\n";
  if (arguments.from.empty()) {
    const config::Config config = config::configure({}, train::for_new_run(bindings, ranks));
    if (config.load_folder.empty()) return start(arguments, config);
    arguments.from = config.load_folder;
  }
  return go_on_from_earlier(arguments, bindings, ranks);
}

// `job` is null in a lone process. Returns false if the run was asked to stop.
bool run_train(TrainArguments arguments, const parallel::MpiJob* job) {
  const int ranks = job != nullptr ? job->world().size() : 1;
  const bool is_first = job == nullptr || job->world().rank() == 0;
  take_config_from_data(arguments);
  const Bindings bindings = bindings_of(arguments);
  // Without a config, --set may make sense only on top of a stored run's settings.
  const bool adds_to_a_run = arguments.config.empty() && !arguments.out.empty() &&
                             (arguments.resume || !arguments.from.empty());
  if (!adds_to_a_run) take_out_from(config::configure({}, bindings), arguments);
  const Device device = arguments.device.open();
  // The first rank takes the folder and prepares it before any other rank reads it.
  if (!is_first) job->world().barrier();
  store::RunFolder folder =
      is_first ? store::RunFolder(arguments.out, arguments.if_occupied())
               : store::RunFolder::of_another_rank(arguments.out, arguments.if_occupied());
  if (is_first && job != nullptr) job->world().barrier();
  train::Run run = prepare(arguments, bindings, folder, ranks);
  run.config.ranks = ranks;
  if (is_first) state::inherit_erasures(arguments.out, run.config.load_folder);
  std::optional<parallel::Mesh> mesh;
  if (job != nullptr) {
    mesh.emplace(train::mesh_for(run, job->world(), device, arguments.ranks.collectives()));
  }
  for (const config::Note& note : config::notes_on(run.config))
    std::cerr << note.sentence() << '\n';

  catch_stop_signals();
  report::ProgressBar bar = report::ProgressBar::on_stderr();
  EpochTeller reporter(run, arguments.out, bar);
  const train::TrainingResult result =
      train::train(device, run, folder, reporter, stop_requested, mesh ? &*mesh : nullptr);
  bar.note("saved " + arguments.out + " at " + run.state.position() +
           (result.stored ? ""
                          : ", without the model: one of synthetic data is stored only at "
                            "TrainerArgs.ckpt_save_interval"));
  if (!result.summary.finished) {
    if (folder.replaces())
      bar.note(arguments.out + " answers with its earlier run until this one is complete");
    bar.note(result.stored ? "interrupted; --resume goes on from there" : "interrupted");
    return false;
  }
  if (is_first)
    std::cout << (arguments.json ? report::metrics_json(result.summary) + '\n'
                                 : report::to_text(result.summary));
  return true;
}

}  // namespace

void add_train(CLI::App& app) {
  const auto arguments = std::make_shared<TrainArguments>();
  CLI::App& command = *app.add_subcommand("train", "Train a model on an interaction log");
  command.footer(
      "Examples:\n"
      "  hastu train --data ratings.csv --out runs/first --epochs 20 --device cpu\n"
      "  hastu train --data events.csv --items products.csv --out runs/shop "
      "--columns action=event --targets purchase\n"
      "  hastu train configs/ml-1m.gin --data ratings.dat --out runs/deep "
      "--set NetworkArgs.num_layers=4\n"
      "  hastu train --out runs/first --resume --epochs 40 --device cpu\n"
      "  hastu train --from runs/first --data newer.csv --out runs/second --epochs 2\n"
      "  mpirun -n 8 hastu train configs/ml-1m-large.gin --data ratings.dat --out runs/large");
  CLI::Option* config =
      command.add_option("config", arguments->config, "Settings (default: see docs/configs.md)")
          ->type_name("CONFIG.gin");
  command
      .add_option("--gin-config-file", arguments->config, "The same, as NVIDIA's scripts take it")
      ->type_name("CONFIG.gin")
      ->excludes(config);
  CLI::Option* data = command
                          .add_option("--data", arguments->data,
                                      "The log's files or folders (default: the config's data set)")
                          ->type_name("LOG");
  command.add_option("--out", arguments->out, "The run's folder (default: the config's)")
      ->type_name("RUN");
  command.add_option("--from", arguments->from, "Start from this run's model and settings")
      ->type_name("RUN");
  command.add_option("--epochs", arguments->epochs,
                     "Epochs in all (default: the config's, or chosen by validation)");
  add_set_option(command, arguments->overrides);
  CLI::Option* resume =
      command.add_flag("--resume", arguments->resume, "Go on from the last checkpoint");
  command.add_flag("--overwrite", arguments->overwrite, "Replace the run that is in the folder")
      ->excludes(resume);
  command.add_flag("--json", arguments->json, "Print metrics.json");
  arguments->log.add_to(command, data);
  const std::vector<CLI::Option*> log_options = command.get_options(
      [data](CLI::Option* option) { return option->get_needs().contains(data); });
  // They apply to a config's data set too.
  for (CLI::Option* option : log_options) option->remove_needs(data);
  arguments->tables.add_to(command);
  const auto add_list = [&](const char* name, auto& list, const char* type, const char* help) {
    command.add_option(name, list, help)
        ->type_name(type)
        ->delimiter(',')
        ->allow_extra_args(false)
        ->group("Event types");
  };
  add_list("--targets", arguments->targets, "ACTION,..",
           "Predict only these; the rest are read (default: all)");
  add_list("--weights", arguments->weights, "ACTION=WEIGHT,..",
           "Their weights in the loss (default: 1)");
  arguments->device.add_to(command);
  arguments->ranks.add_to(command);
  command.callback([arguments, log_options] {
    for (const CLI::Option* option : log_options) {
      if (option->count() > 0) arguments->a_log_option = option->get_single_name();
    }
    bool finished = false;
    arguments->ranks.run(arguments->device, [&](const parallel::MpiJob* job) {
      finished = run_train(*arguments, job);
    });
    if (!finished && stop_requested()) exit_by_caught_signal();
  });
}

}  // namespace hastu::cli
