import io
import json
from contextlib import closing
from datetime import timedelta
from decimal import Decimal

import pytest
from django.core.management import CommandError, call_command
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from shops.importing import checking
from shops.models import Category, Shop
from tests.factories import CategoryFactory, ShopFactory
from tests.servers import Site, manage
from tests.shops.api.test_shop_writes import FULL

pytestmark = pytest.mark.django_db

CLEAN = (
    'name,category,avg_price,address\nCafé Luna,Tea room,6.50,"1 Quay,\nLeith"\nRye,Tea room,,\n'
)
CLEAN_SHOPS = [
    ("Café Luna", "Tea room", Decimal("6.50"), "1 Quay,\nLeith"),
    ("Rye", "Tea room", None, ""),
]


@pytest.fixture
def output():
    return io.StringIO()


@pytest.fixture
def run(tmp_path, output, monkeypatch):
    monkeypatch.setattr(checking, "BATCH_SIZE", 2)

    def run(content, *args):
        path = tmp_path / "shops"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        call_command("import_shops", *args, str(path), stdout=output, stderr=output)
        return output.getvalue()

    return run


def stored(*fields):
    return list(Shop.objects.order_by("pk").values_list(*fields, flat=len(fields) == 1))


SAVED_AS = {
    "clean": CLEAN,
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "title": "Name:,Autumn list,,\nShops; all of them\n\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\nRye", "\n,,,\n \nRye") + "\n\n",
    "headers": CLEAN.replace("name,category,avg_price", ' NAME , "Category",Avg  Price'),
    "short rows": CLEAN.replace("room,,", "room"),
    "long rows": CLEAN.replace('Leith"', 'Leith",').replace("room,,", "room,,,"),
    "joined": CLEAN.replace("Rye", "\ufeffname,category,avg_price,address\nRye"),
    "semicolons": 'name;category;avg_price;address\nCafé Luna;Tea room;6,50;"1 Quay,\nLeith"\n'
    " Rye ;ｔｅａ  ROOM;;",
    "tabs": 'name\tcategory\tavg_price\taddress\nCafé Luna\tTea room\t6,5\t"1 Quay,\nLeith"\n'
    "Rye\tTea room\t\t",
    "json lines": '\ufeff\r\n{"Name": "Café Luna", "category": "Tea room", "avg price": 6.5, '
    '"address": "1 Quay,\\nLeith"}\r\n\r\n{"name": "Rye", "category": "Tea room"}',
}


def test_a_zero_is_stored_without_its_sign(run):
    run("name,longitude\nGreenwich,-0.000\n")
    assert str(*stored("longitude")) == "0.0"


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_file_gives_the_same_shops_however_it_was_saved(run, form):
    assert "2 added" in run(SAVED_AS[form])
    assert stored("name", "category__name", "avg_price", "address") == CLEAN_SHOPS


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_until_it_is_named(run, encoding):
    with pytest.raises(CommandError, match=r"not utf-8 text.*--encoding"):
        run(CLEAN.encode(encoding))
    run(CLEAN.encode(encoding), "--encoding", encoding)
    assert stored("name") == ["Café Luna", "Rye"]


def test_columns_are_chosen_by_header_and_the_others_are_named(run):
    chosen = ["--column", "name=Nombre", "Area=barrio", "--column", "external_id=id"]
    said = run("id,nombre,name,barrio,phone\n1,Luna,Moon,Sur,400\n", *chosen)
    assert stored("external_id", "name", "area", "phone") == [("1", "Luna", "Sur", "400")]
    assert "Unused columns: 3 'name'." in said


def test_keys_are_chosen_as_columns_are(run):
    said = run('{"id": 7, "title": "Luna", "x": 1}', "--column", "name=title", "external_id=id")
    assert stored("external_id", "name") == [("7", "Luna")]
    assert "Unused columns: 'x'." in said


@pytest.mark.parametrize(
    "content",
    [
        '\ufeffLuna,"a;\nb",4.5\nRye,c,\n',
        "Luna;a,b;4,5\nRye;c;\n",
        "Luna\ta\t4,5\nRye\tc\t\n",
        "name,note,stars\nLuna,a,4.5\nRye,c,\n",
    ],
)
def test_columns_are_chosen_by_number(run, content):
    said = run(content, "--column", "name=1", "rating=3")
    assert stored("name", "rating") == [("Luna", 4.5), ("Rye", None)]
    assert "Unused columns: 2" in said


