#pragma once

#include <algorithm>
#include <random>
#include <span>
#include <vector>

#include "gyre/generate/sampler.hpp"
#include "gyre/model/transformer.hpp"
#include "gyre/quantize/options.hpp"

// The sequences that calibration reads: cut from the caller's texts, or sampled by the model.

namespace gyre::detail {

using Sequences = std::vector<std::vector<Token>>;

inline Index tokens_in(const Sequences& sequences) {
  return std::ranges::fold_left(sequences, Index{0},
                                [](Index sum, const auto& each) { return sum + std::ssize(each); });
}

struct CalibrationTexts {
  Sequences calibration;
  Sequences held_out;
};

/// The most tokens in a sequence.
inline Index longest_piece(const Config& config) {
  constexpr Index kLongest = 512;
  return (std::min)({kLongest, config.context_length.value_or(kLongest), longest_sequence(config)});
}

/// A decoder's short text is cut finer, so that some can be held out.
inline Index sequence_length(const Config& config, Index tokens, const QuantizeOptions& options) {
  const Index wanted = config.encoder ? kMaxPositions : (std::max)(tokens / 10, Index{16});
  const Index length = (std::min)(wanted, longest_piece(config));
  require(std::ssize(options.start) < length, "the start has {} tokens, and a sequence only {}",
          options.start.size(), length);
  return length;
}

inline Sequences cut_texts(const Config& config, const QuantizeOptions& options) {
  const Index length = sequence_length(config, (std::min)(tokens_in(options.texts), options.tokens), options);
  Sequences sequences;
  for (std::span<const Token> text : options.texts) {
    require_in_vocabulary(text, config.vocab_size);
    if (std::ranges::starts_with(text, options.start)) text = text.subspan(options.start.size());
    for (const auto piece : text | std::views::chunk(length - std::ssize(options.start)))
      sequences.emplace_back(options.start).append_range(piece);
  }
  return sequences;
}

/// Each goes on from a random token, with no filter and past any stop token, so that they range widely.
inline Sequences sample_texts(const Transformer<float>& model, const QuantizeOptions& options) {
  constexpr Index kTogether = 12;  // bounds the caches
  const Index vocab_size = model.config().vocab_size;
  const Index length = sequence_length(model.config(), options.tokens, options);
  Sequences sequences(to_size(divide_up(options.tokens + options.tokens / 4, length) + 1), options.start);
  std::mt19937_64 random(options.seed);
  for (std::vector<Token>& sequence : sequences)
    sequence.push_back(static_cast<Token>(random() % to_size(vocab_size)));
  Sampler sampler(vocab_size, {.temperature = 1, .seed = options.seed});
  Workspace workspace(options.pool);
  for (Index first = 0; first < std::ssize(sequences); first += kTogether) {
    const std::span batch = std::span(sequences).subspan(
        to_size(first), to_size((std::min)(kTogether, std::ssize(sequences) - first)));
    Cache<float> caches = model.make_cache(std::ssize(batch), {.format = CacheFormat::f16});
    Matrix<float> logits(std::ssize(batch), vocab_size);
    while (std::ssize(batch.front()) < length) {
      options.report("sampling", first * length + std::ssize(batch) * std::ssize(batch.front()),
                     std::ssize(sequences) * length);
      std::vector<Segment<float>> segments;
      for (std::size_t row = 0; row < batch.size(); ++row)
        segments.push_back({&caches[row], std::span(batch[row]).subspan(to_size(caches[row].length())), 1});
      model.step(segments, view_of(logits), workspace);
      for (Index row = 0; std::vector<Token>& sequence : batch)
        sequence.push_back(sampler.sample(std::span(&logits(row++, 0), to_size(vocab_size))));
    }
  }
  return sequences;
}

/// Draws from all over the sequences, until each part has its tokens.
inline CalibrationTexts split_texts(Sequences sequences, const QuantizeOptions& options) {
  require(sequences.size() >= 2,
          "the text has {} tokens in {} piece, too few to calibrate on some and hold some out",
          tokens_in(sequences), sequences.size());
  std::mt19937_64 random(options.seed);  // std::shuffle differs between libraries
  CalibrationTexts texts;
  Index calibration_room = options.tokens;
  Index held_out_room = divide_up(options.tokens, 4);
  for (std::size_t i = 0; i < sequences.size() && (calibration_room > 0 || held_out_room > 0); ++i) {
    std::swap(sequences[i], sequences[i + random() % (sequences.size() - i)]);
    const bool holds_out = calibration_room <= 0 || (held_out_room > 0 && i % 5 == 1);
    (holds_out ? held_out_room : calibration_room) -= std::ssize(sequences[i]);
    (holds_out ? texts.held_out : texts.calibration).push_back(std::move(sequences[i]));
  }
  return texts;
}

/// The first sequences, each cut to `length`, until they have about this many tokens.
inline Sequences beginnings_of(const Sequences& sequences, Index length, Index tokens) {
  Sequences some;
  for (auto each = sequences.begin(); each != sequences.end() && tokens > 0; ++each)
    tokens -= std::ssize(some.emplace_back(std::from_range, *each | std::views::take(length)));
  return some;
}

}  // namespace gyre::detail
