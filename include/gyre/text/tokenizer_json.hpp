#pragma once

#include <cstdint>
#include <limits>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gyre/io/limits.hpp"
#include "gyre/text/bpe.hpp"

namespace gyre::detail {

/// A parsed tokenizer.json. The vocabulary and the merges, which are nearly all of the file, go straight
/// into lists; building them as JSON values would take most of the loading time.
struct TokenizerJson {
  nlohmann::json rest;  // there, model.vocab and model.merges are empty
  Vocabulary::Entries vocabulary;
  std::vector<MergeRule> merges;
};

/// Hears nlohmann_json's SAX events and fills a TokenizerJson.
class TokenizerJsonParser {
 public:
  static constexpr std::size_t kMaxEntries = 2'000'000;  // tokens, and also merges

  static TokenizerJson parse(std::string_view text) {
    require_utf8(text.substr(0, text.find('{')), "it");  // UTF-16 shows in the byte-order mark
    TokenizerJson result;
    TokenizerJsonParser parser(result);
    Json::sax_parse(text, &parser);
    return result;
  }

  using Json = nlohmann::json;

  bool null() { return place(nullptr); }
  bool boolean(bool value) { return place(value); }
  bool number_integer(std::int64_t value) { return place(value); }
  bool number_float(double value, const std::string& /*spelling*/) { return place(value); }
  bool binary(Json::binary_t& /*never in text*/) { return false; }

  bool number_unsigned(std::uint64_t value) {
    if (list_ != List::vocabulary || value > (std::numeric_limits<Token>::max)()) return place(value);
    require(out_.vocabulary.size() < kMaxEntries, "the vocabulary has more than ", kMaxEntries, " tokens");
    out_.vocabulary.emplace_back(std::move(key_), static_cast<Token>(value));
    return true;
  }

  bool string(std::string& value) {
    if (list_ == List::merge_pair && pair_.size() < 2) {
      pair_.push_back(value);
    } else if (list_ != List::merges) {
      place(value);
    } else if (!value.starts_with("#version")) {
      const std::string_view line = value;
      const std::size_t space = line.find(' ');
      require_pair(space != std::string_view::npos && space == line.rfind(' '));
      add_merge(line.substr(0, space), line.substr(space + 1));
    }
    return true;
  }

  bool key(std::string& key) {
    key_ = key;
    return true;
  }

  bool start_object(std::size_t /*size*/) { return open(Json::object(), "vocab", List::vocabulary); }
  bool end_object() { return close(); }

  bool start_array(std::size_t /*size*/) {
    if (list_ != List::merges) return open(Json::array(), "merges", List::merges);
    list_ = List::merge_pair;
    pair_.clear();
    return true;
  }

  bool end_array() {
    if (list_ != List::merge_pair) return close();
    require_pair(pair_.size() == 2);
    add_merge(pair_[0], pair_[1]);
    list_ = List::merges;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const Json::exception& error) {
    fail("its JSON is not valid: ", std::string_view(error.what()).substr(0, 300));
  }

 private:
  enum class List { none, vocabulary, merges, merge_pair };

  explicit TokenizerJsonParser(TokenizerJson& out) : out_(out) {}

  /// Puts a value into the open container of `rest`.
  bool place(Json value) {
    if (list_ == List::vocabulary)
      fail("the id of ", in_quotes(key_), " is not a whole number from 0 to 2^31");
    require_pair(list_ == List::none);
    require(++other_values_ <= kMaxJsonValues, "it has more than ", kMaxJsonValues,
            " values beside the model's");
    Json* parent = open_.empty() ? nullptr : open_.back();
    if (parent && parent->contains(key_)) fail("the key ", in_quotes(key_), " appears twice");
    placed_ = !parent ? &out_.rest : parent->is_array() ? &parent->emplace_back() : &(*parent)[key_];
    *placed_ = std::move(value);
    return true;
  }

  bool open(Json container, std::string_view list_key, List list) {
    require(std::ssize(open_) < kMaxNesting, "its JSON is nested more than ", kMaxNesting, " deep");
    if (open_.size() == 1) in_model_ = key_ == "model" && container.is_object();
    place(std::move(container));
    if (open_.size() == 2 && in_model_ && key_ == list_key) list_ = list;
    open_.push_back(placed_);
    return true;
  }

  bool close() {
    list_ = List::none;
    open_.pop_back();
    return true;
  }

  void require_pair(bool is_pair) const {
    require(is_pair, "merge ", out_.merges.size(), R"( is neither "a b" nor ["a", "b"])");
  }

  void add_merge(std::string_view left, std::string_view right) {
    require(out_.merges.size() < kMaxEntries, "it has more than ", kMaxEntries, " merges");
    out_.merges.push_back({std::string(left), left.size()});
    out_.merges.back().joined += right;
  }

  TokenizerJson& out_;
  std::vector<Json*> open_;  // the containers of `rest` that are not yet closed
  Json* placed_ = nullptr;
  Index other_values_ = 0;
  bool in_model_ = false;
  List list_ = List::none;
  std::string key_;
  std::vector<std::string> pair_;
};

}  // namespace gyre::detail
