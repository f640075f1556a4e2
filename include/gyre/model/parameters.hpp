#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/core/callable_ref.hpp"
#include "gyre/core/sort.hpp"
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

namespace detail {

using ParameterVisitor = CallableRef<void(Parameter&&)>;

inline void visit_parameter(ParameterVisitor visit, std::string name, std::initializer_list<Index> shape,
                            Part part) {
  visit({std::move(name), shape, part});
}

inline void visit_block(const BlockConfig& block, Index d_model, const std::string& prefix,
                        ParameterVisitor visit) {
  const auto gain = [&](const char* name, Index width) {
    visit_parameter(visit, std::format("{}{}.weight", prefix, name), {width}, Part::norms);
  };
  const auto linear = [&](std::string_view name, Index out, Index in, bool bias, Part part) {
    visit_parameter(visit, std::format("{}{}.weight", prefix, name), {out, in}, part);
    if (bias) visit_parameter(visit, std::format("{}{}.bias", prefix, name), {out}, part);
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
    const auto expert = [&](const char* role) { return std::format("ffn.experts.{}{}", index, role); };
    if (ffn.gated) linear(expert(".gate"), ffn.widths[index], d_model, ffn.bias, Part::experts);
    linear(expert(".up"), ffn.widths[index], d_model, ffn.bias, Part::experts);
    linear(expert(".down"), d_model, ffn.widths[index], ffn.bias, Part::experts);
  }
}

inline void visit_model(const Config& config, ParameterVisitor visit) {
  validate(config);
  visit_parameter(visit, "embedding.weight", {config.vocab_size, config.d_model}, Part::embedding);
  for (std::size_t layer = 0; layer < config.blocks.size(); ++layer) {
    visit_block(config.blocks[layer], config.d_model, std::format("blocks.{}.", layer), visit);
  }
  visit_parameter(visit, "norm.weight", {config.d_model}, Part::norms);
  if (!config.tied_head)
    visit_parameter(visit, "head.weight", {config.vocab_size, config.d_model}, Part::head);
}

}  // namespace detail

/// Calls `visit(Parameter)` for each of a block's parameters, whose names start with `prefix`.
template <class Visitor>
void for_each_parameter(const BlockConfig& block, Index d_model, const std::string& prefix, Visitor&& visit) {
  detail::visit_block(block, d_model, prefix, [&](Parameter&& parameter) { visit(std::move(parameter)); });
}

/// Calls `visit(Parameter)` for each of a model's parameters, one at a time. A tied head is not among them.
template <class Visitor>
void for_each_parameter(const Config& config, Visitor&& visit) {
  detail::visit_model(config, [&](Parameter&& parameter) { visit(std::move(parameter)); });
}

inline std::vector<Parameter> parameters(const Config& config) {
  std::vector<Parameter> all;
  for_each_parameter(config, [&](const Parameter& parameter) { all.push_back(parameter); });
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
    std::vector<std::int64_t> sizes;  // of the routed experts
    for (std::size_t expert = 0; expert < to_size(ffn.routed_experts()); ++expert) {
      const std::int64_t width = ffn.widths[expert];
      const std::int64_t inward = (ffn.gated ? 2 : 1) * width;  // rows of gate and up
      sizes.push_back((inward + width) * config.d_model + (ffn.bias ? inward + config.d_model : 0));
    }
    detail::sort_keys(sizes);
    // A token skips all but top_k of them: at most the largest, at least the smallest.
    for (std::size_t skipped = 0; skipped + to_size(ffn.top_k) < sizes.size(); ++skipped) {
      counts.active_min -= sizes[sizes.size() - 1 - skipped];
      counts.active_max -= sizes[skipped];
    }
  }
  return counts;
}

}  // namespace gyre
