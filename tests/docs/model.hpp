// The names that the code blocks of docs/model.md assume.
#pragma once

#include <array>
#include <gyre/gyre.hpp>
#include <print>
#include <vector>

namespace docs::model {

extern const gyre::Transformer<float> model;
extern gyre::SequenceCache<float> first_cache, second_cache;
extern std::vector<gyre::Token> prompt, draft;
extern gyre::TokenMatrix ids;
extern gyre::Workspace workspace;

}  // namespace docs::model
