#pragma once

#include <memory>
#include <string>

#include "base/json.h"

namespace rayferry::kube {

// A document kept as text, which takes a tenth of the memory. Those that this thread has used last
// stay parsed as well, so the objects that are being worked on cost nothing to read.
class PackedJson {
 public:
  explicit PackedJson(const Json& document);
  ~PackedJson();
  PackedJson(PackedJson&& other) noexcept;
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
