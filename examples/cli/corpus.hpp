#pragma once

#include <algorithm>
#include <charconv>
#include <format>
#include <functional>
#include <iostream>
#include <optional>
#include <sstream>
#include <string>
#include <vector>

#include "gyre/analysis/windows.hpp"
#include "input.hpp"
#include "json_array.hpp"
#include "options.hpp"
#include "output.hpp"

#ifdef GYRE_HAS_TEXT
#include "gyre/text/tokenizer/tokenizer.hpp"
#endif

namespace gyre::cli {

/// A file as one model sees it.
struct Passage {
  std::vector<Token> tokens;
  std::optional<Index> predicted_bytes = {};  // of the text after the first token; unknown for ids
};

/// A file, read in the same way and with the same window for each of several models.
struct Reading {
  bool as_ids = false;
  Index window = 0;
  bool window_is_guessed = false;      // neither --window nor a config gave it
  std::vector<Passage> passages = {};  // for each model

  [[nodiscard]] ReadOptions options(CacheFormat cache, ThreadPool& pool, ProgressBar& bar) const {
    return {.window = window, .cache = cache, .pool = &pool, .progress = std::ref(bar)};
  }

  [[nodiscard]] Report report() const { return {{"read_as", as_ids ? "ids" : "text"}, {"window", window}}; }

  [[nodiscard]] std::string in_words() const {
    return std::format("as {}, in windows of {} tokens{}", as_ids ? "token ids" : "text", grouped(window),
                       window_is_guessed ? " (a guess: a config has no context length; see --window)" : "");
  }
};

/// The file that `score`, `routing`, `compare` and `quantize` run models over: text, or token ids.
class Corpus {
 public:
  /// `name`: what the command calls the file.
  CLI::Option* declare(CLI::App& app, const char* name) {
    auto* file = declare_file(app, name);
    app.add_option("--window", window_,
                   "Tokens read in one context (default: the shortest model's up to 8192, or else 512)")
        ->transform(at_least(1));
    return file;
  }

  CLI::Option* declare_file(CLI::App& app, const char* name) {
    auto* file = app.add_option(name, path_, "UTF-8 text, or token ids if a model has no tokenizer");
    app.add_flag("--ids", ids_, "The file holds token ids, even if the model has a tokenizer");
    return file->type_name("FILE");
  }

  [[nodiscard]] bool holds_ids() const { return ids_; }
  [[nodiscard]] const Path& path() const { return path_; }

  [[nodiscard]] Reading read(const std::vector<Path>& models) const {
    const std::string text = read_text(path_);
    Reading reading = with_window_for(models);
    if (const auto reason = reason_for_ids(models)) {
      reading.as_ids = true;
      reading.passages.assign(models.size(), {parse_ids(text, *reason)});
      return reading;
    }
#ifdef GYRE_HAS_TEXT
    if (looks_like_ids(text)) {
      std::cerr << "gyre: reading " << input_name(path_) << " as text; if it holds token ids, give --ids\n";
    }
    for (const Path& model : models) reading.passages.push_back(encode(text, Tokenizer::load(model)));
#endif
    return reading;
  }

 private:
  [[nodiscard]] Reading with_window_for(const std::vector<Path>& models) const {
    Reading reading{.window = window_ > 0 ? window_ : kMaxPositions};
    for (const Path& model : models) {
      const Config config = read_config(model);
      if (window_ == 0 && default_window(config) < reading.window) {
        reading.window = default_window(config);
        reading.window_is_guessed = !config.context_length;
      } else if (config.context_length && window_ > *config.context_length) {
        std::cerr << std::format("gyre: a window of {} is longer than the context of {}, which is {}\n",
                                 window_, short_name(model), *config.context_length);
      }
    }
    return reading;
  }

  /// Why the file cannot be read as text, if so.
  [[nodiscard]] std::optional<std::string> reason_for_ids(const std::vector<Path>& models) const {
    if (ids_) return "--ids was given";
    for (const Path& model : models) {
      const auto file = std::filesystem::symlink_status(model_folder(model) / "tokenizer.json");
      if (!exists(file)) return short_name(model) + " has no tokenizer.json";
    }
#ifdef GYRE_HAS_TEXT
    return std::nullopt;
#else
    return "this gyre was built without its tokenizer";
#endif
  }

#ifdef GYRE_HAS_TEXT
  static Passage encode(const std::string& text, const Tokenizer& tokenizer) {
    Passage passage{tokenizer.encode(text, {.special_tokens = true}), std::ssize(text)};
    if (passage.tokens.empty()) return passage;
    // The tokenizer may have put a space before the text, or a token that is no part of it.
    std::string first = tokenizer.token_bytes(passage.tokens.front());
    if (!text.starts_with(first) && first.starts_with(' ')) first.erase(0, 1);
    if (text.starts_with(first)) passage.predicted_bytes = std::ssize(text) - std::ssize(first);
    return passage;
  }
#endif

  static bool is_json_object(const std::string& text) {
    const std::size_t start = text.find_first_not_of(" \t\r\n");
    return start != std::string::npos && text[start] == '{';
  }

  static bool looks_like_ids(const std::string& text) {
    if (is_json_object(text)) return text.contains("\"ids\"");
    return !text.empty() && text.find_first_not_of("0123456789,[] \t\r\n") == std::string::npos;
  }

  /// Numbers between spaces or commas, perhaps in brackets; or what `gyre tokenize` prints.
  [[nodiscard]] std::vector<Token> parse_ids(std::string text, const std::string& reason) const {
    if (is_json_object(text)) return JsonArray<Token>(parse_json(text, path_), "ids", 1, 0).values();
    require(std::ranges::count(text, '[') <= 1, "{} must hold one list of token ids, as {}",
            input_name(path_), reason);
    std::ranges::replace_if(text, [](char c) { return c == ',' || c == '[' || c == ']'; }, ' ');
    std::istringstream words(text);
    std::vector<Token> ids;
    for (std::string word; words >> word;) {
      const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), ids.emplace_back());
      if (error == std::errc{} && end == word.data() + word.size()) continue;
      fail("{} must hold token ids, as {}; its word {} is {:?}", input_name(path_), reason, ids.size(),
           word.substr(0, 40));
    }
    return ids;
  }

  Path path_;
  bool ids_ = false;
  Index window_ = 0;
};

}  // namespace gyre::cli
