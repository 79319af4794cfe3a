#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rayferry {

struct JsonParseOptions {
  // The parser skips the member `omit_key` of every object that is itself a member called `omit_parent`. It
  // does not check the contents of what it skips.
  std::string_view omit_parent;
  std::string_view omit_key;
  // If this is set, a value nested deeper than Json::kMaxDepth becomes null and is no error. One odd object
  // that an API server has stored then cannot make a whole list unreadable.
  bool truncate_deep_values = false;
  // If this is set, text that this thread has lately parsed is recognised, and not parsed again. That holds
  // for the whole document, for its member `wrapped_in`, and for the member `stable_key` of either. All
  // callers that set it must agree on the options above.
  std::string_view stable_key;
  std::string_view wrapped_in;
  // The last string of this name before the stable member tells which earlier document it may repeat.
  std::string_view identity_key;
};

// The copies of a Json share memory until one of them is edited. Reading never fails: a value that is absent,
// or of another type, reads as null or empty, so an object of an unexpected shape cannot stop the process.
class Json {
 public:
  enum class Type : std::uint8_t { kNull, kBool, kInteger, kReal, kString, kArray, kObject };
  struct Member;
  using Path = std::initializer_list<std::string_view>;

  // This is deeper than any schema that Kubernetes accepts in practice, and shallow enough for recursion.
  static constexpr int kMaxDepth = 256;

  Json() = default;
  Json(std::nullptr_t) {}
  Json(bool value) : type_(Type::kBool), integer_(value ? 1 : 0) {}
  Json(int value) : type_(Type::kInteger), integer_(value) {}
  Json(std::int64_t value) : type_(Type::kInteger), integer_(value) {}
  Json(double value);  // A value that is not finite becomes null.
  Json(std::string value);
  Json(std::string_view value);
  Json(const char* value);
  Json(const Json& other);
  Json(Json&& other) noexcept;
  // `other` is taken by value, since it may be a part of this value.
  Json& operator=(Json other) noexcept;
  ~Json();

  static Json array(std::vector<Json> items = {});
  static Json strings(const std::vector<std::string>& items);
  static Json object();
  // If two members have the same key, the last one wins.
  static Json object(std::vector<Member> members);

  static Result<Json> parse(std::string_view text, JsonParseOptions options = {});
  // Passes the items of the top-level array `key` to `on_item` one by one, and leaves that array empty in the
  // result, so that a long list is never held whole. Some items may have been passed on before an error.
  static Result<Json> parse_items(std::string_view text, std::string_view key, JsonParseOptions options,
                                  const std::function<void(Json)>& on_item);
  std::string dump() const;
  std::string pretty() const;

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }
  bool is_string() const { return type_ == Type::kString; }
  bool is_array() const { return type_ == Type::kArray; }
  bool is_object() const { return type_ == Type::kObject; }
  // Every value but null is true.
  explicit operator bool() const { return !is_null(); }

  bool boolean(bool otherwise = false) const { return type_ == Type::kBool ? integer_ != 0 : otherwise; }
  std::int64_t integer(std::int64_t otherwise = 0) const {
    return type_ == Type::kInteger ? integer_ : otherwise;
  }
  double real() const;
  const std::string& str() const;
  const std::vector<Json>& items() const;
  // The members are sorted by key.
  const std::vector<Member>& members() const;

  const Json& operator[](std::string_view key) const;
  const Json& operator[](const char* key) const { return (*this)[std::string_view(key)]; }
  const Json& item(std::size_t index) const;
  const Json& at(std::span<const std::string> path) const;
  // Returns the first item of an array whose member `key` is the string `value`.
  const Json& find(std::string_view key, std::string_view value) const;

  // Returns the member for changing, and first makes this value an object if it is not one. The reference is
  // valid until this value is next edited or copied.
  Json& edit(std::string_view key);
  Json& edit(Path path);
  Json& edit_at(std::span<const std::string> path);
  std::vector<Json>& edit_items();
  Json& set(std::string_view key, Json value);
  Json& set(Path path, Json value);
  Json& push(Json item);
  Json& erase(std::string_view key);
  Json& erase(Path path);
  Json& erase_at(std::span<const std::string> path);

  friend bool operator==(const Json& a, const Json& b);
  friend std::ostream& operator<<(std::ostream& out, const Json& value);

 private:
  template <typename T>
  T& own(Type type);

  Type type_ = Type::kNull;
  std::int64_t integer_ = 0;  // This also holds the bits of a real number.
  std::shared_ptr<void> shared_;
};

struct Json::Member {
  std::string key;
  Json value;
  friend bool operator==(const Member&, const Member&) = default;
};

// Returns the merge patch (RFC 7386) that turns `from` into `to`. For two equal objects it is an empty
// object.
Json merge_diff(const Json& from, const Json& to);
Json merge_patched(Json target, const Json& patch);

// This is for literals in source code. It aborts the program if the text is not JSON.
Json operator""_json(const char* text, std::size_t size);

}  // namespace rayferry
