#pragma once

#include <algorithm>
#include <charconv>
#include <functional>
#include <iostream>
#include <sstream>
#include <string>
#include <vector>

#include "gyre/analysis/score.hpp"
#include "input.hpp"
#include "json_array.hpp"
#include "options.hpp"

#ifdef GYRE_HAS_TEXT
#include "gyre/text/tokenizer/tokenizer.hpp"
#endif

namespace gyre::cli {

/// The file that `score`, `routing` and `compare` run a model over: text, or token ids.
class Corpus {
 public:
  /// `name`: what the command calls the file.
  CLI::Option* declare(CLI::App& app, const char* name) {
    auto* file = app.add_option(name, path_, "UTF-8 text, or token ids for a model without a tokenizer");
    app.add_flag("--ids", ids_, "The file holds token ids, even if the model has a tokenizer");
    app.add_option("--window", window_,
                   "Tokens read in one context (default: the model's up to 8192, or else 512)")
        ->transform(at_least(1));
    return file->type_name("FILE");
  }

  [[nodiscard]] const Path& path() const { return path_; }
  [[nodiscard]] Index window(const Config& config) const {
    return window_ > 0 ? window_ : default_window(config);
  }

  [[nodiscard]] ReadOptions options(const Config& config, CacheFormat cache, ThreadPool& pool,
                                    ProgressBar& bar) const {
    return {.window = window(config), .cache = cache, .pool = &pool, .progress = std::ref(bar)};
  }

  /// `text` is the file's content.
  [[nodiscard]] std::vector<Token> tokens(const std::string& text, [[maybe_unused]] const Path& model) const {
    if (ids_) return parse_ids(text, "--ids was given");
#ifdef GYRE_HAS_TEXT
    const Path tokenizer = model_folder(model) / "tokenizer.json";
    if (!detail::is_listed(tokenizer)) return parse_ids(text, "the model has no tokenizer.json");
    if (looks_like_ids(text)) {
      std::cerr << "gyre: reading " << input_name(path_) << " as text; if it holds token ids, give --ids\n";
    }
    return Tokenizer::load(tokenizer).encode(text, {.special_tokens = true});
#else
    return parse_ids(text, "this gyre was built without its tokenizer");
#endif
  }

 private:
  static bool is_json_object(const std::string& text) {
    const std::size_t start = text.find_first_not_of(" \t\r\n");
    return start != std::string::npos && text[start] == '{';
  }

  static bool looks_like_ids(const std::string& text) {
    if (is_json_object(text)) return text.find("\"ids\"") != std::string::npos;
    return !text.empty() && text.find_first_not_of("0123456789,[] \t\r\n") == std::string::npos;
  }

  /// Numbers between spaces or commas, perhaps in brackets; or what `gyre tokenize` prints.
  [[nodiscard]] std::vector<Token> parse_ids(std::string text, const char* reason) const {
    if (is_json_object(text)) return JsonArray<Token>(parse_json(text, path_), "ids", 1, 0).values();
    require(std::count(text.begin(), text.end(), '[') <= 1, "{} must hold one list of token ids, as {}",
            input_name(path_), reason);
    std::replace_if(text.begin(), text.end(), [](char c) { return c == ',' || c == '[' || c == ']'; }, ' ');
    std::istringstream words(text);
    std::vector<Token> ids;
    for (std::string word; words >> word;) {
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), ids.emplace_back());
      if (error == std::errc{} && end == word.data() + word.size()) continue;
      fail("{} must hold token ids, as {}; its word {} is {}", input_name(path_), reason, ids.size(),
           detail::in_quotes(word));
    }
    return ids;
  }

  Path path_;
  bool ids_ = false;
  Index window_ = 0;
};

}  // namespace gyre::cli
