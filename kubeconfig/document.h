#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace rayferry::kubeconfig {

// Thrown within this folder only: the functions of load.h turn them into results.
struct Mistake : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct NotAllowed : Mistake {
  using Mistake::Mistake;
};

// A mapping that knows where it was written. Absent and null fields read as empty; a field of the wrong type
// is a Mistake. Unknown fields are ignored, as kubectl ignores them.
struct Section {
  Json fields;
  std::string source;  // Names the file or Secret.
  std::string folder;  // Where relative paths start.
  std::string prefix;  // Such as `users["admin"].user.`

  // True unless absent, null, false or "".
  bool has(std::string_view field) const;
  bool flag(std::string_view field) const;
  std::string text(std::string_view field) const;
  std::vector<std::string> texts(std::string_view field) const;
  std::string path(std::string_view field) const;
  Section section(std::string_view field) const;
  std::vector<Section> sections(std::string_view field) const;

  // "source: prefix.field: cause"
  std::string describe(std::string_view field, std::string_view cause) const;
  [[noreturn]] void fail(std::string_view field, std::string_view cause) const;
};

// What one context selects. The user has no fields if the context names none.
struct Selection {
  Section context;
  Section cluster;
  Section user;
};

// One or more kubeconfig files, merged.
class Document {
 public:
  using Entries = std::map<std::string, Section>;

  // What an earlier text set wins.
  void add(std::string_view text, const std::string& source, const std::string& folder);
  // An empty `context` means the current one.
  Selection select(const std::string& context) const;

  const Entries& clusters() const { return clusters_; }
  const Entries& users() const { return users_; }

 private:
  std::vector<std::string> sources_;
  Section current_;  // The top of the first file that has a current-context.
  Entries clusters_;
  Entries users_;
  Entries contexts_;
};

}  // namespace rayferry::kubeconfig
