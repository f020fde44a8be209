"""Generates SELECT statements over the tables of a SQLite connection, with constants from them."""

from random import Random

# Columns that are worth comparing with each other, by the name of the first.
DOMAINS = {
    "run": ["run"],
    "process": ["process"],
    "thread": ["thread", "freed_by"],
    "function": ["function", "caller", "symbol", "inlined"],
    "time_ns": ["time_ns", "start_ns", "end_ns", "freed_ns", "started_ns", "last_ns"],
    "duration_ns": ["duration_ns", "self_ns"],
    "site": ["site"],
}
DOMAIN_OF = {column: domain for domain, columns in DOMAINS.items() for column in columns}
LARGE_TABLES = ["calls", "events", "blocks", "accesses"]
COLLATIONS = ["", "", " COLLATE NOCASE", " COLLATE RTRIM", " COLLATE BINARY"]
JOINS = ["JOIN", "LEFT JOIN", "CROSS JOIN", "RIGHT JOIN", "FULL JOIN"]


def quote_value(value):
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    return "NULL" if value is None else repr(value)


class StatementGenerator:
    def __init__(self, db, tables, seed):
        self.random, self.tables = Random(seed), tables
        self.columns = {
            table: [row[1] for row in db.execute(f"PRAGMA table_info({table})")] for table in tables
        }
        self.rows = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in tables}

    def choose_option(self, *options):
        return self.random.choice(options)

    def choose_table(self):
        return self.choose_option(*self.tables, *(t for t in LARGE_TABLES * 2 if self.rows[t]))

    def choose_column(self, table):
        columns = self.columns[table]
        return self.choose_option(
            *columns, *(column for column in columns * 4 if column in DOMAIN_OF)
        )

    def generate_constant(self, table, column):
        """A value of the column, often in another type or letter case."""
        rows = self.rows[table]
        value = self.choose_option(*rows)[self.columns[table].index(column)] if rows else 1
        if self.random.random() < 0.06:
            return self.choose_option(
                "NULL", "-1", "0", "1e30", "9223372036854775807", "'x'", "x'31'"
            )
        if isinstance(value, str):
            text = quote_value(self.choose_option(value, value, value.swapcase(), value + " "))
            return text + self.choose_option(*COLLATIONS)
        if value is None:
            return "NULL"
        return self.choose_option(
            *[quote_value(value)] * 4,
            f"{value}.0",
            f"{value}.5",
            f"'{value}'",
            f"' {value}.0'",
            f"CAST({value} AS TEXT)",
            f"CAST({value} AS REAL)",
        )

    def generate_comparison(self, table, alias):
        column = self.choose_column(table)
        name = f'{alias}."{column}"' + self.choose_option(*[""] * 12, *COLLATIONS)
        a, b, c = (self.generate_constant(table, column) for _ in range(3))
        other = self.choose_column(table)
        pair = f'({name}, {alias}."{other}")'
        return self.choose_option(
            f"{name} = {a}",
            f"{a} = {name}",
            f"{name} {self.choose_option('<', '<=', '>', '>=', '!=', 'IS', 'IS NOT')} {a}",
            f"{name} {self.choose_option('<', '<=', '>', '>=')} {a}",
            f"{name} BETWEEN {a} AND {b}",
            f"{name} {self.choose_option('IN', 'IN', 'NOT IN')} ({a}, {b}, {c})",
            f"{name} IN ({a})",
            f"{name} IN (SELECT {a})",
            f"{name} IN (SELECT {a} UNION ALL SELECT {b})",
            f"({name} = {a} OR {name} = {b})",
            f"{pair} >= ({a}, {self.generate_constant(table, other)})",
            f"{pair} IN (SELECT {a}, {self.generate_constant(table, other)})",
            f"{name} {self.choose_option('LIKE', 'GLOB')} {a}",
            f"{name} LIKE substr({a}, 1, 2) || '%'",
            f"{name} GLOB '*' || substr({a}, 2)",
            f"{name} IS NULL",
        )

    def generate_condition(self, table, alias, depth=2):
        if not depth or self.random.random() < 0.5:
            return self.generate_comparison(table, alias)
        a, b = (self.generate_condition(table, alias, depth - 1) for _ in range(2))
        return self.choose_option(f"({a} AND {b})", f"({a} OR {b})", f"({a} OR {b})", f"NOT ({a})")

    def choose_join_columns(self, left, right):
        pairs = [
            (a, b)
            for a in self.columns[left]
            for b in self.columns[right]
            if a in DOMAIN_OF and DOMAIN_OF[a] == DOMAIN_OF.get(b)
        ]
        a, b = (
            self.choose_option(*pairs) if pairs else (self.columns[left][0], self.columns[right][0])
        )
        return f"a.{a}", f"b.{b}" + self.choose_option(*[""] * 8, *COLLATIONS)

    def generate_sample(self, table):
        """A few rows of the table, which bounds the size of a join."""
        condition = self.generate_condition(table, table)
        order = self.format_column_list(table)
        return f"(SELECT * FROM {table} WHERE {condition} ORDER BY {order} LIMIT 4)"

    def format_column_list(self, table):
        return ", ".join(f'"{column}"' for column in self.columns[table])

    def generate_join(self):
        left, right = self.choose_table(), self.choose_table()
        both_large = left in LARGE_TABLES and right in LARGE_TABLES
        is_sampled = both_large or "sites" in (left, right) or self.random.random() < 0.3
        source = f"{self.generate_sample(left) if is_sampled else left} a"
        a, b = self.choose_join_columns(left, right)
        link = f"{b} {self.choose_option('=', '=', '=', 'IS', '<', '>=')} {a}"
        condition, join = self.generate_condition(right, "b"), self.choose_option(*JOINS)
        shared = [c for c in self.columns[left] if c in self.columns[right] and c != "column"]
        using = ", ".join(self.random.sample(shared, min(len(shared), self.choose_option(1, 1, 2))))
        result = self.choose_option("count(*)", f"{a}, {b}, count(*)")
        group = "" if result == "count(*)" else " GROUP BY 1, 2 COLLATE BINARY"
        inner = f"FROM {right} b WHERE"
        return self.choose_option(
            f"SELECT {result} FROM {source} {join} {right} b ON {link} AND {condition}{group}",
            f"SELECT {result} FROM {source} {join} {right} b ON {link} WHERE {condition}{group}",
            f"SELECT {result} FROM {source} {join} {right} b"
            + (f" USING ({using})" if using else "")
            + group,
            f"SELECT {result} FROM {source} NATURAL {join} {right} b{group}",
            f"SELECT {a}, (SELECT count(*) {inner} {link} AND {condition}) FROM {source}",
            f"SELECT a.* FROM {source} WHERE {self.choose_option('', 'NOT')} EXISTS"
            f" (SELECT 1 {inner} {link} AND {condition})",
            f"SELECT * FROM {left} a WHERE {a} IN (SELECT {b} {inner} {condition})",
        )

    def generate_scan(self):
        table = self.choose_table()
        column = f'"{self.choose_column(table)}"'
        source = f"FROM {table} a WHERE {self.generate_condition(table, 'a')}"
        order = f"ORDER BY {column}{self.choose_option('', '', ' DESC')}"
        limit = f"LIMIT {self.choose_option(1, 7, 50)} OFFSET {self.choose_option(0, 0, 5)}"
        return self.choose_option(
            f"SELECT * {source}",
            f"SELECT * {source}",
            f"SELECT {column} {source} {order} {limit}",
            f"SELECT DISTINCT {column} {source}",
            f"SELECT {column}, count(*) {source} GROUP BY 1",
            f"SELECT min({column}), max({column}) {source}",
            f"SELECT count(*) FROM (SELECT 1 {source} {limit})",
        )

    def generate_statement(self):
        return self.choose_option(self.generate_scan, self.generate_join)()
