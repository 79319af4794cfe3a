#pragma once

#include "base/json.h"

namespace rayferry::kube {

// A PackedJson keeps a document as text, which takes a tenth of the memory. The documents that this thread
// has used most recently also stay parsed, so the objects that are being worked on cost nothing to read.
class PackedJson {
 public:
  explicit PackedJson(const Json& document);
  ~PackedJson() { shed(); }
  PackedJson(PackedJson&& other) noexcept = default;
  PackedJson& operator=(PackedJson&& other) noexcept;

  Json unpack() const;
  // Frees the parsed form, for a document that will not be read soon.
  void shed();
  const std::string& text() const { return text_; }

 private:
  struct Parsed;
  class Recent;

  std::string text_;
  mutable std::weak_ptr<Parsed> parsed_;
};

}  // namespace rayferry::kube
