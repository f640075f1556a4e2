#pragma once

#include <algorithm>
#include <map>
#include <string>
#include <string_view>

#include "gyre/io/byte_source.hpp"

namespace gyre::detail {

struct ByteRange {
  Index offset = 0;
  Index size = 0;
};

/// Finds the members of a zip or zip64 archive. It does not decompress: torch.save never compresses.
class ZipArchive {
 public:
  static constexpr std::string_view kSignature = "PK\3\4";

  explicit ZipArchive(ByteSource& file) : file_(&file) {
    const ByteRange range = find_directory();
    const std::string directory = file.header(range.offset, range.size, "its zip directory");
    for (FieldReader fields(directory); !fields.done();) read_entry(fields);
  }

  /// The name of the first member that ends in `suffix`, or "".
  [[nodiscard]] std::string name_ending(std::string_view suffix) const {
    for (const auto& member : members_) {
      if (member.first.ends_with(suffix)) return member.first;
    }
    return "";
  }

  [[nodiscard]] bool contains(const std::string& name) const { return members_.contains(name); }

  /// Where a member's bytes lie, inside the file.
  [[nodiscard]] ByteRange locate(const std::string& name) const {
    if (!contains(name)) fail("its member {} is missing", in_quotes(name));
    const Member& member = members_.at(name);
    if (!member.stored) fail("its member {} is compressed; write it again with torch.save", in_quotes(name));
    constexpr Index kFixedBytes = 30;
    const std::string local_header = file_->header(member.header_offset, kFixedBytes, "a zip header");
    FieldReader fields(local_header);
    expect(fields, kSignature);
    fields.bytes(22);  // repeats the directory, or holds zeros
    const Index name_bytes = fields.size(2);
    const ByteRange range{member.header_offset + kFixedBytes + name_bytes + fields.size(2), member.size};
    file_->require_range(range.offset, range.size);
    return range;
  }

  [[nodiscard]] std::string read(const std::string& name) const {
    const ByteRange range = locate(name);
    return file_->header(range.offset, range.size, in_quotes(name));
  }

 private:
  struct Member {
    Index header_offset = 0;
    Index size = 0;
    bool stored = false;
  };

  static void expect(FieldReader& fields, std::string_view signature) {
    require(fields.bytes(4) == signature, "it is damaged: a zip record lacks its signature{}", kFetchAgain);
  }

  /// The end record is followed by a comment of up to 64 KiB, and in zip64 preceded by a locator.
  [[nodiscard]] ByteRange find_directory() const {
    constexpr std::size_t kLocatorBytes = 20;
    const Index tail_bytes = (std::min)(file_->size(), Index{0xFFFF + 22 + kLocatorBytes});
    const std::string tail = file_->header(file_->size() - tail_bytes, tail_bytes, "its end");
    const std::size_t end_record = tail.rfind("PK\5\6");
    require(end_record != std::string::npos, "it is cut short, with no zip directory{}", kFetchAgain);
    const auto size_then_offset = [](std::string_view record, std::uint64_t skipped, std::uint64_t width) {
      FieldReader fields(record);
      fields.bytes(skipped);
      const Index size = fields.size(width);
      return ByteRange{fields.size(width), size};
    };
    if (end_record >= kLocatorBytes) {
      FieldReader locator(std::string_view(tail).substr(end_record - kLocatorBytes));
      if (locator.bytes(4) == "PK\6\7") {
        locator.bytes(4);  // disk
        return size_then_offset(file_->header(locator.size(8), 56, "its zip64 end"), 40, 8);
      }
    }
    return size_then_offset(std::string_view(tail).substr(end_record), 12, 4);
  }

  void read_entry(FieldReader& fields) {
    Member member;
    expect(fields, "PK\1\2");
    fields.bytes(6);  // versions and flags
    member.stored = fields.number(2) == 0;
    fields.bytes(8);  // time and CRC
    member.size = fields.size(4);
    Index original_size = fields.size(4);
    const std::uint64_t name_bytes = fields.number(2);
    const std::uint64_t extra_bytes = fields.number(2);
    const std::uint64_t comment_bytes = fields.number(2);
    fields.bytes(8);  // disk and attributes
    member.header_offset = fields.size(4);
    const std::string_view name = fields.bytes(name_bytes);
    for (FieldReader extras(fields.bytes(extra_bytes)); !extras.done();) {
      const bool is_zip64 = extras.number(2) == 1;
      FieldReader extra(extras.bytes(extras.number(2)));
      for (Index* field : {&original_size, &member.size, &member.header_offset}) {
        if (is_zip64 && *field == 0xFFFF'FFFF) *field = extra.size(8);
      }
    }
    fields.bytes(comment_bytes);
    if (!members_.emplace(name, member).second) fail("it has two members called {}", in_quotes(name));
  }

  ByteSource* file_;
  std::map<std::string, Member> members_;
};

}  // namespace gyre::detail
