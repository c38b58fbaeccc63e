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
        WIDE.assign(smokes=COIN),
        "unrelated.*--ignore smokes",
        {"ignore": "smokes"},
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
        {"smokes": COIN},
        {"y_true": TRUTH},
        {"again": WIDE.b},
        {"frequency": ROW % 9},
        {"weight": 60 + ROW % 40},
        {"rater": "me", "label": COIN, "item": ROW},
        {"group": "one"},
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
    "stray quotes": "text\ta\tb\tc\n"
    + "".join(f"{q}\t{a}\t{b}\t{c}\n" for q, (a, b, c) in zip(QUOTES, WIDE.values, strict=True)),
    "prose": WIDE.assign(text=np.where(ROW % 7, "fine", 'one, two, 3, four\nsaid "five", then')),
    "form feed": "Page one\x0cof the study\n"
    + WIDE.assign(text="a\x0cb\u2028c").to_csv(index=False),
    "long cell": WIDE.assign(text=np.where(ROW == 3, "x" * 2**21, "short")),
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
        "n00,n01,n10,n11\n20,2,8,70\n",
        "study,pos_pos,pos_neg,neg_pos,neg_neg\nx,30,8,1,5\ny,40,0,1,15\nTotal,70,8,2,20\n",
        "herd,T1+T2+,T1+T2-,T1-T2+,T1-T2-\nx,30,8,1,5\ny,40,0,1,15\n",
    ],
)
def test_cross_tables_and_a_column_a_cell(content):
    assert table(saved(content)) == {(0, 0): 20, (0, 1): 2, (1, 0): 8, (1, 1): 70}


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
def test_every_result_opens_with_how_the_data_were_read(command, cli):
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
