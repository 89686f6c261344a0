"""What is known about the words that come before a parenthesis in SQL."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEYWORDS = _words("""
    all and any array as at between bit by case cast char character cube decimal distinct else
    escape except exists filter float from group groups having ilike in intersect interval is join
    lateral like limit materialized not numeric offset on or over overlaps range rollup row rows
    select sets some then time timestamp timestamptz to union using values varchar varying when
    where zone
""")

# They change the number of rows, so a table's returned rows are not all that was read of it.
AGGREGATES = _words("""
    any_value array_agg avg bit_and bit_or bit_xor bool_and bool_or corr count covar_pop covar_samp
    cume_dist dense_rank every first_value generate_series group_concat grouping json_agg json_each
    json_group_array json_group_object json_object_agg json_tree jsonb_agg jsonb_array_elements
    jsonb_array_elements_text jsonb_each jsonb_each_text jsonb_object_agg jsonb_object_keys lag
    last_value lead max min mode nth_value ntile percent_rank percentile_cont percentile_disc rank
    regr_avgx regr_avgy regr_count regr_intercept regr_r2 regr_slope regr_sxx regr_sxy regr_syy
    row_number stddev stddev_pop stddev_samp string_agg sum total unnest var_pop var_samp variance
""")

# Their result depends on their arguments alone. PostgreSQL's IMMUTABLE functions need no listing.
PURE = AGGREGATES | _words("""
    abs acos array_to_string asin atan atan2 ceil ceiling char_length coalesce concat concat_ws cos
    cot date_part date_trunc degrees exp extract floor format glob greatest hex ifnull iif instr
    json json_array json_array_length json_build_array json_build_object json_extract json_object
    json_quote json_type json_valid jsonb_build_array jsonb_build_object least left length ln log
    lower lpad ltrim md5 mod normalize nullif overlay phraseto_tsquery pi plainto_tsquery position
    power printf quote radians regexp repeat replace reverse right round row_to_json rpad rtrim sha1
    sha224 sha256 sha384 sha512 sign sin sqrt substr substring tan timezone to_char to_json to_jsonb
    to_tsquery to_tsvector trim ts_headline typeof unaccent unicode upper websearch_to_tsquery
    django_date_extract django_date_trunc django_datetime_cast_date django_datetime_cast_time
    django_datetime_extract django_datetime_trunc django_format_dtdelta django_time_diff
    django_time_extract django_time_trunc django_timestamp_diff bitxor
""")

CLOCKS = _words("clock_timestamp now statement_timestamp timeofday transaction_timestamp")
# These take the present time if they are given fewer arguments than this.
DATE_FUNCTIONS = dict.fromkeys(_words("date datetime julianday time timediff unixepoch"), 1)
DATE_FUNCTIONS |= {"age": 2, "strftime": 2}
BARE_CLOCKS = _words("current_date current_time current_timestamp localtime localtimestamp")
TEXT_CLOCKS = _words("now subsec subsecond today tomorrow yesterday")

# Written without parentheses, and not the same for every caller or every run.
BARE_IMPURE = _words("""
    current_catalog current_role current_schema current_user session_user system_user table
    tablesample user
""")
