// The names that the code blocks of docs/encoders.md assume.
#pragma once

#include <fstream>
#include <gyre/text/embed.hpp>
#include <string>
#include <vector>

namespace docs::encoders {

extern const gyre::Embedder embedder;
extern std::vector<std::string> lines;
extern gyre::ThreadPool pool;
extern gyre::TokenMatrix ids, mask, types;

}  // namespace docs::encoders
