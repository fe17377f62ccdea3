import csv
import io
import math
from unittest import mock

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.core.errors import InputError
from sim.output.text import csv_text
from sim.parsing import delimited
from sim.parsing.sheet import frame_table, parse_table, read_table, to_number

NAMES = ("task_id", "score")


def read(tmp_path, content, **options):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, NAMES, **options)


@pytest.mark.parametrize("numeric", [(), ("score",)])
@pytest.mark.parametrize(
    "content",
    [
        "task_id,score\n007,0.5\n7,1\nNA,\n",
        "task_id;score\r\n007;0,5\r\n7;1\r\nNA;",
        "\ufeff Task ID \tSCORE\n007\t50%\n7\t100 %\nNA\tn/a\n",
        "task_id,score\r007,0.5\r7,1\rNA,\r",
        'Results, by task, "final"\nScore\n\ntask_id,score\n\n007,0.5\n,\n  \n7,1\nNA,\n\n\n',
        '"task_id", "score"\n"007", "0,5"\n 7 , 1\n"NA", ""\n',
        "task_id,score,\n007,0.5\n7,1,,\nNA,,\n",
        ',note,score,task_id\n0,"a,\nb",0.5,007\n1,5" disk,1,7\n2,,,NA\n',
    ],
)
def test_a_table_as_users_save_it_reads_like_the_clean_one(tmp_path, content, numeric):
    table = read(tmp_path, content, numeric=numeric)
    assert list(table.text("task_id")) == ["007", "7", "NA"]
    assert table.numbers("score").tolist() == pytest.approx([0.5, 1, math.nan], nan_ok=True)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("task_id,score", "no rows"),
        (b"PK\x03\x04\x00\x00", "binary"),
        (b"\x89PNG\xff", "not UTF-8"),
        ("task_id,score\na,1\nb", "line 3: the header has 2 cells and this row has 1"),
        ("task_id,score\na,0,5\nb\n", "line 2: the header has 2 cells and this row has 3"),
        ('task_id,score\n"a,1"\n', "line 2: the header has 2"),
        ('task_id,score\na,1\nb,"0\nc,1\n', "line 3: a quotation mark"),
        ("task_id,score,Score\na,1,0\n", "two columns are named 'score'"),
        ("task_id,scores\na,1\n", "Did you mean 'scores'"),
        ('Title\n\ntask_id,Score\n"a\nb",1\n\nc,good\n', "line 7: Score is 'good'. Give a number"),
        ("task_id;score\na;1,191\n", "line 2: .* decimals or thousands"),
    ],
)
def test_a_faulty_table_gets_its_place_and_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"t\.csv.*{message}"):
        table = read(tmp_path, content)
        table.require(*NAMES)
        table.numbers("score")


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as sparse:
        sparse.truncate(2001 * 10**6)
    with pytest.raises(InputError, match="limit of 2,000 MB"):
        read_table(tmp_path / "big.csv", NAMES)


def test_rows_give_back_what_the_csv_writer_escaped():
    table = parse_table(csv_text(NAMES, [("=1+1", "5%"), ("'a", "")]), "t", NAMES)
    assert list(table.rows()) == [
        ("t, line 2", {"task_id": "=1+1", "score": "5%"}),
        ("t, line 3", {"task_id": "'a", "score": ""}),
    ]
    assert to_number("5%") == 0.05


def test_a_frame_gives_the_same_text_as_a_file():
    frame = pd.DataFrame({"Task ID": [7.0, None, "7", [1]], "score": [True, False, None, "0,5"]})
    table = frame_table(frame, "frame", NAMES, numeric=["score"])
    assert list(table.text("task_id")) == ["7", "", "7", "[1]"]
    scores = table.numbers("score", {"true": 1, "false": 0})
    assert scores.tolist() == pytest.approx([1, 0, math.nan, 0.5], nan_ok=True)


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.tuples(*[st.text('ab,;"\n\t 模', max_size=4)] * 2), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_whatever_the_csv_module_writes_comes_back(rows, separator, quoting):
    rows = [(f"t{task}", score) for task, score in rows]
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator, quoting=quoting, lineterminator="\n")
    writer.writerows([NAMES, *rows])
    table = parse_table(buffer.getvalue(), "t", NAMES)
    assert [tuple(cells.values()) for _, cells in table.rows()] == [
        (task.strip(), score.strip()) for task, score in rows
    ]


CELLS = ["", "a", "7", "0.123456789", "0,123456789", "模", '"', "\n", ",", "x" * 70, "y" * 20, " "]


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.lists(st.lists(st.sampled_from(CELLS), max_size=2).map("".join), min_size=3, max_size=18),
    st.integers(0, 60),
    st.sampled_from(["", "", '"', "\n", "\n\n", ","]),
)
def test_arrow_agrees_with_the_csv_module(cells, place, damage):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows(zip(*[iter(cells)] * 3, strict=False))
    body = buffer.getvalue()
    text = "task_id,note,score\n" + body[:place] + damage + body[place:]

    def outcome():
        try:
            table = parse_table(text, "t", NAMES, numeric=["score"])
            labels = list(table.text("task_id"))
            return (
                list(table.places),
                labels,
                table.numbers("score").round(12).astype(str).tolist(),
            )
        except InputError as error:
            return str(error)

    fast = outcome()
    with mock.patch.object(delimited, "_split_regular", return_value=None):
        assert fast == outcome()
