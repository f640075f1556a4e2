#pragma once

#include <ostream>

#include "forward.hpp"
#include "training_options.hpp"

namespace gyre::cli {

struct GradientsCommand {
  Path model_path;
  Path request_path;
  Path save_path;
  RunOptions options;

  void declare(CLI::App& app) {
    add_model_path(app, model_path);
    app.add_option("REQUEST", request_path, "JSON with input_ids, and optionally attention_mask")
        ->required()
        ->type_name("");
    app.add_option("--save", save_path, "The safetensors file for the gradients")
        ->required()
        ->type_name("FILE");
    options.declare(app);
  }

  void run() const {
    const OutputFile file(save_path, {model_path, options.adapter}, request_path);
    const nlohmann::json json = read_request(request_path);
    ThreadPool pool(options.threads);
    TrainableOptions start = trainable_options(options, pool);
    start.micro_batch = kMaxPositions;  // the routers' loss is over the whole request
    Trainable model = load_trainable(model_path, start);
    require(!model.origin().fresh, "{} has no weights", model_path.string());
    const ForwardRequest request(json, model.config().vocab_size);
    require(request.chunks.size() == 1, "no gradient flows from one of the chunks to another");
    const Loss loss = model.compute_gradients(examples_of(request.ids, request.mask));
    require(is_finite(loss.total()) &&
                all_finite(Format::f32, model.gradients().data(), model.gradients().size()),
            "the loss or its gradients are not finite");
    file.write([&](std::ostream& stream) { write_gradients(model, stream); });
    print_json({{"loss", loss.total()}, {"aux_loss", loss.aux}, {"targets", loss.targets}}, -1);
  }
};

}  // namespace gyre::cli
