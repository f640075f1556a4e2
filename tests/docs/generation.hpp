// The names that the code blocks of docs/generation.md assume.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <gyre/gyre.hpp>
#include <vector>

namespace docs::generation {

extern gyre::ThreadPool pool;
extern gyre::Session<float> first, second;
extern std::vector<gyre::Token> prompt, short_prompt, long_prompt;
void show(gyre::Token token);

}  // namespace docs::generation
