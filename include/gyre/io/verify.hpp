#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <string>

#include "gyre/io/config/ffn_variants.hpp"
#include "gyre/io/load.hpp"

namespace gyre {

/// What the code that trained a model computes for some input.
struct Sample {
  TokenMatrix ids;       // [batch, time]
  Matrix<float> logits;  // [batch * time, vocab]
  Mask mask = {};        // logits at padding are not compared
};

struct VerifyOptions {
  double tolerance = 1e-4;  // of the sample's largest logit
  BuildOptions build = {};
  CacheFormat cache = CacheFormat::full;
  std::function<void(Index settings_tried, Index settings_in_all)> progress = {};
};

struct Verification {
  double largest_logit = 0;  // in magnitude, of the sample
  double error = 0;          // the largest, with the config as it is
  bool matches = false;
  Index settings_tried = 0;  // other feed-forward settings; only a native model that is not quantized has any
  std::string keys = {};     // members of config.json that do match, as `"key": value, ...`; else empty
  double error_with_keys = 0;
};

namespace detail {

/// The largest magnitude in the rows that are not padding, or the largest float if one is not finite.
inline double largest_visible(const Matrix<float>& rows, const Mask& mask) {
  float largest = 0;
  for (Index row = 0; row < rows.rows(); ++row) {
    if (mask.size() > 0 && mask.data()[row] == 0) continue;
    if (!all_finite(Format::f32, rows.row(row).data(), rows.cols()))
      return (std::numeric_limits<float>::max)();
    largest = (std::max)(largest, rows.row(row).cwiseAbs().maxCoeff());
  }
  return largest;
}

inline void validate_sample(const Sample& sample, Index vocab_size) {
  require(sample.ids.size() > 0, "the sample has no ids");
  require(sample.logits.rows() == sample.ids.size() && sample.logits.cols() == vocab_size,
          "the sample has {} rows of {} logits, for {} ids and a vocabulary of {}", sample.logits.rows(),
          sample.logits.cols(), sample.ids.size(), vocab_size);
  require(all_finite(Format::f32, sample.logits.data(), sample.logits.size()),
          "the sample's logits are not finite");
  if (sample.mask.size() == 0) return;
  require(sample.mask.rows() == sample.ids.rows() && sample.mask.cols() == sample.ids.cols(),
          "the sample's mask must have the shape of its ids");
  require(sample.mask.any(), "the sample's mask hides every token");
}

}  // namespace detail

/// Holds a checkpoint against a sample. On a mismatch, looks for the feed-forward settings that match.
/// It loads the weights once for each setting, one model at a time.
inline Verification verify(const Checkpoint& checkpoint, const Sample& sample,
                           const VerifyOptions& options = {}) {
  require_positive(options.tolerance, "the tolerance");
  detail::validate_sample(sample, checkpoint.config().vocab_size);
  const TensorSource weights = checkpoint.source();
  Workspace workspace(options.build.pool);
  const auto error_of = [&](const Config& config) {
    const Transformer<float> model(config, weights, options.build);
    auto cache = model.make_cache(sample.ids.rows(), {.format = options.cache});
    const auto output =
        model.forward(sample.ids, {.mask = sample.mask, .cache = &cache, .workspace = &workspace});
    return detail::largest_visible(output.logits - sample.logits, sample.mask);
  };

  Verification result{.largest_logit = detail::largest_visible(sample.logits, sample.mask),
                      .error = error_of(checkpoint.config())};
  const double allowed = options.tolerance * result.largest_logit;
  result.matches = result.error <= allowed;
  if (result.matches || checkpoint.family() != detail::kNativeFamily ||
      checkpoint.weights() != Weights::stored)
    return result;

  // The two GELUs can both be within the tolerance, so try all. More changes must earn their place.
  const auto variants = detail::ffn_variants(checkpoint.config());
  for (const detail::FfnVariant& variant : variants) {
    const double error = error_of(variant.config);
    if (result.keys.empty() ? error <= allowed : error < result.error_with_keys / 2) {
      result.keys = variant.keys;
      result.error_with_keys = error;
    }
    ++result.settings_tried;
    if (options.progress) options.progress(result.settings_tried, std::ssize(variants));
  }
  return result;
}

}  // namespace gyre
