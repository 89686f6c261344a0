"""What the ORM writes by itself is cached for a whole lifetime."""

from datetime import timedelta
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from django.contrib.postgres import aggregates, search
from django.contrib.postgres.expressions import ArraySubquery
from django.contrib.postgres.fields import ArrayField, IntegerRangeField
from django.contrib.postgres.lookups import (
    TrigramSimilar,
    TrigramStrictWordSimilar,
    TrigramWordSimilar,
    Unaccent,
)
from django.db import connection, models, transaction
from django.db.models import Case, F, Func, OuterRef, Q, RowRange, Value, ValueRange, When, Window
from django.db.models import functions as f
from django.db.models.fields.json import KT

from shops.cache.changes.triggers import read_catalog
from shops.cache.reads.statements import understand
from tests.cache.support import postgresql_only, sql
from tests.zoo.models import Sign

TEXT, WIDTH, MADE = F("email"), F("width"), F("made")
PARIS = ZoneInfo("Europe/Paris")


def each(module, names, *args, **kwargs):
    return [getattr(module, name)(*args, **kwargs) for name in names.split()]


def where(**conditions):
    return [Q(**{name: value}) for name, value in conditions.items()]


EXPRESSIONS = {
    "text": [
        *each(f, "Length Lower Upper LTrim RTrim Trim Ord Reverse MD5", TEXT),
        *each(f, "Left Right Repeat LPad RPad Substr", TEXT, 2),
        *each(
            f,
            "Concat Coalesce NullIf Greatest Least Replace StrIndex",
            TEXT,
            TEXT,
        ),
        f.Chr(f.Length(TEXT)),
        f.Collate(TEXT, "C" if connection.vendor == "postgresql" else "nocase"),
    ],
    "numbers": [
        *each(f, "Abs ACos ASin ATan Ceil Cos Cot Degrees Exp Floor Ln Radians", WIDTH),
        *each(f, "Round Sign Sin Sqrt Tan", WIDTH),
        *each(f, "ATan2 Log Mod Power", WIDTH, WIDTH),
        f.Pi(),
        f.Round("cost", 1),
        F("id") % 2,
        F("id") ** 2,
        -WIDTH,
        F("id").bitand(1).bitor(2).bitxor(3).bitleftshift(1).bitrightshift(1),
    ],
    "dates": [
        *each(f, "ExtractYear ExtractIsoYear ExtractQuarter ExtractWeek ExtractWeekDay", MADE),
        *each(f, "ExtractIsoWeekDay ExtractSecond TruncDate TruncTime TruncWeek", MADE),
        *each(f, "ExtractHour TruncMonth", MADE, tzinfo=PARIS),
        *each(f, "ExtractDay TruncYear", "day"),
        *each(f, "ExtractMinute TruncHour", "hour"),
        MADE + timedelta(days=1),
        MADE - MADE,
        MADE + F("lasts"),
        F("hour") - F("hour"),
        F("day") - F("day"),
    ],
    "casts": [
        *(f.Cast(MADE, to()) for to in (models.DateField, models.TimeField, models.DateTimeField)),
        *(
            f.Cast("id", to())
            for to in (models.TextField, models.FloatField, models.BigIntegerField)
        ),
        f.Cast("id", models.CharField(max_length=5)),
        f.Cast("id", models.DecimalField(max_digits=5, decimal_places=2)),
        f.Cast("id", models.PositiveSmallIntegerField()),
        f.Cast(TEXT, models.UUIDField()),
        f.Cast(TEXT, models.JSONField()),
        f.Cast(TEXT, models.DurationField()),
    ],
    "json": [
        F("extra__a"),
        F("extra__a__0__b"),
        KT("extra__a__b"),
        KT("extra__a"),
        f.JSONObject(a=TEXT, b=f.Lower(TEXT)),
        f.JSONArray(TEXT, WIDTH),
        *where(extra__a=1, extra__b=None, extra__c__isnull=True, extra__d__in=[1, "a"], extra={}),
        *where(extra__has_key="a", extra__has_keys=["a", "b"], extra__has_any_keys=["a"]),
        *where(extra__a__icontains="a", extra__a__gt=1, extra__a__has_key="b"),
    ],
    "lookups": [
        *where(context__iexact="a", context__icontains="a", context__endswith="a"),
        *where(context__regex="a", context__iregex="a", context__startswith=F("kind")),
        *where(width__range=(1, 2), made__month=1, token=UUID(int=1), address="::1", hidden=True),
        *where(token__contains="a", address__startswith="1", lasts__gt=timedelta(1)),
        Q(hidden=True) ^ Q(kind="i") ^ Q(id=1),
        Case(When(hidden=True, then=WIDTH + 1), default=WIDTH * 2),
    ],
    "aggregates": [
        *each(models, "Avg Count Max Min StdDev Sum Variance", WIDTH),
        *each(models, "StdDev Variance", WIDTH, sample=True),
        models.Sum(WIDTH, distinct=True, filter=Q(hidden=True), default=0.0),
    ],
    "windows": [
        *(
            Window(rank, order_by=WIDTH.desc(nulls_last=True), partition_by=f.Lower(TEXT))
            for rank in each(f, "CumeDist DenseRank Ntile PercentRank Rank RowNumber")
        ),
        *(
            Window(value, order_by="id")
            for value in each(f, "FirstValue Lag LastValue Lead NthValue", WIDTH)
        ),
        Window(models.Avg(WIDTH), order_by="id", frame=RowRange(-2, 2)),
        Window(
            models.Avg(WIDTH),
            order_by="id",
            frame=ValueRange(None, 0, models.WindowFrameExclusion.TIES),
        ),
    ],
}


