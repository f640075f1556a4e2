#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "gyre/text/template/names.hpp"
#include "gyre/text/template/renderer.hpp"
#include "gyre/text/template/syntax/parser.hpp"

namespace gyre::detail::jinja {

/// A Jinja template, as transformers sets Jinja up for chat. Threads may share one.
class Template {
 public:
  /// `origin`: what its errors call it.
  Template(std::string source, std::string origin) : source_(std::move(source)), origin_(std::move(origin)) {
    within(origin_, [&] {
      require(source_.size() <= kMaxSourceBytes, "it has {} bytes; the limit is {}", source_.size(),
              kMaxSourceBytes);
      require_utf8(source_, "it");
      plain_source_ = with_plain_newlines(source_);
      top_ = Parser(plain_source_).read();
      NameResolver::resolve(plain_source_, top_);
    });
  }

  const std::string& source() const { return source_; }

  /// Call `start_counting_steps` before making the variables.
  Text render(const Dict& variables) const {
    return within(origin_, [&] { return Renderer::render(plain_source_, top_, variables); });
  }

 private:
  std::string source_;
  std::string origin_;
  std::string plain_source_;  // which the tree's offsets refer to
  Block top_;
};

}  // namespace gyre::detail::jinja
