// libyaml reads YAML, because the parser in Kubernetes is a port of it. yaml-cpp only writes YAML: its parser
// lets an unclosed quote swallow the rest of a file.
#include "base/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "base/text.h"

namespace rayferry {
namespace {

// This limits what aliases may add to a text. The API server accepts only 3 MiB in all.
constexpr std::size_t kMaxAliasBytes = std::size_t{16} << 20U;

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

// This accepts Go's prefixes: 0x, 0o, 0b, and a bare 0 for octal.
std::optional<std::int64_t> whole_number(std::string_view digits, bool negative) {
  const std::string prefix = lower(digits.substr(0, 2));
  const int base = prefix == "0x" ? 16 : prefix == "0b" ? 2 : prefix.starts_with('0') ? 8 : 10;
  if (is_one_of(prefix, {"0x", "0o", "0b"})) digits.remove_prefix(2);
  const std::string text = (negative ? "-" : "") + std::string(digits);
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc() || *end != '\0' || digits.starts_with('-')) return {};
  return value;
}

// Returns null if the text is not a number.
Json number(std::string text) {
  if (text.find_first_of("+-.0123456789") != 0) return {};
  std::erase(text, '_');
  const bool negative = text[0] == '-';
  if (negative || text[0] == '+') text.erase(0, 1);
  if (text.find_first_of(".0123456789") != 0) return {};
  if (const auto whole = whole_number(text, negative)) return *whole;
  double real = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), real);
  if (error != std::errc() || end != text.data() + text.size()) return {};
  if (negative) real = -real;
  // Kubernetes passes YAML through JSON, where 2.0 becomes 2.
  if (real == std::trunc(real) && std::abs(real) < 0x1p53) return static_cast<std::int64_t>(real);
  return real;
}

// Gives an unquoted scalar its type, by the YAML 1.1 rules that Kubernetes follows.
Json plain_value(const std::string& text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return {};
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"})) return true;
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"}))
    return false;
  if (Json value = number(text)) return value;
  return text;
}

Error at_line(std::size_t line, std::string_view cause) {
  return Error{fmt::format("line {}: {}", line, cause)};
}

std::string text_or_empty(const yaml_char_t* text) {
  return text == nullptr ? "" : reinterpret_cast<const char*>(text);
}

