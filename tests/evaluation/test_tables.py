import gzip
from contextlib import suppress
from datetime import UTC, datetime
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from kcojit.errors import KcojitError
from kcojit.evaluation import csv_columns
from kcojit.evaluation.csv_columns import read_numbers, read_times

from commit_tables import as_csv, commit_rows, dated
from support import DAY

ROWS = commit_rows(60)
ROWS[3]["la"] = 12_345
CLEAN = as_csv(ROWS)
HEADER, BODY = CLEAN.split("\n", 1)

SAVED = {
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "carriage returns": CLEAN.replace("\n", "\r"),
    "a code fence": f"```csv\n{CLEAN}```\n",
    "a separator after each row": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "a blank row wider than the header": CLEAN + "," * 20,
    "tabs": as_csv(ROWS, "\t"),
    "padding": as_csv(ROWS, " , "),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padded quotes": "".join('"' + line.replace(",", '" , "') + '" \n' for line in CLEAN.splitlines()),
    "German": as_csv(
        ROWS,
        ";",
        entropy=lambda value: str(value).replace(".", ","),
        la=lambda value: f"{value:,}".replace(",", "."),
        time=dated("%d.%m.%Y %H:%M:%S"),
    ),
    "American": as_csv(ROWS, la=lambda value: f'"{value:,}"', time=dated("%m/%d/%y %I:%M:%S %p")),
    "title in cp1252": b"R\xe9sum\xe9, by month\n\n" + CLEAN.encode(),
    "blank rows and comments": f"{HEADER}\n\n,,,,\n# checked\n{BODY}\n \n",
    "a comment that lists the columns": f"# commit, time, la, ld, buggy\n{CLEAN}",
    "a header behind a comment mark": f"# {CLEAN}",
    "a padded comment": f"{HEADER}\n# release 2,,,,\n{BODY}",
    "two files joined": CLEAN.replace(f"\n{ROWS[9]['time']}", f"\n{HEADER}\n{ROWS[9]['time']}"),
    "other names": f"Author Date,Lines_Added,NDEV,entrophy,contains-bug\n{BODY}",
    "newest first": as_csv(ROWS[::-1]),
    "words for labels": as_csv(ROWS, buggy=lambda value: "TRUE" if value else "False"),
    "ISO dates in a zone": as_csv(ROWS, time=lambda time: dated("%Y-%m-%dT%H:%M:%S+02:00")(time + 7200)),
    "git's dates": as_csv(ROWS, time=dated("%a %b %d %H:%M:%S %Y +0000")),
    "a weekday first": as_csv(ROWS, time=dated("%a %d/%m/%Y %H:%M:%S")),
    "the time first": as_csv(ROWS, time=dated("%H:%M:%S %d %m %Y")),
    "JavaScript's dates": as_csv(ROWS, time=lambda time: dated("%a %b %d %Y %X GMT+0200")(time + 7200)),
    "compact dates": as_csv(ROWS, time=dated("%Y%m%d%H%M%S")),
    "milliseconds": as_csv(ROWS, time=lambda time: str(time * 1000)),
    "a spreadsheet's days": as_csv(ROWS, time=lambda time: str(time / DAY + 25_569)),
}


def assert_holds_the_rows(dataset):
    assert list(dataset.features) == ["la", "entropy", "ndev"]
    assert_array_equal(dataset.samples.times, [row["time"] for row in ROWS])
    assert_array_equal(dataset.samples.labels, [row["buggy"] for row in ROWS])
    for metric in dataset.features:
        assert_array_equal(dataset.samples.columns[metric], [row[metric] for row in ROWS])


@pytest.mark.parametrize("content", SAVED.values(), ids=SAVED)
def test_a_table_as_people_save_it_reads_as_the_clean_one(read, content):
    assert_holds_the_rows(read(content))


def test_twelve_figures_are_minutes_not_milliseconds(read):
    times = read("date,la,bug\n201404240951,1,0\n201404250000,2,1\n").samples.times

    assert times[0] == datetime(2014, 4, 24, 9, 51, tzinfo=UTC).timestamp()


