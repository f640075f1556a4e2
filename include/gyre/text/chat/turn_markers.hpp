#pragma once

#include <algorithm>
#include <initializer_list>
#include <ranges>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/text/chat/template_inputs.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre::detail {

/// The added tokens that open and close a template's turns.
struct TurnMarkers {
  std::set<Token> all;
  std::vector<Token> end_of_turn;  // of the assistant's

  void add_end_of_turn(Token token) {
    all.insert(token);
    if (!std::ranges::contains(end_of_turn, token)) end_of_turn.push_back(token);
  }
};

/// Finds a template's markers by rendering sample conversations, and looking at what it writes around each
/// message.
class MarkerFinder {
 public:
  MarkerFinder(const jinja::Template& chat_template, const Json& special_tokens, const Tokenizer& tokenizer)
      : template_(chat_template), special_tokens_(special_tokens), tokenizer_(tokenizer) {}

  void add_to(TurnMarkers& markers) const {
    std::vector<Gap> gaps = gaps_of({"system", "user", "assistant", "user", "assistant"});
    if (gaps.empty()) gaps = gaps_of({"user", "assistant", "user", "assistant"});
    if (gaps.empty()) {  // nothing tells its markers from its other tokens
      markers.all.insert_range(candidates(encode(template_.source())));
      return;
    }
    for (const Gap& gap : gaps) add_edges(gap, markers);
    for (const Gap& gap : gaps_of({"user"}, /*opens_reply=*/true) | std::views::drop(1))
      add_edges(gap, markers);
    for (const Gap& gap : gaps_of({"developer", "user"})) add_edges(gap, markers);

    // Without a token of its own, a turn ends where the next one opens.
    const std::vector<Token> closing = candidates(gaps.back());
    const std::vector<Token> ending =
        closing.empty() && gaps.size() > 2 ? candidates(gaps.end()[-3]) : closing;
    if (!ending.empty()) markers.add_end_of_turn(ending.front());
    add_tool_turns(markers, /*turns_are_closed=*/!closing.empty());
  }

 private:
  /// The tokens that the template writes before, between or after pieces of input.
  using Gap = std::vector<Token>;

  /// Takes the tokens at each end of a gap. They stand a role's name apart at most, whereas one that a
  /// default system prompt mentions is further in.
  void add_edges(const Gap& gap, TurnMarkers& markers) const {
    constexpr std::size_t kFurthestBytes = 24;
    const auto add_from_edge = [&](auto&& tokens) {
      std::size_t distance = 0;
      for (const Token token : tokens) {
        distance = may_be_marker(token) ? 0 : distance + tokenizer_.token_bytes(token).size();
        if (distance > kFurthestBytes) break;
        if (may_be_marker(token)) markers.all.insert(token);
      }
    };
    add_from_edge(gap);
    add_from_edge(gap | std::views::reverse);
  }

  /// Only the outermost tokens count here: those such as <tool_call> stand inside a turn.
  void add_tool_turns(TurnMarkers& markers, bool turns_are_closed) const {
    const std::vector<Gap> called = gaps_of({"user", "call"});
    const std::vector<Gap> answered = gaps_of({"user", "call", "tool"});
    if (called.empty()) return;
    const std::vector<Token> after_call = candidates(called.back());
    if (turns_are_closed && !after_call.empty()) markers.add_end_of_turn(after_call.back());
    if (answered.size() <= called.size()) return;

    const std::vector<Token> before_result = candidates(answered[called.size() - 1]);
    const auto opening = std::ranges::mismatch(before_result, after_call).in1;
    if (opening != before_result.end()) {
      markers.all.insert(*opening);
      if (!turns_are_closed) markers.add_end_of_turn(*opening);
    }
    const std::vector<Token> after_result = candidates(answered.back());
    if (turns_are_closed && !after_result.empty()) markers.all.insert(after_result.back());
  }

  /// White space, a role's name and the tags around reasoning are part of ordinary text.
  bool may_be_marker(Token token) const {
    if (!tokenizer_.is_added(token)) return false;
    std::string text = tokenizer_.decode({token});
    for (char& letter : text)
      letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    const std::string_view word = jinja::trimmed(text);
    return !word.empty() && !jinja::is_known_role(word) && !word.contains("think") &&
           !word.contains("thought") && !word.contains("reasoning");
  }

  std::vector<Token> candidates(const Gap& gap) const {
    return gap | std::views::filter([&](Token token) { return may_be_marker(token); }) |
           std::ranges::to<std::vector>();
  }

  Gap encode(std::string_view markup) const {
    return tokenizer_.encode(markup, {.special_tokens = true, .add_bos = false});
  }

  /// `kind`: a role, or "call" for an assistant who calls a tool.
  static Json sample_message(std::string_view kind) {
    if (kind == "call") {
      return Json::parse(R"({"role": "assistant", "content": "", "tool_calls": [
        {"id": "123456789", "type": "function", "function": {"name": "f", "arguments": {"x": "y"}}}]})");
    }
    Json message = {{"role", kind}, {"content", "text"}};
    if (kind == "tool") message.update({{"name", "f"}, {"tool_call_id", "123456789"}});
    return message;
  }

  /// Of a conversation of such messages; none if the template refuses it, with tools and without.
  std::vector<Gap> gaps_of(std::initializer_list<std::string_view> kinds, bool opens_reply = false) const {
    constexpr std::size_t kStepLimit = 1'000'000;
    const Json messages = kinds | std::views::transform(sample_message) | std::ranges::to<Json::array_t>();
    const Json tools = Json::parse(R"([{"type": "function", "function": {"name": "f", "description": "d",
      "parameters": {"type": "object", "properties": {"x": {"type": "string", "description": "d"}}}}}])");
    for (const bool has_tools : {false, true}) {
      try {
        const RenderOptions options{.tools = has_tools ? tools : Json(),
                                    .add_generation_prompt = opens_reply};
        return gaps_in(jinja::render_conversation(template_, special_tokens_, messages, options, kStepLimit));
      } catch (const Error&) {
        continue;  // a template is free to refuse a kind of conversation
      }
    }
    return {};
  }

  std::vector<Gap> gaps_in(const jinja::Text& text) const {
    std::vector<Gap> gaps(1);
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end) {
      end = text.end_of_run(begin);
      if (text.is_input(begin)) {
        gaps.emplace_back();
      } else {
        gaps.back() = encode(text.view().substr(begin, end - begin));
      }
    }
    return gaps;
  }

  const jinja::Template& template_;
  const Json& special_tokens_;
  const Tokenizer& tokenizer_;
};

}  // namespace gyre::detail
