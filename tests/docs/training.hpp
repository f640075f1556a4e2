// The names that the code blocks of docs/training.md assume.
#pragma once

#include <gyre/train.hpp>

namespace docs::training {

extern gyre::Trainable<float> model;
extern gyre::Dataset data;

}  // namespace docs::training
