#pragma once

#include <array>
#include <cstdint>
#include <iostream>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "gyre/io/safetensors/writer.hpp"
#include "input.hpp"
#include "json_array.hpp"
#include "options.hpp"
#include "output.hpp"
#include "output_file.hpp"

namespace gyre::cli {

struct ForwardRequest {
  TokenMatrix ids;
  TokenMatrix mask;
  TokenMatrix token_types;  // for an encoder
  std::vector<Index> chunks;

  ForwardRequest(const nlohmann::json& request, Index vocab_size)
      : ids(JsonArray<Token>(request, "input_ids", 2, 0, static_cast<Token>(vocab_size - 1)).matrix()),
        mask(TokenMatrix::Ones(ids.rows(), ids.cols())),
        chunks{ids.cols()} {
    for (const auto& item : request.items()) {
      const std::string& key = item.key();
      const bool looks_meant = key.contains("mask") || key.contains("chunk");
      require(!looks_meant || key == "attention_mask" || key == "chunks",
              "the request has {}, but only attention_mask and chunks are read", key);
    }
    const auto has = [&](const char* key) { return request.contains(key) && !request[key].is_null(); };
    if (has("attention_mask")) mask = JsonArray<Token>(request, "attention_mask", 2, 0, 1).matrix();
    require(mask.rows() == ids.rows() && mask.cols() == ids.cols(),
            "attention_mask is {} x {}, but input_ids is {} x {}", mask.rows(), mask.cols(), ids.rows(),
            ids.cols());
    if (has("token_type_ids")) token_types = JsonArray<Token>(request, "token_type_ids", 2, 0).matrix();
    if (has("chunks")) chunks = JsonArray<Index>(request, "chunks", 1, 1, ids.cols()).values();
    const Index sum = std::accumulate(chunks.begin(), chunks.end(), Index{0});
    require(sum == ids.cols(), "chunks sum to {}, but the rows of input_ids have {} tokens", sum, ids.cols());
  }
};

struct ForwardCommand {
  Path model_path;
  Path request_path;
  Path save_path;
  RunOptions options;

  void declare(CLI::App& app) {
    add_model_path(app, model_path);
    app.add_option("REQUEST", request_path,
                   "JSON with input_ids, and optionally attention_mask, chunks and token_type_ids")
        ->required()
        ->type_name("");
    app.add_option("--save", save_path, "Write the arrays to this safetensors file, and print only the rest")
        ->type_name("FILE");
    options.declare(app);
  }

  void run() const {
    std::optional<OutputFile> file;
    if (!save_path.empty()) file = OutputFile(save_path, {model_path, options.adapter}, request_path);
    const nlohmann::json json = read_request(request_path);
    ThreadPool pool(options.threads);
    const AnyModel any = load_any_model(model_path, options, pool);
    const ForwardRequest request(json, config_of(any).vocab_size);
    if (const auto* encoder = std::get_if<Encoder<float>>(&any)) return encode(*encoder, request, file, pool);
    const auto& model = std::get<Model>(any);
    const Output<float> output = forward_in_chunks(model, request, pool);

    require(all_finite(Format::f32, output.logits.data(), output.logits.size()), "the logits are not finite");
    const Report counts = report_of(model.parameter_counts());
    if (!file) return print(output, request, counts);
    file->write([&](std::ostream& stream) { save(stream, output, request); });
    print_json({{"aux_loss", output.aux_loss}, {"parameter_counts", counts}}, -1);
  }

