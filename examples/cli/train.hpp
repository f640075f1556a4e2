#pragma once

#include <csignal>
#include <filesystem>
#include <format>
#include <optional>
#include <string>
#include <system_error>

#include "training_options.hpp"

namespace gyre::cli {

/// From now on Ctrl-C, a request to terminate or a closed terminal only sets a flag. A second Ctrl-C ends the
/// program.
class Interruption {
 public:
  static void watch() {
    for (const int number : {SIGINT, SIGTERM}) static_cast<void>(std::signal(number, note));
#ifndef _WIN32
    if (std::signal(SIGHUP, note) == SIG_IGN) static_cast<void>(std::signal(SIGHUP, SIG_IGN));  // under nohup
    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));  // Ctrl-C ends a `tee` too, before the run has saved
#endif
  }

  [[nodiscard]] static bool happened() { return asked != 0; }

 private:
  static void note(int number) {
    asked = 1;
    if (number == SIGINT) static_cast<void>(std::signal(number, SIG_DFL));
  }

  static inline volatile std::sig_atomic_t asked = 0;
};

struct TrainCommand {
  Path model_path;
  Path data_path;
  TrainingOptions training;
  std::optional<Index> rank;
  LoraOptions lora;
  bool resume = false;
  bool overwrite = false;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    app.add_option("MODEL", model_path, "A model, or a config.json alone for fresh weights")
        ->required()
        ->type_name("");
    app.add_option("DATA", data_path, "Text; token ids as .npy or .bin; or chats as .jsonl")
        ->required()
        ->type_name("");
    app.add_option("--out", training.run.out, "The run's folder")->required()->type_name("DIR");
    auto* again = app.add_flag("--resume", resume, "Go on with the run in DIR, if there is one");
    app.add_flag("--overwrite", overwrite, "Replace the run in DIR")->excludes(again);
    training.declare(app);
    auto* adapt =
        add_optional(app, "--lora", rank, 1, "Freeze the model, and train a new adapter of this rank");
    add_optional(app, "--lora-alpha", lora.alpha, 0, "The adapter's alpha (default: twice the rank)")
        ->needs(adapt);
    add_repeated(app, "--lora-target", lora.targets, "A module to adapt, such as q_proj (default: all)")
        ->needs(adapt);
    options.declare(app);
    add_json_flag(app, json);
  }

  void run() const {
    require(!training.run.out.empty(), "the name of the run's folder is empty");
    std::error_code absent;
    require(options.adapter.empty() ||
                !std::filesystem::equivalent(training.run.out, model_folder(options.adapter), absent),
            "{} is the folder that the adapter comes from; a run needs one of its own",
            training.run.out.string());
    ThreadPool pool(options.threads);
    TrainableOptions start = training.for_model(options, pool);
    if (rank) start.lora = {*rank, lora.alpha, lora.targets};
    Trainable model = load_trainable(model_path, start);
    const Dataset data = training.read(data_path, model_path, model.config());
    const TrainResult result = train_until_interrupted(model, data);
    require(result.steps >= training.run.steps,
            "stopped and saved after step {}; --resume goes on from there", result.steps);

    const std::string folder = training.run.out.string();
    if (json) {
      return print_json(
          {{"out", folder},
           {"steps", result.steps},
           {"trained_parameters", model.weights().size()},
           {"examples", data.size},
           {"cut", data.cut},
           {"skipped", data.skipped},
           {"validation_loss", result.validation_loss ? Report(*result.validation_loss) : Report()},
           {"tokens_per_second", result.tokens_per_second}});
    }
    print_table({{model.has_adapter() ? "adapter" : "model", folder},
                 {"steps", grouped(result.steps)},
                 {"trained parameters", grouped(model.weights().size())},
                 {"validation loss", result.validation_loss ? fixed(*result.validation_loss, 4) : "-"}},
                Align::left);
  }

  TrainResult train_until_interrupted(Trainable<float>& model, const Dataset& data) const {
    TrainingBar bar(training.run.steps);
    TrainOptions run = training.run;
    run.existing = resume ? ExistingRun::resume : overwrite ? ExistingRun::overwrite : ExistingRun::refuse;
    run.progress = [&](const StepRecord& record) {
      bar.show(record.step, record);
      if (record.validation_loss)
        bar.print(std::format("step {}  validation {:.3f}", record.step, *record.validation_loss));
      return !Interruption::happened();
    };
    Interruption::watch();
    return train(model, data, run);
  }
};

}  // namespace gyre::cli
