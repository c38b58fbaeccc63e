from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pytest import approx

import simjury
from simjury import InputError, read
from simjury.core import bundled

CELLS = [[5, 2], [3, 7]]
PAIRS = [(a, b) for a in (0, 1) for b in (0, 1) for _ in range(CELLS[a][b])]
CASES = pd.DataFrame(PAIRS, columns=["judge", "jury"])


def text(no="0", yes="1", sep=",", head="", end="\n", tail=""):
    lines = [f"judge{sep}jury", *(sep.join((no, yes)[k] for k in pair) for pair in PAIRS)]
    return head + end.join(lines) + end + tail


def saved(content, name="data.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def cells(source, **options):
    return read(source, **options).counts.crosstab([1, 2])[0].tolist()


@pytest.mark.parametrize(
    "content",
    [
        text(),
        text(sep=";"),
        text(sep="\t"),
        text(sep="|"),
        text(sep=", "),
        text(end="\r\n"),
        text(end="\r"),
        text(end="\n\n"),
        text(end=",\n"),
        text(tail=",\n,\n"),
        text("0,0", "1,0", ";"),
        text("0.0", "1.00"),
        text(" No.", "YES\u00a0"),
        text("neg", "Pos"),
        text("FALSE", "true"),
        text("Not_Guilty", "guilty"),
        text("acquit", "convict"),
        text('"-"', '"+"'),
        text(head="Verdicts\n\n"),
        text(head="Verdicts;\n;\n", sep=";"),
        text(head="Study of 2001, part two\n", sep=";"),
        text(head="Study of 2001, part two\n"),
        text(head="sep=;\n", sep=";"),
        text().encode("utf-8-sig"),
        text(sep="\t").encode("utf-16"),
        text(head="Étude – Genève\n").encode("cp1252"),
        CASES.to_csv(),
        CASES.rename_axis("case_id").to_csv(),
        CASES[["jury", "judge"]].to_csv(index=False),
        "judge,jury,Freq\n0,0,5\n0,1,2\n1,0,3\n1,1,4\n1,1,3\n0,0,0\nNA,,\n",
    ],
)
def test_files_as_people_save_them(content):
    assert cells(saved(content)) == CELLS


def test_other_formats():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Read me": ["Notes"]}).to_excel(book, sheet_name="notes", index=False)
        CASES.astype(bool).to_excel(book, startrow=2, startcol=1, index=False)
        book.sheets["Sheet1"]["A1"] = "A title"
    labels = {name: {1: "(1) Guilty", 2: "(2) Not guilty"} for name in CASES}
    pyreadstat.write_sav(2 - CASES, "data.sav", variable_value_labels=labels)
    pyreadstat.write_dta(2 - CASES, "data.dta", variable_value_labels=labels)
    for source in (
        "book.xlsx",
        "data.sav",
        "data.dta",
        CASES,
        CASES.astype("category"),
        CASES.astype(float),
    ):
        assert cells(source) == CELLS
    assert cells("data.sav", positive=1) == CELLS


def test_three_shapes_give_one_result():
    counted = pd.read_csv(bundled.datasets()["ncsc-all"]["path"])
    wide = (
        counted.loc[counted.index.repeat(counted["count"])]
        .drop(columns="count")
        .reset_index(drop=True)
    )
    long = pd.concat(
        wide[[name, f"{name}_evidence"]]
        .set_axis(["said", "evidence"], axis=1)
        .assign(who=name, trial=wide.index)
        for name in ("jury", "judge")
    ).sample(frac=1, random_state=0)
    options = {"raters": "judge,jury", "evidence": "judge_evidence,jury_evidence"}
    results = [simjury.estimate(data, **options) for data in (counted, wide)]
    results.append(simjury.estimate(long, long="trial,who,said", evidence="evidence"))
    for result in results:
        assert result.to_dict()["n"] == 290
        pd.testing.assert_frame_equal(result.estimates, results[0].estimates)


def test_long_tables_with_plain_headings_need_no_option():
    long = (
        CASES.rename_axis("item")
        .reset_index()
        .melt("item", var_name="Annotator", value_name="label")
    )
    assert cells(long) == CELLS
    assert cells(pd.concat([long, long.head(1)])) == CELLS


def test_positive_label():
    assert cells(saved(text("1", "2")), positive=2) == CELLS
    assert cells(saved(text("2", "1")), positive=1) == CELLS
    assert cells(saved(text("None", "Some")), positive="some") == CELLS
    assert cells(saved(text("yes", "no")), positive="no") == CELLS
    assert cells(saved(text("free", "guilty")), positive="guilty") == CELLS
    assert "Taken as positive: 'Y'; as negative: 'N'." in read(saved(text("N", "Y"))).notes


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (text("1", "2"), {}, "'1' and '2'.*--positive"),
        (text("A", "B"), {}, "'A' and 'B'.*--positive"),
        (text(), {"positive": "yes"}, "none of the labels"),
        (
            text("no", "yes", tail="yes,hung\n"),
            {},
            r"'hung' in column 'jury' \(first at row 19\).*--missing hung",
        ),
        (text(head="Title\n\n", tail="99,1\n"), {}, r"'99' in column 'judge' \(first at row 21\)"),
        (text("1", "2", tail="3,1\n"), {"positive": 2}, "'3' in column 'judge'"),
        (text("no", "yes", tail="yse,no\n"), {}, "'yse'"),
        (text(tail="1,1,1\n"), {}, "row 19 has more cells"),
        (text(), {"raters": "judge,jurry"}, "did you mean 'jury'"),
        (text(), {"raters": "judge,judge"}, "two roles"),
        (text().replace("judge", "jury"), {}, "2 columns are named"),
        (text().partition("\n")[2], {}, "add a row of column names"),
        ("judge,jury,trials\n0,0,5\n0,1,2\n1,0,3\n1,1,7\n", {}, "'trials' looks like counts"),
        ("judge,jury,N\n0,0,1\n0,0,1\n1,1,2\n", {"raters": "judge,jury"}, "'N' looks like counts"),
        ("judge,jury,count\n0,0,12.5\n1,1,87.5\n", {}, "--n"),
        ("judge,jury,percent\n0,0,40\n1,1,60\n", {"count": "percent"}, "--n"),
        ("judge,jury,count\n0,0,-1\n1,1,5\n", {}, "'-1' in column 'count'"),
        ("judge,jury,count\n0,0,\n1,1,5\n", {}, "a blank in column 'count'"),
        ("judge,jury\n", {}, "no rows"),
        ("", {}, "no data"),
        ("judge\n1\n0\n", {}, "found 1 rater"),
        (",".join(f"r{k}" for k in range(40)) + "\n" + ",".join("1" * 40), {}, "found 0 rater"),
        (bytes(range(256)) * 4, {}, "."),
    ],
)
def test_ambiguous_or_wrong_files_name_the_cause(content, options, message):
    with pytest.raises(InputError, match=message):
        read(saved(content), **options)


