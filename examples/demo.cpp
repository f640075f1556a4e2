// A tour of gyre: one kernel, the six feed-forward kinds, and text from a trained model.
// Usage: demo examples/models/tiny-top2

#include <chrono>
#include <gyre/gyre.hpp>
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
} catch (const gyre::Error& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
