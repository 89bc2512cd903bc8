#include "formats/checkpoint/pickle.h"

#include <charconv>
#include <cstring>
#include <unordered_map>
#include <utility>

#include "base/fail.h"

namespace pointmill::pickle {
namespace {

using enum Object::Kind;

/// A network with its optimiser has some ten thousand.
constexpr std::size_t most_objects = 1 << 22;

[[noreturn]] void fail_damaged() {
  fail("its pickled data is damaged or cut short; copy or save it again");
}

class Machine {
 public:
  Machine(std::string_view& bytes, Heap& heap) : bytes_(bytes), heap_(heap) {}

  const Object& run() {
    for (char code = take(1)[0]; code != '.'; code = take(1)[0]) {
      if (stack_.size() + marks_.size() + memo_.size() + heap_.size() > most_objects) {
        fail("it has over {} objects; save the model's state_dict alone", most_objects);
      }
      if (!read_value(code) && !read_container(code) && !read_reference(code)) {
        fail(
            "it has the pickle code {:#04x}, which torch.save does not write; save it again with "
            "that",
            code & 0xff);
      }
    }
    return *pop();
  }

 private:
  std::string_view take(std::uint64_t count) {
    if (count > bytes_.size()) fail_damaged();
    return std::exchange(bytes_, bytes_.substr(count)).substr(0, count);
  }

  std::uint64_t take_number(std::size_t size) {
    std::uint64_t number = 0;
    std::memcpy(&number, take(size).data(), size);
    return number;
  }

  std::string_view take_line() {
    const std::string_view line = take(bytes_.find('\n'));
    take(1);
    return line;
  }

  std::int64_t take_digits() {
    const std::string_view line = take_line();
    std::int64_t number = 0;
    std::from_chars(line.begin(), line.end(), number);
    return number;
  }

  Object& push(Object object) {
    return *stack_.emplace_back(&heap_.emplace_back(std::move(object)));
  }
  void push_text(std::string_view characters) { push({text, 0, characters}); }
  void push_signed(std::size_t size) {
    if (size == 0 || size > 8) {
      take(size);
      push({size == 0 ? integer : other});
      return;
    }
    const std::size_t spare = 64 - 8 * size;
    push({integer, static_cast<std::int64_t>(take_number(size) << spare) >> spare});
  }

  Object& top() {
    if (stack_.size() <= (marks_.empty() ? 0 : marks_.back())) fail_damaged();
    return *stack_.back();
  }

  Object* pop() {
    Object* object = &top();
    stack_.pop_back();
    return object;
  }

  std::vector<const Object*> pop_some(std::size_t count) {
    std::vector<const Object*> objects(count);
    while (count > 0) objects[--count] = pop();
    return objects;
  }

  std::vector<const Object*> pop_marked() {
    if (marks_.empty()) fail_damaged();
    std::vector<const Object*> objects = pop_some(stack_.size() - marks_.back());
    marks_.pop_back();
    return objects;
  }

  bool read_value(char code) {
    switch (code) {
      case 'N': push({}); break;
      case '\x88':
      case '\x89': push({integer, code == '\x88' ? 1 : 0}); break;
      case 'K': push({integer, static_cast<std::int64_t>(take_number(1))}); break;
      case 'M': push({integer, static_cast<std::int64_t>(take_number(2))}); break;
      case 'J': push_signed(4); break;
      case '\x8a': push_signed(take_number(1)); break;
      case '\x8b': push_signed(take_number(4)); break;
      case 'I':
      case 'L': push({integer, take_digits()}); break;
      case 'G': push({real, 0, take(8)}); break;
      case 'U':
      case 'C':
      case '\x8c': push_text(take(take_number(1))); break;
      case 'T':
      case 'B':
      case 'X': push_text(take(take_number(4))); break;
      case '\x8d':
      case '\x8e':
      case '\x96': push_text(take(take_number(8))); break;
      case '\x80': take(1); break;  // The protocol.
      case '\x95': take(8); break;  // A frame's length.
      default: return false;
    }
    return true;
  }

  void push_items(Object::Kind kind, std::vector<const Object*> items) {
    push({.kind = kind, .items = std::move(items)});
  }

  void extend(std::vector<const Object*> Object::*list, const std::vector<const Object*>& more) {
    if (list == &Object::entries && more.size() % 2 != 0) fail_damaged();
    std::vector<const Object*>& own = top().*list;
    own.insert(own.end(), more.begin(), more.end());
  }

  bool read_container(char code) {
    switch (code) {
      case '(': marks_.push_back(stack_.size()); break;
      case ')':
      case ']':
      case '\x8f': push({sequence}); break;
      case '\x85':
      case '\x86':
      case '\x87': push_items(sequence, pop_some(code - '\x84')); break;
      case 't':
      case 'l':
      case '\x91': push_items(sequence, pop_marked()); break;
      case 'a': extend(&Object::items, pop_some(1)); break;
      case 'e':
      case '\x90': extend(&Object::items, pop_marked()); break;
      case '}': push({dictionary}); break;
      case 's': extend(&Object::entries, pop_some(2)); break;
      case 'u': extend(&Object::entries, pop_marked()); break;
      case 'R':
      case '\x81': push_items(call, pop_some(2)); break;
      case '\x92': push_items(call, pop_some(3)); break;
      case 'o': push_items(other, pop_marked()); break;
      case 'b': {
        const Object* state = pop();
        top().state = state;
        break;
      }
      case '0': pop(); break;
      case '1': pop_marked(); break;
      default: return false;
    }
    return true;
  }

  void recall(std::uint64_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) fail_damaged();
    stack_.push_back(found->second);
  }

  bool read_reference(char code) {
    switch (code) {
      case 'q': memo_[take_number(1)] = &top(); break;
      case 'r': memo_[take_number(4)] = &top(); break;
      case '\x94': memo_.emplace(memo_.size(), &top()); break;
      case 'h': recall(take_number(1)); break;
      case 'j': recall(take_number(4)); break;
      case '2': stack_.push_back(&top()); break;
      case 'Q': push_items(persistent, pop_some(1)); break;
      case 'c': {
        const std::string_view module = take_line();
        push({global, 0, take_line(), module});
        break;
      }
      case '\x93': {
        const std::vector<const Object*> names = pop_some(2);
        push({global, 0, names[1]->text, names[0]->text});
        break;
      }
      default: return false;
    }
    return true;
  }

  std::string_view& bytes_;
  Heap& heap_;
  std::vector<Object*> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint64_t, Object*> memo_;
};

}  // namespace

const Object& read(std::string_view& bytes, Heap& heap) { return Machine(bytes, heap).run(); }

}  // namespace pointmill::pickle
