#include "kube/meta/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace rayferry::kube {

// A null node keeps whatever it is given.
struct Schema::Node {
  struct Field {
    std::string name;
    std::shared_ptr<const Node> node;
    Json default_value;
  };
  std::vector<Field> fields;  // The fields are sorted by name.
  bool keeps_others = false;
  std::shared_ptr<const Node> others;  // This describes the items of an array or the values of a map.
};

namespace {

using Node = Schema::Node;
using NodePtr = std::shared_ptr<const Node>;

constexpr std::string_view kRefPrefix = "#/components/schemas/";

const Node::Field* field_of(const Node* node, std::string_view name) {
  if (node == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(node->fields, name, {}, &Node::Field::name);
  return found != node->fields.end() && found->name == name ? &*found : nullptr;
}

bool keeps_member(const Node* node, std::string_view name) {
  return node == nullptr || node->keeps_others || field_of(node, name) != nullptr;
}

const Node* item_of(const Node* node) { return node == nullptr ? nullptr : node->others.get(); }

const Node* member_of(const Node* node, std::string_view name) {
  const Node::Field* field = field_of(node, name);
  return field != nullptr ? field->node.get() : item_of(node);
}

// Equal subtrees become one node, because a RayJob holds the same pod template three times.
class Builder {
 public:
  explicit Builder(const Json& definitions) : definitions_(definitions) {}

  NodePtr build_resource(const Json& schema) { return build(schema, {.resource = true}); }

 private:
  struct Context {
    int depth = 0;
    bool resource = false;
    bool preserve = false;
  };

  NodePtr build(const Json& schema, Context context) {
    if (!schema.is_object() || context.depth > Json::kMaxDepth) return nullptr;
    const Json& ref = schema["$ref"] ? schema["$ref"] : schema["allOf"].item(0)["$ref"];
    if (ref && !schema["properties"]) return resolve(ref.str(), context.depth + 1);

    const bool preserve = context.preserve || schema["x-kubernetes-preserve-unknown-fields"].boolean();
    const bool resource = context.resource || schema["x-kubernetes-embedded-resource"].boolean();
    const Context below{.depth = context.depth + 1};
    Json properties = schema["properties"];
    if (resource) properties.set("apiVersion", nullptr).set("kind", nullptr).set("metadata", nullptr);

    Node node{.keeps_others = preserve};
    node.fields.reserve(properties.members().size());
    for (const auto& [name, property] : properties.members()) {
      node.fields.push_back({name, build(property, below), property["default"]});
    }
    if (const Json& items = schema["items"]) {
      node.others = build(items, {.depth = below.depth, .preserve = preserve});
    } else if (const Json& values = schema["additionalProperties"]; values.is_object() || values.boolean()) {
      node.keeps_others = true;
      node.others = build(values, below);
    }
    return intern(std::move(node));
  }

  NodePtr resolve(const std::string& ref, int depth) {
    // The entry is null while it is being built, which ends a cycle.
    const auto [entry, fresh] = resolved_.try_emplace(ref);
    if (!fresh || !ref.starts_with(kRefPrefix)) return entry->second;
    const std::string_view name = std::string_view(ref).substr(kRefPrefix.size());
    const auto& all = definitions_.members();
    const auto found = std::ranges::lower_bound(all, name, {}, &Json::Member::key);
    // Built-in types without properties, such as RawExtension, hold anything.
    if (found != all.end() && found->key == name && found->value["properties"]) {
      entry->second = build(found->value, {.depth = depth});
    }
    return entry->second;
  }

  NodePtr intern(Node node) {
    const auto id = [](const NodePtr& child) { return static_cast<const void*>(child.get()); };
    std::string signature = fmt::format("{} {}", node.keeps_others, id(node.others));
    for (const auto& [name, child, default_value] : node.fields) {
      signature += fmt::format(" {}:{} {} {}", name.size(), name, id(child),
                               default_value ? default_value.dump() : "");
    }
    NodePtr& shared = interned_[std::move(signature)];
    if (!shared) shared = std::make_shared<const Node>(std::move(node));
    return shared;
  }

  const Json& definitions_;
  std::map<std::string, NodePtr> resolved_;
  std::map<std::string, NodePtr> interned_;
};

bool describes(const Json& schema, const Resource& resource) {
  return std::ranges::any_of(schema["x-kubernetes-group-version-kind"].items(), [&](const Json& type) {
    return type["group"].str() == resource.group && type["version"].str() == resource.version &&
           type["kind"].str() == resource.kind;
  });
}

// `source` is the node of the object that holds `member`.
bool is_empty_or_default(const Json::Member& member, const Node* source) {
  const auto& [name, value] = member;
  const Node::Field* field = field_of(source, name);
  if (!value || (field != nullptr && field->default_value == value)) return true;
  if (value.is_string()) return value.str().empty();
  if (value.is_array()) return value.items().empty();
  return value.is_object() && std::ranges::all_of(value.members(), [&](const Json::Member& inner) {
           return is_empty_or_default(inner, member_of(source, name));
         });
}

void find_pruned(const Json& value, const Node* node, const Node* source, const std::string& path,
                 std::vector<std::string>& found) {
  if (node == nullptr) return;
  for (std::size_t i = 0; i < value.items().size(); ++i) {
    find_pruned(value.item(i), item_of(node), item_of(source), fmt::format("{}[{}]", path, i), found);
  }
  for (const Json::Member& member : value.members()) {
    const auto inner = [&] { return path.empty() ? member.key : path + "." + member.key; };
    if (!keeps_member(node, member.key)) {
      if (!is_empty_or_default(member, source)) found.push_back(inner());
    } else if (member.value.is_object() || member.value.is_array()) {
      find_pruned(member.value, member_of(node, member.key), member_of(source, member.key), inner(), found);
    }
  }
}

}  // namespace

std::shared_ptr<const Schema> Schema::from_openapi(const Json& document, const Resource& resource) {
  const Json& definitions = document["components"]["schemas"];
  for (const auto& [name, definition] : definitions.members()) {
    if (!describes(definition, resource)) continue;
    auto schema = std::make_shared<Schema>();
    // A CRD that preserves everything may be published with no properties at all.
    if (definition["properties"]) schema->root_ = Builder(definitions).build_resource(definition);
    return schema;
  }
  return nullptr;
}

bool Schema::keeps(const std::vector<std::string>& path) const {
  const Node* node = root_.get();
  for (const std::string& name : path) {
    if (!keeps_member(node, name)) return false;
    node = member_of(node, name);
  }
  return true;
}

std::vector<std::string> Schema::pruned(const Json& object, const Schema* source) const {
  std::vector<std::string> found;
  find_pruned(object, root_.get(), source != nullptr ? source->root_.get() : nullptr, "", found);
  return found;
}

}  // namespace rayferry::kube
