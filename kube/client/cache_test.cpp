#include "kube/client/cache.h"

#include <random>

#include "base/text.h"
#include "testing/scripted_server.h"

namespace rayferry::kube {
namespace {

const Key kFirst{"team", "a"};

struct Observed {
  Observed() { list({}, 1); }
  void list(const std::vector<Json>& items, int version) {
    cache.begin_list();
    for (const Json& item : items) cache.listed(item);
    cache.end_list(std::to_string(version));
  }
  // Returns the changes since the last call, as versions: ">2 2>3 3>" is a creation, a change and a deletion.
  std::string changes() { return join(std::exchange(seen, {}), " "); }

  std::vector<std::string> seen;
  Cache cache{{.on_change = [this](const Json& before, const Json& after) {
    seen.push_back(version(before) + ">" + version(after));
  }}};
};

TEST_CASE_FIXTURE(Observed, "a relist reports only the difference") {
  list({object_at("same", 2), object_at("changed", 3), object_at("reborn", 4), object_at("gone", 5)}, 5);
  changes();
  list({object_at("same", 2), object_at("changed", 6), object_at("reborn", 7, "u2"), object_at("new", 8)}, 9);
  CHECK(changes() == "3>6 4> >7 >8 5>");
}

TEST_CASE_FIXTURE(Observed, "a list that breaks off deletes nothing") {
  list({object_at("a", 2)}, 2);
  cache.begin_list();
  cache.listed(object_at("b", 3));
  CHECK(cache.size() == 2);
  list({object_at("a", 2)}, 4);
  CHECK(cache.keys() == std::vector{kFirst});
}

TEST_CASE_FIXTURE(Observed, "a deletion reports the object's final content") {
  cache.changed(object_at("a", 2));
  cache.deleted(object_at("a", 3));
  CHECK(changes() == ">2 3>");
}

TEST_CASE_FIXTURE(Observed, "late events neither undo nor repeat an own write") {
  cache.assume(object_at("a", 3));
  for (const int version : {2, 3, 4}) cache.changed(object_at("a", version));
  CHECK(changes() == ">3 3>4");
}

TEST_CASE_FIXTURE(Observed, "a late reply does not bring back what the watch has deleted") {
  cache.changed(object_at("a", 2));
  cache.deleted(object_at("a", 3));
  cache.assume(object_at("a", 2));
  CHECK(changes() == ">2 3>");
}

TEST_CASE_FIXTURE(Observed, "an own deletion holds against the old object, but not against a new one") {
  cache.changed(object_at("a", 2));
  cache.assume_deleted(kFirst, "u1", nullptr);
  cache.changed(object_at("a", 3));
  cache.assume(object_at("a", 4));
  cache.deleted(object_at("a", 5));
  cache.changed(object_at("a", 6, "u2"));
  cache.assume_deleted(kFirst, "u1", nullptr);
  CHECK(changes() == ">2 2> >6");
}

TEST_CASE_FIXTURE(Observed, "an object that an own write took out of the selection can come back") {
  cache.changed(object_at("a", 2));
  cache.begin_list();
  cache.assume_unselected(object_at("a", 4));
  cache.listed(object_at("a", 3));
  cache.end_list("4");
  cache.changed(object_at("a", 5));
  cache.assume_unselected(object_at("a", 4));
  CHECK(changes() == ">2 2> >5");
}

TEST_CASE_FIXTURE(Observed, "a list under way does not undo own writes") {
  list({object_at("a", 2), object_at("b", 3)}, 3);
  cache.begin_list();
  cache.assume(object_at("a", 6));
  cache.assume_deleted({"team", "b"}, "u1", nullptr);
  cache.assume(object_at("c", 7));
  cache.assume(object_at("deleted-before-the-list", 4));
  changes();
  cache.listed(object_at("a", 2));
  cache.listed(object_at("b", 3));
  cache.end_list("5");
  CHECK(changes() == "4>");
}

TEST_CASE_FIXTURE(Observed, "a late reply during a list does not undo an earlier own deletion") {
  cache.assume(object_at("a", 3));
  cache.assume_deleted(kFirst, "u1", nullptr);
  cache.begin_list();
  cache.assume(object_at("a", 2));
  cache.end_list("4");
  CHECK(changes() == ">3 3>");
}

TEST_CASE_FIXTURE(Observed, "a server restored from a backup is believed") {
  cache.assume(object_at("a", 900));
  list({object_at("a", 5)}, 5);
  cache.changed(object_at("a", 6));
  CHECK(changes() == ">900 900>5 5>6");
}

TEST_CASE("trimming keeps an object's identity") {
  Cache cache({.trim = [](const Json&) { return Json(); }});
  cache.changed(object_at("a", 2).set("spec", 1));
  CHECK(cache.get(kFirst) == object_at("a", 2));
}

TEST_CASE("a full cache refuses more, and recovers") {
  Cache cache({.budget = std::make_shared<std::size_t>(object_at("a", 2).dump().size())});
  cache.changed(object_at("a", 2));
  cache.changed(object_at("a", 3, "u2"));
  CHECK_FALSE(cache.overflowed());
  cache.changed(object_at("b", 4));
  CHECK(cache.overflowed());
  cache.begin_list();
  cache.end_list("5");
  cache.changed(object_at("b", 6));
  CHECK_FALSE(cache.overflowed());
  CHECK(cache.size() == 1);
}

TEST_CASE_FIXTURE(Observed, "objects read the same once they are no longer kept parsed") {
  for (int i = 2; i < 1000; ++i) cache.changed(object_at(std::to_string(i), i));
  for (int i = 2; i < 1000; i += 2) cache.deleted(object_at(std::to_string(i), 1000 + i));
  for (int i = 3; i < 1000; i += 2) {
    REQUIRE(cache.get({"team", std::to_string(i)}) == object_at(std::to_string(i), i));
    REQUIRE(cache.get({"team", "999"}) == object_at("999", 999));
  }
}

// In this model one name is created, changed and deleted over and over. Its events, the replies to its writes
// and its lists reach the cache in any order that a network allows.
class Race {
 public:
  explicit Race(unsigned seed) : random_(seed) { start_list(); }

