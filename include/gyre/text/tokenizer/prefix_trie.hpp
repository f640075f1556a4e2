#pragma once

#include <algorithm>
#include <cstdint>
#include <queue>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "gyre/io/messages.hpp"

namespace gyre::detail {

/// Finds all the keys that a text starts with, in one walk over its bytes.
class PrefixTrie {
 public:
  /// Bounds the work at each position of a text.
  static constexpr std::size_t kMaxKeyBytes = 1024;
  /// Bounds the memory, at 9 bytes each. A vocabulary of 250,000 tokens has under a million.
  static constexpr std::size_t kMaxNodes = 1 << 24;

  struct Entry {
    std::string_view key;  // an empty one is never found
    std::int32_t value;    // not negative
  };

  /// Of the entries with one key, the first counts. The keys need not outlive this.
  explicit PrefixTrie(std::vector<Entry> entries) {
    for (const Entry& entry : entries) {
      if (entry.key.size() > kMaxKeyBytes)
        fail("the token {} is longer than {} bytes", in_quotes(entry.key), kMaxKeyBytes);
    }
    std::ranges::stable_sort(entries, {}, &Entry::key);
    std::queue<Subtree> waiting;
    for (waiting.emplace(entries, 0); !waiting.empty(); waiting.pop()) add_node(waiting.front(), waiting);
    nodes_.push_back({static_cast<std::uint32_t>(labels_.size())});  // ends the last node's children
  }

  bool empty() const { return labels_.size() == 1; }

  /// Calls `visit(size, value)` for each key that `text` starts with, shortest first.
  void for_each_prefix(std::string_view text, const auto& visit) const {
    std::size_t node = 0;
    for (std::size_t size = 1; size <= text.size(); ++size) {
      const std::string_view up_to_last_child(labels_.data(), nodes_[node + 1].first_child);
      node = up_to_last_child.find(text[size - 1], nodes_[node].first_child);
      if (node == std::string_view::npos) return;
      if (nodes_[node].value >= 0) visit(size, nodes_[node].value);
    }
  }

  /// The longest key that `text` starts with; empty if there is none.
  Entry longest_prefix(std::string_view text) const {
    Entry longest{};
    for_each_prefix(text,
                    [&](std::size_t size, std::int32_t value) { longest = {text.substr(0, size), value}; });
    return longest;
  }

 private:
  struct Node {
    std::uint32_t first_child;
    std::int32_t value = -1;  // of the key that ends here, if any
  };

  /// The sorted entries whose keys share their first `depth` bytes.
  struct Subtree {
    std::span<const Entry> entries;
    std::size_t depth;
  };

  void add_node(Subtree subtree, std::queue<Subtree>& waiting) {
    auto [rest, depth] = subtree;
    Node& node = nodes_.emplace_back(static_cast<std::uint32_t>(labels_.size()));
    for (; !rest.empty() && rest[0].key.size() == depth; rest = rest.subspan(1)) {
      if (node.value < 0) node.value = rest[0].value;
    }
    while (!rest.empty()) {
      const char label = rest[0].key[depth];
      std::size_t count = 1;
      while (count < rest.size() && rest[count].key[depth] == label) ++count;
      require(labels_.size() < kMaxNodes, "the tokens have more than {} distinct prefixes", kMaxNodes);
      labels_ += label;
      waiting.emplace(rest.first(count), depth + 1);
      rest = rest.subspan(count);
    }
  }

  // Nodes are numbered breadth first, so a node's children end where those of the next begin.
  std::vector<Node> nodes_;
  std::string labels_ = {'\0'};  // by node: the byte that leads to it
};

}  // namespace gyre::detail
