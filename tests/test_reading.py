"""Files that could be misread: each gives the right counts, or stops and names what settles it."""

import gzip
import json
import re
import shlex
import struct
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest
from pytest import approx

import simjury
from simjury import InputError, read


def ordinary(n=600, accuracies=(0.9, 0.85, 0.8), prevalence=0.3, seed=0):
    """Independent raters, drawn without simjury's generators: the ratings and the truth."""
    random = np.random.default_rng(seed)
    truth = random.random(n) < prevalence
    ratings = [truth ^ (random.random(n) > accuracy) for accuracy in accuracies]
    names = list("abcdefghijklmnopqrstuvwxyz"[: len(ratings)])
    return pd.DataFrame(np.transpose(ratings).astype(int), columns=names), truth.astype(int)


WIDE, TRUTH = ordinary()
ROW = np.arange(len(WIDE))
LONG = WIDE.assign(id=[f"{k:05d}" for k in ROW]).melt("id", var_name="rater", value_name="label")
COUNTED = WIDE.value_counts().sort_index().reset_index()
COIN = np.random.default_rng(1).integers(2, size=len(WIDE))


def saved(content, name="data.csv"):
    if isinstance(content, pd.DataFrame):
        content = content.to_csv(index=False)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def table(source, **options):
    """The cases of each pattern of the raters, -1 standing for no rating."""
    counts = read(source, **options).counts
    own = counts.select(counts.layout.select(counts.layout.raters))
    return dict(zip(map(tuple, own.patterns[:, 1:].tolist()), own.values[0], strict=True))


def tallied(frame):
    return frame.fillna(-1).astype(int).value_counts().to_dict()


RIGHT = tallied(WIDE)
GAPS = WIDE.assign(c=WIDE.c.where(ROW % 3 > 0))
SPARSE = WIDE.assign(c=WIDE.c.where(ROW % 3 == 0))


def words(frame, no, yes):
    return frame.replace({0: no, 1: yes})


def text(frame, gap):
    return frame.astype("Int64").astype(object).fillna(gap)


PIVOT = COUNTED.assign(
    a=COUNTED.a.mask(COUNTED.duplicated("a")), b=COUNTED.b.mask(COUNTED.duplicated(["a", "b"]))
)
HALVES = pd.concat(
    WIDE[part == ROW % 2].value_counts().reset_index().assign(site=site)
    for part, site in enumerate("xy")
)