def postgresql_expressions():
    words = Func(
        TEXT, Value(" "), function="string_to_array", output_field=ArrayField(models.TextField())
    )
    span = f.Cast(Value("[1,2)"), IntegerRangeField())
    vector = search.SearchVector(TEXT, "kind", weight="A", config="english")
    queries = [
        search.SearchQuery("a", search_type=kind) for kind in search.SearchQuery.SEARCH_TYPES
    ]
    query = (queries[0] | ~queries[1]) & queries[2] & queries[3]

    def test(value, name, other):
        return value.output_field.get_lookup(name)(value, other)

    return [
        *each(aggregates, "ArrayAgg JSONBAgg", TEXT, distinct=True, order_by=TEXT),
        aggregates.StringAgg(TEXT, ", ", order_by="-id", filter=Q(hidden=True)),
        *each(aggregates, "BitAnd BitOr BitXor", "id"),
        *each(aggregates, "BoolAnd BoolOr", "hidden"),
        *each(
            aggregates, "Corr CovarPop RegrAvgX RegrCount RegrR2 RegrSlope RegrSXY", WIDTH, WIDTH
        ),
        ArraySubquery(Sign.everything.filter(keeper=OuterRef("keeper")).values("id")),
        search.SearchRank(vector, query, weights=[0.1, 0.2, 0.4, 1.0], cover_density=True),
        search.SearchRank(vector, query, normalization=2),
        search.SearchHeadline(TEXT, query, start_sel="<b>", config="english"),
        search.SearchVectorExact(vector, query),
        *each(search, "TrigramSimilarity TrigramDistance", TEXT, "a"),
        *each(search, "TrigramWordSimilarity TrigramWordDistance", "a", TEXT),
        *each(search, "TrigramStrictWordSimilarity TrigramStrictWordDistance", "a", TEXT),
        *(
            lookup(TEXT, "a")
            for lookup in (TrigramSimilar, TrigramWordSimilar, TrigramStrictWordSimilar)
        ),
        Unaccent(TEXT),
        *each(f, "SHA1 SHA224 SHA256 SHA384 SHA512", TEXT),
        *(test(words, name, ["a"]) for name in ("contains", "contained_by", "overlap", "exact")),
        *(words.output_field.get_transform(name)(words) for name in ("len", "0", "0_2")),
        *(
            test(span, name, (1, 2))
            for name in [
                "contains",
                "contained_by",
                "overlap",
                "fully_lt",
                "fully_gt",
                "not_lt",
                "not_gt",
                "adjacent_to",
            ]
        ),
        *(
            span.output_field.get_transform(name)(span)
            for name in ("startswith", "isempty", "upper_inf")
        ),
        *where(extra__contains={"a": 1}, extra__contained_by={"a": 1}),
    ]


def refused(expressions):
    """The SQL of each that is not cached, or only for a second."""
    catalog, found = read_catalog(connection), []
    for expression in expressions:
        rows = Sign.everything.annotate(value=expression).values("value")
        list(rows)  # The database takes it.
        text, params = rows.query.sql_with_params()
        plan, _ = understand(text, params, catalog)
        if plan.cause or plan.asks_the_time or {read.table for read in plan.reads} != {"zoo_sign"}:
            found.append(f"{text}: {plan}")
    return "\n".join(found)


@pytest.mark.parametrize("kind", EXPRESSIONS)
def test_djangos_expressions_are_understood(zoo, kind):
    assert refused(EXPRESSIONS[kind]) == ""


@postgresql_only
def test_those_of_contrib_postgres_are_understood(zoo):
    with transaction.atomic():
        for extension in ("pg_trgm", "pgcrypto", "unaccent"):
            sql(f"CREATE EXTENSION IF NOT EXISTS {extension}")
        assert refused(postgresql_expressions()) == ""
        transaction.set_rollback(True)
