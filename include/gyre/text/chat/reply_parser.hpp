#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/chat/message.hpp"
#include "gyre/text/chat/tool_call_parser.hpp"
#include "gyre/text/stop_strings.hpp"

namespace gyre {

/// What a reply has gained. Each member of the pieces, joined, is that of the whole message.
struct ReplyPiece {
  std::string reasoning = {};
  std::string text = {};
  std::vector<ToolCall> tool_calls = {};  // each is whole

  [[nodiscard]] bool empty() const { return reasoning.empty() && text.empty() && tool_calls.empty(); }
  bool operator==(const ReplyPiece&) const = default;
};

namespace detail {

inline constexpr std::string_view kThinkOpen = "<think>";
inline constexpr std::string_view kThinkClose = "</think>";

/// How a prompt leaves the reasoning: ruled out, for the model to open, or open.
enum class Reasoning { none, optional, open };

/// Takes a reply apart while it grows: reasoning first, then text and tool calls. The line ends around
/// markup belong to the markup. What does not parse is text. It holds only places, so a copy is cheap.
class ReplyParser {
 public:
  /// Calls are looked for only if there are `tools`, a list of definitions.
  explicit ReplyParser(Reasoning reasoning, std::shared_ptr<const Json> tools = nullptr)
      : tools_(std::move(tools)),
        is_opened_(reasoning == Reasoning::open),
        stage_(reasoning == Reasoning::none ? Stage::text : Stage::opening) {}

  /// Adds to `out` what has become certain. `reply` is all of it so far; `is_last`: no more will come.
  void read(std::string_view reply, bool is_last, ReplyPiece& out) {
    if (stage_ == Stage::opening) read_opening(reply, is_last);
    if (stage_ == Stage::before_reasoning) skip_line_ends(reply, Stage::reasoning);
    if (stage_ == Stage::reasoning) read_reasoning(reply, is_last, out.reasoning);
    if (stage_ == Stage::before_text) skip_line_ends(reply, Stage::text);
    if (stage_ == Stage::text) read_text(reply, is_last, out);
  }

 private:
  enum class Stage { opening, before_reasoning, reasoning, before_text, text };
  static constexpr std::string_view kCallOpen = "<tool_call>";
  static constexpr std::string_view kCallClose = "</tool_call>";
  static constexpr std::size_t kNowhere = std::string_view::npos;

  void read_opening(std::string_view reply, bool is_last) {
    std::string_view rest = reply;
    if (consume(rest, kThinkOpen)) {
      position_ = reply.size() - rest.size();
      stage_ = Stage::before_reasoning;
    } else if (is_last || !kThinkOpen.starts_with(skip_space(reply))) {
      stage_ = is_opened_ ? Stage::before_reasoning : Stage::text;
    }
  }

  void skip_line_ends(std::string_view reply, Stage next) {
    position_ = (std::min)(reply.find_first_not_of('\n', position_), reply.size());
    if (position_ < reply.size()) stage_ = next;
  }

  /// Moves text up to `end` into `out`.
  void pass(std::string_view reply, std::size_t end, std::string& out) {
    out += reply.substr(position_, end - position_);
    position_ = end;
  }

  /// Passes what is certain to lie before `marker` and its line ends. Returns where that begins, if it does.
  std::size_t pass_until(std::string_view reply, std::string_view marker, bool is_last, std::string& out) {
    const std::string_view rest = reply.substr(position_);
    const std::size_t found = rest.find(marker);
    if (found == kNowhere && is_last) {
      if (rest.find_first_not_of('\n') != kNowhere || !follows_call_) pass(reply, reply.size(), out);
      return kNowhere;
    }
    std::string_view clear = rest.substr(0, found != kNowhere ? found : partial_match(rest, marker));
    while (clear.ends_with('\n')) clear.remove_suffix(1);
    const std::size_t start = found != kNowhere ? position_ + found : kNowhere;
    if (!clear.empty()) follows_call_ = false;
    pass(reply, position_ + clear.size(), out);
    return start;
  }

  void read_reasoning(std::string_view reply, bool is_last, std::string& out) {
    const std::size_t close = pass_until(reply, kThinkClose, is_last, out);
    if (close == kNowhere) return;
    position_ = close + kThinkClose.size();
    stage_ = Stage::before_text;
  }

  void read_text(std::string_view reply, bool is_last, ReplyPiece& out) {
    if (!tools_) return pass(reply, reply.size(), out.text);
    for (;;) {
      const std::size_t open = pass_until(reply, kCallOpen, is_last, out.text);
      if (open == kNowhere) return;
      const std::size_t body = open + kCallOpen.size();
      const Found found = read_call(reply, body, out.tool_calls);
      if (found == Found::not_yet && !is_last) return;
      follows_call_ = found == Found::call;
      if (found != Found::call) pass(reply, body, out.text);
      searched_ = 0;
    }
  }

  enum class Found { call, text, not_yet };

  /// A closing tag may be part of an argument, so each is tried in turn.
  Found read_call(std::string_view reply, std::size_t body, std::vector<ToolCall>& out) {
    constexpr std::string_view kXml = "<function=";
    const std::string_view start = skip_space(reply.substr(body)).substr(0, kXml.size());
    const bool is_json = start.starts_with('{');
    if (!is_json && !kXml.starts_with(start)) return Found::text;
    for (std::size_t close = reply.find(kCallClose, (std::max)(body, searched_)); close != kNowhere;
         close = reply.find(kCallClose, close + 1)) {
      const std::string_view inside = reply.substr(body, close - body);
      if (is_json && ends_inside_string(inside)) continue;
      if (std::optional<ToolCall> call =
              is_json ? parse_json_call(inside) : parse_xml_call(inside, *tools_)) {
        out.push_back(std::move(*call));
        position_ = close + kCallClose.size();
        return Found::call;
      }
      if (is_json) return Found::text;
    }
    searched_ = reply.size() - (std::min)(reply.size(), kCallClose.size() - 1);
    return Found::not_yet;
  }

  std::shared_ptr<const Json> tools_;
  bool is_opened_;  // the prompt has opened the reasoning
  Stage stage_;
  std::size_t position_ = 0;   // all before it has been given out
  std::size_t searched_ = 0;   // no closing tag before it ends the call that is open
  bool follows_call_ = false;  // no text has come since a call
};

}  // namespace detail
}  // namespace gyre
