#pragma once

#include <array>

#include "gyre/families/encoders/bert.hpp"
#include "gyre/families/encoders/distilbert.hpp"
#include "gyre/families/encoders/modernbert.hpp"
#include "gyre/families/encoders/mpnet.hpp"
#include "gyre/families/encoders/roberta.hpp"
#include "gyre/families/gemma2.hpp"
#include "gyre/families/gemma3_text.hpp"
#include "gyre/families/gemma4_text.hpp"
#include "gyre/families/gpt2.hpp"
#include "gyre/families/gpt_neox.hpp"
#include "gyre/families/granite.hpp"
#include "gyre/families/granitemoe.hpp"
#include "gyre/families/lfm2.hpp"
#include "gyre/families/llama.hpp"
#include "gyre/families/mistral.hpp"
#include "gyre/families/mixtral.hpp"
#include "gyre/families/olmo2.hpp"
#include "gyre/families/olmo3.hpp"
#include "gyre/families/olmoe.hpp"
#include "gyre/families/phi3.hpp"
#include "gyre/families/qwen2.hpp"
#include "gyre/families/qwen2_moe.hpp"
#include "gyre/families/qwen3.hpp"
#include "gyre/families/qwen3_5_text.hpp"
#include "gyre/families/qwen3_moe.hpp"
#include "gyre/families/smollm3.hpp"

namespace gyre::detail {

inline constexpr std::array kFamilies{kLlama,      kMistral,  kQwen2,      kQwen3, kSmolLm3,    kGranite,
                                      kMixtral,    kQwen2Moe, kQwen3Moe,   kOlmoe, kGraniteMoe, kGpt2,
                                      kGemma3Text, kGemma2,   kGptNeoX,    kPhi3,  kOlmo2,      kOlmo3,
                                      kGemma4Text, kLfm2,     kQwen35Text, kBert,  kDistilBert, kRoberta,
                                      kXlmRoberta, kMpNet,    kModernBert};

}  // namespace gyre::detail
