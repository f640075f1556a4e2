#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <iostream>

int main(int argc, char** argv) {
  gyre::require(argc == 3, "usage: generate MODEL PROMPT");
  gyre::ThreadPool pool;
  gyre::Session session(gyre::load(argv[1]), {.pool = &pool});
  const auto tokenizer = gyre::Tokenizer::load(argv[1]);
  session.feed(tokenizer.encode(argv[2]));
  auto text = gyre::generate_text(session, tokenizer, {.sampling = {.temperature = 0.7}});
  for (const auto& piece : text) std::cout << piece << std::flush;
}
