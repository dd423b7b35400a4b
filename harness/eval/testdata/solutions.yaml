# A shell command that solves each task of the starter set.
last-page: |
  cat > pages.py <<'END'
  def page_count(items, per_page):
      return -(-items // per_page)
  END
shared-default: |
  cat > tags.py <<'END'
  def add_tag(tag, tags=None):
      tags = [] if tags is None else tags
      tags.append(tag)
      return tags
  END
slug: |
  cat > slug.py <<'END'
  import re, unicodedata
  def slugify(title):
      plain = "".join(c for c in unicodedata.normalize("NFD", title.lower()) if not unicodedata.combining(c))
      return re.sub("[^a-z0-9]+", "-", plain).strip("-")
  END
duration: |
  cat > duration.py <<'END'
  import re
  def parse_duration(text):
      m = re.fullmatch("".join(f"(?:([0-9]+){unit})?" for unit in "dhms"), text)
      if not text or not m:
          raise ValueError(text)
      return sum(int(n or 0) * size for n, size in zip(m.groups(), (86400, 3600, 60, 1)))
  END
rename: sed -i.old -E 's/calc([(,])/order_total\1/g' orders.py receipt.py summary.py
quoted-csv: |
  cat > rows.py <<'END'
  import csv, io
  def read_rows(text):
      return list(csv.reader(io.StringIO(text)))
  END
merge-ranges: |
  cat > ranges.py <<'END'
  def merge(ranges):
      out = []
      for start, end in sorted(ranges):
          if out and start <= out[-1][1]:
              out[-1] = (out[-1][0], max(end, out[-1][1]))
          else:
              out.append((start, end))
      return out
  END
cache-order: |
  cat > cache.py <<'END'
  class Cache:
      def __init__(self, size):
          self.size, self.items = size, {}
      def get(self, key):
          if key in self.items:
              self.put(key, self.items[key])
          return self.items.get(key)
      def put(self, key, value):
          self.items.pop(key, None)
          self.items[key] = value
          if len(self.items) > self.size:
              del self.items[next(iter(self.items))]
  END
json-setting: sed -i.old '/"billing"/s/2/5/' config.json
count-errors: grep status=5 service.log | cut -d' ' -f2 | sort -u | wc -l > answer.txt
command-flag: sed -i.old 's/most_common()/most_common(int(sys.argv[2]) if sys.argv[1:] else None)/' top.py
sql-quotes: |
  cat > users.py <<'END'
  def find_user(db, name):
      return [row[0] for row in db.execute("SELECT id FROM users WHERE name = ?", (name,))]
  END
split-bill: |
  cat > bill.py <<'END'
  def split(cents, people):
      if people < 1:
          raise ValueError(people)
      return [cents // people + (i < cents % people) for i in range(people)]
  END
version-order: |
  cat > versions.py <<'END'
  def newest(versions):
      return max(versions, key=lambda v: [int(n) for n in v.split(".")])
  END
import-cycle: sed -i.old 's/from cart import CURRENCY/CURRENCY = "EUR"/' money.py
slow-unique: |
  cat > unique.py <<'END'
  def unique(items):
      return list(dict.fromkeys(items))
  END
build-order: |
  cat > order.py <<'END'
  from graphlib import TopologicalSorter
  def build_order(needs):
      return list(TopologicalSorter(needs).static_order())
  END
retry: |
  cat > retry.py <<'END'
  def retry(f, attempts):
      for _ in range(attempts - 1):
          try:
              return f()
          except ConnectionError:
              pass
      return f()
  END
add-months: |
  cat > months.py <<'END'
  import calendar, datetime
  def add_months(day, months):
      year, month = divmod(day.year * 12 + day.month - 1 + months, 12)
      return datetime.date(year, month + 1, min(day.day, calendar.monthrange(year, month + 1)[1]))
  END
deep-merge: |
  cat > settings.py <<'END'
  def merge(base, override):
      both = lambda k: isinstance(base.get(k), dict) and isinstance(override[k], dict)
      return {**base, **{k: merge(base[k], v) if both(k) else v for k, v in override.items()}}
  END
