#include "base/yaml.h"

#include <fmt/core.h>
#include <yaml-cpp/emitter.h>
#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <map>
#include <sstream>

#include "base/text.h"

namespace rayferry {
namespace {

// What aliases may add to a text. The API server takes 3 MiB in all.
constexpr std::size_t kMaxAliasBytes = std::size_t{16} << 20U;

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::find(words.begin(), words.end(), text) != words.end();
}

// With Go's prefixes: 0x, 0o, 0b, and a bare 0 for octal.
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

// Null if the text is no number.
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

// An unquoted scalar, by the YAML 1.1 rules that Kubernetes follows.
Json plain_value(const std::string& text) {
  if (is_one_of(text, {"", "~", "null", "Null", "NULL"})) return {};
  if (is_one_of(text, {"true", "True", "TRUE", "yes", "Yes", "YES", "on", "On", "ON", "y", "Y"})) return true;
  if (is_one_of(text, {"false", "False", "FALSE", "no", "No", "NO", "off", "Off", "OFF", "n", "N"}))
    return false;
  if (Json value = number(text)) return value;
  return text;
}

bool is_utf8(const std::string& text) {
  return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80; }) ||
         Json::parse(Json(text).dump());
}

// yaml-cpp reads the escapes \N and \_ as single Latin-1 bytes.
std::string with_escapes_mended(const std::string& text) {
  std::string result;
  int bytes_to_follow = 0;
  for (const char letter : text) {
    if (bytes_to_follow == 0 && (letter == '\x85' || letter == '\xA0')) result += '\xC2';
    bytes_to_follow = std::max({bytes_to_follow, std::countl_one(static_cast<unsigned char>(letter)), 1}) - 1;
    result += letter;
  }
  return result;
}

// yaml-cpp does not take a lone CR for a line end, and misses an unclosed quote if the last line is blank.
std::string prepared(std::string_view original) {
  std::string text(original);
  const bool utf16 = original.substr(0, 4).find('\0') != std::string_view::npos;
  if (utf16) return text;
  for (auto at = text.find('\r'); at != std::string::npos; at = text.find('\r', at + 1)) {
    if (text[at + 1] != '\n') text[at] = '\n';
  }
  const std::size_t last = text.find_last_not_of(" \t");
  if (last != std::string::npos && text[last] == '\n') text.erase(last + 1).append("#");
  return text;
}

// Well-formed text that we do not take, as opposed to yaml-cpp's syntax errors.
struct Refusal : YAML::Exception {
  using YAML::Exception::Exception;
};

// Builds from events. An alias shares its anchor's memory, so only its size needs counting.
class TreeFromYaml : public YAML::EventHandler {
 public:
  std::vector<Json> take() { return std::move(documents_); }

  void OnDocumentStart(const YAML::Mark& mark) override {
    // yaml-cpp yields empty documents for ever at a token that it cannot place.
    if (std::exchange(document_start_, mark.pos) == mark.pos)
      throw YAML::Exception(mark, "unexpected character");
    anchors_.clear();
  }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override { add({.mark = mark}, anchor); }
  void OnScalar(const YAML::Mark& mark, const std::string& tag, YAML::anchor_t anchor,
                const std::string& scanned) override {
    const std::string text = with_escapes_mended(scanned);
    if (!is_utf8(text)) throw Refusal(mark, "the text is not UTF-8");
    const bool plain = is_one_of(tag, {"?", "tag:yaml.org,2002:bool", "tag:yaml.org,2002:int",
                                       "tag:yaml.org,2002:float", "tag:yaml.org,2002:null"});
    // A key stays as it was written.
    add({.value = plain && !expects_key() ? plain_value(text) : Json(text),
         .mark = mark,
         .bytes = text.size() + 1,
         .merges = plain && text == "<<"},
        anchor);
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw Refusal(mark, "an alias refers to a value that contains it");
    alias_bytes_ += found->second.bytes;
    if (alias_bytes_ > kMaxAliasBytes) {
      throw Refusal(mark, fmt::format("aliases expand to more than {} MiB", kMaxAliasBytes >> 20U));
    }
    Node node = found->second;
    node.mark = mark;
    add(std::move(node), YAML::NullAnchor);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(Json::array(), mark, anchor);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(Json::object(), mark, anchor);
  }
  void OnSequenceEnd() override { close(); }
  void OnMapEnd() override { close(); }

 private:
  struct Node {
    Json value;
    YAML::Mark mark;
    std::size_t bytes = 1;  // With aliases expanded.
    std::size_t height = 0;
    bool merges = false;
  };
  struct Container {
    Node node;
    YAML::anchor_t anchor;
    std::vector<Node> children;  // In a mapping, keys and values take turns.
  };

  bool expects_key() const {
    return !open_.empty() && open_.back().node.value.is_object() && open_.back().children.size() % 2 == 0;
  }

  void check_depth(const Node& node) const {
    if (open_.size() + node.height <= Json::kMaxDepth) return;
    throw Refusal(node.mark, fmt::format("nested deeper than {} levels", Json::kMaxDepth));
  }

