#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "gyre/model/transformer.hpp"
#include "gyre/text/embed/text_batches.hpp"

// Each text's hidden states, from either kind of model. `visit` is given its number within the batch.

namespace gyre::detail {

using HiddenVisitor = Encoder<float>::Visitor;

inline void visit_hidden_states(const Encoder<float>& model, const TextBatch& batch, Workspace& workspace,
                                HiddenVisitor visit) {
  model.encode(batch.inputs(), workspace, visit);
}

inline void visit_hidden_states(const Transformer<float>& model, const TextBatch& batch, Workspace& workspace,
                                HiddenVisitor visit) {
  constexpr std::size_t kTextsPerTurn = 16;  // each needs a cache
  Cache<float> caches = model.make_cache(static_cast<Index>((std::min)(kTextsPerTurn, batch.texts.size())));
  Index number = 0;
  for (const auto turn : batch.texts | std::views::chunk(kTextsPerTurn)) {
    std::vector<Segment<float>> segments;
    for (const Encoding& text : turn)
      segments.push_back({&caches[segments.size()], text.ids, std::ssize(text.ids)});
    Scratch scratch(workspace);
    const View<float> hidden = scratch.matrix<float>(count_tokens<float>(segments), model.config().d_model);
    model.step(segments, hidden, workspace, {.hidden_states = true});
    for (Index row = 0; const Segment<float>& segment : segments) {
      visit(number++, hidden.slice(row, segment.outputs));
      row += segment.outputs;
      segment.cache->clear();
    }
  }
}

}  // namespace gyre::detail
