// This file converts Json to and from text, through RapidJSON.
// Its SIMD code must stay off, because version 1.1.0 then fails to escape some control characters.
#include "base/json_text.h"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <ostream>

#include "base/json.h"
#include "base/recent_values.h"
#include "base/text.h"

namespace rayferry {
namespace {

// An API server stores 10,000 levels, and a list or a watch event adds a few.
constexpr int kMaxStoredDepth = 10'010;
// A shorter text is parsed as quickly as it is looked up.
constexpr std::size_t kMinRememberedBytes = 256;
constexpr std::size_t kSmallValues = 2048;

// A Part is a finished value, with a hash of its content.
struct Part {
  Json value;
  std::size_t hash = 0;
  std::size_t bytes = 0;  // This is roughly the size of its text.
};

// This is what a thread has parsed lately.
struct Recent {
  std::vector<Part> small_values = std::vector<Part>(kSmallValues);
  RecentValues<Part> documents{1 << 20};
  RecentValues<Part> stable_members{3 << 20};
};

Recent& recent() {
  thread_local Recent instance;
  return instance;
}

std::size_t hash_of(std::string_view text) { return std::hash<std::string_view>()(text); }
std::size_t mixed(std::size_t hash, std::size_t more) { return std::rotl(hash ^ more, 23) * 0x9E3779B1 + 1; }

// A new version of a Kubernetes object mostly repeats the last one. So a small string, array or object that
// this thread has parsed recently is shared instead of being built again, which also makes two versions quick
// to compare.
template <typename Matches, typename Make>
Part shared(std::size_t hash, std::size_t bytes, const Matches& matches, const Make& make) {
  constexpr std::size_t kMaxSharedBytes = 2048;
  if (bytes > kMaxSharedBytes) return {make(), hash, bytes};
  Part& slot = recent().small_values[hash % kSmallValues];
  if (slot.hash != hash || !matches(slot.value)) slot = {make(), hash, bytes};
  return slot;
}

constexpr auto kDepthChange = [] {
  std::array<std::int8_t, 256> changes{};
  changes['{'] = changes['['] = 1;
  changes['}'] = changes[']'] = -1;
  return changes;
}();

// Returns the array or object with which the text begins, going only by its brackets. The result is empty if
// that does not end.
std::string_view leading_container(std::string_view text) {
  int depth = 0;
  bool in_string = false, is_escaped = false;
  // This loop has no branch that depends on the text, since such branches would take most of its time.
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    in_string ^= (c == '"') & !is_escaped;
    is_escaped = (c == '\\') & !is_escaped;
    depth += kDepthChange[static_cast<unsigned char>(c)] * static_cast<int>(!in_string);
    if (depth == 0) return text.substr(0, at + 1);
  }
  return {};
}

// Values pile up on one stack, so that each array and object is allocated once, at its final size. The text
// is parsed in place, so its keys stay valid.
class Builder : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Builder> {
 public:
  // `in` reads a copy of `text`.
  Builder(std::string_view text, rapidjson::InsituStringStream& in, JsonParseOptions options,
          std::string_view items_key, const std::function<void(Json)>& on_item)
      : text_(text), in_(in), options_(options), items_key_(items_key), on_item_(on_item) {
    values_.reserve(32);
    keys_.reserve(32);
    open_.reserve(16);
  }
  Json take() { return std::move(values_.back().value); }
  const std::string& refusal() const { return refusal_; }

