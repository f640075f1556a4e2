#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "gyre/core/types.hpp"
#include "gyre/io/json/node.hpp"
#include "gyre/text/tokenizer/byte_alphabet.hpp"
#include "gyre/text/tokenizer/readers/base64.hpp"
#include "gyre/text/tokenizer/steps/conversions.hpp"
#include "gyre/text/tokenizer/steps/steps.hpp"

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
  constexpr std::size_t kMaxSteps = 16;
  if (stage.is_null()) return 0;
  if (stage["type"].text() != "Sequence") {
    visit(stage);
    return 1;
  }
  const JsonNode list = stage[list_key];
  const auto require_few = [&](std::size_t steps) {
    require(steps <= kMaxSteps, "{} has more than {} steps", stage.path(), kMaxSteps);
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

/// What a Replace step looks for, which must be a string.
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
  /// The most that all steps together may multiply the size of a text by. Real files stay under 400.
  static constexpr Index kMaxGrowth = 1024;

  Steps normalizer(const JsonNode& stage) {
    for_each_step(stage, "normalizers", [&](const JsonNode& step) { read_normalizer(step); });
    return std::exchange(steps_, {});
  }

  Steps pre_tokenizer(const JsonNode& stage) {
    for_each_step(stage, "pretokenizers", [&](const JsonNode& step) { read_pre_tokenizer(step); });
    return std::exchange(steps_, {});
  }

 private:
  using Behavior = Split::Behavior;

  void read_normalizer(const JsonNode& step) {
    const std::string_view type = step["type"].text();
    if (type == "NFC" || type == "NFD" || type == "NFKC" || type == "NFKD") {
      normalize({.compose = type.back() == 'C', .compatibility = type[2] == 'K'});
    } else if (type == "Prepend") {
      prepend({std::string(step["prepend"].text())});
    } else if (type == "Replace") {
      read_replace(step);
    } else if (type == "Lowercase") {
      rewrite({append_lowercase}, 2);
    } else if (type == "StripAccents") {
      rewrite({append_without<UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME>}, 1);
      may_drop_start_ = true;
    } else if (type == "Strip") {
      if (step["strip_left"].flag()) remove(R"(\A\p{White_Space}+)");
      may_drop_start_ |= step["strip_left"].flag();
      // The look-behind keeps a run of blanks from being tried once for each of them.
      if (step["strip_right"].flag()) remove(R"((?<!\p{White_Space})\p{White_Space}++\z)");
    } else if (type == "BertNormalizer") {
      read_bert_normalizer(step);
    } else if (type == "Precompiled") {
      const JsonNode charsmap = step["precompiled_charsmap"];
      const std::string_view text = charsmap.text();
      rewrite({within(charsmap.path(), [&] { return CharsMap(decode_base64(text)); })}, CharsMap::kMaxGrowth);
    } else {
      step["type"].refuse();
    }
  }

  void read_replace(const JsonNode& step) {
    const JsonNode regex = step["pattern"]["Regex"];
    const std::string_view content = step["content"].text();
    if (regex.is_null()) return replace(replaced_text(step), content);
    const Index growth = 1 + 2 * std::ssize(content);  // empty matches may lie on both sides of a byte
    rewrite({Replace{Regex::pattern(regex.text()), std::string(content)}}, growth);
    may_drop_start_ = true;
  }

  void read_bert_normalizer(const JsonNode& step) {
    const bool lowercase = step["lowercase"].flag_or(true);
    if (step["clean_text"].flag_or(true)) rewrite({append_cleaned}, 1);
    if (step["handle_chinese_chars"].flag_or(true)) rewrite({append_spacing_ideographs}, 2);
    if (step["strip_accents"].flag_or(lowercase)) {
      normalize({.compose = false, .compatibility = false});
      rewrite({append_without<UTF8PROC_CATEGORY_MN>}, 1);
    }
    if (lowercase) rewrite({append_lowercase}, 2);
    may_drop_start_ = true;
  }

  void read_pre_tokenizer(const JsonNode& step) {
    // GPT-2's pattern, which the file implies but does not hold.
    constexpr auto kWords = R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
    // The insides of classes. Punctuation includes all of ASCII's symbols.
    const std::string blank = R"(\p{White_Space})";
    const std::string punctuation = R"(!-/:-@\[-`{-~\p{P})";
    const std::string word = R"(\p{Alphabetic}\p{M}\p{Nd}\p{Pc}\p{Join_Control})";

    const std::string_view type = step["type"].text();
    if (type == "ByteLevel") {
      if (step["add_prefix_space"].flag_or(true)) prepend({.prefix = " ", .unless = " "});
      if (step["use_regex"].flag_or(true)) split({Regex::pattern(kWords)});
      rewrite({+[](std::string_view text, std::string& out) { kByteAlphabet.spell(text, out); }}, 2);
    } else if (type == "Metaspace") {
      const std::string space(one_character(step["replacement"]));
      const Prefix prefix = metaspace_prefix(step);
      // `tokenizers` then leaves out the space if the input's first character is gone, which no piece
      // records.
      require(prefix != Prefix::first || !may_drop_start_,
              "{} is \"first\", which is not supported after a normalizer that drops characters",
              step["prepend_scheme"].path());
      replace(" ", space);
      if (prefix != Prefix::never)
        prepend({.prefix = space, .unless = space, .only_at_start = prefix == Prefix::first});
      if (step["split"].flag_or(true)) split({Regex::literal(space), Behavior::merged_with_next});
    } else if (type == "BertPreTokenizer") {
      keep_matches("[^" + blank + punctuation + "]+|[" + punctuation + "]");
    } else if (type == "Whitespace") {
      keep_matches("[" + word + "]+|[^" + word + blank + "]+");
    } else if (type == "WhitespaceSplit") {
      keep_matches("[^" + blank + "]+");
    } else if (type == "Punctuation") {
      const JsonNode behavior = step["behavior"];
      split({Regex::pcre2("[" + punctuation + "]"),
             behavior.is_null() ? Behavior::isolated : behavior_of(behavior)});
    } else if (type == "Digits") {
      split({Regex::pattern(step["individual_digits"].flag_or(false) ? R"(\p{N})" : R"(\p{N}+)")});
    } else if (type == "Split") {
      const JsonNode regex = step["pattern"]["Regex"];
      split({.pattern = regex.is_null() ? Regex::literal(step["pattern"]["String"].text())
                                        : Regex::pattern(regex.text()),
             .behavior = behavior_of(step["behavior"]),
             .invert = step["invert"].flag_or(false)});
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

  void normalize(NormalForm form) { rewrite({form}, form.compatibility ? 11 : 3); }
  void prepend(const Prepend& step) { rewrite({step}, 1 + std::ssize(step.prefix)); }
  void remove(std::string_view pattern) { rewrite({Replace{Regex::pcre2(pattern), ""}}, 1); }

  void replace(std::string_view from, std::string_view to) {
    rewrite({Replace{Regex::literal(from), std::string(to)}}, divide_up(std::ssize(to), std::ssize(from)));
  }

  /// `growth`: the most that the step multiplies a size by.
  void rewrite(Rewrite step, Index growth) {
    growth_ *= std::clamp<Index>(growth, 1, kMaxGrowth + 1);
    require(growth_ <= kMaxGrowth, "the steps could make a text more than {} times as long", kMaxGrowth);
    steps_.emplace_back(std::move(step));
  }

  void split(Split step) { steps_.emplace_back(std::move(step)); }

  /// Each match is a word, and what lies between them is dropped.
  void keep_matches(std::string_view pattern) {
    split({.pattern = Regex::pcre2(pattern), .behavior = Behavior::removed, .invert = true});
  }

  Steps steps_;  // of the stage that is being read
  Index growth_ = 1;
  bool may_drop_start_ = false;  // of a text, in the normalizer
};

}  // namespace gyre::detail