# The file, what the message must say, the options that settle it, and the right table.
DOUBTS = {
    "dash": (text(GAPS, "-"), "--missing=-", {"missing": "-"}, tallied(GAPS)),
    "absent": (
        words(text(GAPS, "absent"), "fail", "pass"),
        "--missing absent",
        {"missing": "absent"},
        tallied(GAPS),
    ),
    "n among 0 and 1": (text(GAPS, "N"), "--missing N", {"missing": "N"}, tallied(GAPS)),
    "mostly a code": (text(SPARSE, 99), "--missing 99", {"missing": 99}, tallied(SPARSE)),
    "0 beside 1 and 2": (
        text(GAPS + 1, 0),
        "--missing",
        {"missing": 0, "positive": 2},
        tallied(GAPS),
    ),
    "covariate": (
        WIDE.assign(coin=COIN),
        "unrelated.*--ignore coin",
        {"ignore": "coin"},
        RIGHT,
    ),
    **{
        name: (WIDE.assign(**{name: TRUTH}), f"--truth '?{name}", {"ignore": name}, RIGHT)
        for name in ("y_true", "Human", "label", "reference", "GT", "majority_vote")
    },
    "gold as a rater": (
        WIDE.assign(id=ROW, gold=TRUTH).melt("id", var_name="rater", value_name="label"),
        "--truth gold",
        {"ignore": "gold"},
        RIGHT,
    ),
    "index test": (
        WIDE.rename(columns={"a": "index"}),
        "--raters index,b,c",
        {"raters": "index,b,c"},
        RIGHT,
    ),
    "other words": (
        WIDE.assign(c=words(WIDE.c, "clear", "seen")).rename(columns={"c": "scan"}),
        "--raters a,b,scan",
        {"raters": "a,b,scan", "positive": "1,seen"},
        RIGHT,
    ),
    "another scale": (
        WIDE.assign(d=ROW % 5 + 3),
        "--raters a,b,c,d",
        {"ignore": "d"},
        RIGHT,
    ),
    "copy": (
        WIDE.assign(again=WIDE.b),
        "'again' only repeats column 'b'",
        {"ignore": "again"},
        RIGHT,
    ),
    **{
        name: (WIDE.assign(**{name: values * 1}), f"'{name}' follows", {"ignore": name}, RIGHT)
        for name, values in {
            "both": WIDE.a & WIDE.b,
            "same": WIDE.a == WIDE.c,
            "anyone": WIDE.max(axis=1),
            "most": WIDE.sum(axis=1) > 1,
        }.items()
    },
    "short copy": (
        WIDE[:100].assign(a2=WIDE.a),
        "'a2' only repeats",
        {"ignore": "a2"},
        tallied(WIDE[:100]),
    ),
    **{
        name: (
            WIDE.rename(columns={"c": name}),
            f"--raters '?a,b,{name}",
            {"raters": f"a,b,{name}"},
            RIGHT,
        )
        for name in ("TrueNat", "Dr Gold", "rapid_id")
    },
    "tick box": (words(WIDE, "", 1), "--blanks negative", {"blanks": "negative"}, RIGHT),
    "one tick box": (
        WIDE.assign(c=words(WIDE.c, "", 1)),
        "--blanks negative",
        {"blanks": "negative"},
        RIGHT,
    ),
    "tick box by another name": (
        WIDE[["a", "b"]].assign(scan=words(WIDE.c, "", "x")),
        "--raters a,b,scan --blanks negative",
        {"raters": "a,b,scan", "blanks": "negative", "positive": "1,x"},
        RIGHT,
    ),
    "counts headed like ids": (
        COUNTED.rename(columns={"count": "patient"}),
        "--count patient",
        {"count": "patient"},
        RIGHT,
    ),
    **{
        f"first case {first}": (
            f"a,b,c\n{first}\n" + WIDE.to_csv(index=False, header=False),
            "'hung'",
            {"negative": "0,hung,mistrial,void"},
            tallied(pd.concat([WIDE, 0 * WIDE[:1]])),
        )
        for first in ("hung,hung,hung", "hung,mistrial,void")
    },
    **{
        f"long by {case}": (
            LONG.set_axis([case, "model", "verdict"], axis=1).assign(swapped=np.tile(COIN, 3)),
            f"--long {case},model,verdict",
            {"long": f"{case},model,verdict"},
            RIGHT,
        )
        for case in ("patient_id", "prompt")
    },
    "label is the truth": (
        LONG.assign(prediction=LONG.label, label=np.tile(TRUTH, 3)),
        "--long id,rater,prediction",
        {"long": "id,rater,prediction"},
        RIGHT,
    ),
    "a column an answer": (
        pd.DataFrame(
            {"HITId": LONG.id, "WorkerId": LONG.rater, "x.no": 1 - LONG.label, "x.yes": LONG.label}
        ),
        "--long HITId,WorkerId,x.yes",
        {"long": "HITId,WorkerId,x.yes"},
        RIGHT,
    ),
    "more columns than rows": (
        WIDE[:20].T.add_prefix("P").rename_axis("Pathologist").reset_index(),
        "--rows raters",
        {"rows": "raters"},
        tallied(WIDE[:20]),
    ),
    "a fact about raters": (
        WIDE[:40].T.add_prefix("case").rename_axis("rater").reset_index().assign(trained=[1, 0, 1]),
        "--ignore trained",
        {"ignore": "trained"},
        tallied(WIDE[:40]),
    ),
    "too many groups": (WIDE.assign(group=ROW // 2), "--ignore group", {"ignore": "group"}, RIGHT),
    "frequency": (
        WIDE.assign(frequency=ROW % 9),
        "--ignore frequency",
        {"ignore": "frequency"},
        RIGHT,
    ),
    "unheaded counts": (
        COUNTED.rename(columns={"count": "trials"}),
        "--count trials",
        {"count": "trials"},
        RIGHT,
    ),
    "pivot": (PIVOT, "--blanks repeat", {"blanks": "repeat"}, RIGHT),
    "group written once": (
        WIDE.assign(group=pd.Series({0: "x", 300: "y"})),
        "--blanks repeat",
        {"blanks": "repeat"},
        RIGHT,
    ),
    "id written once": (
        LONG.sort_values("id").pipe(lambda f: f.assign(id=f.id.mask(f.duplicated("id")))),
        "--blanks repeat",
        {"blanks": "repeat"},
        RIGHT,
    ),
    "total in German": (
        pd.concat([HALVES, COUNTED.assign(site="Gesamt")]),
        "site!=Gesamt",
        {"where": "site!=Gesamt"},
        RIGHT,
    ),
    "total that is off": (
        pd.concat([HALVES, COUNTED.assign(site="Total", count=COUNTED["count"] + 1)]),
        "site!=Total",
        {"where": "site!=Total"},
        RIGHT,
    ),
    "blank subtotals": (
        pd.concat([COUNTED, WIDE[["a", "b"]].value_counts().reset_index()]),
        "--where 'c!='",
        {"where": "c!="},
        RIGHT,
    ),
    "group varies": (
        LONG.assign(group=["x", *np.tile(["y", "z"], 900)[1:]]),
        "--ignore group",
        {"ignore": "group"},
        RIGHT,
    ),
    "two questions": (
        LONG.rename(columns={"label": "q1"}).assign(q2=np.tile(COIN, 3)),
        "--long id,rater,q1",
        {"long": "id,rater,q1"},
        RIGHT,
    ),
}


@pytest.mark.parametrize("name", DOUBTS)
def test_a_doubt_stops_and_the_option_settles_it(name):
    frame, message, options, right = DOUBTS[name]
    with pytest.raises(InputError, match=message):
        read(saved(frame))
    assert table("data.csv", **options) == right


@pytest.mark.parametrize(
    "others",
    [
        {"coin": COIN},
        {"y_true": TRUTH},
        {"again": WIDE.b},
        {"frequency": ROW % 9},
        {"weight": 60 + ROW % 40},
        {"rater": "me", "label": COIN, "item": ROW},
        {"group": "one"},
        {"group": ROW // 2},
        {"count": ROW % 9},
    ],
)
def test_with_raters_named_other_columns_stop_nothing(others):
    assert table(saved(WIDE.assign(**others)), raters="a,b,c") == RIGHT


def test_named_raters_are_taken_as_named():
    frame = WIDE.assign(gold=TRUTH, again=WIDE.a, always=1)
    assert read(frame, raters=list(frame)).counts.layout.names == tuple(frame)


SURVEY = "Finished,ResponseId,a,b,c\nFinished,Response ID,First?,Second?,Third?\n" + ",".join(
    f'"{{""ImportId"": ""Q{k}""}}"' for k in range(5)
)
QUOTES = np.where(ROW == 100, '"open', np.where(ROW == 400, 'a 5"', "fine"))
PLAIN = {
    "constant": WIDE.assign(agreed=1, notes=None),
    "headings twice": pd.concat(
        [WIDE, *[pd.Series(words(pd.Series(COIN), "open", "done"), name="form")] * 2], axis=1
    ),
    "facts": WIDE.assign(sex=COIN, site=words(pd.Series(TRUTH), "x", "y"), age=20 + ROW % 50),
    "mixed words": WIDE.assign(a=np.where(COIN, WIDE.a, words(WIDE.a, "no", "yes"))),
    "totals": pd.concat([HALVES, COUNTED.assign(site="Total")]),
    "margins": pd.concat(
        [
            COUNTED,
            pd.DataFrame({"a": ["0 Total", "Grand Total"], "count": [(WIDE.a == 0).sum(), 600]}),
        ]
    ),
    "survey": SURVEY
    + "\n"
    + WIDE.assign(f=True, id=ROW)[["f", "id", *"abc"]].to_csv(index=False, header=False),
    "sub-headings": "id,a,b,c\n,Response,Response,Response\n" + WIDE.to_csv(header=False),
    "notes in the margin": WIDE.assign(**{"": np.where(ROW % 50 == 3, "note", "")}),
    "tallies and codes": WIDE.assign(priors=np.maximum(ROW % 8 - 3, 0), form=2 * COIN),
    "truths": WIDE.assign(
        **dict.fromkeys(["U", "gold_label", "ground truth", "true label"], TRUTH)
    ),
    "constant label": LONG.rename(columns={"label": "answer"}).assign(label="SPAM"),
    "numbered anew at each site": WIDE.assign(site=ROW // 200, id=ROW % 200),
    "stray quotes": "text\ta\tb\tc\n"
    + "".join(f"{q}\t{a}\t{b}\t{c}\n" for q, (a, b, c) in zip(QUOTES, WIDE.values, strict=True)),
    "prose": WIDE.assign(text=np.where(ROW % 7, "fine", 'one, two, 3, four\nsaid "five", then')),
    "form feed": "Page one\x0cof the study\n"
    + WIDE.assign(text="a\x0cb\u2028c").to_csv(index=False),
    "long cell": WIDE.assign(text=["x" * 2**21 if row == 3 else "short" for row in ROW]),
    **{
        f"cut character {k}": WIDE.assign(text=["x" * k + "é" * 2**19, *["ü"] * 599])
        for k in (0, 1)
    },
    "late accent": WIDE.assign(text=["x" * 2**21, *["é"] * 599])
    .to_csv(index=False)
    .encode("cp1252"),
    "task, worker": LONG.set_axis(["task", "worker", "label"], axis=1),
    "labelling tool": LONG.set_axis(["id", "annotator", "choice"], axis=1).assign(
        annotation_id=range(1800), seconds=3
    ),
    "typed ids": LONG.assign(id=np.where(LONG.rater == "b", "C", "c") + LONG.id),
    "ids by case alone": LONG.assign(id=[("aA"[int(k) % 2]) + str(int(k) // 2) for k in LONG.id]),
    "a row a rater": WIDE.T.add_prefix("Case ").rename_axis("Coder").reset_index(),
}


@pytest.mark.parametrize("name", PLAIN)
def test_what_is_plain_needs_no_option(name):
    assert table(saved(PLAIN[name])) == RIGHT


def test_names_that_only_look_special():
    assert (
        len(read(WIDE.set_axis(["Smith", "Goldberg", "Jones"], axis=1)).counts.layout.raters) == 3
    )
    assert len(read(ordinary(accuracies=[0.8] * 26)[0]).counts.layout.raters) == 26


def test_an_unclosed_quote_among_real_ones_stops():
    lines = WIDE.assign(text="one, two").to_csv(index=False).splitlines()
    lines[9] = '0,0,0,"open'
    with pytest.raises(InputError, match="line 10 is never closed"):
        read(saved("\n".join(lines)))


def test_two_stray_quotes_swallow_no_rows():
    notes = {10: '"hi', 200: 'six"', 250: '"x, y"'}
    rows = (f"{notes.get(k, 'ok')},{a},{b},{c}\n" for k, (a, b, c) in enumerate(WIDE.values))
    with pytest.raises(InputError, match="line 12 is never closed"):
        read(saved("note,a,b,c\n" + "".join(rows)))


@pytest.mark.parametrize(
    ("top", "names", "skipped"),
    [
        ("Verdicts, Cook County\njury_verdict,judge_verdict", ("judge_verdict", "jury_verdict"), 1),
        ("Jury study, Ohio\nDr Smith,Dr Jones", ("Dr Smith", "Dr Jones"), 1),
        ("Trials, by year, Ohio\nDr Smith,Dr Jones", ("Dr Smith", "Dr Jones"), 1),
        ("JURYVERD,JUDGEVERD\n(1 = guilty),(1 = convict)", ("JUDGEVERD", "JURYVERD"), 2),
        ("injury,scan\nFirst reading,Second reading", ("injury", "scan"), 2),
    ],
)
def test_the_header_among_titles_and_explanations(top, names, skipped):
    found = read(saved(f"{top}\n" + WIDE[["a", "b"]].to_csv(index=False, header=False)))
    assert found.counts.layout.names == names
    assert f"further heading: row {skipped}; 600 rows used" in found.notes[0]


@pytest.mark.parametrize("first", ["unsure,unclear", "not sure,no verdict", "(blank),(blank)"])
def test_a_first_case_in_other_words_is_no_heading(first):
    content = f"Dr Smith,Dr Jones\n{first}\n" + WIDE[["a", "b"]].to_csv(index=False, header=False)
    with pytest.raises(InputError, match=r"in column 'Dr Smith' \(first at row 2"):
        read(saved(content))


def test_a_rater_who_never_varies_is_kept_or_named():
    assert read(WIDE.assign(c=0)).counts.layout.names == ("a", "b", "c")
    assert "Lee never varies" in " ".join(read(WIDE.assign(Lee=0)).notes)


@pytest.mark.parametrize("copies", [3, 8])
def test_where_matches_as_typed(copies):
    file = saved(pd.concat([WIDE.assign(g=np.where(ROW % 3, "1", "01"))] * copies))
    assert read(file, raters="a,b,c", where="g=01").counts.n[0] == 200 * copies
    with pytest.raises(InputError, match=r"no row has g=1\.0"):
        read(file, raters="a,b,c", where="g=1.0")


def stacked_tables(strata, cases):
    """Without the empty cells, so that the rare patterns take fewer rows."""
    frame = ordinary(strata * cases)[0]
    return frame.assign(county=frame.index % strata).value_counts().reset_index(name="Freq")


@pytest.mark.parametrize(
    "frame",
    [
        stacked_tables(30, 20),
        stacked_tables(1500, 10),
        stacked_tables(30, 60).drop(columns="county"),
        pd.concat([COUNTED.rename(columns={"count": "Freq"}).assign(Freq=ROW[5:13])] * 10),
        ordinary(300, [0.8] * 12)[0].value_counts().reset_index(name="Freq"),
    ],
)
def test_patterns_are_counted_at_any_size(frame):
    raters = [name for name in frame if len(name) == 1]
    assert read(frame, raters=raters).counts.n[0] == frame.Freq.sum()


def test_a_frequency_beside_rows_that_may_be_either_stops():
    frame = ordinary(80, [0.8] * 10)[0]
    with pytest.raises(InputError, match="--ignore frequency"):
        read(frame.assign(frequency=ROW[:80] % 8 + 1), raters=list(frame))


def test_a_total_in_a_table_too_long_to_check_stops():
    frame = stacked_tables(1500, 10)
    total = frame.groupby(list("abc")).Freq.sum().reset_index().assign(county="Total")
    with pytest.raises(InputError, match="county!=Total"):
        read(pd.concat([frame, total]))


def test_evidence_words_are_never_put_in_alphabetical_order():
    def levels(scale, **options):
        frame = WIDE.assign(e=np.take(scale, ROW % 3), f=np.take(scale, ROW // 3 % 3))
        return list(read(frame, raters="a,b", evidence="e,f", **options).counts.layout[3].levels)

    for scale in ["weak", "strong", "very strong"], ["2 poor", "9 fair", "10 clear"]:
        assert levels(scale) == scale
    scale = ["thin", "close", "overwhelming"]
    with pytest.raises(InputError, match="--bins"):
        levels(scale)
    assert levels(scale, bins=scale) == scale


@pytest.mark.parametrize(("accuracies", "n"), [((0.99, 0.99, 0.75), 100), ((0.99,) * 4, 200)])
def test_very_good_raters_are_no_copies(accuracies, n):
    for seed in range(25):
        assert read(ordinary(n, accuracies, 0.4, seed)[0]).counts.n[0] == n


def test_a_file_without_headings_loses_no_row():
    with pytest.raises(InputError, match="row 1 holds ratings"):
        read(saved(words(WIDE, "no", "yes").rename(lambda k: f"p{k}").to_csv(header=False)))


def test_ordinary_panels_are_rarely_stopped():
    random, stopped = np.random.default_rng(5), 0
    for seed in range(400):
        accuracies = random.uniform(0.7, random.choice([0.75, 0.99]), random.integers(2, 9))
        frame, _ = ordinary(
            random.choice([50, 80, 200]), accuracies, random.uniform(0.1, 0.9), seed
        )
        try:
            read(frame.assign(years=random.integers(18, 90, len(frame))))
        except InputError:
            stopped += 1
    assert stopped < 4


def test_a_third_reader_on_disagreements_is_a_rater():
    frame = WIDE.assign(c=WIDE.c.where(WIDE.a != WIDE.b))
    assert table(frame) == tallied(frame)


@pytest.mark.parametrize(
    ("names", "options"),
    [(["NA", "EU", "null"], {}), (["1.1", "1.10", "01.1"], {}), (["1", "2", "9"], {"missing": 9})],
)
def test_groups_and_clusters_are_kept_as_typed(names, options):
    file = saved(WIDE.assign(place=np.take(names, ROW % 3)))
    counts = read(file, group="place", **options).counts
    assert sorted(counts.layout[4].levels) == sorted(names)
    assert counts.crosstab([4])[0].tolist() == [200] * 3
    assert read(file, cluster="place", **options).counts.clusters.shape[1] == 3
    assert read(file, where=f"place={names[0]}").counts.n[0] == 200


def test_the_jury_is_second_and_keeps_its_evidence():
    frame = pd.DataFrame(
        {
            "Jury verdict": WIDE.a,
            "bench": WIDE.b,
            "jury_view": ROW % 3 + 3,
            "bench_view": ROW % 2 + 3,
        }
    )
    layout = read(frame, evidence="jury_view,bench_view").counts.layout
    assert layout.names == ("bench", "Jury verdict", "bench_view", "jury_view")
    assert read(frame, raters=list(frame)[:2]).counts.layout.names[0] == "Jury verdict"


def test_repeated_options_add_up_or_are_refused(cli):
    saved(WIDE.assign(site=ROW % 2, year=ROW % 3))
    filters = "--where site=0 --where year=1 --raters a,b --raters c --json"
    record = json.loads(cli("estimate", "data.csv", *filters.split())[1])
    assert (record["n"], record["estimator"]) == (100, "latent-class")
    with pytest.raises(SystemExit):
        cli("estimate", "data.csv", "--group", "site", "--group", "year")


@pytest.mark.parametrize(
    "content",
    [
        ",jury guilty,jury not guilty\njudge guilty,70,8\njudge not guilty,2,20\n",
        "judge \\ jury,No,Yes,Total\nNo,20,2,22\nYes,8,70,78\nTotal,28,72,100\n",
        ",judge +,judge -\njury +,70,2\njury -,8,20\n",
        ",,Jury,\n,,Guilty,Not guilty\nJudge,Guilty,70,8\n,Not guilty,2,20\n",
        "judge+/jury+,judge+/jury-,judge-/jury+,judge-/jury-,N\n70,8,2,20,100\n",
        "Judge vs jury,yes,no\nyes,70,8\nno,2,20\n\nSource: our own,,\n",
        "Jury (columns) x Judge (rows),yes,no\nyes,70,8\nno,2,20\n",
        "Jury,Judge,\n,yes,no\nyes,70,2\nno,8,20\n",
        ",Judge,\n,yes,no\nyes,70,2\nno,8,20\n",
        ",Test 2 positive,Test 2 negative\nTest 1 positive,70,8\nTest 1 negative,2,20\n",
        ",Judge convicts,Judge acquits\nJury convicts,70,2\nJury acquits,8,20\n",
        "Crosstabulation,,,,\nCount,,,,\n,,judge,,Total\n,,no,yes,\njury,no,20,8,28\n,yes,2,70,72\n"
        "Total,,22,78,100\n",
        "Test 1+/Test 2+,Test 1+/Test 2-,Test 1-/Test 2+,Test 1-/Test 2-\n70,8,2,20\n",
        "n00,n01,n10,n11\n20,2,8,70\n",
        "study,pos_pos,pos_neg,neg_pos,neg_neg\nx,30,8,1,5\ny,40,0,1,15\nTotal,70,8,2,20\n",
        "herd,T1+T2+,T1+T2-,T1-T2+,T1-T2-\nx,30,8,1,5\ny,40,0,1,15\n",
    ],
)
def test_cross_tables_and_a_column_a_cell(content):
    assert table(saved(content)) == {(0, 0): 20, (0, 1): 2, (1, 0): 8, (1, 1): 70}


PIVOTED = "Count of id,Column Labels\nRow Labels,no,yes,(blank)\nno,50,10,3\nyes,,33,\n"


@pytest.mark.parametrize(
    ("content", "options", "right"),
    [
        (",1,0\n1,33,0\n0,1,50\n", {}, {(1, 1): 33, (0, 1): 1, (0, 0): 50}),
        (",1,0,All\n1,33,,33\n0,1,50,51\n", {}, {(1, 1): 33, (0, 1): 1, (0, 0): 50}),
        (PIVOTED, {"missing": "(blank)"}, {(0, 0): 50, (0, 1): 10, (0, -1): 3, (1, 1): 33}),
        (
            ',yes,no\nyes,"1,033","2,007"\nno,"1,010","5,050"\n',
            {},
            {(1, 1): 1033, (1, 0): 2007, (0, 1): 1010, (0, 0): 5050},
        ),
        (
            "pop,pp,pn,np,nn,n\nA,20,0,10,70,200\nB,60,0,10,30,1000\n",
            {"count": "n"},
            {(1, 1): 640, (0, 1): 120, (0, 0): 440},
        ),
    ],
)
def test_the_cells_of_cross_tables(content, options, right):
    assert table(saved(content), **options) == approx(right)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (",Gold standard,\nTest A,yes,no\nyes,33,7\nno,10,50\n", "--estimator reference-rater"),
        (",yes,no,Total\nyes,33,7,45\nno,10,50,60\n", "total of 45.*add up to 40"),
        (",yes,no\nyes,33,7\nno,10,50\nTotal,43,75\n", "total of 75.*add up to 57"),
        (",yes,no\nyes,33,\nno,10,50\n", "type 0"),
        ("pp,pn,np,nn\n20,,10,70\n", "type 0"),
        ("pop,pp,pn,np,nn,n\nA,20,0,10,70,200\nB,60,0,10,30,1000\n", "--count n"),
        (PIVOTED, r"--missing .\(blank\)"),
    ],
)
def test_cross_tables_in_doubt(content, message):
    with pytest.raises(InputError, match=message):
        read(saved(content))


def test_a_cross_table_that_does_not_say_who_is_who():
    found = read(saved("Judge and jury,yes,no\nyes,70,8\nno,2,20\n"))
    assert found.counts.layout.names == ("rows", "columns")
    assert "does not name both raters" in " ".join(found.notes)
    assert table("data.csv", raters="columns,rows")[0, 1] == 8


def test_a_row_a_population_gives_hui_and_walters_estimates():
    found = simjury.estimate(saved("place,++,+-,-+,--\nschool,14,4,9,528\nclinic,887,31,37,367\n"))
    wanted = {"type_i_error[A]": 0.0067, "type_ii_error[B]": 0.0312, "prevalence[clinic]": 0.7168}
    assert found.estimates.estimate[list(wanted)].to_dict() == approx(wanted, abs=1e-4)
    assert table(pd.crosstab(WIDE.a, WIDE.b)) == tallied(WIDE[["a", "b"]])


def test_many_raters_in_rows_need_the_option():
    frame = ordinary(8, [0.9] * 20, 0.5)[0].T.add_prefix("Q").rename_axis("reader").reset_index()
    with pytest.raises(InputError, match="--rows raters"):
        read(frame)
    assert read(frame, rows="raters").counts.n[0] == 8


def write_xls(frame, name):
    import xlwt

    sheet = (book := xlwt.Workbook()).add_sheet("data")
    for (row, column), value in np.ndenumerate(
        np.array([list(frame), *frame.values.tolist()], object)
    ):
        sheet.write(row, column, value)
    book.save(name)


FORMATS = {
    "d.csv.gz": lambda frame, name: frame.to_csv(name, index=False),
    "d.json": lambda frame, name: frame.to_json(name, orient="records"),
    "columns.json": lambda frame, name: frame.to_json(name),
    "d.jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "d.jsonl.gz": lambda frame, name: frame.to_json(name, orient="records", lines=True),
    "d.parquet": lambda frame, name: frame.to_parquet(name),
    "d.ods": lambda frame, name: frame.to_excel(name, index=False),
    "d.xls": write_xls,
}


@pytest.mark.parametrize("name", FORMATS)
def test_formats(name):
    for module in "pyarrow", "odf", "xlwt":
        pytest.importorskip(module, reason="needs the dev extra")
    FORMATS[name](LONG[LONG.id < "00100"], name)
    assert table(name) == tallied(WIDE[:100])
    assert simjury.estimate(name).cases().id[1] == "00001"


def test_a_packed_file_is_held_to_the_limit(monkeypatch):
    monkeypatch.setattr("simjury.reading.files.MAX_BYTES", 1000)
    with pytest.raises(InputError, match="more than"):
        read(saved(gzip.compress(b"0,0\n" * 10_000), "d.csv.gz"))


def workbook(rows, merged=()):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    book.save("d.xlsx")
    return "d.xlsx"


def test_workbook_cells_that_only_look_blank():
    rows = [list(WIDE), *WIDE.values.tolist()]
    with pytest.raises(InputError, match="never computed"):
        read(workbook([[*rows[0], "d"], *([*row, f"=A{k}"] for k, row in enumerate(rows[1:], 2))]))
    assert table("d.xlsx", raters="a,b,c") == RIGHT
    with pytest.raises(InputError, match="#DIV/0!"):
        read(workbook([*rows, [0, 0, "#DIV/0!"]]))
    counted = [["a", "b", "count"], [1, 1, 9], [None, 0, 5], [0, 1, 2], [None, 0, 7]]
    assert table(workbook(counted, ["A2:A3", "A4:A5"])) == {
        (1, 1): 9,
        (1, 0): 5,
        (0, 1): 2,
        (0, 0): 7,
    }


def test_a_weight_saved_in_an_spss_file():
    pyreadstat.write_sav(
        COUNTED.rename(columns={"count": "w"}).assign(note="x" * 20)[["note", *"abcw"]], "d.sav"
    )
    content = bytearray(Path("d.sav").read_bytes())
    struct.pack_into("<i", content, 76, 7)  # the note takes three slots
    saved(bytes(content), "d.sav")
    with pytest.raises(InputError, match="weighted by w"):
        read("d.sav", raters="a,b,c")
    assert table("d.sav", count="w") == RIGHT


@pytest.mark.parametrize("suffix", ["sav", "dta"])
def test_the_encoding_reaches_spss_and_stata_files(suffix):
    getattr(pyreadstat, f"write_{suffix}")(
        WIDE.assign(group=words(pd.Series(COIN), "Qxy", "Qzz")), "d"
    )
    saved(Path("d").read_bytes().replace(b"Qxy", "Юxy".encode("cp1251")), f"d.{suffix}")
    assert "Юxy" in read(f"d.{suffix}", encoding="cp1251").counts.layout[4].levels


@pytest.mark.parametrize("heading", ["label", "toxic", "own name"])
def test_a_file_for_each_annotator(heading, cli):
    for seed, (name, own) in enumerate(LONG.groupby("rater")):
        headed = own[["id", "label"]].set_axis(
            ["id", name if heading == "own name" else heading], axis=1
        )
        saved(headed.sample(frac=1, random_state=seed), f"{name}.csv")
    assert table(["a.csv", "b.csv", "c.csv"]) == table("[abc].csv") == RIGHT
    assert cli("estimate", "a.csv", "b.csv", "c.csv", "--cases", "out.csv")[0] == 0
    cases = pd.read_csv("out.csv", dtype={"id": str})
    assert (cases.file == "a.csv").all()
    assert pd.read_csv("a.csv", dtype=str).id[cases.row - 2].tolist() == cases.id.tolist()
    assert cases.sort_values("id")[list(WIDE)].values.tolist() == WIDE.values.tolist()


def annotators(**changes):
    """A file for each rater. `changes` gives any of them other columns."""
    frames = {name: pd.DataFrame({"id": ROW, "label": WIDE[name]}) for name in WIDE} | changes
    return [saved(frame, f"{name}.csv") for name, frame in frames.items()]


def test_files_are_matched_on_what_they_share():
    pyreadstat.write_sav(pd.DataFrame({"id": ROW, "label": WIDE.c}), "c.sav")
    assert table([*annotators()[:2], "c.sav"]) == RIGHT
    by_file = {name: pd.DataFrame({"file": ROW, "label": WIDE[name]}) for name in WIDE}
    assert table(annotators(**by_file)) == RIGHT

    texts = [f"text {k}" for k in ROW]
    shuffled = {
        name: pd.DataFrame({"text": texts, "label": WIDE[name]})
        .sample(frac=1, random_state=seed, ignore_index=True)
        .to_csv()
        for seed, name in enumerate(WIDE)
    }
    with pytest.raises(InputError, match="--long text,file,label"):
        read(annotators(**shuffled))
    assert table(annotators(**shuffled), long="text,file,label") == RIGHT


@pytest.mark.parametrize(("form", "message"), [("c{}", "in no other file"), ("{:03}", "zeros")])
def test_files_whose_ids_do_not_match_stop(form, message):
    other = pd.DataFrame({"id": map(form.format, ROW), "label": WIDE.c})
    with pytest.raises(InputError, match=message):
        read(annotators(c=other))


def test_files_with_their_own_raters_are_joined():
    first = WIDE[["a", "b"]].assign(id=ROW, notes="x")
    files = [saved(first, "one.csv"), saved(WIDE[["c"]].assign(id=ROW)[::-1], "two.csv")]
    assert table(files) == table(files, raters="a,b,c") == RIGHT
    files = [saved(WIDE[[name]], f"{name}.csv") for name in WIDE]
    with pytest.raises(InputError, match="--long row,file,rating"):
        read(files)
    assert table(files, long="row,file,rating") == RIGHT


def test_batches_are_stacked():
    def batches(frame):
        return [saved(frame[:300], "one.csv"), saved(frame[300:], "two.csv")]

    assert table(batches(WIDE.assign(id=ROW))) == RIGHT
    files = batches(WIDE.assign(id=ROW % 300, label=TRUTH))
    with pytest.raises(InputError, match="--rows cases"):
        read(files)
    assert table(files, rows="cases", ignore="label") == RIGHT
    saved(WIDE[300:].assign(id=ROW[300:]).rename(columns={"c": "d"}), "two.csv")
    saved(WIDE[:300].assign(id=ROW[:300]), "one.csv")
    assert read(files).counts.layout.names == tuple("abcd")


def test_files_without_ids_are_not_matched_by_a_guess():
    files = [
        saved(WIDE[[name]].assign(note="").set_axis(["label", "note"], axis=1), f"{name}.csv")
        for name in WIDE
    ]
    with pytest.raises(InputError, match="--long row,file,label"):
        read(files)
    assert table(files, long="row,file,label") == RIGHT
    saved("label,note\n1,\nyse,\n", "c.csv")
    with pytest.raises(InputError, match=r"row 3 of c\.csv"):
        read(files, long="row,file,label")


@pytest.mark.parametrize(
    "ids",
    [
        {"id": [f"{k:06d}" for k in ROW]},
        {"id": [str(1345678901234567000 + 7 * k) for k in ROW]},
        {"site_id": "7", "patient_id": [str(-k - 1) for k in ROW]},
        {"accession": [f"{k}.10" for k in ROW]},
        {"row": [f"r{k}" for k in ROW]},
    ],
)
def test_cases_join_back_to_a_wide_file(ids, cli):
    saved(WIDE.assign(**ids).to_csv(index=False) + ",,,\n")
    assert cli("estimate", "data.csv", "--cases", "out.csv")[0] == 0
    given, cases = (pd.read_csv(name, dtype=str) for name in ("data.csv", "out.csv"))
    assert len(cases.merge(given, on=[*ids, *WIDE])) == len(cases) == len(WIDE)


def test_cases_carry_unique_text_and_whole_numbers_but_no_measurements():
    frame = WIDE.assign(secs=ROW + 0.5, image=[f"{k}.png" for k in ROW], serial=7 * ROW)
    assert [key.name for key in read(frame).keys.columns()] == ["row", "image", "serial"]


def test_cases_join_back_to_other_shapes():
    shuffled = LONG.sample(frac=0.8, random_state=0, ignore_index=True)
    cases = simjury.estimate(saved(shuffled)).cases()
    assert shuffled.id[cases.row - 2].tolist() == cases.id.tolist()
    assert sorted(cases.id) == sorted(set(shuffled.id))
    cases = simjury.estimate(saved(PLAIN["a row a rater"])).cases()
    assert cases.loc[7, ["column", "case"]].tolist() == [9, "Case 7"]
    assert cases[list(WIDE)].astype(int).values.tolist() == WIDE.values.tolist()


def test_exports_destroy_nothing(cli):
    data = Path(saved(WIDE)).read_bytes()
    saved(data, "other.csv")
    for option in "--csv", "--cases":
        for target, message in ("data.csv", "different files"), ("other.csv", "did not write it"):
            code, _, errors = cli("estimate", "data.csv", option, target)
            assert code == 2 and message in errors and Path(target).read_bytes() == data
    cli("estimate", "data.csv", "--csv", "out.csv")
    first = Path("out.csv").read_bytes()
    assert cli("estimate", "data.csv", "--csv", "out.csv")[::2] == (0, "")
    code, _, errors = cli("estimate", "data.csv", "--csv", "out.csv", "--estimands", "prevalence")
    assert code == 0 and "out.previous-1.csv" in errors
    assert Path("out.previous-1.csv").read_bytes() == first != Path("out.csv").read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        "estimate",
        "estimate --estimator latent-class,majority-vote",
        "validate --replications 50 --max-odds-ratio 1 --estimands prevalence",
        "plan --rmse 0.05 --replications 50",
    ],
)
def test_every_result_opens_with_how_the_data_were_read(command, cli, without_figures):
    name, *options = command.split()
    opening = " ".join(
        cli(name, saved(WIDE.assign(gold=TRUTH)), *options)[1].split("\n\n")[1].split()
    )
    assert opening.startswith(
        "Read 600 rows; 600 rows used. Columns: raters: a, b, c; not used: gold."
    )
    assert "pass --truth gold" in opening


SHARED = {
    "dash-for-missing.csv": ("--missing=-", "sensitivity[c]", 0.839),
    "absent-among-pass-fail.csv": ("--missing absent", "sensitivity[c]", 0.839),
    "stray-quotes.tsv": ("", "prevalence", 0.320),
    "constant-column.csv": ("", "accuracy[pcr]", 0.876),
    "covariate.csv": ("--ignore treated", "accuracy[test_b]", 0.876),
    "rater-named-goldberg.csv": ("", "prevalence", 0.284),
    "pivot.csv": ("--blanks repeat", "accuracy[jury]", 0.860),
    "merged-cells.xlsx": ("", "accuracy[jury]", 0.860),
    "group-named-na.csv": ("", "prevalence[APAC]", 0.117),
    "two-by-two.csv": ("", "accuracy[jury]", 0.947),
    "old-excel.xls": ("", "accuracy[b]", 0.947),
    "survey-export.csv": ("", "kappa", 0.487),
    "raters-as-rows.csv": ("", "kappa", 0.443),
}


@pytest.mark.parametrize("name", SHARED)
def test_the_collected_files(name, case_files, cli):
    option, figure, right = SHARED[name]
    file = case_files / "files" / name
    if option:
        code, _, errors = cli("estimate", file)
        assert code == 2 and re.search(re.escape(option), errors)
    record = json.loads(cli("estimate", file, "--json", *shlex.split(option))[1])
    found = record["agreement"].get(figure) or record["estimates"][figure]["estimate"]
    assert found == approx(right, abs=6e-4)


def test_a_column_headed_like_a_fact_must_act_like_a_rater():
    few = WIDE.assign(treated=COIN)[:60]
    with pytest.raises(InputError, match="--ignore treated"):
        read(few)
    assert len(read(WIDE.rename(columns={"c": "blinded"})).counts.layout.raters) == 3


def test_an_experiment_says_how_its_file_was_read():
    generator = {"kind": "fitted", "data": saved(WIDE.assign(gold=TRUTH)), "n": 50}
    config = {"generator": generator, "estimators": {"majority-vote": {}}, "replications": 2}
    assert "raters: a, b, c; not used: gold" in " ".join(
        str(simjury.run(config, report=False)).split()
    )


def test_ids_that_start_again_in_each_group_are_no_counts():
    cases = WIDE.assign(subset=np.repeat(list("wxyz"), 150), item=np.tile(np.arange(150), 4))
    cases["length"] = np.random.default_rng(0).integers(1, 90, len(cases))
    assert read(cases, group="subset").counts.values.sum() == len(cases)


def test_repeated_ids_are_seen_in_a_file_too_long_to_glance_at():
    ratings = ordinary(n=20_000)[0]
    visits = ratings.assign(id=np.arange(20_000) // 2, who=["ann", "bob"] * 10_000)
    with pytest.raises(InputError, match="each id has several rows"):
        read(saved(visits))
    assert read(saved(ratings.assign(id=range(20_000)))).counts.values.sum() == 20_000
