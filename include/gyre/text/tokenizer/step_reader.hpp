#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>

#include "gyre/core/types.hpp"
#include "gyre/io/json/node.hpp"
#include "gyre/text/tokenizer/steps.hpp"

namespace gyre::detail {

/// Refuses a setting unless it is null, or has the value that switches it off.
inline void require_null_or(const JsonNode& setting, std::string_view off) {
  if (setting.text_or(off) != off) setting.refuse();
}
inline void require_null_or_zero(const JsonNode& setting) {
  if (setting.number_or(0) != 0) setting.refuse();
}

/// An id, or a number of characters.
inline std::int32_t read_count(const JsonNode& node) {
  return static_cast<std::int32_t>(node.integer(0, INT32_MAX));
}

/// Calls `visit` for the steps of a stage in order, with each Sequence opened. A Sequence lists its steps
/// under `list_key`. Returns their number.
inline std::size_t for_each_step(const JsonNode& stage, std::string_view list_key,
                                 CallableRef<void(const JsonNode&)> visit) {
  if (stage.is_null()) return 0;
  if (stage["type"].text() != "Sequence") {
    visit(stage);
    return 1;
  }
  const JsonNode list = stage[list_key];
  const auto require_few = [&](std::size_t steps) {
    require(steps <= Steps::kMaxListed, "{} has more than {} steps", stage.path(), Steps::kMaxListed);
  };
  require_few(to_size(list.size()));
  std::size_t count = 0;
  for (const JsonNode& item : list.items()) {
    count += for_each_step(item, list_key, visit);
    require_few(count);
  }
  return count;
}

inline std::string_view one_character(const JsonNode& node) {
  const std::string_view text = node.text();
  node.expect(!text.empty() && first_character(text).size == text.size(), "one character");
  return text;
}

/// What a Replace step looks for.
inline std::string_view replaced_text(const JsonNode& step) {
  if (const JsonNode regex = step["pattern"]["Regex"]; !regex.is_null()) regex.refuse();
  const JsonNode pattern = step["pattern"]["String"];
  pattern.expect(!pattern.text().empty(), "some text");
  return pattern.text();
}

/// Before which pieces a Metaspace step puts its space.
enum class Prefix { always, first, never };

inline Prefix metaspace_prefix(const JsonNode& step) {
  const JsonNode scheme = step["prepend_scheme"];
  if (!step["add_prefix_space"].flag_or(true)) return Prefix::never;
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

  Steps normalizer(const JsonNode& stage) {
    Steps steps;
    for_each_step(stage, "normalizers", [&](const JsonNode& step) { read_normalizer(step, steps); });
    return steps;
  }

  Steps pre_tokenizer(const JsonNode& stage) {
    Steps steps;
    for_each_step(stage, "pretokenizers", [&](const JsonNode& step) { read_pre_tokenizer(step, steps); });
    return steps;
  }

 private:
  using Behavior = Split::Behavior;
  using Kind = Rewrite::Kind;

  void read_normalizer(const JsonNode& step, Steps& steps) {
    const std::string_view type = step["type"].text();
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      const NormalForm form{.compose = type.back() == 'C', .compatibility = type[2] == 'K'};
      add_rewrite(steps, Kind::normalize, form.compatibility ? 11 : 3).form = form;
    } else if (type == "Prepend") {
      prepend(steps, step["prepend"].text(), "");
    } else if (type == "Replace") {
      replace(steps, replaced_text(step), step["content"].text());
    } else {
      step["type"].refuse();
    }
  }

  void read_pre_tokenizer(const JsonNode& step, Steps& steps) {
    // GPT-2's pattern, which the file implies but does not hold.
    constexpr auto kWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    const std::string_view type = step["type"].text();
    if (type == "ByteLevel") {
      if (step["add_prefix_space"].flag_or(true)) prepend(steps, " ", " ");
      if (step["use_regex"].flag_or(true)) split(steps, Regex::pattern, kWords);
      add_rewrite(steps, Kind::spell_bytes, 2);
    } else if (type == "Metaspace") {
      const std::string_view space = one_character(step["replacement"]);
      const Prefix prefix = metaspace_prefix(step);
      replace(steps, " ", space);
      if (prefix != Prefix::never) prepend(steps, space, space).only_at_start = prefix == Prefix::first;
      if (step["split"].flag_or(true))
        split(steps, Regex::literal, space).behavior = Behavior::merged_with_next;
    } else if (type == "Digits") {
      split(steps, Regex::pattern, step["individual_digits"].flag_or(false) ? R"(\p{N})" : R"(\p{N}+)");
    } else if (type == "Split") {
      const bool literal = step["pattern"]["Regex"].is_null();
      Split& added = split(steps, literal ? Regex::literal : Regex::pattern,
                           step["pattern"][literal ? "String" : "Regex"].text());
      added.behavior = behavior_of(step["behavior"]);
      added.invert = step["invert"].flag_or(false);
    } else {
      step["type"].refuse();
    }
  }

  static Behavior behavior_of(const JsonNode& name) {
    if (name.text() == "Isolated") return Behavior::isolated;
    if (name.text() == "Removed") return Behavior::removed;
    if (name.text() == "Contiguous") return Behavior::contiguous;
    if (name.text() == "MergedWithPrevious") return Behavior::merged_with_previous;
    if (name.text() == "MergedWithNext") return Behavior::merged_with_next;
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
