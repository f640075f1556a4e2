#pragma once

#include "gyre/io/json/node.hpp"
#include "gyre/io/tensors/tensor_names.hpp"

// A multimodal model wraps a language model, and gyre runs only that.

namespace gyre::detail {

/// The language model's keys.
inline Json text_settings(const JsonNode& settings) {
  Json keys = settings["text_config"].object();
  keys["tie_word_embeddings"] = settings["tie_word_embeddings"].json();  // the head is the wrapper's own
  return keys;
}

/// The language model's tensors, as each version of transformers has saved them, beside parts that stay
/// unread.
inline TensorNames wrapped(TensorNames names) {
  names.bases.insert(names.bases.begin(),
                     {"model.language_model.", "language_model.model.", "language_model."});
  names.model.push_back({"head", "language_model.lm_head"});
  names.ignored.insert(names.ignored.end(),
                       {"vision_tower", "model.vision_tower", "multi_modal_projector",
                        "model.multi_modal_projector", "embed_vision", "model.embed_vision", "audio_tower",
                        "model.audio_tower", "embed_audio", "model.embed_audio", "visual", "model.visual"});
  return names;
}

}  // namespace gyre::detail
