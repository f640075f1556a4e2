// The names that the code blocks of docs/chat.md assume.
#pragma once

#include <array>
#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <iostream>
#include <string>
#include <vector>

namespace docs::chat {

extern gyre::ThreadPool pool;
extern gyre::Session<float> session;
extern gyre::Chat<float> chat, other_chat;
extern std::string folder;
std::string run_tool(const std::string& name, const nlohmann::ordered_json& arguments);

}  // namespace docs::chat
