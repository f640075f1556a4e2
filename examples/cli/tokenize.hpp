#pragma once

#include <vector>

#include "gyre/text/tokenizer/tokenizer.hpp"
#include "input.hpp"
#include "options.hpp"
#include "output.hpp"

namespace gyre::cli {

/// Whoever runs the command wrote its text, so special tokens count unless they say otherwise.
inline void add_encode_options(CLI::App& app, EncodeOptions& options) {
  options.special_tokens = true;
  app.add_flag_callback(
      "--plain", [&] { options.special_tokens = false; }, "Read <|im_end|> and its like as ordinary text");
  app.add_flag_callback("--no-bos", [&] { options.add_bos = false; }, "Add no beginning-of-text token");
}

struct TokenizeCommand {
  Path model;
  Path file;
  EncodeOptions encoding;

  void declare(CLI::App& app) {
    app.add_option("MODEL", model, "A model's folder, a checkpoint, or a tokenizer.json")
        ->required()
        ->type_name("");
    app.add_option("FILE", file, "UTF-8 text; - for standard input")->required()->type_name("");
    add_encode_options(app, encoding);
  }

  void run() const {
    const Tokenizer tokenizer = Tokenizer::load(model);
    const std::vector<Token> ids = tokenizer.encode(read_text(file), encoding);
    print_json({{"ids", ids}, {"text", tokenizer.decode(ids)}}, -1);
  }
};

}  // namespace gyre::cli
