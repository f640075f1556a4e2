#pragma once

#include "gyre/core/toolchain.hpp"  // first: an older compiler lacks some of the standard headers

// Text in and out: the tokenizer, streamed text and chat. Link gyre::text.
#include "gyre/text/chat/chat.hpp"
#include "gyre/text/chat/chat_template.hpp"
#include "gyre/text/generate_text.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"