  bool Null() { return skip_value() || add({nullptr, hash_of("null"), 4}); }
  bool Bool(bool value) { return skip_value() || add({value, value ? 1U : 2U, 4}); }
  // RapidJSON's own conversion misreads some numbers, such as 0e100.
  bool RawNumber(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(start, size);
    const auto whole = parse_integer(text);
    Json number = whole ? Json(*whole) : Json(std::strtod(std::string(text).c_str(), nullptr));
    if (!number) return refuse("a number is too large");
    return skip_value() || add({std::move(number), ~hash_of(text), size});
  }
  bool String(const char* start, rapidjson::SizeType size, bool /*copy*/) {
    const std::string_view text(start, size);
    if (skip_value()) return true;
    const auto matches = [&](const Json& known) { return known.is_string() && known.str() == text; };
    Part part = shared(hash_of(text), size + 2, matches, [&] { return is_utf8(text) ? Json(text) : Json(); });
    if (!keys_.empty() && keys_.back() == options_.identity_key) identity_ = part.hash;
    return part.value ? add(std::move(part)) : refuse_encoding();
  }
  bool Key(const char* text, rapidjson::SizeType size, bool /*copy*/) {
    if (omitting_at_ != 0) return true;
    if (!is_utf8({text, size})) return refuse_encoding();
    if (omits({text, size})) {
      omitting_at_ = depth_;
    } else {
      keys_.emplace_back(text, size);
    }
    return true;
  }
  bool StartObject() {
    const Memory memory =
        !options_.stable_key.empty() && !on_item_ && omitting_at_ == 0 ? memory_here() : Memory{};
    if (const auto* known = memory.recent != nullptr ? memory.recent->find(memory.key, rest()) : nullptr) {
      is_reused_ = true;
      jump_to_end_of(known->text);
      return add(known->value);
    }
    if (!open()) return false;
    if (omitting_at_ == 0) open_.back().memory = memory;
    return true;
  }
  bool StartArray() {
    if (depth_ == 1)
      in_items_ = on_item_ && omitting_at_ == 0 && !keys_.empty() && keys_.back() == items_key_;
    return open();
  }
  bool EndObject(rapidjson::SizeType /*count*/) {
    if (std::exchange(is_reused_, false)) return true;
    --depth_;
    if (skip_value()) return true;
    const auto values = std::span(values_).subspan(open_.back().value);
    const auto keys = std::span(keys_).subspan(open_.back().key);
    const auto matches = [&](const Json& known) {
      const auto is_given = [&](const Json::Member& member) {
        const auto key = std::ranges::find(keys, member.key);
        return key != keys.end() && values[key - keys.begin()].value == member.value;
      };
      return known.is_object() && known.members().size() == keys.size() &&
             std::ranges::all_of(known.members(), is_given);
    };
    return close('{', matches, [&] {
      std::vector<Json::Member> members;
      members.reserve(keys.size());
      for (std::size_t i = 0; i < keys.size(); ++i) {
        members.push_back({std::string(keys[i]), std::move(values[i].value)});
      }
      return Json::object(std::move(members));
    });
  }
  bool EndArray(rapidjson::SizeType /*count*/) {
    if (--depth_ == 1) in_items_ = false;
    if (skip_value()) return true;
    const auto values = std::span(values_).subspan(open_.back().value);
    const auto matches = [&](const Json& known) {
      return known.is_array() && std::ranges::equal(known.items(), values, {}, {}, &Part::value);
    };
    return close('[', matches, [&] {
      std::vector<Json> items;
      items.reserve(values.size());
      for (Part& item : values) items.push_back(std::move(item.value));
      return Json::array(std::move(items));
    });
  }

 private:
  // This is where an object is remembered, if anywhere.
  struct Memory {
    RecentValues<Part>* recent = nullptr;
    std::size_t key = 0;
  };
  // A Start records where the contents of an unfinished array or object begin.
  struct Start {
    std::size_t value;
    std::size_t key;
    std::size_t offset;
    Memory memory;
  };

  // Returns the text from the opening bracket that has just been read.
  std::string_view rest() const { return text_.substr(in_.Tell() - 1); }
  // The reader then finds the array or object that it has just opened empty.
  void jump_to_end_of(std::string_view container) {
    if (!container.empty()) in_.src_ += container.size() - 2;
  }
  Memory memory_here() {
    const int level = options_.wrapped_in.empty() ? 0 : 1;
    const bool is_member = depth_ > 0 && keys_.size() > open_.back().key;
    if (depth_ == level + 1 && is_member && keys_.back() == options_.stable_key)
      return {&recent().stable_members, identity_};
    if (depth_ != level || (is_member && keys_.back() != options_.wrapped_in)) return {};
    // Hashing the rest of the text for each of many objects would take quadratic time.
    if (std::exchange(has_seen_document_, true)) return {};
    // The object usually comes last in its wrapper.
    const std::string_view to_the_end = trim(rest());
    return {&recent().documents, hash_of(to_the_end.substr(0, to_the_end.size() - level))};
  }

  bool open() {
    if (omitting_at_ == depth_ && depth_ > 0) jump_to_end_of(leading_container(rest()));
    if (options_.truncate_deep_values && omitting_at_ == 0 && depth_ == Json::kMaxDepth) {
      add({nullptr, hash_of("null"), 4});
      omitting_at_ = depth_;
    }
    if (omitting_at_ == 0) open_.push_back({values_.size(), keys_.size(), in_.Tell() - 1});
    const int limit = options_.truncate_deep_values ? kMaxStoredDepth : Json::kMaxDepth;
    return ++depth_ <= limit || refuse(fmt::format("a value is nested deeper than {} levels", limit));
  }

