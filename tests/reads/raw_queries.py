"""SQL that can be narrowed, or very nearly. Each %s is a small number."""

from django.db import connection

from tests.reads.random_queries import in_order

BOOKS = "zoo_book b JOIN zoo_author a ON a.id = b.author_id"
COUNTRIES = "zoo_author a LEFT JOIN zoo_country c ON c.id = a.country_id"

EVERYWHERE = [
    # By parameter.
    "SELECT * FROM zoo_book WHERE id = %s",
    "SELECT * FROM zoo_book WHERE %s = author_id AND (copies > %s)",
    "SELECT * FROM zoo_book WHERE id IN (%s, %s) AND author_id IN (%s, %s, %s)",
    "SELECT * FROM zoo_book WHERE title LIKE '%%' AND copies > %s AND id = %s",
    "SELECT * FROM zoo_book WHERE id = %s OR author_id = %s",
    "SELECT * FROM zoo_book WHERE id = %s AND copies > 0 OR copies = %s",
    "SELECT * FROM zoo_book WHERE NOT id = %s",
    "SELECT * FROM zoo_book WHERE id NOT IN (%s, %s)",
    "SELECT * FROM zoo_book WHERE id <> %s",
    "SELECT * FROM zoo_book WHERE id IN (%s) IS FALSE",
    "SELECT * FROM zoo_book WHERE id = %s IS NOT NULL",
    "SELECT * FROM zoo_book WHERE id = %s + 1",
    "SELECT * FROM zoo_book WHERE id IN (%s, 2, 3)",
    "SELECT * FROM zoo_book WHERE id IN (%s, copies)",
    "SELECT * FROM zoo_book WHERE copies = %s",
    "SELECT * FROM zoo_review WHERE stars = %s AND book_id = stars",
    "SELECT r.* FROM zoo_review r, zoo_book b WHERE b.id = %s AND r.book_id IN (b.id, b.copies)",
    "SELECT * FROM zoo_book x, zoo_book y WHERE x.id = %s AND y.id = x.copies",
    # Outer joins.
    "SELECT * FROM zoo_book b LEFT JOIN zoo_review r ON r.book_id = b.id WHERE b.id = %s",
    "SELECT * FROM zoo_book b LEFT JOIN zoo_review r ON r.book_id = b.id AND b.id = %s",
    "SELECT * FROM zoo_book b LEFT JOIN zoo_review r ON r.book_id = b.id AND r.book_id = %s",
    "SELECT * FROM zoo_book b RIGHT JOIN zoo_author a ON a.id = b.author_id AND a.id = %s",
    "SELECT * FROM zoo_book b FULL JOIN zoo_author a ON a.id = b.author_id AND a.id = %s",
    "SELECT * FROM zoo_book JOIN zoo_review USING (id) WHERE zoo_book.id = %s",
    "SELECT * FROM zoo_tag t LEFT JOIN (zoo_book b JOIN zoo_review r ON r.book_id = b.id) "
    "ON t.id = %s",
    # Subqueries.
    "SELECT id, (SELECT count(*) FROM zoo_review r WHERE r.book_id = b.id) FROM zoo_book b "
    "WHERE b.id = %s",
    "SELECT id, (SELECT count(*) FROM zoo_review r, (SELECT copies AS id FROM zoo_book) b "
    "WHERE r.book_id = b.id) FROM zoo_book b WHERE b.id = %s",
    "SELECT id, (SELECT count(*) FROM zoo_review r, zoo_tag t WHERE r.book_id = stars) "
    "FROM zoo_book WHERE id = %s",
    "SELECT (SELECT count(*) FROM zoo_tag WHERE author_id = %s) FROM zoo_book",
    "SELECT * FROM (SELECT * FROM zoo_book ORDER BY copies, id LIMIT 2) b WHERE b.id = %s",
    "SELECT b.id, (SELECT count(*) FROM (SELECT * FROM zoo_review r WHERE r.book_id = b.id) x) "
    "FROM zoo_book b WHERE b.id = %s",
    "SELECT id FROM zoo_book WHERE id = %s UNION ALL SELECT copies FROM zoo_book",
    "WITH zoo_book AS (SELECT copies AS id, title FROM {schema}.zoo_book) "
    "SELECT * FROM zoo_book WHERE id = %s",
    "WITH RECURSIVE chain (id) AS (SELECT id FROM zoo_keeper WHERE id = %s UNION "
    "SELECT k.id FROM zoo_keeper k JOIN chain ON k.boss_id = chain.id) SELECT * FROM chain",
    # By returned rows.
    f"SELECT b.author_id, a.name FROM {BOOKS} WHERE b.copies > %s",
    f"SELECT a.name, a.id FROM {BOOKS} ORDER BY b.id LIMIT 2",
    f"SELECT b.id, a.name FROM {BOOKS} WHERE b.id = %s",
    f"SELECT b.*, b.id, a.id, a.name FROM {BOOKS} ORDER BY b.id LIMIT 2",
    f"SELECT a.id, a.name FROM {BOOKS} WHERE a.name = 'a'",
    f"SELECT a.id, a.name FROM {BOOKS} WHERE name = 'b'",
    f"SELECT a.id, a.name FROM {BOOKS} AND a.name = 'c'",
    f"SELECT a.id, a.name FROM {BOOKS} ORDER BY a.name, b.id LIMIT 1",
    f"SELECT a.id, a.name FROM {BOOKS} ORDER BY 2 DESC, b.id LIMIT 1",
    f"SELECT a.id, a.name AS n FROM {BOOKS} ORDER BY n, b.id LIMIT 1",
    f"SELECT a.id, a.name FROM {BOOKS} ORDER BY a.name, b.id LIMIT 99 OFFSET 3",
    f"SELECT a.id, rank() OVER (ORDER BY a.name) FROM {BOOKS} ORDER BY b.id LIMIT 1",
    f"SELECT a.id FROM {BOOKS} GROUP BY a.id, a.name HAVING a.name = 'a'",
    f"SELECT x.id FROM (SELECT a.id, a.name FROM {BOOKS}) x WHERE x.name = 'a'",
    f"SELECT b.copies, (SELECT a.id FROM {BOOKS} ORDER BY b.id LIMIT 1) FROM zoo_book b",
    f"SELECT a.id, c.id FROM {BOOKS} JOIN zoo_country c ON c.id = a.country_id",
    f"SELECT a.id, c.id FROM {BOOKS} LEFT JOIN zoo_country c ON c.id = a.country_id "
    "WHERE c.name = 'a'",
    f"SELECT a.id, c.id FROM {BOOKS} LEFT JOIN zoo_country c ON c.id = a.country_id",
    f"SELECT a.id, t.id FROM {BOOKS} JOIN zoo_tag t ON t.name = a.name AND t.id = %s",
    f"SELECT a.country_id, c.name FROM {COUNTRIES} WHERE a.id = %s",
    f"SELECT a.id, c.id FROM {COUNTRIES} WHERE c.name IS NULL OR c.name = 'a'",
    "SELECT a.id, b.id FROM zoo_author a JOIN zoo_book b ON b.author_id = a.id WHERE b.copies = %s",
    "SELECT a.id, b.id FROM zoo_author a LEFT JOIN zoo_book b ON b.author_id = a.id",
    "SELECT a.id, a.name FROM zoo_book b JOIN zoo_author a ON a.id = b.copies",
    "SELECT k.id, k.name FROM zoo_record r JOIN zoo_keeper k ON k.id = r.keeper_id",
    # By columns.
    "SELECT count(*) FROM zoo_book WHERE copies > %s",
    "SELECT title FROM zoo_book WHERE copies > %s",
    "SELECT count(*) FROM (SELECT DISTINCT * FROM zoo_tag) t WHERE t.name = 'a'",
    "SELECT x.* FROM (SELECT b.* FROM zoo_book b) x",
    "SELECT id, title FROM zoo_book WHERE copies > %s",
    "SELECT id, title, copies FROM zoo_book WHERE title = 'a'",
    "SELECT id, title AS title FROM zoo_book WHERE title = 'b'",
    "SELECT id, title, copies FROM zoo_book ORDER BY copies, id LIMIT 2",
    "SELECT id, title, copies FROM zoo_book ORDER BY 3 DESC, 1 LIMIT 2",
    "SELECT id, title, copies FROM zoo_book ORDER BY 2, 1 LIMIT 2 OFFSET 2",
    "SELECT id, copies AS title FROM zoo_book ORDER BY title, id LIMIT 2",
    "SELECT id, (SELECT count(*) FROM zoo_book x WHERE x.copies < b.copies) FROM zoo_book b "
    "ORDER BY id LIMIT 1",
    "SELECT id, rank() OVER (ORDER BY 1 * copies) FROM zoo_book ORDER BY id LIMIT 1",
    "SELECT x.id FROM (SELECT id, title FROM zoo_book) x WHERE x.title = 'a'",
    "SELECT id, title FROM zoo_book WHERE copies = 1 EXCEPT SELECT id, name FROM zoo_tag",
    "SELECT id, title, copies FROM zoo_book WHERE author_id = %s ORDER BY copies, id LIMIT 1",
    "SELECT id, title FROM zoo_book WHERE author_id IN (%s, %s) ORDER BY id LIMIT 2",
    "SELECT id, title FROM zoo_book WHERE copies > (SELECT avg(copies) FROM zoo_book)",
    "SELECT k.id, boss.name FROM zoo_keeper k, zoo_keeper boss WHERE boss.id > k.id",
]
ON_ONE_DATABASE = {
    "sqlite": [
        f"SELECT a.id, max(a.name || b.id) FROM {BOOKS}",
        "SELECT * FROM zoo_book b, zoo_tag t WHERE t.name = 'a' AND b.id = %s COLLATE NOCASE",
        "SELECT id, max(copies * 9 + id) FROM zoo_book WHERE id > 0",
        "SELECT id, copies AS n FROM zoo_book WHERE n > %s",
        "SELECT id FROM zoo_book b WHERE b.'copies' > %s",
    ],
    "postgresql": [
        f"SELECT DISTINCT ON (a.name) a.id FROM {BOOKS} ORDER BY a.name, a.id",
        f"SELECT a.id, generate_series(1, a.country_id) FROM {BOOKS}",
        f"SELECT a.id, a.name FROM {BOOKS} ORDER BY a.name, b.id FETCH FIRST 1 ROW ONLY",
        f"SELECT a.id, a.name FROM {BOOKS} ORDER BY a.name, b.id OFFSET 3",
        f"SELECT a.id{', a.name' * 5} FROM {BOOKS} ORDER BY %s, b.id LIMIT 1",
        "SELECT count(*) FROM zoo_book b WHERE b::text LIKE '%%a%%'",
        "SELECT row_to_json(b)::text FROM zoo_book b",
        "SELECT id, title, copies FROM zoo_book ORDER BY least(%s, 3), id LIMIT 1",
        "SELECT * FROM zoo_book AS b (copies, title, id) WHERE b.id = %s",
        "SELECT * FROM zoo_book b, LATERAL (SELECT * FROM zoo_review r "
        "WHERE r.book_id = b.copies) x WHERE b.id = %s",
        "WITH zoo_book AS (SELECT copies AS id FROM zoo_book) SELECT * FROM zoo_book WHERE id = %s",
    ],
}


def raw_queries(random):
    for template in EVERYWHERE + ON_ONE_DATABASE[connection.vendor]:
        sql = template.format(schema="main" if connection.vendor == "sqlite" else "public")
        for _ in range(2 if "%s" in sql else 1):
            yield raw(sql, [random.randint(1, 6) for _ in range(sql.count("%s"))])


def raw(sql, params=None):
    def query():
        with connection.cursor() as cursor:
            cursor.execute(sql, params)
            return in_order(cursor.fetchall())

    return query
