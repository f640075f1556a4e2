#pragma once

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "gyre/core/types.hpp"
#include "gyre/text/byte_alphabet.hpp"
#include "gyre/text/file_node.hpp"
#include "gyre/text/steps.hpp"
#include "gyre/text/unicode.hpp"

namespace gyre::detail {

inline constexpr std::size_t kMaxSteps = 16;  // in a stage

/// The steps of a stage in order, with each Sequence opened. A Sequence lists its steps under `list_key`.
inline std::vector<FileNode> steps_of(const FileNode& stage, const std::string& list_key) {
  if (stage.is_null()) return {};
  if (stage["type"].text() != "Sequence") return {stage};
  std::vector<FileNode> steps;
  for (const FileNode& item : stage[list_key].items()) {
    for (FileNode& step : steps_of(item, list_key)) steps.push_back(std::move(step));
    require(steps.size() <= kMaxSteps, stage.path(), " has more than ", kMaxSteps, " steps");
  }
  return steps;
}

inline const std::string& one_character(const FileNode& node) {
  const std::string& text = node.text();
  node.expect(!text.empty() && first_character(text).size == text.size(), "one character");
  return text;
}

/// What a Replace step looks for.
inline const std::string& replaced_text(const FileNode& step) {
  step["pattern"]["Regex"].require_off(nullptr);
  const FileNode pattern = step["pattern"]["String"];
  pattern.expect(!pattern.text().empty(), "some text");
  return pattern.text();
}

/// Before which pieces a Metaspace step puts its space.
enum class Prefix { always, first, never };

inline Prefix metaspace_prefix(const FileNode& step) {
  const FileNode scheme = step["prepend_scheme"];
  if (!step["add_prefix_space"].flag(true)) return Prefix::never;
  if (scheme.is_null() || scheme.text() == "always") return Prefix::always;
  if (scheme.text() == "first") return Prefix::first;
  if (scheme.text() == "never") return Prefix::never;
  scheme.refuse();
}

/// Reads the stages that prepare text for the model.
class StepReader {
 public:
  /// The most that all steps together may multiply the size of a text by. Real files stay under 100.
  static constexpr Index kMaxGrowth = 1024;

  Steps normalizer(const FileNode& stage) {
    for (const FileNode& step : steps_of(stage, "normalizers")) {
      const std::string& type = step["type"].text();
      if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
        const NormalForm form{.compose = type.back() == 'C', .compatibility = type[2] == 'K'};
        rewrite(form.compatibility ? 11 : 3,
                [form](Piece piece, std::string& out) { form.append(piece.text, out); });
      } else if (type == "Prepend") {
        prepend(step["prepend"].text(), [](Piece) { return true; });
      } else if (type == "Replace") {
        replace(replaced_text(step), step["content"].text());
      } else {
        step["type"].refuse();
      }
    }
    return std::exchange(steps_, {});
  }

  Steps pre_tokenizer(const FileNode& stage) {
    for (const FileNode& step : steps_of(stage, "pretokenizers")) {
      const std::string& type = step["type"].text();
      if (type == "ByteLevel") {
        byte_level(step);
      } else if (type == "Metaspace") {
        metaspace(step);
      } else if (type == "Digits") {
        split(Regex::pattern(step["individual_digits"].flag() ? R"(\p{N})" : R"(\p{N}+)"));
      } else if (type == "Split") {
        const FileNode pattern = step["pattern"];
        split(pattern["Regex"].is_null() ? Regex::literal(pattern["String"].text())
                                         : Regex::pattern(pattern["Regex"].text()),
              behavior_of(step["behavior"]), step["invert"].flag());
      } else {
        step["type"].refuse();
      }
    }
    return std::exchange(steps_, {});
  }

 private:
  using Behavior = Split::Behavior;

  static Behavior behavior_of(const FileNode& name) {
    if (name.text() == "Isolated") return Behavior::isolated;
    if (name.text() == "Removed") return Behavior::removed;
    if (name.text() == "Contiguous") return Behavior::contiguous;
    if (name.text() == "MergedWithPrevious") return Behavior::merged_with_previous;
    if (name.text() == "MergedWithNext") return Behavior::merged_with_next;
    name.refuse();
  }

  void byte_level(const FileNode& step) {
    // GPT-2's pattern, which the file implies but does not hold.
    constexpr auto kWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    if (step["add_prefix_space"].flag(true)) prepend(" ", [](Piece piece) { return piece.text[0] != ' '; });
    if (step["use_regex"].flag(true)) split(Regex::pattern(kWords));
    rewrite(2, [](Piece piece, std::string& out) { kByteAlphabet.spell(piece.text, out); });
  }

  void metaspace(const FileNode& step) {
    const std::string space = one_character(step["replacement"]);
    const Prefix prefix = metaspace_prefix(step);
    replace(" ", space);
    if (prefix != Prefix::never) {
      prepend(space, [=](Piece piece) {
        return (prefix == Prefix::always || piece.opens_input) && !piece.text.starts_with(space);
      });
    }
    if (step["split"].flag(true)) split(Regex::literal(space), Behavior::merged_with_next);
  }

  template <class Condition>
  void prepend(const std::string& prefix, const Condition& applies) {
    rewrite(1 + std::ssize(prefix), [=](Piece piece, std::string& out) {
      if (applies(piece)) out = prefix;
      out += piece.text;
    });
  }

  void replace(const std::string& from, const std::string& to) {
    rewrite(divide_up(std::ssize(to), std::ssize(from)),
            [=](Piece piece, std::string& out) { append_replacing(piece.text, from, to, out); });
  }

  /// `growth`: the most that the step multiplies a size by.
  void rewrite(Index growth, Rewrite step) {
    growth_ *= std::clamp<Index>(growth, 1, kMaxGrowth + 1);
    require(growth_ <= kMaxGrowth, "the steps could make a text more than ", kMaxGrowth, " times as long");
    steps_.emplace_back(std::move(step));
  }

  void split(Regex pattern, Behavior behavior = Behavior::isolated, bool invert = false) {
    steps_.emplace_back(Split{std::move(pattern), behavior, invert});
  }

  Steps steps_;
  Index growth_ = 1;
};

}  // namespace gyre::detail
