#include "cli/support/client.h"

#include <fmt/core.h>

namespace rayferry::cli {

std::string cannot(const std::string& what, const kube::Reply& reply) {
  std::string step;
  if (reply.code == 0) step = "; check the cluster's address and your network";
  if (reply.code == 401) step = "; log in again";
  if (reply.code == 403) step = "; ask an admin for access, or use another context";
  if (reply.code == 404 && !reply.body["details"]["name"])
    step = "; check the context, and that the CRD is installed";
  return "cannot " + what + ": " + reply.error + step;
}

Result<Json> Client::get(const kube::Resource& resource, const kube::Key& key) const {
  const kube::Reply reply = session.call(api, kube::get(resource, key));
  if (reply.ok() || reply.absent()) return reply.ok() ? reply.body : Json();
  return Error{cannot(fmt::format("read {} {} on {}", resource.kind, key.str(), name), reply)};
}

Result<std::vector<Json>> Client::list(const kube::Resource& resource,
                                       const kube::Selection& selection) const {
  const kube::Reply reply = session.list(api, resource, selection);
  if (reply.ok()) return reply.body["items"].items();
  return Error{cannot(fmt::format("list {} on {}", resource.plural, name), reply)};
}

Result<Client::Edit> Client::edit(const kube::Resource& resource, const kube::Key& key, const Change& change,
                                  Json known, decltype(&kube::update) update) const {
  constexpr int kMaxTries = 10;
  for (int tries = 1;; ++tries) {
    const Result<Json> before = tries == 1 && known ? known : get(resource, key);
    const Result<Json> wanted = before.and_then(change);
    if (!wanted) return Error{wanted.error()};
    if (*wanted == *before) return Edit{*before, *before};
    const kube::Reply reply = session.call(api, !*before   ? kube::create(resource, *wanted)
                                                : !*wanted ? kube::remove_if_unchanged(resource, *before)
                                                           : update(resource, *before, *wanted));
    if (reply.ok()) return Edit{*before, *wanted ? reply.body : Json(), true};
    if (tries == kMaxTries || (reply.code != 409 && !reply.absent()))
      return Error{cannot(fmt::format("change {} {} on {}", resource.kind, key.str(), name), reply)};
  }
}

}  // namespace rayferry::cli
