#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/generate/constraint.hpp"
#include "gyre/text/constraint/matching/grammar_state.hpp"
#include "gyre/text/constraint/schema/schema_compiler.hpp"
#include "gyre/text/tokenizer/tokenizer.hpp"

namespace gyre {

/// Makes constraints for the text of one tokenizer. Making the compiler indexes the vocabulary, so keep it.
/// Immutable, cheap to copy, shared between threads. Its constraints may outlive it.
class ConstraintCompiler {
 public:
  explicit ConstraintCompiler(const Tokenizer& tokenizer)
      : vocabulary_(std::make_shared<const detail::VocabularyIndex>(tokenizer)) {}
  ConstraintCompiler(const ConstraintCompiler&) = default;  // no move: that would leave one that cannot work
  ConstraintCompiler& operator=(const ConstraintCompiler&) = default;

  /// JSON that is valid under a JSON Schema, given as text. A keyword that is not enforced is an Error.
  [[nodiscard]] Constraint json_schema(std::string_view schema) const {
    return compile("the schema", std::ssize(schema),
                   [&](detail::Budget& budget) { return detail::SchemaCompiler::compile(schema, budget); });
  }

  /// Text that a regular expression matches as a whole.
  [[nodiscard]] Constraint regex(std::string_view pattern) const {
    return compile("the regular expression", std::ssize(pattern), [&](detail::Budget& budget) {
      return grammar_of(detail::compile_regex(pattern, detail::Match::whole, budget), budget);
    });
  }

  /// One of these texts.
  [[nodiscard]] Constraint choice(const std::vector<std::string>& texts) const {
    Index bytes = 0;
    for (const std::string& text : texts) bytes += std::ssize(text);
    return compile("the list of choices", bytes, [&](detail::Budget& budget) {
      for (const std::string& text : texts) detail::require_utf8(text, "a choice");
      return grammar_of(detail::one_of(texts, budget), budget);
    });
  }

 private:
  static detail::Grammar grammar_of(detail::Dfa texts, detail::Budget& budget) {
    detail::Grammar grammar{.rules = {}, .roots = {0}};
    grammar.rules.push_back(detail::TextSpeller::plain(std::move(texts), budget));
    return grammar;
  }

  template <class MakeGrammar>
  Constraint compile(std::string_view what, Index bytes, const MakeGrammar& make_grammar) const {
    require(bytes <= kMaxConstraintBytes, "{} has {} bytes; the limit is {}", what, bytes,
            kMaxConstraintBytes);
    const auto grammar = detail::within(what, [&] {
      detail::Budget budget;
      auto made = std::make_shared<detail::Grammar>(make_grammar(budget));
      made->measure(vocabulary_->tokens.single_bytes(), budget);
      return made;
    });
    require(!grammar->roots.empty(), "{} allows no text that this tokenizer can write", what);
    return Constraint([grammar, vocabulary = vocabulary_](bool continues) {
      return std::make_unique<detail::GrammarState>(grammar, vocabulary, continues);
    });
  }

  std::shared_ptr<const detail::VocabularyIndex> vocabulary_;
};

}  // namespace gyre
