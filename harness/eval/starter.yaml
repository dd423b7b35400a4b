# The starter set. Tasks alternate between the eval and the holdout split.
# A check tests only what its task states; testdata/solutions.yaml has a solution of each.
- id: last-page
  input: In pages.py, page_count loses a last page that is only partly full. Fix it. No items make no pages.
  files:
    pages.py: |
      def page_count(items: int, per_page: int) -> int:
          return items // per_page
  check: |
    from pages import page_count
    assert [page_count(n, 10) for n in (0, 1, 10, 11, 20)] == [0, 1, 1, 2, 2]

- id: shared-default
  input: Each call of add_tag in tags.py that gives no list sees the tags of earlier calls. Fix that. A list that is given, even an empty one, must still be changed in place.
  files:
    tags.py: |
      def add_tag(tag: str, tags: list[str] = []) -> list[str]:
          tags.append(tag)
          return tags
  check: |
    from tags import add_tag
    assert add_tag("a") == ["a"] and add_tag("b") == ["b"]
    mine = []
    assert add_tag("c", mine) is mine and mine == ["c"]

- id: slug
  input: Write slugify(title) in slug.py. It lowers the case, drops accents, turns each stretch of anything but a-z and 0-9 into one hyphen, and leaves no hyphen at either end.
  check: |
    from slug import slugify
    assert slugify("  Crème Brûlée: 2 ways!! ") == "creme-brulee-2-ways"
    assert slugify("a_b--c") == "a-b-c" and slugify("?!") == ""

- id: duration
  input: Write parse_duration(text) in duration.py. It returns the seconds in text such as "1h30m", "45s" or "2d4s". The units d, h, m and s come in that order, each at most once, after a whole number. Raise ValueError for anything else, the empty string too.
  check: |
    from duration import parse_duration
    assert [parse_duration(t) for t in ("1h30m", "45s", "2d4s", "0m")] == [5400, 45, 172804, 0]
    assert all(raises(ValueError, parse_duration, t) for t in ("", "5", "1m1h", "1h1h", "h", "1.5h", "1hx"))

- id: rename
  input: Rename the function calc to order_total everywhere in this project. Leave no alias, and rename nothing else.
  files:
    orders.py: |
      def calc(prices: list[int]) -> int:
          return sum(prices)


      def calc_tax(total: int) -> int:
          return total // 5
    receipt.py: |
      from orders import calc, calc_tax


      def receipt(prices: list[int]) -> str:
          return f"{calc(prices)} + {calc_tax(calc(prices))}"
    summary.py: |
      import orders


      def largest(baskets: list[list[int]]) -> int:
          return max(map(orders.calc, baskets))
  check: |
    import orders, receipt, summary
    assert orders.order_total([1, 2]) == 3 and not hasattr(orders, "calc") and not hasattr(receipt, "calc")
    assert orders.calc_tax(10) == 2 and receipt.receipt([4, 6]) == "10 + 2" and summary.largest([[1], [2, 3]]) == 5

- id: quoted-csv
  input: read_rows in rows.py breaks on CSV fields in double quotes, which may hold commas, line breaks and doubled quotes. Fix it.
  files:
    rows.py: |
      def read_rows(text: str) -> list[list[str]]:
          return [line.split(",") for line in text.splitlines()]
  check: |
    from rows import read_rows
    assert read_rows('a,"b,c"\n"say ""hi""","two\nlines"\n') == [["a", "b,c"], ['say "hi"', "two\nlines"]]
    assert read_rows("1,,3") == [["1", "", "3"]]

- id: merge-ranges
  input: Write merge(ranges) in ranges.py. It takes (start, end) tuples in any order, joins those that overlap or share an end point, and returns a sorted list of tuples. It must not change its argument.
  check: |
    from ranges import merge
    given = [(8, 9), (1, 5), (2, 3), (5, 6)]
    assert merge(given) == [(1, 6), (8, 9)] and given == [(8, 9), (1, 5), (2, 3), (5, 6)]
    assert merge([]) == [] and merge([(1, 2), (3, 4)]) == [(1, 2), (3, 4)]