@pytest.mark.parametrize(
    ("field", "cell", "value"),
    [
        ("latitude", "55,953", 55.953),
        ("longitude", "−３．５", -3.5),
        ("avg_price", "1.234,50", Decimal("1234.5")),
        ("avg_price", "1,234.50", Decimal("1234.5")),
        ("avg_price", "1\u00a0234", 1234),
        ("sold", "3,907", 3907),
        ("sold", "1.000.000", 1_000_000),
        ("sold", "", 0),
        ("phone", "0131", "0131"),
        (
            "images",
            "http://a.com/1,2.jpg, http://a.com/3,",
            ["http://a.com/1,2.jpg", "http://a.com/3"],
        ),
        ("images", '["http://a.com/1"]', ["http://a.com/1"]),
        ("images", "", []),
    ],
)
def test_a_cell_is_read_as_people_write_it(run, field, cell, value):
    run(f"name\t{field}\nA\t{cell}\n")
    assert stored(field) == [value]


def test_an_imported_shop_equals_a_posted_one(run, client):
    run(json.dumps(FULL))
    assert FULL.items() <= client.get("/api/shops/").json()["results"][0].items()


def test_importing_again_writes_nothing(run):
    content = f'{json.dumps(FULL)}\n{{"external_id": "2", "name": "B", "avg_price": 0.1}}'
    run(content)
    with CaptureQueriesContext(connection) as queries:
        assert "0 added, 0 updated, 2 unchanged" in run(content)
    assert not [each for each in queries if each["sql"].startswith(("INSERT", "UPDATE"))]


def test_a_known_shop_changes_only_in_the_columns_of_the_file(run):
    shop = ShopFactory(external_id="1", area="Leith", rating=4)
    other = CategoryFactory(name="Books")
    said = run("external_id,name,category,rating\n1,New,books,\n2,Second,,3\n")
    assert "1 added, 1 updated" in said
    after = Shop.objects.get(pk=shop.pk)
    assert (after.name, after.category, after.rating, after.area) == ("New", other, None, "Leith")
    assert after.created_at == shop.created_at
    assert after.updated_at > shop.updated_at


def test_a_line_of_json_keeps_the_fields_that_only_other_lines_give(run):
    for key in "12":
        ShopFactory(external_id=key, area="Leith")
    run('{"external_id": 1, "name": "A", "area": "Sur"}\n{"external_id": 2, "name": "B"}')
    assert stored("name", "area") == [("A", "Sur"), ("B", "Leith")]


BAD_ROWS = [
    ("9,B,91", "Line 5, column 3 'Lat', field latitude, value '91': Ensure this value is less"),
    ("9,B,nan", "Line 5, column 3 'Lat', field latitude"),
    ("9,,1", "Line 5, column 2 'name', field name, value '': This field may not be blank"),
    ("9,a\0b,1", "Line 5, column 2 'name', field name"),
    ("1,B,1", "Line 5, column 1 'external_id', field external_id, value '1': Line 2 has the same"),
    ("9,B,1,1.000", "field sold, value '1.000': This may be thousands or decimals"),
    ("9,B,1,1,ftp://a.com", "field images, value ['ftp://a.com']: Item 1: Enter an http"),
    ("9,B,1,1,[oops", "field images, value '[oops': Give URLs"),
    ("9,B,1,1,,new,", "Line 5: Expected 6 cells with ',' between them, not 7"),
    ("Total: 2 shops", "Line 5: Expected 6 cells"),
]


