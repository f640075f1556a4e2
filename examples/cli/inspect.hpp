#pragma once

#include <algorithm>
#include <array>
#include <format>
#include <string>
#include <utility>
#include <vector>

#include "gyre/analysis/architecture.hpp"
#include "options.hpp"
#include "output.hpp"

namespace gyre::cli {

template <class Enum, std::size_t kCount>
const char* name_in(const std::array<const char*, kCount>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

/// Settings that are off are left out.
inline Report report_of(const AttentionConfig& attention) {
  Report report{
      {"heads", attention.heads}, {"kv_heads", attention.kv_heads}, {"head_dim", attention.head_dim}};
  if (const auto& rope = attention.rope) {
    report["rope_base"] = rope->base;
    report["rope_pairs"] = name_in(std::array{"neighbours", "halves"}, rope->pairs);
    if (const auto kind = rope->scaling.index())
      report["rope_scaling"] = name_in(std::array{"linear", "llama3", "yarn", "longrope"}, kind - 1);
    if (rope->width) report["rope_width"] = *rope->width;
  }
  if (attention.window) report["window"] = *attention.window;
  if (attention.scale) report["scale"] = *attention.scale;
  if (attention.soft_cap) report["soft_cap"] = *attention.soft_cap;
  if (attention.clip) report["clip"] = *attention.clip;
  if (attention.qk_norm != QkNorm::none)
    report["qk_norm"] = attention.qk_norm == QkNorm::per_head ? "per_head" : "all_heads";
  if (attention.qkv_bias) report["qkv_bias"] = true;
  if (attention.output_bias) report["output_bias"] = true;
  return report;
}

inline Report report_of(const FfnConfig& ffn) {
  Report report{
      {"widths", ffn.widths},
      {"activation", name_in(std::array{"identity", "gelu", "gelu_tanh", "relu", "silu"}, ffn.activation)}};
  if (ffn.gated) report["gated"] = true;
  if (ffn.sparse()) report["top_k"] = ffn.top_k;
  if (ffn.renormalize) report["renormalize"] = true;
  if (ffn.shared_expert) report["shared_expert"] = true;
  if (ffn.bias) report["bias"] = true;
  return report;
}

inline const char* norm_name(NormKind kind) {
  return name_in(std::array{"rms", "rms_offset", "layer"}, kind);
}

inline bool has_sandwich_norms(const BlockConfig& block) {
  return std::ranges::any_of(block.branches,
                             [](const BranchConfig& branch) { return branch.norm && branch.output_norm; });
}

struct InspectCommand {
  Path path;
  RunOptions options;
  bool json = false;

  void declare(CLI::App& app) {
    add_model_path(app, path);
    options.declare(app);
    add_json_flag(app, json);
  }

  void run() const {
    ThreadPool pool(options.threads);
    const Model model = load_model(path, options, pool);
    if (json) return print_json(report(model));
    print_architecture(model.config());
    print_parameters(model.config());
    print_memory(model);
  }

  [[nodiscard]] Report report(const Model& model) const {
    const Config& config = model.config();
    Report blocks = Report::array();
    for (const BlockConfig& block : config.blocks) {
      blocks.push_back({{"attention", report_of(block.attention())}, {"ffn", report_of(block.ffn())}});
      if (has_sandwich_norms(block)) blocks.back()["sandwich_norms"] = true;
    }
    Report parts;
    for (const auto& [part, count] : parameters_by_part(config)) parts[std::string(name_of(part))] = count;
    Report whole{{"vocab_size", config.vocab_size},
                 {"d_model", config.d_model},
                 {"layers", config.layers()},
                 {"tied_head", config.tied_head},
                 {"context_length", config.context_length ? Report(*config.context_length) : Report()},
                 {"stop_tokens", config.stop_tokens},
                 {"parameter_counts", report_of(model.parameter_counts())},
                 {"parameters_by_part", parts},
                 {"weight_bytes", model.weight_bytes()},
                 {"cache_bytes_per_token", model.cache_bytes_per_token(options.cache)},
                 {"blocks", blocks}};
    if (config.norm != NormKind::rms) whole["norm"] = norm_name(config.norm);
    if (config.learned_positions > 0) whole["learned_positions"] = config.learned_positions;
    return whole;
  }

  /// "heads 4, rope_pairs halves, qkv_bias".
  static std::string in_words(const Report& settings) {
    std::string words;
    for (const auto& [key, value] : settings.items()) {
      words += (words.empty() ? "" : ", ") + key;
      if (value.is_string()) words += ' ' + value.get<std::string>();
      if (value.is_number()) words += std::format(" {:.10g}", value.get<double>());
      if (value.is_array()) words += ' ' + list_widths(value.get<std::vector<Index>>());
    }
    return words;
  }

  /// A row for each distinct description, with the number of layers that have it, unless all do.
  template <class Settings>
  static void add_layers(Table& table, const std::string& label, const Config& config) {
    std::vector<std::string> all;
    for (const BlockConfig& block : config.blocks) {
      if (const auto* settings = block.find<Settings>()) all.push_back(in_words(report_of(*settings)));
    }
    for (auto words = all.begin(); words != all.end(); ++words) {
      if (std::find(all.begin(), words, *words) != words) continue;
      const Index count = std::count(words, all.end(), *words);
      table.push_back(
          {count == config.layers() ? label : std::format("{}, {} of {}", label, count, all.size()), *words});
    }
  }

  static void print_architecture(const Config& config) {
    Table table{
        {"vocabulary", grouped(config.vocab_size) + (config.tied_head ? ", head tied to the embedding" : "")},
        {"width", grouped(config.d_model)},
        {"layers", grouped(config.layers())}};
    if (config.context_length) table.push_back({"context", grouped(*config.context_length)});
    if (config.learned_positions > 0)
      table.push_back({"positions", grouped(config.learned_positions) + ", learned"});
    const bool sandwich = std::ranges::any_of(config.blocks, has_sandwich_norms);
    if (config.norm != NormKind::rms || sandwich)
      table.push_back({"norms", std::format("{}{}", norm_name(config.norm), sandwich ? ", sandwich" : "")});
    add_layers<AttentionConfig>(table, "attention", config);
    add_layers<FfnConfig>(table, "feed-forward", config);
    print_table(table, Align::left);
  }

  static void print_parameters(const Config& config) {
    const auto [total, active_min, active_max] = parameter_counts(config);
    const auto parts = parameters_by_part(config);
    Table table{{}, {"part", "parameters", "share"}};
    const auto add = [&](std::string_view name, std::int64_t count) {
      table.push_back({std::string(name), grouped(count),
                       percent(static_cast<double>(count) / static_cast<double>(total))});
    };
    for (const auto& [part, count] : parts) {
      add(part == Part::experts && !parts.contains(Part::router) ? "feed-forward" : name_of(part), count);
    }
    add("total", total);
    add(active_min == active_max ? "active per token" : "active, at least", active_min);
    if (active_min != active_max) add("active, at most", active_max);
    print_table(table);
  }

  void print_memory(const Model& model) const {
    const Index per_token = model.cache_bytes_per_token(options.cache);
    Table table{{},
                {"weights (" + options.weights_name() + ')', byte_size(model.weight_bytes())},
                {"cache per token (" + options.cache_name() + ')', byte_size(per_token)}};
    print_table(table);
  }
};

}  // namespace gyre::cli
