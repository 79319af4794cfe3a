#pragma once

#include <string>
#include <utility>
#include <vector>

#include "base/chrono.h"
#include "base/json.h"
#include "kube/meta/object.h"
#include "kube/meta/resource.h"

namespace rayferry::kube {

enum class Verb { kGet, kCreate, kReplace, kMergePatch, kJsonPatch, kApply, kDelete };

// One call of the Kubernetes API, as plain data.
struct Request {
  Verb verb = Verb::kGet;
  Resource resource;
  Key key;  // A get with no name is one page of a list. A create has the name, which stays out of its URL.
  std::string subresource;
  Json body;
  std::vector<std::pair<std::string, std::string>> query;
  std::string path;  // If set, used in place of resource, key and subresource: "/version".
  Duration timeout = 30s;
  bool urgent = false;    // Goes ahead of requests that wait for a connection.
  bool unqueued = false;  // Never waits for one, as a heartbeat must not.
  bool unparsed = false;  // The body of a success is given as a string.
  std::vector<std::pair<std::string, std::string>> headers;  // For a service behind the server's proxy.
};

struct Selection {
  std::string ns;  // Empty: all namespaces.
  std::string labels;
  std::string fields;
  bool metadata_only = false;  // The server may leave out all but the metadata of a list's items.
};

Request get(const Resource& resource, Key key);
Request get_selected(const Resource& resource, const Selection& selection);
// Whether that is the answer to it. An empty list may have null for its items.
bool is_list(const Json& body);
Request get_path(std::string path);
Request create(const Resource& resource, Json object);
// Server-side apply, with force.
Request apply(const Resource& resource, Json object);
// Unconditional.
Request merge_patch(const Resource& resource, Key key, Json patch);
// Writes the difference, and fails with 409 unless the object is still exactly `before`.
Request update(const Resource& resource, const Json& before, const Json& after);
Request update_status(const Resource& resource, const Json& before, const Json& after);
// Deletes in the background, and only the object with that UID.
Request remove(const Resource& resource, const Json& object);
// Likewise, and only at that resourceVersion.
Request remove_if_unchanged(const Resource& resource, const Json& object);

struct Reply {
  int code = 0;  // 0: no answer.
  Json body;     // The object, without managedFields unless the Api keeps them, or a Status.
  // Unless ok: one line, from the Status, or the start of a proxy's page, or the network's error.
  std::string error;

  bool ok() const { return code >= 200 && code < 300; }
  // A 404 whose details name an object, rather than a missing route or namespace.
  bool absent() const;
  bool already_exists() const;
  bool conflict() const;  // A 409 other than AlreadyExists.
  // The server has turned it down for good: it has not taken effect, and repeating it is unlikely to help.
  bool refused() const;
};

}  // namespace rayferry::kube
