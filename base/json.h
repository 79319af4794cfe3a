#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <iosfwd>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"

namespace rayferry {

// A JSON value whose copies share memory until one is edited. Reading never fails: what is absent, or of
// another type, reads as null or empty, so an object of unexpected shape cannot stop the process.
class Json {
 public:
  enum class Type : std::uint8_t { kNull, kBool, kInteger, kReal, kString, kArray, kObject };
  struct Member;
  using Path = std::initializer_list<std::string_view>;

  // Deeper than any schema that Kubernetes accepts in practice, and shallow enough for recursion.
  static constexpr int kMaxDepth = 256;

  Json() = default;
  Json(std::nullptr_t) {}
  Json(bool value) : type_(Type::kBool), integer_(value ? 1 : 0) {}
  Json(int value) : type_(Type::kInteger), integer_(value) {}
  Json(std::int64_t value) : type_(Type::kInteger), integer_(value) {}
  Json(double value);  // Null unless finite.
  Json(std::string value);
  Json(std::string_view value);
  Json(const char* value);
  Json(const Json& other);
  Json(Json&& other) noexcept;
  Json& operator=(const Json& other);
  Json& operator=(Json&& other) noexcept;
  ~Json();

  static Json array(std::vector<Json> items = {});
  static Json strings(const std::vector<std::string>& items);
  static Json object();
  // Of two members with one key, the last wins.
  static Json object(std::vector<Member> members);

  // Names the members `key` of every object that is itself a member `parent`.
  struct Omit {
    std::string_view parent;
    std::string_view key;
  };
  // What is omitted is checked but never built. With an `omit`, so is what lies deeper than kMaxDepth, since
  // one object that an API server has stored must not make a whole list unreadable.
  static Result<Json> parse(std::string_view text, Omit omit = {});
  // Hands over the items of the top-level array `key` one by one, and leaves that array empty in the result,
  // so that a long list is never held whole. Some may have been handed over before an error.
  static Result<Json> parse_items(std::string_view text, std::string_view key, Omit omit,
                                  const std::function<void(Json)>& on_item);
  std::string dump() const;
  std::string pretty() const;

  Type type() const { return type_; }
  bool is_null() const { return type_ == Type::kNull; }
  bool is_string() const { return type_ == Type::kString; }
  bool is_array() const { return type_ == Type::kArray; }
  bool is_object() const { return type_ == Type::kObject; }
  // True unless null.
  explicit operator bool() const { return !is_null(); }

  bool boolean(bool otherwise = false) const { return type_ == Type::kBool ? integer_ != 0 : otherwise; }
  std::int64_t integer(std::int64_t otherwise = 0) const {
    return type_ == Type::kInteger ? integer_ : otherwise;
  }
  double real() const;
  const std::string& str() const;
  const std::vector<Json>& items() const;
  // Sorted by key.
  const std::vector<Member>& members() const;

  const Json& operator[](std::string_view key) const;
  const Json& operator[](const char* key) const { return (*this)[std::string_view(key)]; }
  const Json& item(std::size_t index) const;
  const Json& at(std::span<const std::string> path) const;
  // The first item of an array whose member `key` is the string `value`.
  const Json& find(std::string_view key, std::string_view value) const;

  // The member, ready to be changed; this becomes an object if it was none. The reference is good until
  // this value is next edited or copied.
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
  std::int64_t integer_ = 0;  // Also holds the bits of a real.
  std::shared_ptr<void> shared_;
};

struct Json::Member {
  std::string key;
  Json value;
  friend bool operator==(const Member&, const Member&) = default;
};

// The merge patch (RFC 7386) that turns `from` into `to`; an empty object if two objects are equal.
Json merge_diff(const Json& from, const Json& to);
Json merge_patched(Json target, const Json& patch);

// For literals in source code: throws std::invalid_argument if the text is not JSON.
Json operator""_json(const char* text, std::size_t size);

}  // namespace rayferry