// Builds Json from libyaml's events. An alias shares its anchor's memory, so only its size needs counting.
class YamlReader {
 public:
  explicit YamlReader(std::string_view text) : text_(text) {
    yaml_parser_initialize(&parser_);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const yaml_char_t*>(text_.c_str()), text_.size());
  }
  YamlReader(const YamlReader&) = delete;
  ~YamlReader() { yaml_parser_delete(&parser_); }

  Result<std::vector<Json>> read() {
    for (bool ended = false; !ended;) {
      yaml_event_t event;
      if (yaml_parser_parse(&parser_, &event) == 0) return syntax_error();
      ended = event.type == YAML_STREAM_END_EVENT;
      const Result<> handled = handle(event);
      yaml_event_delete(&event);
      if (!handled) return Error{handled.error()};
    }
    return documents_;
  }

 private:
  struct Node {
    Json value;
    std::size_t line = 0;
    std::string anchor;
    std::size_t bytes = 1;  // This is the node's size with its aliases expanded.
    std::size_t height = 0;
    bool is_merge_key = false;
    // Only an unfinished node has children. In a mapping, keys and values take turns.
    std::vector<Node> children;
  };

  // libyaml's messages are constants, so they cannot reveal a credential.
  Error syntax_error() const {
    if (parser_.error == YAML_READER_ERROR) {
      return at_line(std::ranges::count(text_.substr(0, parser_.problem_offset), '\n') + 1,
                     fmt::format("this is not plain text in UTF-8 or UTF-16 ({})", parser_.problem));
    }
    std::string cause =
        fmt::format("the YAML is invalid at column {}: {}", parser_.problem_mark.column + 1, parser_.problem);
    if (parser_.context != nullptr)
      cause += fmt::format(" {} from line {}", parser_.context, parser_.context_mark.line + 1);
    return at_line(parser_.problem_mark.line + 1, cause);
  }

  Result<> handle(const yaml_event_t& event) {
    const std::size_t line = event.start_mark.line + 1;
    switch (event.type) {
      case YAML_SCALAR_EVENT:
        return add(scalar(event, line));
      case YAML_ALIAS_EVENT:
        return add_alias(text_or_empty(event.data.alias.anchor), line);
      case YAML_SEQUENCE_START_EVENT:
        return open({Json::array(), line, text_or_empty(event.data.sequence_start.anchor)});
      case YAML_MAPPING_START_EVENT:
        return open({Json::object(), line, text_or_empty(event.data.mapping_start.anchor)});
      case YAML_SEQUENCE_END_EVENT:
      case YAML_MAPPING_END_EVENT:
        return close();
      default:
        anchors_.clear();  // The other events lie between documents.
        return {};
    }
  }

  Node scalar(const yaml_event_t& event, std::size_t line) const {
    const auto& data = event.data.scalar;
    const std::string text(reinterpret_cast<const char*>(data.value), data.length);
    const std::string tag = text_or_empty(data.tag);
    const bool plain = tag.empty()
                           ? data.style == YAML_PLAIN_SCALAR_STYLE
                           : is_one_of(tag, {YAML_BOOL_TAG, YAML_INT_TAG, YAML_FLOAT_TAG, YAML_NULL_TAG});
    const bool is_key =
        !open_.empty() && open_.back().value.is_object() && open_.back().children.size() % 2 == 0;
    return {.value = plain && !is_key ? plain_value(text) : Json(text),
            .line = line,
            .anchor = text_or_empty(data.anchor),
            .bytes = text.size() + 1,
            .is_merge_key = plain && text == "<<"};
  }

  Result<> add_alias(const std::string& anchor, std::size_t line) {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end())
      return at_line(line, "an alias must refer to an anchor whose value ends before it");
    Node node = found->second;
    node.line = line;
    alias_bytes_ += node.bytes;
    if (alias_bytes_ <= kMaxAliasBytes) return add(std::move(node));
    return at_line(line, fmt::format("aliases expand to more than {} MiB", kMaxAliasBytes >> 20U));
  }

  Result<> check_depth(const Node& node) const {
    if (open_.size() + node.height <= Json::kMaxDepth) return {};
    return at_line(node.line, fmt::format("a value is nested deeper than {} levels", Json::kMaxDepth));
  }

  Result<> open(Node node) {
    open_.push_back(std::move(node));
    return check_depth(open_.back());
  }

  Result<> close() {
    Node node = std::move(open_.back());
    const std::vector<Node> children = std::exchange(node.children, {});
    open_.pop_back();
    for (const Node& child : children) {
      node.bytes += child.bytes;
      node.height = std::max(node.height, child.height);
      if (node.value.is_array()) node.value.push(child.value);
    }
    ++node.height;
    const Result<Json> value = node.value.is_object() ? mapping(children) : node.value;
    if (!value) return Error{value.error()};
    node.value = *value;
    return add(std::move(node));
  }

  Result<> add(Node node) {
    if (auto depth = check_depth(node); !depth) return depth;
    if (!node.anchor.empty()) anchors_[node.anchor] = node;
    if (!open_.empty()) {
      open_.back().children.push_back(std::move(node));
    } else if (node.value) {
      documents_.push_back(std::move(node.value));
    }
    return {};
  }

  // A mapping's own keys win over merged ones, and an earlier merge wins over a later one.
  static Result<Json> mapping(const std::vector<Node>& children) {
    std::map<std::string_view, std::size_t> lines;
    std::vector<Json::Member> members;
    std::vector<Json::Member> merged;
    for (std::size_t i = 0; i + 1 < children.size(); i += 2) {
      const Node& key = children[i];
      const Json& value = children[i + 1].value;
      if (!key.value.is_string()) return at_line(key.line, "a key must be text");
      if (key.is_merge_key) {
        for (const Json& source : value.is_array() ? value.items() : std::vector<Json>(1, value)) {
          if (!source.is_object()) return at_line(key.line, "<< takes a mapping or a list of mappings");
          merged.insert(merged.end(), source.members().begin(), source.members().end());
        }
      } else if (const auto [first, fresh] = lines.emplace(key.value.str(), key.line); fresh) {
        members.push_back({key.value.str(), value});
      } else {
        return at_line(key.line, fmt::format("the key {} is already set on line {}",
                                             in_quotes(key.value.str()), first->second));
      }
    }
    members.insert(members.begin(), merged.rbegin(), merged.rend());
    return Json::object(std::move(members));
  }

  std::string text_;
  yaml_parser_t parser_{};
  std::vector<Json> documents_;
  std::vector<Node> open_;
  std::map<std::string, Node> anchors_;
  std::size_t alias_bytes_ = 0;
};

void emit_text(YAML::Emitter& out, const std::string& text) {
  // Other YAML readers take more forms for dates, times and numbers than this one does.
  const bool numeric = text.find_first_not_of("0123456789+-_.:TZ") == std::string::npos;
  const bool simple = text.find_first_of(".<=?") != 0 && !text.starts_with("---") &&
                      std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
  if (numeric || !simple || !plain_value(text).is_string()) out << YAML::DoubleQuoted;
  // By default yaml-cpp leaves DEL and the Unicode line separators unescaped, which YAML 1.1 does not allow.
  if (contains(text, "\x7f") || contains(text, "\u2028") || contains(text, "\u2029"))
    out << YAML::EscapeNonAscii;
  out << text;
}

void emit(YAML::Emitter& out, const Json& value) {
  // An ordinary key must end within 1024 characters, and escaping can turn one byte into four.
  constexpr std::size_t kMaxShortKey = 250;
  if (value.is_string()) {
    emit_text(out, value.str());
  } else if (value.is_array()) {
    out << (value.items().empty() ? YAML::Flow : YAML::Block) << YAML::BeginSeq;
    for (const Json& item : value.items()) emit(out, item);
    out << YAML::EndSeq;
  } else if (value.is_object()) {
    out << (value.members().empty() ? YAML::Flow : YAML::Block) << YAML::BeginMap;
    for (const auto& [key, member] : value.members()) {
      if (key.size() > kMaxShortKey) out << YAML::LongKey;
      emit_text(out, key);
      emit(out, member);
    }
    out << YAML::EndMap;
  } else if (value.is_null()) {
    out << YAML::LowerNull << YAML::Null;
  } else {
    out << value.dump();
  }
}

}  // namespace

Result<std::vector<Json>> parse_yaml_documents(std::string_view text) { return YamlReader(text).read(); }

Result<Json> parse_yaml(std::string_view text) {
  const auto documents = parse_yaml_documents(text);
  if (!documents) return Error{documents.error()};
  if (documents->size() > 1)
    return Error{fmt::format("the text must hold one YAML document, but it holds {}", documents->size())};
  return documents->empty() ? Json() : documents->front();
}

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str(), out.size()) + '\n';
}

}  // namespace rayferry
