// The names that the code blocks of docs/templates.md assume.
#pragma once

#include <gyre/gyre.hpp>
#include <gyre/text.hpp>

namespace docs::templates {

extern gyre::Session<float> session;
extern const gyre::Tokenizer tokenizer;

}  // namespace docs::templates
