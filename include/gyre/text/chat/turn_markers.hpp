#pragma once

#include <algorithm>
#include <initializer_list>
#include <optional>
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
    const std::vector<Gap> asked = gaps_of({"user"});
    for (const std::string_view role : jinja::kKnownRoles) {
      if (const auto opening = opening_of(gaps_of({"user", role}), asked)) markers.all.insert(*opening);
    }

    // Without a token of its own, a turn ends where the next one opens.
    const std::vector<Token> closing = candidates(gaps.back());
    const std::vector<Token> ending =
        closing.empty() && gaps.size() > 2 ? candidates(gaps.end()[-3]) : closing;
    if (!ending.empty()) markers.add_end_of_turn(ending.front());
    add_tool_turns(closing, markers);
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

  /// The first token of the one message that a conversation has more than a `shorter` one.
  std::optional<Token> opening_of(const std::vector<Gap>& gaps, const std::vector<Gap>& shorter) const {
    if (shorter.empty() || gaps.size() <= shorter.size()) return std::nullopt;
    const std::vector<Token> between = candidates(gaps[shorter.size() - 1]);
    const std::vector<Token> before = candidates(shorter.back());
    const auto first = std::ranges::mismatch(between, before).in1;
    return first == between.end() ? std::nullopt : std::optional(*first);
  }

  /// Only the outermost tokens count here: those such as <tool_call> stand inside a turn. `closing`: what
  /// follows an assistant's plain words.
  void add_tool_turns(const std::vector<Token>& closing, TurnMarkers& markers) const {
    const std::vector<Gap> called = gaps_of({"user", "call"});
    const std::vector<Gap> answered = gaps_of({"user", "call", "tool"});
    const std::optional<Token> opening = opening_of(answered, called);
    if (opening) markers.all.insert(*opening);
    if (opening && closing.empty()) markers.add_end_of_turn(*opening);
    if (closing.empty() || called.empty()) return;

    const std::vector<Token> after_call = candidates(called.back());
    const auto usual = std::ranges::find_first_of(after_call, closing);
    if (!after_call.empty()) markers.add_end_of_turn(usual != after_call.end() ? *usual : after_call.back());
    const std::vector<Token> after_result = opening ? candidates(answered.back()) : std::vector<Token>();
    if (!after_result.empty()) markers.all.insert(after_result.back());
  }

  /// White space, a role's name and the tags around reasoning are part of ordinary text.
  bool may_be_marker(Token token) const {
    if (!tokenizer_.is_added(token)) return false;
    std::string text = tokenizer_.decode({token});
    for (char& letter : text)
      letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
    const std::string_view word = jinja::trimmed(text);
    return !word.empty() && !std::ranges::contains(jinja::kKnownRoles, word) && !word.contains("think") &&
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