def test_an_offset_applies_to_its_own_date_only(read):
    times = read("date,la,bug\n2024-01-02 10:00+02:00,1,0\n2024-01-02 10:00,2,1\n").samples.times

    assert times[1] - times[0] == 2 * 3600


def test_no_order_is_taken_that_puts_a_commit_in_the_future(read, monkeypatch):
    monkeypatch.setattr(csv_columns, "time", SimpleNamespace(gmtime=lambda: SimpleNamespace(tm_year=2026)))

    times = read("date,la,bug\n31.03.14,1,0\n02.04.14,2,1\n").samples.times

    assert times[1] == datetime(2014, 4, 2, tzinfo=UTC).timestamp()


def test_a_compressed_table(read):
    assert_holds_the_rows(read(gzip.compress(CLEAN.encode()), "table.csv.gz"))
    with pytest.raises(KcojitError, match="not a whole gzip file"):
        read(gzip.compress(CLEAN.encode())[:-20], "table.csv.gz")


REFUSED = {
    "line 2: '01/02/2024' in column 'date' is ambiguous": "date,la,bug\n01/02/2024,1,0\n03/04/2024,2,1\n",
    "not in the order of the others": "date,la,bug\n13/02/2024,1,0\n03/14/2024,2,1\n",
    "line 3: '' in column 'date' is not a date": "date,la,bug\n2024-01-02,1,0\n,2,1\n",
    "has no year": "date,la,bug\n5 March,1,0\n6 March,2,1\n",
    "'2024-01-02 10:00 CST' in column 'date'": "date,la,bug\n2024-01-02 10:00 CST,1,0\n2024-01-03,2,1\n",
    "lost its last digits": "time,la,bug\n1.6E+09,1,0\n1.61E+09,2,1\n",
    "'2023' in column 'date' is not a date": "date,la,bug\n2023,1,0\n2024,2,1\n",
    "line 2: '1.234' in column 'la' may have a decimal mark": "la;bug\n1.234;0\n5;1\n",
    "another decimal mark": "la;age;bug\n1;0,5;0\n5;0.5;1\n",
    "line 3: 'many' in column 'la' is not a number": "la,bug\n1,0\nmany,1\n",
    "'1e999' in column 'la' is not a number": "la,bug\n1,0\n1e999,1\n",
    "line 4: '' in column 'bug' is not a label": "la,bug\n1,0\n2,1\n3,\n",
    "line 3: more cells than the header": "la,bug\n1,0\n1,200,1\n",
    "line 4: more cells than the header": "Title\nla,bug\n1,0\n1,200,000,1\n",
    "line 3: the header has 3 cells and this has 2": "la,bug,age\n1,0,1\n2,1\n",
    "line 6: 'x' in column 'la'": 'Title\n\nla,bug,subject\n1,0,"Two\nlines"\nx,1,\n',
    "'10:00' in column 'date' has no year": "date,la,bug\n10:00,1,0\n11:00,2,1\n",
    "'today' in column 'date' is not a date": "date,la,bug\n2024-01-02,1,0\ntoday,2,1\n",
    "two columns are named 'LA'": "la,LA,bug\n1,2,0\n",
    "every row has the same": "la,bug\n1,0\n2,0\n",
    "column 'la' is empty": "la,bug\n,0\n,1\n",
    "no header names": "lines,bug\n1,0\n",
    "no rows follow": "la,bug\n",
    "CSV at or before line 5": 'la,bug,subject\n1,0,\n1,0,"Not closed\n2,1,Lost\n3,1,Say "no"\n4,1,\n',
    "not valid CSV at or before line 3": 'la,bug,subject\n1,0,"Never closed\n2,1,Other\n',
    "CSV UTF-8": CLEAN.encode("utf-16"),
}


@pytest.mark.parametrize(("cause", "content"), REFUSED.items(), ids=REFUSED)
def test_a_doubtful_table_is_refused_with_the_cause(read, cause, content):
    with pytest.raises(KcojitError, match=f"table.csv: .*{cause}"):
        read(content)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_LINES", "MAX_LINE_BYTES", "MAX_CELLS"])
