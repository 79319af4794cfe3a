#pragma once

#include "base/compressor.h"
#include "base/json.h"

namespace rayferry::kube {

// Returns the size of the document's text, as if nothing in it had to be escaped.
std::size_t text_size(const Json& document);

// A PackedJson keeps a document compressed, which takes a small part of the memory. The documents that this
// thread has used most recently stay parsed instead, so the objects that are being worked on cost nothing to
// read or replace.
class PackedJson {
 public:
  // `size` is the result of `text_size`.
  PackedJson(Json document, std::size_t size);
  ~PackedJson();
  PackedJson(const PackedJson&) = delete;
  PackedJson& operator=(const PackedJson&) = delete;

  Json unpack() const;
  // Frees the parsed form, for a document that will not be read soon.
  void shed() const;
  std::size_t size() const { return size_; }

 private:
  struct Parsed;
  class Recent;

  std::size_t size_;
  mutable Parsed* parsed_ = nullptr;
  mutable Compressed text_;  // This is empty until the parsed form is first freed.
};

}  // namespace rayferry::kube
