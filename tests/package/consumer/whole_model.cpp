#include <gyre/gyre.hpp>
#include <string>

int main(int /*argc*/, char** argv) {
  gyre::Session session(gyre::load(argv[1]));
  for (const char byte : std::string("the children of Is")) session.feed({byte});
  std::string text;
  for (const gyre::Token token : session.generate({.max_tokens = 4})) text += static_cast<char>(token);
  return text == "rael" ? 0 : 1;
}
