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
      report["rope_scaling"] =
          name_in(std::array{"linear", "llama3", "yarn", "longrope", "proportional"}, kind - 1);
    if (rope->width) report["rope_width"] = *rope->width;
  }
  if (attention.window) report["window"] = *attention.window;
  if (attention.scale) report["scale"] = *attention.scale;
  if (attention.soft_cap) report["soft_cap"] = *attention.soft_cap;
  if (attention.clip) report["clip"] = *attention.clip;
  if (attention.qk_norm != QkNorm::none)
    report["qk_norm"] = attention.qk_norm == QkNorm::per_head ? "per_head" : "all_heads";
  if (attention.value_norm) report["value_norm"] = true;
  if (attention.gated) report["gated"] = true;
  if (attention.qkv_bias) report["qkv_bias"] = true;
  if (attention.output_bias) report["output_bias"] = true;
  return report;
}

inline Report report_of(const FfnConfig& ffn) {
  Report report{{"widths", ffn.widths}, {"activation", detail::activation_name(ffn.activation)}};
  if (ffn.gated) report["gated"] = true;
  if (ffn.sparse()) report["top_k"] = ffn.top_k;
  if (ffn.renormalize) report["renormalize"] = true;
  if (ffn.shared_expert) report["shared_expert"] = true;
  if (ffn.bias) report["bias"] = true;
  return report;
}

inline Report report_of(const SharedAttentionConfig& attention) {
  Report report = report_of(static_cast<const AttentionConfig&>(attention));
  report["cache_of_layer"] = attention.layer;
  return report;
}

inline Report report_of(const ShortConvolutionConfig& convolution) {
  Report report{{"taps", convolution.taps}};
  if (convolution.bias) report["bias"] = true;
  return report;
}

inline Report report_of(const DeltaNetConfig& delta) {
  return {{"key_heads", delta.heads.key_heads},
          {"value_heads", delta.heads.value_heads},
          {"key_dim", delta.heads.key_dim},
          {"value_dim", delta.heads.value_dim},
          {"taps", delta.taps}};
}

inline Report report_of(const LayerInputGateConfig& gate) { return {{"width", gate.width}}; }
inline Report report_of(const CustomMixer& /*mixer*/) { return Report::object(); }

inline Report report_of(const BranchConfig& branch) {
  return std::visit([](const auto& settings) { return report_of(settings); }, branch.mixer);
}

inline const char* norm_name(NormKind kind) {
  return name_in(std::array{"rms", "rms_offset", "layer", "layer_no_bias"}, kind);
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
    const AnyModel model = load_any_model(path, options, pool);
    if (json) return print_json(report(model));
    print_architecture(config_of(model));
    print_parameters(config_of(model));
    print_memory(model);
  }

  [[nodiscard]] Report report(const AnyModel& model) const {
    const Config& config = config_of(model);
    Report blocks = Report::array();
    for (const BlockConfig& block : config.blocks) {
      blocks.push_back(Report::object());
      for (const BranchConfig& branch : block.branches) blocks.back()[branch.name] = report_of(branch);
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
                 {"parameter_counts", report_of(parameter_counts(config))},
                 {"parameters_by_part", parts},
                 {"weight_bytes", weight_bytes_of(model)},
                 {"cache_bytes_per_token", cache_bytes_of(model, options.cache)},
                 {"blocks", blocks}};
    if (config.norm != NormKind::rms) whole["norm"] = norm_name(config.norm);
    if (config.learned_positions > 0) whole["learned_positions"] = config.learned_positions;
    if (config.encoder) whole["encoder"] = true;
    if (config.encoder && config.encoder->classifier) whole["labels"] = config.encoder->classifier->labels;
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

  /// A row for each distinct mixer, with the number of layers that have it, unless all do.
  static void add_mixers(Table& table, const Config& config) {
    Table all;
    for (const BlockConfig& block : config.blocks) {
      for (const BranchConfig& branch : block.branches)
        all.push_back({branch.name == "ffn" ? "feed-forward" : branch.name, in_words(report_of(branch))});
    }
    std::ranges::stable_sort(all, {}, [](const auto& row) { return row.front(); });
    for (auto row = all.begin(); row != all.end(); ++row) {
      if (std::find(all.begin(), row, *row) != row) continue;
      table.push_back(*row);
      const Index count = std::count(row, all.end(), *row);
      if (count < config.layers()) table.back().front() += std::format(", {} of {}", count, config.layers());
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
    if (config.encoder) {
      const auto& head = config.encoder->classifier;
      table.push_back({"encoder", head ? std::format("classifies, labels {}", head->labels.size())
                                       : "gives hidden states"});
    }
    add_mixers(table, config);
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

  void print_memory(const AnyModel& model) const {
    Table table{
        {},
        {"weights (" + options.in_effect_for(path).weights_name() + ')', byte_size(weight_bytes_of(model))},
        {"cache per token (" + options.cache_name() + ')', byte_size(cache_bytes_of(model, options.cache))}};
    print_table(table);
  }
};

}  // namespace gyre::cli
