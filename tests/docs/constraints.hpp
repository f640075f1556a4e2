// The names that the code blocks of docs/constraints.md assume.
#pragma once

#include <gyre/text.hpp>
#include <memory>
#include <print>
#include <string>
#include <vector>

namespace docs::constraints {

extern gyre::Session<float> session;
extern const gyre::Tokenizer tokenizer;
extern const gyre::Constraint constraint;
extern gyre::Sampler sampler;
std::vector<float> next_logits();

}  // namespace docs::constraints