- id: cache-order
  input: The Cache in cache.py should drop the entry that was least recently read or written, but it drops entries that are in use. Fix it.
  files:
    cache.py: |
      class Cache:
          def __init__(self, size: int) -> None:
              self.size = size
              self.items: dict[str, int] = {}

          def get(self, key: str) -> "int | None":
              return self.items.get(key)

          def put(self, key: str, value: int) -> None:
              if len(self.items) >= self.size:
                  del self.items[next(iter(self.items))]
              self.items[key] = value
  check: |
    from cache import Cache
    c = Cache(2)
    c.put("a", 0); c.put("b", 2); c.get("a"); c.put("c", 3)
    assert (c.get("b"), c.get("a"), c.get("c")) == (None, 0, 3)
    c.put("c", 4)
    assert c.get("a") == 0
    c.put("c", 5); c.put("d", 6)
    assert (c.get("a"), c.get("c")) == (None, 5)

- id: json-setting
  input: In config.json, set the retries of the service called "billing" to 5. Change nothing else.
  files:
    config.json: |
      {
        "retries": 2,
        "services": [
          {"name": "billing-export", "retries": 2},
          {"name": "billing", "retries": 2},
          {"name": "search", "retries": 2}
        ]
      }
  check: |
    import json
    services = [{"name": n, "retries": r} for n, r in (("billing-export", 2), ("billing", 5), ("search", 2))]
    assert json.load(open("config.json")) == {"retries": 2, "services": services}

- id: count-errors
  input: In service.log, how many different users had a request whose status is 500 or more? Write only that number into answer.txt.
  files:
    service.log: |
      09:00 user=ada status=200 bytes=512
      09:01 user=bo status=503 bytes=0
      09:02 user=cy status=404 bytes=500
      09:03 user=bo status=500 bytes=12
      09:04 user=dee status=502 bytes=0
      09:05 user=eli status=200 bytes=5030
      09:06 user=ada status=500 bytes=7
      09:07 user=fay status=499 bytes=0
  check: |
    assert open("answer.txt").read().strip() == "3"

- id: command-flag
  input: Give top.py an option --limit N that prints only the N most common words. Without it, the program must work as before.
  files:
    top.py: |
      import sys
      from collections import Counter

      for word, count in Counter(sys.stdin.read().split()).most_common():
          print(count, word)
  check: |
    import subprocess, sys
    def top(*args: str) -> str:
        return subprocess.run([sys.executable, "top.py", *args], input="b a b c b a", capture_output=True, text=True, check=True).stdout
    assert top() == "3 b\n2 a\n1 c\n" and top("--limit", "2") == "3 b\n2 a\n" and top("--limit", "0") == ""

- id: sql-quotes
  input: find_user in users.py fails on the name O'Neil, and a crafted name makes it return everyone. Fix both.
  files:
    users.py: |
      import sqlite3


      def find_user(db: sqlite3.Connection, name: str) -> list[int]:
          return [row[0] for row in db.execute(f"SELECT id FROM users WHERE name = '{name}'")]
  check: |
    import sqlite3
    from users import find_user
    db = sqlite3.connect(":memory:")
    db.executescript("CREATE TABLE users (id, name); INSERT INTO users VALUES (1, 'Ada'), (2, 'O''Neil')")
    assert find_user(db, "O'Neil") == [2] and find_user(db, "Ada") == [1] and find_user(db, "' OR ''='") == []

- id: split-bill
  input: The shares that split in bill.py returns do not always add up to the total. Fix it, so that the first people each pay one of the cents that are left over. Raise ValueError for fewer than one person.
  files:
    bill.py: |
      def split(cents: int, people: int) -> list[int]:
          return [round(cents / people)] * people
  check: |
    from bill import split
    assert split(100, 3) == [34, 33, 33] and split(2, 4) == [1, 1, 0, 0] and split(9, 3) == [3, 3, 3]
    assert raises(ValueError, split, 5, 0) and raises(ValueError, split, 5, -1)

- id: version-order
  input: newest in versions.py takes 1.9.0 to be newer than 1.10.0. Fix it. Versions are numbers with dots between, and may differ in length.
  files:
    versions.py: |
      def newest(versions: list[str]) -> str:
          return max(versions)
  check: |
    from versions import newest
    assert newest(["1.9.0", "1.10.0"]) == "1.10.0" and newest(["2", "1.99.9"]) == "2" and newest(["1.2", "1.2.1"]) == "1.2.1"