@pytest.mark.parametrize("name", ["data.xlsx", "data.sav", "data.dta", "data.xls"])
def test_a_file_that_is_not_what_it_says(name):
    with pytest.raises(InputError, match="cannot read"):
        read(saved(text(), name))


def test_counts_with_thousands_separators_and_percentages():
    assert cells(saved("judge;jury;count\n0;0;1.000\n0;1;2\n1;0;3\n1;1;12.345\n")) == [
        [1000, 2],
        [3, 12345],
    ]
    assert cells(saved("judge;jury;share\n0;0;12,5 %\n1;1;87,5 %\n"), count="share", n=80) == [
        [10, 0],
        [0, 70],
    ]


def test_binning():
    scale = np.arange(len(CASES)) % 7 + 1
    rated = CASES.assign(c=scale, d=8 - scale)
    counts = read(rated, raters="judge,jury", evidence="c,d", bins="6-7,3-5,1-2").counts
    assert counts.layout[3].levels == ("6-7", "3-5", "1-2")
    assert counts.crosstab([3])[0].tolist() == [4, 7, 6]
    assert cells(CASES * 3 + 2, bins="1-3,4-7") == CELLS
    with pytest.raises(InputError, match="'99' in column 'c'"):
        read(rated.assign(c=[*scale[:-1], 99]), raters="judge,jury", evidence="c,d")


def test_every_row_is_accounted_for_and_missing_ratings_are_used():
    found = simjury.estimate(saved(text(tail="1,hung\n1,\n,\n")), missing="hung")
    assert found.ratings.notes[0] == (
        "Read 20 rows; 1 rows have no rating; 19 rows used; 2 cases lack something, and are used "
        "for what they have."
    )
    # The judge's two lone convictions are shared out like the other ten.
    assert found.estimates.estimate["agreement"] == approx((5 + 7 * 12 / 10) / 19)


def test_groups_merge_by_spelling_and_rows_can_be_filtered():
    grouped = CASES.assign(group=["Theft", "theft ", "Arson"] * 5 + ["Theft"] * 2)
    assert read(grouped).counts.layout[3].levels == ("Arson", "Theft")
    assert read(grouped, where="group=THEFT", ignore="group").counts.n[0] == 12


def test_real_files(reference_data):
    dance = reference_data / "dance_coders_irr_data_2.csv"
    options = {"raters": "observers_c1,observers_c2,observers_c3", "positive": 2}
    with pytest.raises(InputError, match="unexpected label"):
        read(dance, **options)
    assert (
        read(reference_data / "llmbar_judges.csv", positive=1, where="subset=Natural").counts.n[0]
        == 100
    )


def test_long_identifiers_stay_distinct():
    benches = [f"1234567890123456789{k % 3}" for k in range(len(CASES))]
    assert read(CASES.assign(bench=benches), cluster="bench").counts.clusters.shape[1] == 3
