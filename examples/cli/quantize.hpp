#pragma once

#include <iostream>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "corpus.hpp"
#include "gyre/quantize.hpp"
#include "output.hpp"

#ifdef GYRE_HAS_TEXT
#include "line_reader.hpp"
#endif

namespace gyre::cli {

/// Names each stage on standard error, and shows how far it is.
class StageProgress {
 public:
  void operator()(std::string_view stage, Index done, Index total) {
    if (!bar_ || stage != stage_) {
      bar_.emplace(" ");
      stage_ = stage;
      std::cerr << stage << '\n';
    }
    (*bar_)(done, total);
  }

 private:
  std::string stage_;
  std::optional<ProgressBar> bar_;
};

struct QuantizeCommand {
  Path path;
  Path out;
  Path adapter;
  Corpus corpus;
  QuantizeOptions settings;
  int threads = default_thread_count();
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    app.add_option("--out", out, "A new or empty folder")->required()->type_name("DIR");
    auto* weights =
        add_choice(app, "--weights", settings.weights, kWeightsNames, "The format (default q4)", /*first=*/1);
    const auto set_size = [this](double bytes) { settings.bytes = static_cast<Index>(bytes); };
    const std::map<std::string, double> units{{"b", 1}, {"kb", 1e3}, {"mb", 1e6}, {"gb", 1e9}};
    app.add_option_function<double>("--size", set_size,
                                    "In place of a format: the most that the weights may take, as 90MB")
        ->transform(CLI::AsNumberWithUnit(units).description(""))
        ->check(CLI::Range(1.0, 1e15).description(""))
        ->type_name("SIZE")
        ->excludes(weights);
    corpus.declare_file(app, "--text");
    add_number(app, "--tokens", settings.tokens, 16, "About the most tokens to calibrate on");
    add_number(app, "--seed", settings.seed, 0, "For sampling, and for which text is held out");
    add_adapter_path(app, adapter);
    add_threads(app, threads);
    add_json_flag(app, json);
    app.footer(
        "Without --text, a decoder samples its own. An encoder needs a file with a text on each line.");
  }

  void run() const {
    const Checkpoint checkpoint(path, {.adapter = adapter});
    checkpoint.require_unquantized();
    detail::ModelDescription(checkpoint).require_may_save(out);
    ThreadPool pool(threads);
    StageProgress progress;
    QuantizeOptions options = settings;
    options.pool = &pool;
    options.progress = std::ref(progress);
    read_texts(checkpoint, options);
    const QuantizedModel model = quantize(checkpoint, options);
    model.save(out);
    print(model, checkpoint.weight_bytes());
  }

  void read_texts(const Checkpoint& checkpoint, QuantizeOptions& options) const {
    const Config& config = checkpoint.config();
    require(!config.encoder || !corpus.path().empty(), "an encoder samples no text; give it one with --text");
#ifdef GYRE_HAS_TEXT
    const Path folder = model_folder(path);
    if (config.encoder && !corpus.holds_ids() &&
        (exists(folder / "tokenizer.json") || exists(folder / "vocab.txt")))
      return read_lines(config, options);
    if (!config.encoder && !corpus.holds_ids() && exists(folder / "tokenizer.json"))
      options.start = start_of(Tokenizer::load(path));
#endif
    if (corpus.path().empty()) return;
    const Reading reading = corpus.read({path});
    const std::vector<Token>& text = options.texts.emplace_back(reading.passages.front().tokens);
    const detail::JsonNode first = detail::JsonNode(checkpoint.keys())["bos_token_id"];
    if (reading.as_ids && !config.encoder && !text.empty() && first.json() == text.front())
      options.start = {text.front()};
  }

#ifdef GYRE_HAS_TEXT
  /// What the tokenizer puts before any text, without what it puts after it.
  static std::vector<Token> start_of(const Tokenizer& tokenizer) {
    const std::vector<Token> frame = tokenizer.encode("");
    const std::vector<Token> framed = tokenizer.encode("a");
    return {frame.begin(), std::ranges::mismatch(frame, framed).in1};
  }

  /// About `bytes` of it, up to a space if one is near, and else in whole characters.
  static std::string_view beginning_of(std::string_view line, std::size_t bytes) {
    constexpr std::size_t kLongestWord = 40;
    const std::string_view most = line.substr(0, bytes + kLongestWord);
    if (most.size() == line.size()) return line;
    if (most.substr(bytes).contains(' ')) return most.substr(0, most.find(' ', bytes));
    return most.substr(0, most.size() - detail::last_character(most).size);
  }

  /// A long line is cut, since the encoder would read only its start.
  void read_lines(const Config& config, QuantizeOptions& options) const {
    const Tokenizer tokenizer = Tokenizer::load(path);
    const Index longest = detail::longest_piece(config);
    for (const std::string& line : LineReader(corpus.path())) {
      for (std::string_view rest = line; rest.find_first_not_of(" \t") != std::string_view::npos;) {
        const std::string_view piece = beginning_of(rest, to_size(3 * longest));
        options.texts.push_back(tokenizer.encode_framed(piece, {.max_tokens = longest}).ids);
        rest.remove_prefix(piece.size());
      }
    }
    require(!options.texts.empty(), "{} holds no text", input_name(corpus.path()));
  }
#endif

  void print(const QuantizedModel& model, Index source_bytes) const {
    const auto& [calibration_tokens, held_out_tokens, result, plain, calibrated] = model.report();
    const auto bytes = static_cast<Index>(file_size(out / detail::kQuantizedWeights));
    Report report{{"bytes", bytes},
                  {"source_bytes", source_bytes},
                  {"calibrated", calibrated},
                  {"calibration_tokens", calibration_tokens},
                  {"held_out_tokens", held_out_tokens}};
    Table table{{"size", std::format("{}, from {}", byte_size(bytes), byte_size(source_bytes))},
                {"calibrated on", grouped(calibration_tokens) + " tokens" +
                                      (calibrated ? "" : ", but plain rounding did better and is saved")},
                {"checked on", grouped(held_out_tokens) + " other tokens"}};
    const auto add = [&](const std::string& key, const char* label, double Fidelity::* figure,
                         const auto& show) {
      report[key] = result.*figure;
      report["plain_" + key] = plain.*figure;
      table.push_back(
          {label, std::format("{} (plain rounding: {})", show(result.*figure), show(plain.*figure))});
    };
    const auto in_full = [](double value) { return fixed(value, 6); };
    if (model.config().encoder) {
      add("cosine", "cosine of hidden states", &Fidelity::cosine, in_full);
    } else {
      add("kl_divergence", "KL divergence", &Fidelity::kl, in_full);
      add("top_token_agreement", "same top token", &Fidelity::agreement, percent);
    }
    json ? print_json(report) : print_table(table, Align::left);
  }
};

}  // namespace gyre::cli
