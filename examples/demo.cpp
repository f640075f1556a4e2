// A tour of gyre: one kernel, the six feed-forward kinds, text from a trained model, and training.
// Usage: demo examples/models/tiny-top2

#include <chrono>
#include <cstdint>
#include <gyre/gyre.hpp>
#include <gyre/train.hpp>
#include <iomanip>
#include <iostream>
#include <string_view>
#include <vector>

namespace {

void show_swiglu() {
  const Eigen::MatrixXf x{{1, 2}};
  const Eigen::MatrixXf w_gate{{1, 0, 1}, {0, 1, 1}};
  const Eigen::MatrixXf w_value{{1, 1, 0}, {1, 0, 1}};
  const Eigen::MatrixXf w_out{{1, 0}, {0, 1}, {1, 1}};
  const auto [output, hidden_width, parameter_count] = gyre::budget_swiglu(x, w_gate, w_value, w_out, 12);
  std::cout << "SwiGLU of [" << x << "] on a budget of 12 parameters\n"
            << std::setprecision(7) << "  output [" << output << "], hidden width " << hidden_width << ", "
            << parameter_count << " parameters\n\n";
}

void show_parameter_counts() {
  const auto print_row = [](std::string_view kind, auto... cells) {
    std::cout << "  " << std::left << std::setw(12) << kind << std::right;
    ((std::cout << std::setw(12) << cells), ...) << '\n';
  };
  gyre::Sizes sizes{.vocab_size = 256, .d_model = 128, .layers = 4, .heads = 4, .hidden = 512};
  std::cout << "Parameters of " << sizes.layers << " layers of width " << sizes.d_model << ", hidden "
            << sizes.hidden << '\n';
  print_row("ffn", "total", "active min", "active max");
  for (const gyre::FfnKind kind : gyre::kFfnKinds) {
    sizes.ffn = kind;
    const auto [total, active_min, active_max] = gyre::parameter_counts(gyre::make_config(sizes));
    print_row(name_of(kind), total, active_min, active_max);
  }
}

/// The model's tokens are bytes, so it needs no tokenizer.
void continue_prompt(const gyre::Transformer<float>& model, std::string_view prompt) {
  gyre::Session session(model);
  session.feed(std::vector<gyre::Token>(prompt.begin(), prompt.end()));
  std::cout << "\nA trained model of " << model.parameter_counts().total << " parameters continues \""
            << prompt << "\"\n\n"
            << prompt;

  const auto start = std::chrono::steady_clock::now();
  auto generation = session.generate({.max_tokens = 400, .sampling = {.temperature = 0.7, .seed = 1}});
  for (const gyre::Token token : generation) std::cout << static_cast<char>(token);
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - start;

  std::cout << "\n\n"
            << generation.count() << " tokens at " << std::fixed << std::setprecision(0)
            << static_cast<double>(generation.count()) / seconds.count() << " tokens/s on one thread ("
            << name_of(gyre::instruction_set()) << ")\n";
}

/// A new model learns from text that the trained one writes.
void train_a_pupil(const gyre::Transformer<float>& teacher) {
  std::vector<gyre::Token> text;
  for (std::uint64_t seed = 1; seed <= 40; ++seed) {
    gyre::Session session(teacher);
    session.feed({'\n'});
    for (const gyre::Token token :
         session.generate({.max_tokens = 400, .sampling = {.temperature = 1, .seed = seed}}))
      text.push_back(token);
  }
  gyre::ThreadPool pool;
  gyre::Trainable pupil(
      gyre::make_config({.vocab_size = 256, .d_model = 64, .layers = 2, .heads = 2, .hidden = 256}),
      {.pool = &pool});
  std::cout << "\nA new model of " << pupil.weights().size() << " parameters trains on " << text.size()
            << " bytes of such text\n"
            << std::setprecision(2);
  const auto show = [](const gyre::StepRecord& record) {
    if (record.step == 1 || record.validation_loss)
      std::cout << "  step " << std::setw(3) << record.step << "  loss " << record.loss.cross_entropy << '\n'
                << std::flush;
    return true;
  };
  const auto result =
      gyre::train(pupil, gyre::dataset_of(text, 64),
                  {.steps = 200, .optimizer = {.learning_rate = 5e-3}, .save_every = 40, .progress = show});
  std::cout << "  loss " << result.validation.points.back().loss << " on text that it has not seen; "
            << std::setprecision(0) << result.tokens_per_second << " tokens/s\n";
}

}  // namespace

int main(int argc, char** argv) try {
  gyre::require(argc == 2, "usage: demo MODEL_FOLDER");
  const auto model = gyre::load(argv[1]);
  gyre::require(model.config().vocab_size == 256,
                "the demo needs a model whose 256 tokens are bytes; this one has {}",
                model.config().vocab_size);
  show_swiglu();
  show_parameter_counts();
  continue_prompt(model, "And the LORD said unto");
  train_a_pupil(model);
} catch (const gyre::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
