#pragma once

#include <map>

#include "base/json.h"

namespace rayferry::kubeconfig {

// A Section is a mapping that knows where it was written. Absent and null fields read as empty, and unknown
// fields are ignored, as kubectl ignores them. An invalid field also reads as empty, and the first such error
// is kept in `status`. So a caller reads all the fields that it needs, and then checks `status` once.
struct Section {
  Json fields;
  std::string source;  // This names the file or the Secret in errors.
  std::string folder;  // Relative paths start here.
  std::string prefix;  // This is the path to the mapping, such as `users["admin"].user.`.
  std::shared_ptr<Result<>> status = std::make_shared<Result<>>();  // All sections of a Document share this.

  // Returns false if the field is absent, null, false or "".
  bool has(std::string_view field) const;
  bool flag(std::string_view field) const;
  std::string text(std::string_view field) const;
  std::vector<std::string> texts(std::string_view field) const;
  std::string path(std::string_view field) const;
  Section section(std::string_view field) const;
  std::vector<Section> sections(std::string_view field) const;

  // Records an error, unless there is one already. `problem` continues a sentence whose subject is the field.
  void fail(std::string_view field, std::string_view problem) const;
};

// A Selection is what one context refers to. The user has no fields if the context names none.
struct Selection {
  Section context;
  Section cluster;
  Section user;
};

// A Document is one or more kubeconfig files, merged.
class Document {
 public:
  using Entries = std::map<std::string, Section>;

  // If two texts set the same entry, the earlier one wins.
  Result<> add(std::string_view text, const std::string& source, const std::string& folder);
  // An empty `context` means the current one.
  Result<Selection> select(const std::string& context) const;

  const Entries& clusters() const { return clusters_; }
  const Entries& users() const { return users_; }

 private:
  std::shared_ptr<Result<>> status_ = std::make_shared<Result<>>();
  std::vector<std::string> sources_;
  Section current_;  // This is the top level of the first file that has a current-context.
  Entries clusters_;
  Entries users_;
  Entries contexts_;
};

}  // namespace rayferry::kubeconfig