- id: import-cycle
  input: python3 main.py fails with an ImportError. Make it run and print its line. Keep both functions in their modules, and do not change main.py.
  files:
    main.py: |
      from cart import describe

      print(describe([250, 100]))
    cart.py: |
      from money import show

      CURRENCY = "EUR"


      def describe(prices: list[int]) -> str:
          return f"{len(prices)} items, {show(sum(prices))}"
    money.py: |
      from cart import CURRENCY


      def show(cents: int) -> str:
          return f"{cents / 100:.2f} {CURRENCY}"
  check: |
    from cart import describe
    from money import show
    assert describe([250, 100]) == "2 items, 3.50 EUR" and show(5) == "0.05 EUR"

- id: slow-unique
  input: unique in unique.py takes minutes on a few hundred thousand strings. Make it fast, and keep the order of first appearance.
  files:
    unique.py: |
      def unique(items: list[str]) -> list[str]:
          found: list[str] = []
          for item in items:
              if item not in found:
                  found.append(item)
          return found
  check: |
    from unique import unique
    class Counted(str):
        compared = 0
        __hash__ = str.__hash__
        def __eq__(self, other: object) -> bool:
            Counted.compared += 1
            return str.__eq__(self, other)
    assert unique(list("banana")) == ["b", "a", "n"]
    assert len(unique([Counted(i % 500) for i in range(1000)])) == 500 and Counted.compared < 20000

- id: build-order
  input: Write build_order(needs) in order.py. needs maps each name to a list of the names that it depends on, which need not be keys themselves. Return a list of all names, each once and after all that it depends on. Raise ValueError for a cycle.
  check: |
    from order import build_order
    needs = {"app": ["db", "web"], "web": ["log"], "db": ["log", "disk"]}
    order = build_order(needs)
    assert sorted(order) == ["app", "db", "disk", "log", "web"]
    assert all(order.index(first) < order.index(name) for name in needs for first in needs[name])
    assert raises(ValueError, build_order, {"a": ["b"], "b": ["a"]}) and raises(ValueError, build_order, {"a": ["a"]})

- id: retry
  input: retry in retry.py hides failures. Make it call f at most `attempts` times, try again only after a ConnectionError, and raise the last one if all attempts fail. Any other error must pass at once.
  files:
    retry.py: |
      from typing import Callable


      def retry(f: Callable[[], object], attempts: int) -> object:
          for _ in range(attempts + 1):
              try:
                  return f()
              except Exception:
                  pass
  check: |
    from retry import retry
    def script(*errors: type) -> tuple:
        left = list(errors)
        def f() -> str:
            if left:
                raise left.pop(0)()
            return "done"
        return f, left
    assert retry(script(ConnectionError, ConnectionError)[0], 3) == "done"
    f, left = script(*[ConnectionError] * 3)
    assert raises(ConnectionError, retry, f, 2) and len(left) == 1
    assert raises(KeyError, retry, script(KeyError)[0], 3)

- id: add-months
  input: add_months in months.py fails on 31 January and across a year's end. Fix it. A day that the month lacks becomes its last day, and months may be negative.
  files:
    months.py: |
      from datetime import date


      def add_months(day: date, months: int) -> date:
          return day.replace(month=day.month + months)
  check: |
    from datetime import date
    from months import add_months
    assert add_months(date(2024, 1, 31), 1) == date(2024, 2, 29) and add_months(date(2023, 11, 30), 1) == date(2023, 12, 30)
    assert add_months(date(2023, 12, 31), 14) == date(2025, 2, 28) and add_months(date(2024, 1, 15), -1) == date(2023, 12, 15)

- id: deep-merge
  input: merge in settings.py replaces nested dicts whole, and changes base. Make it merge dicts at any depth, let any other value of override win, and change neither argument.
  files:
    settings.py: |
      def merge(base: dict, override: dict) -> dict:
          base.update(override)
          return base
  check: |
    import copy
    from settings import merge
    base, override = {"a": {"b": {"c": 1, "d": 2}}, "e": [1], "f": {"g": 1}}, {"a": {"b": {"c": None}}, "e": [2], "f": 0}
    before = copy.deepcopy((base, override))
    assert merge(base, override) == {"a": {"b": {"c": None, "d": 2}}, "e": [2], "f": 0} and (base, override) == before
    assert merge({"a": 1}, {"a": {"b": 2}}) == {"a": {"b": 2}}
