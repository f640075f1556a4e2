#pragma once

#include <array>
#include <functional>
#include <iostream>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/embed.hpp"
#include "json_array.hpp"
#include "line_reader.hpp"
#include "options.hpp"
#include "output.hpp"
#include "output_file.hpp"

namespace gyre::cli {

struct EmbedCommand {
  Path model_path;
  Path text_path;
  Path save_path;
  EmbedOptions embedding;
  RunOptions options;

  void declare(CLI::App& app) {
    add_model_path(app, model_path);
    add_lines_path(app, text_path);
    app.add_option("--save", save_path, "Write the vectors to this .npy file, and print only the rest")
        ->type_name("FILE");
    auto* named =
        app.add_option("--prompt-name", embedding.prompt_name, "One of the model's prompts, such as query");
    app.add_option_function<std::string>(
           "--prompt", [this](const std::string& text) { embedding.prompt = text; },
           "Put this before each text")
        ->excludes(named);
    add_optional(app, "--max-tokens", embedding.max_tokens, 1,
                 "Cut texts here, in place of the model's limit");
    app.add_flag("--special-tokens", embedding.special_tokens, "Read [SEP] and its like as special tokens");
    options.declare(app);
  }

  void run() const {
    std::optional<OutputFile> file;
    if (!save_path.empty()) file = OutputFile(save_path, {model_path, options.adapter}, text_path);
    LineReader reader(text_path);
    ThreadPool pool(options.threads);
    ProgressBar loading("loading");
    const Embedder embedder(model_path, options.load(pool, loading));
    loading.wipe();
    if (!file) return print(embedder, reader, pool);
    Report rest;
    file->write([&](std::ostream& stream) {
      NpyWriter npy(stream, embedder.width());
      rest = embed_all(embedder, reader, pool, [&](const Matrix<float>& vectors) {
        npy.append(vectors);
        if (!stream) throw std::system_error(errno, std::generic_category());
      });
      npy.finish();
    });
    print_json(rest, -1);
  }

  void print(const Embedder& embedder, LineReader& reader, ThreadPool& pool) const {
    JsonList list(R"({"embeddings":)");
    const Report rest = embed_all(embedder, reader, pool, [&](const Matrix<float>& vectors) {
      for (Index row = 0; row < vectors.rows(); ++row)
        write_array(list.next(), std::array{vectors.cols()}, view_of(vectors).row_data(row));
    });
    list.close() << ',' << rest.dump().substr(1) << '\n';
  }

  /// Returns all but the vectors.
  Report embed_all(const Embedder& embedder, LineReader& reader, ThreadPool& pool,
                   const std::function<void(const Matrix<float>&)>& write) const {
    EmbedOptions threaded = embedding;
    threaded.pool = &pool;
    ProgressBar bar("embedding");
    Index count = 0;
    std::vector<Index> truncated;
    const auto receive = [&](const Embeddings& some) {
      write(some.vectors);
      count += some.vectors.rows();
      truncated.append_range(some.truncated);
      reader.report(bar);
    };
    embedder.stream(reader, receive, threaded);
    bar.wipe();
    if (!truncated.empty()) {
      std::println(stderr, "gyre: {} of {} lines were cut at {} tokens", grouped(std::ssize(truncated)),
                   grouped(count), embedding.max_tokens.value_or(embedder.max_tokens()));
    }
    return {{"lines", count}, {"width", embedder.width()}, {"truncated", truncated}};
  }
};

}  // namespace gyre::cli
