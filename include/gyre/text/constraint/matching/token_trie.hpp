#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/text/constraint/grammar/grammar.hpp"
#include "gyre/text/constraint/matching/groups.hpp"
#include "gyre/text/constraint/matching/token_set.hpp"

namespace gyre::detail {

/// The tokens of text in a vocabulary: as a trie of their bytes, and as sets by length and by group.
class TokenTrie {
 public:
  /// A longer token is never allowed. This bounds the depth of every walk.
  static constexpr std::size_t kMaxTokenBytes = 256;

  static constexpr Token kInner = -1;

  struct Node {
    Groups groups = 0;  // of `byte` and of all bytes below
    std::uint32_t first_child = 0;
    std::uint32_t child_count = 0;
    Token token = kInner;  // a second token with the same bytes is a sibling without children
    std::uint8_t byte = 0;
  };

  /// What follows the first character of a token that is valid UTF-8.
  struct Tail {
    Groups groups;
    Token token;
    std::uint32_t length;  // in characters
  };

  /// `texts`: the bytes of each token; none for one that is never allowed.
  explicit TokenTrie(std::vector<std::string> texts)
      : texts_(std::move(texts)), containing_(kGroupCount, TokenSet(texts_.size())) {
    std::vector<Entry> entries;
    for (Token token = 0; token < std::ssize(texts_); ++token) {
      std::string& text = texts_[to_size(token)];
      if (text.size() > kMaxTokenBytes) text.clear();
      if (text.empty()) continue;
      if (text.size() == 1) single_bytes_.set(byte_of(text[0]));
      entries.emplace_back(text, token);
      add_to_sets(token, text);
    }
    for (std::size_t length = 1; length < up_to_length_.size(); ++length)
      up_to_length_[length].add(up_to_length_[length - 1]);
    std::ranges::sort(entries);
    add_children(0, entries, 0);
  }

  [[nodiscard]] std::size_t vocabulary_size() const { return texts_.size(); }

  /// Empty for a token that is never allowed.
  [[nodiscard]] std::string_view text(Token token) const {
    return to_size(token) < texts_.size() ? std::string_view(texts_[to_size(token)]) : "";
  }

  /// The bytes that are tokens by themselves.
  [[nodiscard]] const ByteSet& single_bytes() const { return single_bytes_; }

  [[nodiscard]] const Node& root() const { return nodes_[0]; }

  /// In the order of their bytes.
  [[nodiscard]] std::span<const Node> children(const Node& node) const {
    return std::span(nodes_).subspan(node.first_child, node.child_count);
  }

  /// Null if no token starts so.
  [[nodiscard]] const Node* find(std::string_view bytes) const {
    const Node* node = &root();
    for (const char byte : bytes) {
      const auto next = std::ranges::find(children(*node), byte_of(byte), &Node::byte);
      if (next == children(*node).end()) return nullptr;
      node = &*next;
    }
    return node;
  }

  /// In characters.
  [[nodiscard]] std::size_t longest() const { return up_to_length_.size() - 1; }

  /// The tokens that are valid UTF-8 with at most `length` characters, of which the last may be cut short.
  [[nodiscard]] const TokenSet& up_to_length(std::size_t length) const { return up_to_length_[length]; }

  /// Of the tokens that start with this byte, if it is ASCII.
  [[nodiscard]] std::span<const Tail> tails(std::uint8_t byte) const { return tails_[byte]; }

  /// Adds the tokens that have a byte in one of `groups`.
  void add_containing(Groups groups, TokenSet& tokens) const {
    for (std::size_t group = 0; group < kGroupCount; ++group) {
      if ((groups >> group & 1) != 0) tokens.add(containing_[group]);
    }
  }

 private:
  using Entry = std::pair<std::string_view, Token>;

  void add_to_sets(Token token, std::string_view text) {
    for (const char byte : text) containing_[kGroupOfByte[byte_of(byte)]].add(token);
    std::uint32_t length = 0;
    Groups tail = 0;
    for (std::string_view rest = text; !rest.empty(); ++length) {
      const Character next = first_character(rest);
      if (next.state == Character::State::invalid) return;
      if (length > 0) tail |= group_of(byte_of(rest[0]));
      rest.remove_prefix(next.size);
    }
    if (byte_of(text[0]) < 0x80) tails_[byte_of(text[0])].push_back({tail, token, length - 1});
    if (length > longest()) up_to_length_.resize(length + 1, TokenSet(texts_.size()));
    up_to_length_[length].add(token);
  }

  /// `entries` are in order, share `depth` bytes, and have more.
  void add_children(std::size_t parent, std::span<const Entry> entries, std::size_t depth) {
    std::vector<std::pair<std::size_t, std::span<const Entry>>> branches;
    const std::size_t first = nodes_.size();
    for (auto entry = entries.begin(); entry != entries.end();) {
      const char byte = entry->first[depth];
      const Node node{.groups = group_of(byte_of(byte)), .byte = byte_of(byte)};
      const auto end =
          std::find_if(entry, entries.end(), [&](const Entry& e) { return e.first[depth] != byte; });
      const std::size_t child = nodes_.size();
      for (; entry != end && entry->first.size() == depth + 1; ++entry)
        nodes_.emplace_back(node).token = entry->second;
      if (nodes_.size() == child) nodes_.push_back(node);
      if (entry != end) branches.emplace_back(child, std::span(entry, end));
      entry = end;
    }
    nodes_[parent].first_child = static_cast<std::uint32_t>(first);
    nodes_[parent].child_count = static_cast<std::uint32_t>(nodes_.size() - first);
    for (const auto& [child, longer] : branches) add_children(child, longer, depth + 1);
    for (const Node& child : children(nodes_[parent])) nodes_[parent].groups |= child.groups;
  }

  std::vector<std::string> texts_;
  ByteSet single_bytes_;
  std::vector<Node> nodes_{Node{}};
  std::array<std::vector<Tail>, 256> tails_;
  std::vector<TokenSet> containing_;  // [group]
  std::vector<TokenSet> up_to_length_{TokenSet(texts_.size())};
};

}  // namespace gyre::detail
