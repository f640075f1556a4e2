#pragma once

#include <string>
#include <string_view>

#include "gyre/text/tokenizer/detokenizer.hpp"
#include "gyre/text/tokenizer/readers/step_reader.hpp"

namespace gyre::detail {

/// Reads the "decoder" of a tokenizer.json.
inline DecodeRules read_decoder(const JsonNode& stage) {
  constexpr std::size_t kMaxReplacementBytes = 64;
  stage.expect(!stage.is_null(), "given");
  // Steps can be streamed in this order, each at most once.
  enum class Phase { start, replaced, bytes, fused, stripped } phase = Phase::start;
  DecodeRules rules;
  for_each_step(stage, "decoders", [&](const JsonNode& step) {
    const std::string_view type = step["type"].text();
    const auto advance = [&](bool fits, Phase next) {
      require(fits, "{} is {}, which is not supported at that place in the decoder", step.path(), type);
      phase = next;
    };
    if (type == "Replace") {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = replaced_text(step);
      rules.replacement = step["content"].text();
      if (rules.replacement.size() > kMaxReplacementBytes) step["content"].refuse();
    } else if (type == "Metaspace") {
      advance(phase == Phase::start, Phase::replaced);
      rules.replace = one_character(step["replacement"]);
      rules.replacement = " ";
      rules.drop_in_first_token = metaspace_prefix(step) != Prefix::never;
    } else if (type == "WordPiece") {
      advance(phase == Phase::start, Phase::bytes);
      rules.continuing_prefix = std::string(step["prefix"].text_or("##"));
      rules.cleans_up = step["cleanup"].flag_or(true);
    } else if (type == "ByteFallback") {
      advance(phase < Phase::bytes, Phase::bytes);
      rules.bytes = DecodeRules::Bytes::fallback;
    } else if (type == "ByteLevel") {
      advance(phase < Phase::bytes, Phase::fused);
      rules.bytes = DecodeRules::Bytes::alphabet;
    } else if (type == "Fuse") {
      advance(phase <= Phase::fused, Phase::fused);
    } else if (type == "Strip") {
      advance(phase == Phase::fused, Phase::stripped);
      require_null_or_zero(step["stop"]);
      rules.strip = one_character(step["content"]);
      rules.strip_count = read_count(step["start"]);
    } else {
      step["type"].refuse();
    }
  });
  return rules;
}

}  // namespace gyre::detail