  void step() {
    switch (random_() % 8) {
      case 0:
      case 1:
        return write();
      case 2:
      case 3:
        return reply();
      case 4:
        return random_() % 4 == 0 ? start_list() : void();
      default:
        return read();
    }
  }

  void settle() {
    while (listing_ || watched_ < now()) read();
    while (!unanswered_.empty()) reply();
    REQUIRE(cache_.get(kFirst) == history_.back());
  }

 private:
  int now() const { return static_cast<int>(history_.size()) - 1; }

  void write() {
    const Json last = history_.back();
    const int version = now() + 1;
    const std::string id = last ? uid(last) : std::to_string(version);
    history_.push_back(last && random_() % 3 == 0 ? Json() : object_at("a", version, id));
    if (random_() % 3 != 0) unanswered_.push_back(version);
  }

  void reply() {
    if (unanswered_.empty()) return;
    std::swap(unanswered_[random_() % unanswered_.size()], unanswered_.back());
    const int at = unanswered_.back();
    unanswered_.pop_back();
    if (history_[at]) return cache_.assume(history_[at]);
    cache_.assume_deleted(kFirst, uid(history_[at - 1]), nullptr);
  }

  void start_list() {
    cache_.begin_list();
    listing_ = true;
    watched_ = now();
  }

  void read() {
    if (std::exchange(listing_, false)) {
      if (history_[watched_]) cache_.listed(history_[watched_]);
      cache_.end_list(std::to_string(watched_));
    } else if (watched_ < now()) {
      const int at = ++watched_;
      history_[at] ? cache_.changed(history_[at]) : cache_.deleted(object_at("a", at, uid(history_[at - 1])));
    }
  }

  void check(const Json& after) {
    if (!after) return;
    REQUIRE(newer(version(after), shown_));
    shown_ = version(after);
  }

  std::mt19937 random_;
  // The index is the version. An entry is null while the object is absent.
  std::vector<Json> history_{Json()};
  std::vector<int> unanswered_;
  int watched_ = 0;
  bool listing_ = false;
  std::string shown_;
  Cache cache_{{.on_change = [this](const Json&, const Json& after) { check(after); }}};
};

TEST_CASE("in any race an object only moves forward, and ends as the server has it") {
  for (unsigned seed = 1; seed <= 1000; ++seed) {
    CAPTURE(seed);
    Race race(seed);
    for (int step = 0; step < 60; ++step) race.step();
    race.settle();
  }
}

TEST_CASE("caches share a budget, and one that goes gives its part back") {
  const auto budget = std::make_shared<std::size_t>(object_at("a", 2).dump().size());
  Cache second({.budget = budget});
  {
    Cache first({.budget = budget});
    first.changed(object_at("a", 2));
    second.changed(object_at("b", 3));
    CHECK(second.overflowed());
  }
  second.changed(object_at("b", 4));
  CHECK(second.size() == 1);
}

}  // namespace
}  // namespace rayferry::kube