  void open(Json empty, const YAML::Mark& mark, YAML::anchor_t anchor) {
    Node node{.value = std::move(empty), .mark = mark, .height = 1};
    check_depth(node);
    open_.push_back({std::move(node), anchor});
  }

  void close() {
    auto [node, anchor, children] = std::move(open_.back());
    open_.pop_back();
    for (const Node& child : children) {
      node.bytes += child.bytes;
      node.height = std::max(node.height, child.height + 1);
      if (node.value.is_array()) node.value.push(child.value);
    }
    if (node.value.is_object()) node.value = mapping(children);
    add(std::move(node), anchor);
  }

  void add(Node node, YAML::anchor_t anchor) {
    check_depth(node);
    if (anchor != YAML::NullAnchor) anchors_[anchor] = node;
    if (!open_.empty()) {
      open_.back().children.push_back(std::move(node));
    } else if (node.value) {
      documents_.push_back(std::move(node.value));
    }
  }

  // A mapping's own keys win over merged ones, and an earlier merge over a later one.
  static Json mapping(const std::vector<Node>& children) {
    std::map<std::string_view, int> lines;
    std::vector<Json::Member> members;
    std::vector<Json::Member> merged;
    for (std::size_t i = 0; i + 1 < children.size(); i += 2) {
      const Node& key = children[i];
      const Json& value = children[i + 1].value;
      if (!key.value.is_string()) throw Refusal(key.mark, "a key must be text");
      if (key.merges) {
        for (const Json& source : value.is_array() ? value.items() : std::vector<Json>(1, value)) {
          if (!source.is_object()) throw Refusal(key.mark, "<< takes a mapping or a list of mappings");
          merged.insert(merged.end(), source.members().begin(), source.members().end());
        }
      } else if (const auto [first, fresh] = lines.emplace(key.value.str(), key.mark.line + 1); fresh) {
        members.push_back({key.value.str(), value});
      } else {
        throw Refusal(key.mark, fmt::format("the key {} is already set on line {}",
                                            in_quotes(key.value.str()), first->second));
      }
    }
    members.insert(members.begin(), merged.rbegin(), merged.rend());
    return Json::object(std::move(members));
  }

  std::vector<Json> documents_;
  std::vector<Container> open_;
  std::map<YAML::anchor_t, Node> anchors_;
  std::size_t alias_bytes_ = 0;
  int document_start_ = -1;
};

void emit_text(YAML::Emitter& out, const std::string& text) {
  // Other readers take more for dates, times and numbers than we do.
  const bool numeric = text.find_first_not_of("0123456789+-_.:TZ") == std::string::npos;
  const bool simple = text.find_first_of(".<=?") != 0 && !text.starts_with("---") &&
                      std::all_of(text.begin(), text.end(), [](char c) { return c >= ' ' && c <= '~'; });
  if (numeric || !simple || !plain_value(text).is_string()) out << YAML::DoubleQuoted;
  out << text;
}

void emit(YAML::Emitter& out, const Json& value) {
  // An ordinary key ends within 1024 characters, and an escape takes four for a byte.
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

// What editors and pasting leave behind. yaml-cpp fails some way after it, in words that do not name it.
std::string likely_cause(std::string_view text) {
  for (int number = 1; !text.empty(); ++number, text = cut(text, "\n").second) {
    const std::string_view line = cut(text, "\n").first;
    const std::string_view indentation = line.substr(0, line.find_first_not_of(" \t"));
    const auto hint = [&](std::string_view what) { return fmt::format(" (line {} {})", number, what); };
    if (line.starts_with("```")) return hint("is a Markdown fence");
    if (line.find("\u00a0") != std::string_view::npos) return hint("holds a no-break space");
    if (indentation.find('\t') != std::string_view::npos) return hint("is indented with a tab");
  }
  return "";
}

Error at_line(const YAML::Mark& mark, std::string_view cause) {
  return Error{fmt::format("line {}: {}", std::max(mark.line, 0) + 1, cause)};
}

}  // namespace

Result<std::vector<Json>> parse_yaml_documents(std::string_view text) {
  std::istringstream in(prepared(text));
  TreeFromYaml builder;
  try {
    YAML::Parser parser(in);
    while (parser.HandleNextDocument(builder)) {
    }
    return builder.take();
  } catch (const Refusal& refusal) {
    return at_line(refusal.mark, refusal.msg);
  } catch (const YAML::Exception& error) {
    // yaml-cpp does not take all of JSON: surrogate pairs, for one.
    if (const auto json = Json::parse(text)) return std::vector<Json>(1, *json);
    // What follows a colon in its messages is a piece of the input.
    return at_line(error.mark, fmt::format("not YAML: {}{}", cut(error.msg, ":").first, likely_cause(text)));
  }
}

Result<Json> parse_yaml(std::string_view text) {
  const auto documents = parse_yaml_documents(text);
  if (!documents) return Error{documents.error()};
  if (documents->size() > 1)
    return Error{fmt::format("expected one YAML document, found {}", documents->size())};
  return documents->empty() ? Json() : documents->front();
}

std::string to_yaml(const Json& value) {
  YAML::Emitter out;
  emit(out, value);
  return std::string(out.c_str(), out.size()) + '\n';
}

}  // namespace rayferry