  bool refuse(std::string cause) {
    refusal_ = std::move(cause);
    return false;
  }
  // The check follows unescaping, so it also catches half of an escaped surrogate pair.
  bool refuse_encoding() { return refuse("a string is not valid UTF-8"); }
  bool omits(std::string_view key) const {
    if (key != options_.omit_key || key.empty()) return false;
    const std::size_t first_key = open_.back().key;
    return first_key > 0 && keys_[first_key - 1] == options_.omit_parent;
  }
  // Call this when a value ends. It returns true if the value is to be left out.
  bool skip_value() {
    if (omitting_at_ == 0) return false;
    if (omitting_at_ == depth_) omitting_at_ = 0;
    return true;
  }
  bool add(Part part) {
    if (in_items_ && depth_ == 2) {
      on_item_(std::move(part.value));
    } else {
      values_.push_back(std::move(part));
    }
    return true;
  }
  template <typename Matches, typename Make>
  bool close(std::size_t hash, const Matches& matches, const Make& make) {
    const Start start = open_.back();
    std::size_t bytes = 2;
    for (const std::string_view key : std::span(keys_).subspan(start.key)) {
      hash = mixed(hash, hash_of(key));
      bytes += key.size();
    }
    for (const Part& part : std::span(values_).subspan(start.value)) {
      hash = mixed(hash, part.hash);
      bytes += part.bytes;
    }
    Part container = shared(hash, bytes, matches, make);
    if (start.memory.recent != nullptr && bytes >= kMinRememberedBytes)
      start.memory.recent->add(start.memory.key, text_.substr(start.offset, in_.Tell() - start.offset),
                               container);
    keys_.resize(start.key);
    values_.resize(start.value);
    open_.pop_back();
    return add(std::move(container));
  }

  std::string_view text_;
  rapidjson::InsituStringStream& in_;
  JsonParseOptions options_;
  std::string_view items_key_;
  const std::function<void(Json)>& on_item_;
  bool in_items_ = false;
  std::size_t identity_ = 0;
  bool has_seen_document_ = false;
  bool is_reused_ = false;  // The object that has just begun has been added already.
  std::string refusal_;
  std::vector<Part> values_;
  std::vector<std::string_view> keys_;
  std::vector<Start> open_;
  int depth_ = 0;
  int omitting_at_ = 0;  // This is the depth of the member that is being left out, or 0.
};

Error not_json(std::size_t at, std::string_view why) {
  return Error{fmt::format("the JSON is invalid at byte {}: {}", at, why)};
}

template <typename Writer>
bool write(Writer& out, const Json& value) {
  const auto size = [](const std::string& text) { return static_cast<rapidjson::SizeType>(text.size()); };
  switch (value.type()) {
    case Json::Type::kBool:
      return out.Bool(value.boolean());
    case Json::Type::kInteger:
      return out.Int64(value.integer());
    case Json::Type::kReal:
      return out.Double(value.real());
    case Json::Type::kString:
      return out.String(value.str().data(), size(value.str()));
    case Json::Type::kArray:
      out.StartArray();
      for (const Json& item : value.items()) write(out, item);
      return out.EndArray();
    case Json::Type::kObject:
      out.StartObject();
      for (const auto& [key, member] : value.members()) {
        out.Key(key.data(), size(key));
        write(out, member);
      }
      return out.EndObject();
    default:
      return out.Null();
  }
}

}  // namespace

void forget_parsed_json() { recent() = {}; }

Result<Json> Json::parse(std::string_view text, JsonParseOptions options) {
  return parse_items(text, {}, options, nullptr);
}

Result<Json> Json::parse_items(std::string_view text, std::string_view key, JsonParseOptions options,
                               const std::function<void(Json)>& on_item) {
  std::string copy(text);
  rapidjson::InsituStringStream in(copy.data());
  Builder builder(text, in, options, key, on_item);
  rapidjson::Reader reader;
  const auto result =
      reader.Parse<rapidjson::kParseInsituFlag | rapidjson::kParseNumbersAsStringsFlag>(in, builder);
  if (!builder.refusal().empty()) return not_json(result.Offset(), builder.refusal());
  if (result.IsError()) return not_json(result.Offset(), rapidjson::GetParseError_En(result.Code()));
  if (in.Tell() < text.size()) return not_json(in.Tell(), "the text holds a NUL character");
  return builder.take();
}

std::string Json::dump() const {
  rapidjson::StringBuffer buffer(nullptr, is_object() ? 4096 : 256);
  rapidjson::Writer<rapidjson::StringBuffer> writer(buffer);
  write(writer, *this);
  return {buffer.GetString(), buffer.GetSize()};
}

std::string Json::pretty() const {
  rapidjson::StringBuffer buffer;
  rapidjson::PrettyWriter<rapidjson::StringBuffer> writer(buffer);
  writer.SetIndent(' ', 2);
  write(writer, *this);
  return {buffer.GetString(), buffer.GetSize()};
}

std::ostream& operator<<(std::ostream& out, const Json& value) { return out << value.dump(); }

Json operator""_json(const char* text, std::size_t size) {
  auto parsed = Json::parse({text, size});
  if (parsed) return *parsed;
  fmt::print(stderr, "a JSON literal is wrong: {}\n", parsed.error());
  std::abort();
}

}  // namespace rayferry
