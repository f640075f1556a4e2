#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>

namespace gyre {

enum class Role { system, user, assistant };

constexpr std::string_view name_of(Role role) {
  constexpr std::array kNames{"system", "user", "assistant"};
  return kNames.at(static_cast<std::size_t>(role));
}

/// What a model expects around one message. Special tokens count here, and never in the message.
struct TurnMarkup {
  std::string before;
  std::string after;
};

using TurnFormatter = std::function<TurnMarkup(Role)>;

inline TurnMarkup chatml_turn(Role role) {
  return {"<|im_start|>" + std::string(name_of(role)) + '\n', "<|im_end|>\n"};
}

/// How a conversation is laid out for a model. The default is ChatML with no system prompt.
struct ChatFormat {
  TurnFormatter turn = chatml_turn;
  std::optional<std::string> system_prompt = {};
  std::string start = {};  // markup before the first turn, such as "<|begin_of_text|>"
};

}  // namespace gyre
