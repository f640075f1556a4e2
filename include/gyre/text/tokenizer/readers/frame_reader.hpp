#pragma once

#include <algorithm>
#include <optional>
#include <string_view>

#include "gyre/text/tokenizer/frame.hpp"
#include "gyre/text/tokenizer/readers/step_reader.hpp"

// Reads the "post_processor" of a tokenizer.json.

namespace gyre::detail {

/// `parts` is the "single" or the "pair" of a TemplateProcessing step.
inline Frame read_template(const JsonNode& parts, const JsonNode& special_tokens) {
  constexpr Index kMaxParts = 129;
  const auto require_few = [&](Index count) {
    require(count <= kMaxParts, "{} has more than {} parts", parts.path(), kMaxParts);
  };
  require_few(parts.size());
  Frame frame;
  for (const JsonNode& item : parts.items()) {
    const bool is_text = item["SpecialToken"].is_null();
    const JsonNode part = item[is_text ? "Sequence" : "SpecialToken"];
    const std::string_view name = part["id"].text();
    const Token type_id = part["type_id"].is_null() ? 0 : read_count(part["type_id"]);
    if (is_text) {
      if (name != "A" && name != "B") part["id"].refuse();
      frame.parts.push_back({.text = name == "A" ? 0U : 1U, .type_id = type_id});
    } else {
      for (const JsonNode& id : special_tokens[name]["ids"].items())
        frame.parts.push_back({.token = read_count(id), .type_id = type_id});
    }
    require_few(std::ssize(frame.parts));
  }
  return frame;
}

inline Frames read_templates(const JsonNode& step) {
  const auto places = [](const Frame& frame, std::size_t text) {
    return std::ranges::count(frame.parts, text, &Frame::Part::text);
  };
  Frames frames{read_template(step["single"], step["special_tokens"]), std::nullopt};
  require(places(frames.single, 0) == 1 && places(frames.single, 1) == 0,
          "{} must place the text A once, and no other", step["single"].path());
  if (step["pair"].is_null()) return frames;
  // A model that never sees pairs may have any template for them, which must not keep it from loading.
  const Frame pair = read_template(step["pair"], step["special_tokens"]);
  if (places(pair, 0) == 1 && places(pair, 1) == 1) frames.pair = pair;
  return frames;
}

/// BertProcessing or RobertaProcessing, whose "cls" and "sep" are each a spelling and an id.
inline Frames read_bert_frames(const JsonNode& step) {
  const auto part_for = [](const JsonNode& token) {
    token.expect(token.json().is_array() && token.size() == 2, "a token and its id");
    return Frame::Part{.token = read_count(token.items()[1])};
  };
  const Frame::Part cls = part_for(step["cls"]);
  const Frame::Part sep = part_for(step["sep"]);
  const Frame::Part first{.text = 0};
  const Frame single{{cls, first, sep}};
  if (step["type"].text() == "RobertaProcessing")
    return {single, Frame{{cls, first, sep, sep, {.text = 1}, sep}}};
  return {single, Frame{{cls, first, sep, {.text = 1, .type_id = 1}, {.token = sep.token, .type_id = 1}}}};
}

inline Frames read_post_processor(const JsonNode& stage) {
  std::optional<Frames> frames;
  for_each_step(stage, "processors", [&](const JsonNode& step) {
    const std::string_view type = step["type"].text();
    if (type == "ByteLevel") return;  // which changes no ids
    const bool is_template = type == "TemplateProcessing";
    if (!is_template && type != "BertProcessing" && type != "RobertaProcessing") step["type"].refuse();
    require(!frames, "{} is a second template, which is not supported", step.path());
    frames = is_template ? read_templates(step) : read_bert_frames(step);
  });
  const Frame::Part first{.text = 0};
  return frames.value_or(Frames{Frame{{first}}, Frame{{first, {.text = 1, .type_id = 1}}}});
}

}  // namespace gyre::detail
