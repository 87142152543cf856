import csv
import io
import json

import pandas as pd
import pytest

from drybench import UserError, load_benchmark
from drybench.episodes.journal import read_events, read_submission
from drybench.episodes.recorded.importer import import_episodes
from drybench.episodes.recorded.settings import RecordedSettings
from drybench.episodes.results import Benchmark
from drybench.episodes.store import Store
from drybench.sandbox.confined import Sandboxes


@pytest.fixture(scope="module")
def benchmark():
    loaded = load_benchmark("scigym", source="builtin", limit=2)
    tasks = dict(zip(("First", "Second"), loaded.tasks, strict=True))
    return Benchmark("b", "scigym", loaded.protocol, loaded.scoring, tasks, Sandboxes())


@pytest.fixture
def rows(benchmark):
    return [
        {"system": task, "model_name": model, "run": 1, "final_model": benchmark.tasks[task].content[text]}
        for model, text in (("good", "truth_xml"), ("=lazy", "partial"))
        for task in benchmark.tasks
    ]


@pytest.fixture
def imported(benchmark, tmp_path):
    def imported(name, content=None, **columns):
        if content is not None:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        settings = RecordedSettings(method="recorded", path=str(tmp_path / name), columns=columns)
        return import_episodes("paper", settings, [benchmark], Store(tmp_path / "journals"), tmp_path)

    return imported


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([rows[0], *(row.values() for row in rows)])
    return text.getvalue()


def journal(tmp_path, episode):
    return Store(tmp_path / "journals").find(episode[-1])


def test_tables_as_people_save_them_import_as_a_clean_one(imported, rows):
    clean = imported("clean.parquet", pd.DataFrame(rows).to_parquet())
    assert [episode[:4] for episode in clean["episodes"]] == [
        ["b", model, task, 1] for model in ("=lazy", "good") for task in ("First", "Second")
    ]
    shouting = [{key.upper().replace("_", " "): value for key, value in row.items()} for row in rows]
    untidy = [row | {"system": f" {row['system'].lower()} ", "run": "1.0"} for row in rows]
    for name, content in {
        "plain.csv": as_csv(rows),
        "excel.CSV": "\ufeffsep=;\r\nMy results; May\r\n;;;\r\n" + as_csv(shouting, delimiter=";") + ";;;\r\n\r\n",
        "tabs.tsv": as_csv(untidy, delimiter="\t"),
        "lines.jsonl": "\ufeff" + "\n\n".join(map(json.dumps, shouting)),
    }.items():
        assert imported(name, content) == clean, name


def test_damaged_rows_are_named_and_the_rest_is_imported(imported, rows):
    lines = [json.dumps(row) for row in [*rows, rows[0], rows[0] | {"system": "Third"}, rows[0] | {"model_name": None}]]
    listing = imported("t.jsonl", "\n".join([*lines, lines[0][:50]]))
    assert len(listing["episodes"]) == 4
    assert sorted(row["where"] for row in listing["not_imported"]) == ["line 5", "line 6", "line 7", "line 8"]
    listing = imported("t.csv", 'task,submission\nFirst,"unclosed\nFirst,a,b\nSecond,fine\n')
    assert [episode[1:3] for episode in listing["episodes"]] == [["paper", "Second"]]
    assert [row["where"] for row in listing["not_imported"]] == ["line 2", "line 3"]


def test_missing_episodes_count_as_planned(imported, rows):
    assert imported("t.csv", as_csv(rows[:3]))["planned"] == {"good": {"b": 2}, "=lazy": {"b": 2}}


def test_a_submission_for_another_preparation_is_not_scored(imported, rows, tmp_path):
    table = [rows[0], rows[1] | {"final_model": rows[0]["final_model"]}, rows[2] | {"final_model": ""}]
    statuses = {
        (one[1], one[2]): journal(tmp_path, one).end["status"] for one in imported("t.csv", as_csv(table))["episodes"]
    }
    assert statuses == {
        ("good", "First"): "submitted",
        ("good", "Second"): "foreign_submission",
        ("=lazy", "First"): "invalid_submission",
    }


@pytest.mark.parametrize(
    ("renamed", "message"),
    [
        ({"model_name": "engine"}, "differ in 'engine'"),
        ({"final_model": "xml"}, "which column holds the submission"),
        ({"run": "llm"}, "the model could be in any of model_name, llm"),
    ],
)
def test_an_ambiguous_table_stops_and_lists_its_columns(imported, rows, renamed, message):
    table = pd.DataFrame(rows).rename(columns=renamed)
    with pytest.raises(UserError, match=f"(?s){message}.*Its columns are: {', '.join(table.columns)}"):
        imported("t.parquet", table.to_parquet())
    mapping = {"submission": table.columns[3], "model": table.columns[1]}
    assert len(imported("t.parquet", **mapping)["episodes"]) == 4


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", "task,submission\nFirst,é".encode("cp1252"), "not UTF-8"),
        ("t.csv", "", "no readable rows"),
        ("t.parquet", "text", "not a readable Parquet"),
        ("t.xlsx", "", r"give a \.parquet"),
        ("t.csv", "task,submission\nThird,x", "no episode could be imported"),
        ("absent.csv", None, "does not exist"),
    ],
)
def test_an_unreadable_table_is_named(imported, name, content, message):
    with pytest.raises(UserError, match=message):
        imported(name, content)


def test_output_folders_of_both_code_versions(imported, rows, tmp_path):
    def write(place, evaluation, submission=None):
        folder = tmp_path / "out" / place
        folder.mkdir(parents=True)
        (folder / "config.yml").touch()
        (folder / "chat_history.yaml").write_text(json.dumps({"Iteration 0": {"user": "Hello", "assistant": "Hi"}}))
        for name, text in {"evaluation.json": evaluation, "final_model.xml": submission}.items():
            if text is not None:
                (folder / name).write_text(text)

    truth = rows[0]["final_model"]
    write("First/old/20250102_000000", '{"success": false}')
    write("First/old/20250101_000000", '{"success": true, "input_tokens": [7], "output_tokens": [3]}', truth)
    write("First/vendor/new/20260101_000000", '{"success": true}', truth)
    write("Second/old/20250101_000000", None)
    write("Second/old/20250102_000000", '{"succ', truth)
    listing = imported("out")
    assert [episode[1:4] for episode in listing["episodes"]] == [
        ["old", "First", 0],
        ["old", "First", 1],
        ["vendor/new", "First", 0],
    ]
    assert len(listing["not_imported"]) == 2
    first, second, _ = (journal(tmp_path, episode) for episode in listing["episodes"])
    assert (read_submission(first.path), first.end["input_tokens"], first.end["cost_usd"]) == (truth, 7, None)
    assert [event["text"] for event in read_events(second.path) if "text" in event] == ["Hello", "Hi"]
    assert second.end["status"] == "invalid_submission"
