import csv
import io
import math

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sim.core.errors import InputError
from sim.output.text import csv_text
from sim.parsing.cells import to_number
from sim.parsing.sheet import frame_table, parse_table, read_table

NAMES = ("task_id", "score")


def read(tmp_path, content):
    path = tmp_path / "t.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, NAMES)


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
def test_a_table_as_users_save_it_reads_like_the_clean_one(tmp_path, content):
    table = read(tmp_path, content)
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
    table = frame_table(frame, "frame")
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