@pytest.mark.parametrize(("row", "message"), BAD_ROWS)
def test_a_bad_row_is_named_and_stops_the_import_unless_skipped(run, output, row, message):
    content = f'external_id,name,Lat,sold,images,category\n1,"A\nA",,,,new\n\n{row}\n3,C,,,,\n'
    with pytest.raises(CommandError, match="Nothing was imported, because of 1 bad row"):
        run(content, "--column", "latitude=lat")
    assert message in output.getvalue()
    assert (Shop.objects.count(), Category.objects.count()) == (0, 0)

    assert "1 skipped" in run(content, "--column", "latitude=lat", "--skip-bad")
    assert stored("external_id") == ["1", "3"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"name": ', "Line 2: Each line must be one JSON object"),
        ("[1]", "Line 2: Each line must be one JSON object"),
        ("[" * 100_000, "nested too deeply"),
        ("{}", "Line 2, field name: This field is required"),
        ('{"name": "B", "rating": NaN}', "Line 2, column 'rating', field rating"),
        ('{"name": "B", "sold": Infinity}', "Line 2, column 'sold', field sold"),
        ('{"name": "\\ud800"}', "Line 2, column 'name', field name"),
        ('{"name": "B", "Name": "C"}', "The key 'name' gives this field too"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_line_of_json_is_named(run, line, message):
    assert message in run(f'{{"name": "A"}}\n{line}\n', "--skip-bad")
    assert stored("name") == ["A"]


@pytest.mark.parametrize(
    ("content", "columns", "message"),
    [
        ("", [], "no rows"),
        ("nombre,barrio\nA,B", [], "'nombre,barrio'. Give --column name=HEADER"),
        ("nombre,area\nA,B", [], "no column 'name'.*'nombre', 'area'"),
        ("name\nA", ["area=barrio"], "no column 'barrio'"),
        ("A,B", ["name=3"], "no column '3'.*1 to 2"),
        ("name,Name\nA,B", [], "Columns 1 and 2 are both 'name'"),
        ("A;6,50\nB;7,25", ["name=1"], "delimiter may be ',' or ';'"),
        ('name\nA\n"B\nC\n', [], "Line 3 is not valid CSV"),
        ("name\n" + "a" * 1_000_001, [], "Line 2 is over 1,000,000 characters"),
        ('[\n {"name": "A"}]', [], "JSON array"),
        ('{"name": "A"}', ["area=barrio"], "No line has the key 'barrio'"),
        ("name\nA", ["nmae=name"], "is not FIELD=HEADER"),
        ("name\nA", ["name=a", "name=b"], "gives name twice"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(run, content, columns, message):
    with pytest.raises(CommandError, match=message):
        run(content, "--skip-bad", *(f"--column={column}" for column in columns))
    assert not Shop.objects.exists()


@pytest.mark.parametrize(
    ("args", "message"),
    [([], "Give a FILE"), (["missing.csv"], "No such file"), ([__file__, "--encoding=x"], "'x'")],
)
def test_a_file_that_cannot_be_opened_is_refused(args, message):
    with pytest.raises(CommandError, match=message):
        call_command("import_shops", *args)


def test_a_dry_run_counts_and_saves_nothing(run):
    ShopFactory(external_id="1", name="A", category=None)
    said = run("external_id,name,category\n1,A,new\n2,B,new\n", "--dry-run")
    assert "nothing was saved: 1 added, 1 updated" in said
    assert (stored("name", "category"), Category.objects.count()) == ([("A", None)], 0)


@pytest.mark.django_db(transaction=True)
def test_a_database_error_in_a_later_batch_undoes_the_earlier_ones(run):
    with connection.cursor() as cursor:
        cursor.execute("CREATE UNIQUE INDEX one_of_each_name ON shops_shop (name)")
        try:
            with pytest.raises(CommandError, match="database error"):
                run("name,category\nA,new\nB,\nA,\n")
        finally:
            cursor.execute("DROP INDEX one_of_each_name")
    assert (Shop.objects.count(), Category.objects.count()) == (0, 0)


@pytest.mark.django_db(transaction=True)
def test_an_import_from_standard_input_shows_progress_and_reaches_a_cached_shop(client):
    url = f"/api/shops/{ShopFactory(external_id='1').pk}/"
    client.get(url)
    result = manage("import_shops", "-", input="external_id,name\n1,Imported\n")
    assert "1/1" in result.stderr
    assert client.get(url).json()["name"] == "Imported"


def test_a_missing_redis_is_logged_unless_it_is_the_private_one_of_a_stopped_server():
    with closing(Site()) as site:
        site.manage("migrate")
        assert site.manage("import_shops", "-", "-v0", input=CLEAN).stderr == ""
        site.env["REDIS_URL"] = f"unix://{site.directory}/absent.sock"
        assert "Redis is down" in site.manage("import_shops", "-", input=CLEAN).stderr


def test_awkward_values_are_stored_as_given_and_then_count_as_unchanged(run):
    shops = [
        {"name": "a \\ 'b' \"c\" %s 😀", "latitude": 0.1 + 0.2, "avg_price": "1E+2"},
        {"name": "null", "longitude": 1e-200, "images": ["https://example.com/é"], "rating": None},
    ]
    lines = "\n".join(json.dumps({"external_id": n} | shop) for n, shop in enumerate(shops))
    run(lines)
    assert "0 added, 0 updated, 2 unchanged" in run(lines)
    second = Shop.objects.order_by("pk").last()
    assert (second.name, second.area, second.sold, second.avg_price) == ("null", "", 0, None)
    assert abs(timezone.now() - second.created_at) < timedelta(minutes=5)