  static void encode(const Encoder<float>& model, const ForwardRequest& request,
                     const std::optional<OutputFile>& file, ThreadPool& pool) {
    require(request.chunks.size() == 1, "an encoder takes whole sequences, not chunks");
    Workspace workspace(&pool);
    const auto [hidden, logits] = model.forward(request.ids, {request.mask, request.token_types, &workspace});
    struct Array {
      const char* name;
      std::vector<Index> shape;
      std::span<const float> numbers;
    };
    std::vector<Array> arrays{{"hidden",
                               {request.ids.rows(), request.ids.cols(), hidden.cols()},
                               {hidden.data(), to_size(hidden.size())}}};
    if (logits.size() > 0)
      arrays.push_back({"logits", {logits.rows(), logits.cols()}, {logits.data(), to_size(logits.size())}});
    SafetensorsWriter writer;
    for (const auto& [name, shape, numbers] : arrays) {
      require(all_finite(Format::f32, numbers.data(), std::ssize(numbers)), "the result is not finite");
      writer.add(name, shape, numbers);
    }
    if (file) file->write([&](std::ostream& stream) { writer.write(stream); });
    std::cout << '{';
    for (const auto& [name, shape, numbers] : file ? std::span<Array>() : arrays) {
      std::cout << '"' << name << "\":";
      write_array(std::cout, shape, numbers.data());
      std::cout << ',';
    }
    std::cout << R"("parameter_counts":)" << report_of(model.parameter_counts()) << "}\n";
  }

  static void save(std::ostream& stream, const Output<float>& output, const ForwardRequest& request) {
    const Index batch = request.ids.rows();
    const Index time = request.ids.cols();
    SafetensorsWriter writer;
    writer.add("logits", {batch, time, output.logits.cols()},
               std::span(output.logits.data(), to_size(output.logits.size())));
    std::vector<std::int32_t> routing;
    for (const auto& layer : output.routing) {
      require(layer.cols() == output.routing[0].cols(), "--save needs the same top_k in every sparse layer");
      routing.append_range(std::span(layer.data(), to_size(layer.size())));
    }
    if (!routing.empty()) {
      writer.add("routing", {std::ssize(output.routing), batch, time, output.routing[0].cols()}, routing);
    }
    writer.write(stream);
  }

  static void print(const Output<float>& output, const ForwardRequest& request, const Report& counts) {
    const auto write = [&](const auto& rows) {
      write_array(std::cout, std::array{request.ids.rows(), request.ids.cols(), rows.cols()}, rows.data());
    };
    std::cout << R"({"logits":)";
    write(output.logits);
    std::cout << R"(,"aux_loss":)";
    write_array(std::cout, {}, &output.aux_loss);
    std::cout << R"(,"routing":[)";
    for (const auto& layer : output.routing) {
      if (&layer != output.routing.data()) std::cout << ',';
      write(layer);
    }
    std::cout << R"(],"parameter_counts":)" << counts << "}\n";
  }

  /// The chunks' outputs, joined as one call would give them. The loss is the last chunk's.
  Output<float> forward_in_chunks(const Model& model, const ForwardRequest& request, ThreadPool& pool) const {
    const Index batch = request.ids.rows();
    const Index time = request.ids.cols();
    auto cache = model.make_cache(batch, {.format = options.cache});
    Workspace workspace(&pool);
    Output<float> whole{};
    Index start = 0;
    for (const Index length : request.chunks) {
      Output<float> part = model.forward(request.ids.middleCols(start, length),
                                         {.mask = request.mask.middleCols(start, length),
                                          .cache = &cache,
                                          .collect_routing = true,
                                          .workspace = &workspace});
      if (length == time) return part;
      const auto place = [&](auto& into, const auto& rows) {
        into.resize(batch * time, rows.cols());  // keeps the values once it has this size
        for (Index row = 0; row < batch; ++row) {
          into.middleRows(row * time + start, length) = rows.middleRows(row * length, length);
        }
      };
      place(whole.logits, part.logits);
      whole.routing.resize(part.routing.size());
      for (std::size_t i = 0; i < part.routing.size(); ++i) place(whole.routing[i], part.routing[i]);
      whole.aux_loss = part.aux_loss;
      start += length;
    }
    return whole;
  }
};

}  // namespace gyre::cli
