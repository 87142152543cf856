import csv
import html
import re

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from drybench.report.text import latex, markdown, number, one_line, write_csv

TEXT = st.text(st.sampled_from("a1 \n\\`*_[]()<>!&#|~${}%^:;=é漢"), max_size=20)


@given(TEXT)
@example("![a](a) <script>a</script> a_b _a_ **a** `a` &amp; [a][a]")
def test_markdown_shows_a_cell_as_it_was_written(text):
    page = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(f"|h|\n|-|\n| {markdown(text)} |")
    cell = re.search("<td>(.*)</td>", page)[1]
    assert "<" not in cell
    assert html.unescape(cell) == one_line(text)


@given(TEXT)
def test_latex_leaves_no_special_character(text):
    escapes = r"\\[&%$#_{}]|\\text(backslash|asciitilde|asciicircum|less|greater|bar)\{\}|\{[\[\]*]\}"
    assert not re.search(r"[\\&%$#_{}~^\[\n漢]", re.sub(escapes, "", latex(text)))


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-A1", "@SUM(A1)", " =1", "\t=1", "\r=1", "a;=1", 'a;"=1', "a\n=1"])
def test_no_cell_of_a_csv_starts_a_formula(tmp_path, text):
    write_csv(pd.DataFrame({text: [text], "value": [-0.5]}), tmp_path / "table.csv")
    lines = (tmp_path / "table.csv").read_text().splitlines(keepends=True)
    assert list(csv.reader(lines))[1][1] == "-0.5"
    for separator in ",;\t":
        cells = [cell.strip() for row in csv.reader(lines, delimiter=separator) for cell in row]
        assert [cell for cell in cells if cell.startswith(tuple("=+-@"))] in ([], ["-0.5"])


def test_numbers():
    assert [number(value) for value in (-1e-9, 0.57249, 3e12, None)] == ["0.0000", "0.5725", "3.00e+12", "–"]