def test_a_table_past_a_limit_is_refused(read, monkeypatch, limit):
    monkeypatch.setattr(csv_columns, limit, 25)

    with pytest.raises(KcojitError, match="over the limit"):
        read(gzip.compress(CLEAN.encode()), "table.csv.gz")


def test_no_column_that_leaks_the_label_is_a_feature(read):
    leaks = ("bugcount", "daystofix", "our_own_leak", "fix")

    dataset = read(as_csv([row | dict.fromkeys(leaks, 7 * row["buggy"]) for row in ROWS]))

    assert_holds_the_rows(dataset)
    assert len(np.unique(dataset.samples.columns["fix"])) == 1
    assert dataset.notes == [
        "ignored columns: bugcount, our_own_leak",
        "left out 'fix', which gives the label away",
    ]
    assert set(dataset.samples.fixed_at - dataset.samples.times) == {7 * DAY, np.inf}


def test_without_dates_a_delay_cannot_date_a_label(read):
    dataset = read("la,bug,daystofix\n1,0,0\n2,1,30\n")

    assert dataset.samples.fixed_at[1] == dataset.samples.times[1]


def test_the_authors_experience_wins_over_the_reviewers(read):
    dataset = read("la,rexp,arexp,bug\n1,9,1,0\n2,9,2,1\n3,9,3,0\n")

    assert dataset.samples.columns["rexp"].tolist() == [1, 2, 3]


def test_lines_that_were_divided_by_the_files_length_are_restored(read):
    dataset = read("la,ld,lt,nf,bug\n0.0333333333,0.01,150,2,0\n7,0,0,1,1\n0.5,0.25,8,1,0\n0,1,200,3,1\n")

    assert dataset.samples.columns["la"].tolist() == [10, 7, 4, 0]
    assert dataset.samples.columns["ld"].tolist() == [3, 0, 2, 600]


def test_gaps_and_negative_values_are_mended_and_named(read):
    dataset = read("la,age,nuc,bug\n1,NA,,0\n2,-4,,1\n3,6,,0\n4,8,,1\n")

    assert dataset.samples.columns["age"].tolist() == [6, 0, 6, 8]
    assert list(dataset.features) == ["la", "age"]
    assert len(dataset.notes) == 3


@given(st.lists(st.floats(0, 1e9), min_size=1), st.sampled_from([",.", ".,", " ,", "'."]))
def test_numbers_read_the_same_in_any_notation(numbers, marks):
    texts = [f"{number:,.4f}".translate(str.maketrans(",.", marks)) for number in numbers]

    read = read_numbers({"la": pd.Series(texts, name="la", dtype=object)})

    assert read["la"].tolist() == [float(f"{number:.4f}") for number in numbers]


@given(
    st.lists(st.datetimes(datetime(1971, 1, 1), datetime(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %b %Y", "%B %d %Y"]),
    st.sampled_from("-/. "),
    st.sampled_from(["{} %H:%M:%S", "%a {} %I:%M:%S %p", "%H:%M:%S {}"]),
)
def test_dates_are_read_rightly_or_called_ambiguous(moments, order, separator, layout):
    times = [moment.replace(microsecond=0, tzinfo=UTC).timestamp() for moment in moments]
    texts = list(map(dated(layout.format(order.replace(" ", separator))), times))
    column = pd.Series(texts, name="date", dtype=object)

    has_day_and_month_alike = order in ("%d %m %Y", "%m %d %Y") and all(each.day <= 12 for each in moments)
    if has_day_and_month_alike and any(each.day != each.month for each in moments):
        with pytest.raises(KcojitError, match="ambiguous"):
            read_times(column)
    else:
        assert read_times(column).tolist() == times


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, 200), st.integers(0, 9), st.text('",;\n\r\0 -+.:/#e09\u00b2\u0663'))
def test_a_damaged_table_is_read_as_finite_numbers_or_refused(read, start, length, damage):
    content = as_csv(ROWS[:20], time=dated("%Y-%m-%d %H:%M"))

    with suppress(KcojitError):
        samples = read(content[:start] + damage + content[start + length :]).samples
        assert np.isfinite([samples.times, *samples.columns.values()]).all()
