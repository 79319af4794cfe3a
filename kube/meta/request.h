#pragma once

#include <utility>

#include "base/chrono.h"
#include "base/json.h"
#include "kube/meta/object.h"
#include "kube/meta/resource.h"

namespace rayferry::kube {

enum class Verb { kGet, kCreate, kReplace, kMergePatch, kJsonPatch, kApply, kDelete };

// A Request is one call of the Kubernetes API, as plain data.
struct Request {
  Verb verb = Verb::kGet;
  Resource resource;
  Key key;  // A get with no name fetches one page of a list. A create has a name here, but not in its URL.
  std::string subresource;
  Json body;
  std::vector<std::pair<std::string, std::string>> query;
  std::string path;  // If this is set, as to "/version", it replaces resource, key and subresource.
  Duration timeout = 30s;
  bool urgent = false;    // An urgent request overtakes those that wait for a connection.
  bool unqueued = false;  // An unqueued request, such as a health probe, never waits for a connection.
  bool unparsed = false;  // If this is set, the body of a success is returned as a string.
  // These headers are for a service behind the API server's proxy.
  std::vector<std::pair<std::string, std::string>> headers;

  bool has_parameter(std::string_view name) const;
};

struct Selection {
  std::string ns;  // An empty namespace selects all namespaces.
  std::string labels;
  std::string fields;
  bool metadata_only = false;  // If this is set, the server may return only each object's metadata.
};

Request get(const Resource& resource, Key key);
Request get_selected(const Resource& resource, const Selection& selection);
// Asks the server to answer with only the metadata of an object, or of each object that a watch reports.
Request for_metadata(Request request);
// Asks the server to check the write, and to store nothing.
Request dry_run(Request request);
// Returns true if `body` is a list. An empty list may have null for its items.
bool is_list(const Json& body);
Request get_path(std::string path);
Request create(const Resource& resource, Json object);
// This is a server-side apply that forces conflicts.
Request apply(const Resource& resource, Json object);
// This patch has no precondition.
Request merge_patch(const Resource& resource, Key key, Json patch);
// These two write the difference, and fail with 409 unless the object is still exactly `before`.
Request update(const Resource& resource, const Json& before, const Json& after);
Request update_status(const Resource& resource, const Json& before, const Json& after);
// Deletes the object with background propagation, but only if it still has the same UID.
Request remove(const Resource& resource, const Json& object);
// This is like `remove`, but the resourceVersion must also be the same.
Request remove_if_unchanged(const Resource& resource, const Json& object);

struct Reply {
  int code = 0;  // The code is 0 if there was no response.
  Json body;     // This is a Status, or the object, which has no managedFields unless the Api keeps them.
  // For a failure, this is one line: the Status's message, the start of a proxy's page, or the network error.
  std::string error;

  bool ok() const { return code >= 200 && code < 300; }
  // Returns true for a 404 about the object itself, rather than about a missing route or namespace.
  bool absent() const;
  bool already_exists() const { return code == 409 && body["reason"].str() == "AlreadyExists"; }
  bool conflict() const { return code == 409 && !already_exists(); }
  // Returns true if the server has rejected the request: it has not taken effect, and a retry is unlikely to
  // help.
  bool refused() const;
};

}  // namespace rayferry::kube
