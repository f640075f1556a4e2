// benchmark_drafting MODEL [stored|q8|q4] [THREADS]
// Generation with and without drafting, on tasks that copy and on free text. MODEL must speak ChatML.
// The two runs take turns token by token, so that a machine whose speed drifts slows both alike.
#include <iostream>

#ifdef GYRE_HAS_TEXT
#include <array>
#include <chrono>
#include <iomanip>
#include <string>
#include <vector>

#include "gyre/gyre.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace {

struct Task {
  const char* name;
  std::string request;
  std::string reply_start = {};
  double temperature = 0;
};

std::vector<Task> tasks() {
  const std::string code = R"(```python
def summarize(orders, tax_rate):
    total = 0
    largest = None
    for order in orders:
        if order.status == "cancelled":
            continue
        price = order.quantity * order.unit_price
        if order.coupon is not None:
            price -= order.coupon.discount(price)
        total += price * (1 + tax_rate)
        if largest is None or price > largest:
            largest = price
    return {"total": round(total, 2), "largest": largest}
```)";
  const std::string passage =
      "The lighthouse on the northern cape was finished in a single summer, after three ships were lost "
      "there "
      "in one winter. Its keeper climbed ninety steps each evening to trim the wick, and wrote the weather "
      "in a "
      "ledger that the harbour office still keeps. When the lamp was electrified, the family moved inland, "
      "and "
      "the cottage became a shelter for people who come to count seabirds in the spring.";
  return {{"edit code", "Rename the variable total to amount in this code.\n\n" + code, "```python\n"},
          {"quote a passage", "Repeat this passage word for word.\n\n" + passage, "The lighthouse"},
          {"story", "Write a short story about a fox who finds a key."},
          {"explanation", "Why is the sky blue, and why are sunsets red?"},
          {"story, sampled", "Write a short story about a fox who finds a key.", "", 0.8},
          {"advice, sampled", "How should I prepare for a long hike?", "", 0.8}};
}

void measure(const gyre::Transformer<float>& model, const std::vector<gyre::Token>& prompt, const Task& task,
             gyre::ThreadPool& pool) {
  constexpr int kRepeats = 3;
  std::array<std::chrono::duration<double>, 2> seconds{};  // plain, drafting
  gyre::Index tokens = 0;
  gyre::DraftCounts drafts;
  gyre::Session start(model, {.pool = &pool});
  start.feed(prompt);
  for (int repeat = 0; repeat < kRepeats; ++repeat) {
    std::array sessions{start.fork(), start.fork()};
    const gyre::SamplingOptions sampling{.temperature = task.temperature};
    std::array runs{sessions[0].generate({.max_tokens = 200, .sampling = sampling, .drafting = false}),
                    sessions[1].generate({.max_tokens = 200, .sampling = sampling, .drafting = true})};
    const auto timed_next = [&](std::size_t run) {
      const auto before = std::chrono::steady_clock::now();
      const auto token = runs[run].next();
      seconds[run] += std::chrono::steady_clock::now() - before;
      return token;
    };
    while (runs[0].stop_reason() == gyre::StopReason::none) {
      const auto plain = timed_next(0);
      gyre::require(timed_next(1) == plain, "drafting changed a token");
    }
    tokens = runs[1].count();
    drafts = runs[1].draft_counts();
  }
  const auto all = static_cast<double>(kRepeats * tokens);
  std::cout << "| " << task.name << " | " << tokens << " | " << drafts.accepted << " of " << drafts.proposed
            << std::fixed << std::setprecision(0) << " | " << all / seconds[0].count() << " | "
            << all / seconds[1].count() << std::setprecision(2) << " | " << seconds[0] / seconds[1] << "x |"
            << std::endl;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::string format = argc > 2 ? argv[2] : "stored";
  gyre::require(argc > 1 && (format == "stored" || format == "q8" || format == "q4"),
                "usage: benchmark_drafting MODEL [stored|q8|q4] [THREADS]");
  using enum gyre::Weights;
  gyre::ThreadPool pool(argc > 3 ? std::stoi(argv[3]) : 2);
  const auto model = gyre::load(argv[1], {.weights = format == "q8"   ? q8
                                                     : format == "q4" ? q4
                                                                      : stored,
                                          .pool = &pool});
  const auto tokenizer = gyre::Tokenizer::load(argv[1]);
  std::cout << "| task | tokens | guesses right | plain, tokens/s | drafting | ratio "
               "|\n|---|---|---|---|---|---|\n";
  for (const Task& task : tasks()) {
    const std::string text =
        "<|im_start|>user\n" + task.request + "<|im_end|>\n<|im_start|>assistant\n" + task.reply_start;
    measure(model, tokenizer.encode(text, {.special_tokens = true}), task, pool);
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
#else
int main() {
  std::cerr << "this benchmark needs gyre::text\n";
  return 1;
}
#endif
