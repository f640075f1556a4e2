#include <gyre/gyre.hpp>
#include <gyre/text.hpp>
#include <iostream>

int main(int argc, char** argv) try {
  gyre::require(argc == 3, "usage: chat MODEL QUESTION");
  gyre::ThreadPool pool;
  gyre::Session session(gyre::load(argv[1]), {.pool = &pool});
  gyre::Chat chat(session, gyre::load_chat_format(argv[1]));
  chat.say(argv[2]);
  for (const auto& piece : chat.reply({.max_tokens = 1000})) std::cout << piece << std::flush;
  std::cout << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
