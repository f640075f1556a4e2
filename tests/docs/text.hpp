// The names that the code blocks of docs/text.md assume.
#pragma once

#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <iostream>
#include <string>
#include <vector>

namespace docs::text {

extern gyre::Session<float> session;
extern const gyre::Tokenizer tokenizer;
extern std::string prompt, folder;

}  // namespace docs::text
