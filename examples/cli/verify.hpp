#pragma once

#include <functional>
#include <print>

#include "forward.hpp"
#include "gyre/io/verify.hpp"

namespace gyre::cli {

struct VerifyCommand {
  Path model_path;
  Path sample_path;
  double tolerance = VerifyOptions().tolerance;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, model_path);
    app.add_option("SAMPLE", sample_path, "JSON with input_ids, their logits, and optionally attention_mask")
        ->required()
        ->type_name("");
    add_number(app, "--tolerance", tolerance, 0, "The error allowed, as a share of the largest logit");
    options.declare(app);
    add_json_flag(app, json);
  }

  void run() const {
    const Checkpoint checkpoint(model_path,
                                {.adapter = options.adapter, .context_length = options.context_length});
    const Sample sample = read_sample(checkpoint.config().vocab_size);
    ThreadPool pool(options.threads);
    ProgressBar bar("trying other settings");
    const Verification result = verify(checkpoint, sample,
                                       {.tolerance = tolerance,
                                        .build = options.build(pool),
                                        .cache = options.cache,
                                        .progress = std::ref(bar)});
    json ? print_json(report(result)) : print(result);
    require(result.matches, "the model does not reproduce the sample's logits");
  }

  [[nodiscard]] Sample read_sample(Index vocab_size) const {
    const nlohmann::json file = read_request(sample_path);
    const ForwardRequest request(file, vocab_size);
    const JsonArray<float> logits(file, "logits", 3);
    require(logits.shape()[0] == request.ids.rows(), "logits has a batch of {}, but input_ids has one of {}",
            logits.shape()[0], request.ids.rows());
    return {request.ids, logits.matrix(), request.mask};
  }

  static Report report(const Verification& result) {
    Report report{{"matches", result.matches},
                  {"error", result.error},
                  {"largest_logit", result.largest_logit},
                  {"settings_tried", result.settings_tried}};
    if (result.keys.empty()) return report;
    report["keys"] = Report::parse('{' + result.keys + '}');
    report["error_with_keys"] = result.error_with_keys;
    return report;
  }

  static void print(const Verification& result) {
    std::println("The largest error is {:.3g}, in logits of up to {:.3g}: {}.", result.error,
                 result.largest_logit, result.matches ? "a match" : "no match");
    if (!result.keys.empty()) {
      std::println("These keys in config.json bring it down to {:.3g}:\n  {}", result.error_with_keys,
                   result.keys);
    } else if (result.settings_tried > 0) {
      std::println("None of {} other feed-forward settings matches.", result.settings_tried);
    }
  }
};

}  // namespace gyre::cli
