"""Counts every contender's loads and drain queries, a letter each in one file."""

import os

tally = os.open(os.environ["BENCH_TALLY"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
after_load = []  # Jobs put functions here, to hold a load up.


def watch(execute, sql, params, many, context):
    result = execute(sql, params, many, context)
    text = str(sql)
    if "shopcache_change" in text:
        os.write(tally, b"D")
    # The API's writes read the shop too, but inside their transaction.
    elif text.startswith('SELECT "shops_shop"') and not context["connection"].in_atomic_block:
        os.write(tally, b"L")
        for function in after_load:
            function()
    return result


def install(connection, **_):
    if watch not in connection.execute_wrappers:
        connection.execute_wrappers.insert(0, watch)
