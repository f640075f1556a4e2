#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <string>
#include <vector>

#include "gyre/model/config.hpp"

namespace gyre {

/// The part of a model that a parameter belongs to.
enum class Part { embedding, attention, router, experts, norms, head };

/// A named tensor: a matrix [out, in], or a vector [out].
struct Parameter {
  std::string name;
  std::vector<Index> shape;
  Part part = Part::attention;

  [[nodiscard]] Index rows() const { return shape.front(); }
  [[nodiscard]] Index cols() const { return shape.size() > 1 ? shape.back() : 1; }
  [[nodiscard]] std::int64_t size() const { return std::int64_t{rows()} * cols(); }
};

/// All parameters, and the fewest and the most that one token can use. A tied head counts once.
struct ParameterCounts {
  std::int64_t total = 0;
  std::int64_t active_min = 0;
  std::int64_t active_max = 0;
  bool operator==(const ParameterCounts&) const = default;
};

/// Calls `visit(Parameter)` for each of a block's parameters, whose names start with `prefix`.
template <class Visitor>
void for_each_parameter(const BlockConfig& block, Index d_model, const std::string& prefix, Visitor&& visit) {
  const auto gain = [&](const std::string& name, Index width) {
    visit(Parameter{prefix + name + ".weight", {width}, Part::norms});
  };
  const auto linear = [&](const std::string& name, Index out, Index in, bool bias, Part part) {
    visit(Parameter{prefix + name + ".weight", {out, in}, part});
    if (bias) visit(Parameter{prefix + name + ".bias", {out}, part});
  };
  const AttentionConfig& attention = block.attention;
  const Index query_width = attention.heads * attention.head_dim;
  const Index key_width = attention.kv_heads * attention.head_dim;
  gain("norm1", d_model);
  linear("attention.q", query_width, d_model, attention.qkv_bias, Part::attention);
  linear("attention.k", key_width, d_model, attention.qkv_bias, Part::attention);
  linear("attention.v", key_width, d_model, attention.qkv_bias, Part::attention);
  linear("attention.o", d_model, query_width, attention.output_bias, Part::attention);
  if (attention.qk_norm != QkNorm::none) {
    const bool per_head = attention.qk_norm == QkNorm::per_head;
    gain("attention.q_norm", per_head ? attention.head_dim : query_width);
    gain("attention.k_norm", per_head ? attention.head_dim : key_width);
  }
  const FfnConfig& ffn = block.ffn;
  gain("norm2", d_model);
  if (ffn.sparse()) linear("ffn.router", ffn.experts(), d_model, false, Part::router);
  for (std::size_t index = 0; index < ffn.widths.size(); ++index) {
    const std::string expert = "ffn.experts." + std::to_string(index);
    if (ffn.gated) linear(expert + ".gate", ffn.widths[index], d_model, ffn.bias, Part::experts);
    linear(expert + ".up", ffn.widths[index], d_model, ffn.bias, Part::experts);
    linear(expert + ".down", d_model, ffn.widths[index], ffn.bias, Part::experts);
  }
}

/// Calls `visit(Parameter)` for each of a model's parameters, one at a time. A tied head is not among them.
template <class Visitor>
void for_each_parameter(const Config& config, Visitor&& visit) {
  validate(config);
  visit(Parameter{"embedding.weight", {config.vocab_size, config.d_model}, Part::embedding});
  for (std::size_t layer = 0; layer < config.blocks.size(); ++layer) {
    for_each_parameter(config.blocks[layer], config.d_model, "blocks." + std::to_string(layer) + ".", visit);
  }
  visit(Parameter{"norm.weight", {config.d_model}, Part::norms});
  if (!config.tied_head) visit(Parameter{"head.weight", {config.vocab_size, config.d_model}, Part::head});
}

inline std::vector<Parameter> parameters(const Config& config) {
  std::vector<Parameter> all;
  for_each_parameter(config, [&](Parameter parameter) { all.push_back(std::move(parameter)); });
  return all;
}

/// Allocates no weights.
inline ParameterCounts parameter_counts(const Config& config) {
  std::int64_t total = 0;
  for_each_parameter(config, [&](const Parameter& parameter) { total += parameter.size(); });
  ParameterCounts counts{total, total, total};
  for (const BlockConfig& block : config.blocks) {
    const FfnConfig& ffn = block.ffn;
    if (!ffn.sparse()) continue;
    const auto add_expert = [&](std::int64_t sum, std::int64_t width) {
      const std::int64_t inward = (ffn.gated ? 2 : 1) * width;  // rows of gate and up
      return sum + (inward + width) * config.d_model + (ffn.bias ? inward + config.d_model : 0);
    };
    std::vector<Index> widths(ffn.widths.begin(), ffn.widths.begin() + ffn.routed_experts());
    std::sort(widths.begin(), widths.end());
    // A token skips all but top_k of the routed experts: at most the widest, at least the narrowest.
    counts.active_min -=
        std::accumulate(widths.begin() + ffn.top_k, widths.end(), std::int64_t{0}, add_expert);
    counts.active_max -=
        std::accumulate(widths.begin(), widths.end() - ffn.top_k, std::int64_t{0}, add_expert);
  }
  return counts;
}

}  // namespace gyre
