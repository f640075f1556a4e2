#pragma once

#include <algorithm>
#include <string_view>

#include "gyre/core/types.hpp"
#include "gyre/text/tokenizer/file_node.hpp"
#include "gyre/text/tokenizer/steps.hpp"

namespace gyre::detail {

/// Calls `visit` for the steps of a stage in order, with each Sequence opened. A Sequence lists its steps
/// under `list_key`. Returns their number.
inline std::size_t for_each_step(const FileNode& stage, std::string_view list_key,
                                 CallableRef<void(const FileNode&)> visit) {
  if (stage.is_null()) return 0;
  if (!stage["type"].says("Sequence")) {
    visit(stage);
    return 1;
  }
  const FileNode list = stage[list_key];
  const auto require_few = [&](std::size_t steps) {
    require(steps <= Steps::kMaxListed, "{} has more than {} steps", stage, Steps::kMaxListed);
  };
  require_few(to_size(list.value().size()));
  std::size_t count = 0;
  for (const FileNode item : list) require_few(count += for_each_step(item, list_key, visit));
  return count;
}

inline std::string_view one_character(const FileNode& node) {
  const std::string_view text = node.text();
  node.expect(!text.empty() && first_character(text).size == text.size(), "one character");
  return text;
}

/// What a Replace step looks for.
inline std::string_view replaced_text(const FileNode& step) {
  if (const FileNode regex = step["pattern"]["Regex"]; !regex.is_null()) regex.refuse();
  const FileNode pattern = step["pattern"]["String"];
  pattern.expect(!pattern.text().empty(), "some text");
  return pattern.text();
}

/// Before which pieces a Metaspace step puts its space.
enum class Prefix { always, first, never };

inline Prefix metaspace_prefix(const FileNode& step) {
  const FileNode scheme = step["prepend_scheme"];
  if (!step["add_prefix_space"].flag(true)) return Prefix::never;
  if (scheme.is_null() || scheme.says("always")) return Prefix::always;
  if (scheme.says("first")) return Prefix::first;
  if (scheme.says("never")) return Prefix::never;
  scheme.refuse();
}

/// Reads the stages that prepare text for the model.
class StepReader {
 public:
  /// The most that all steps together may multiply the size of a text by. Real files stay under 100.
  static constexpr Index kMaxGrowth = 1024;

  Steps normalizer(const FileNode& stage) {
    Steps steps;
    for_each_step(stage, "normalizers", [&](const FileNode& step) { read_normalizer(step, steps); });
    return steps;
  }

  Steps pre_tokenizer(const FileNode& stage) {
    Steps steps;
    for_each_step(stage, "pretokenizers", [&](const FileNode& step) { read_pre_tokenizer(step, steps); });
    return steps;
  }

 private:
  using Behavior = Split::Behavior;
  using Kind = Rewrite::Kind;

  void read_normalizer(const FileNode& step, Steps& steps) {
    const FileNode type = step["type"];
    if (type.says("NFC") || type.says("NFD") || type.says("NFKC") || type.says("NFKD")) {
      const NormalForm form{.compose = type.text().back() == 'C', .compatibility = type.text()[2] == 'K'};
      add_rewrite(steps, Kind::normalize, form.compatibility ? 11 : 3).form = form;
    } else if (type.says("Prepend")) {
      prepend(steps, step["prepend"].text(), "");
    } else if (type.says("Replace")) {
      replace(steps, replaced_text(step), step["content"].text());
    } else {
      type.refuse();
    }
  }

  void read_pre_tokenizer(const FileNode& step, Steps& steps) {
    // GPT-2's pattern, which the file implies but does not hold.
    constexpr auto kWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    const FileNode type = step["type"];
    if (type.says("ByteLevel")) {
      if (step["add_prefix_space"].flag(true)) prepend(steps, " ", " ");
      if (step["use_regex"].flag(true)) split(steps, Regex::pattern, kWords);
      add_rewrite(steps, Kind::spell_bytes, 2);
    } else if (type.says("Metaspace")) {
      const std::string_view space = one_character(step["replacement"]);
      const Prefix prefix = metaspace_prefix(step);
      replace(steps, " ", space);
      if (prefix != Prefix::never) prepend(steps, space, space).only_at_start = prefix == Prefix::first;
      if (step["split"].flag(true)) split(steps, Regex::literal, space).behavior = Behavior::merged_with_next;
    } else if (type.says("Digits")) {
      split(steps, Regex::pattern, step["individual_digits"].flag() ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type.says("Split")) {
      const bool literal = step["pattern"]["Regex"].is_null();
      Split& added = split(steps, literal ? Regex::literal : Regex::pattern,
                           step["pattern"][literal ? "String" : "Regex"].text());
      added.behavior = behavior_of(step["behavior"]);
      added.invert = step["invert"].flag();
    } else {
      type.refuse();
    }
  }

  static Behavior behavior_of(const FileNode& name) {
    if (name.says("Isolated")) return Behavior::isolated;
    if (name.says("Removed")) return Behavior::removed;
    if (name.says("Contiguous")) return Behavior::contiguous;
    if (name.says("MergedWithPrevious")) return Behavior::merged_with_previous;
    if (name.says("MergedWithNext")) return Behavior::merged_with_next;
    name.refuse();
  }

  /// To pieces that do not start with `unless`, or to all if that is empty.
  Rewrite& prepend(Steps& steps, std::string_view prefix, std::string_view unless) {
    return add_rewrite(steps, Kind::prepend, 1 + std::ssize(prefix), unless, prefix);
  }

  void replace(Steps& steps, std::string_view from, std::string_view to) {
    add_rewrite(steps, Kind::replace, divide_up(std::ssize(to), std::ssize(from)), from, to);
  }

  /// `growth`: the most that the step multiplies a size by.
  Rewrite& add_rewrite(Steps& steps, Kind kind, Index growth, std::string_view from = "",
                       std::string_view to = "") {
    growth_ *= std::clamp<Index>(growth, 1, kMaxGrowth + 1);
    require(growth_ <= kMaxGrowth, "the steps could make a text more than {} times as long", kMaxGrowth);
    Rewrite& rewrite = steps.add().rewrite;
    rewrite.kind = kind;
    rewrite.from = from;
    rewrite.to = to;
    return rewrite;
  }

  static Split& split(Steps& steps, Regex (*compile)(std::string_view), std::string_view pattern) {
    Steps::Step& step = steps.add();
    step.splits = true;
    step.split.pattern = compile(pattern);
    return step.split;
  }

  Index growth_ = 1;
};

}  // namespace gyre::detail
