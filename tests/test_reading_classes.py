"""More than two classes, abstentions, scales, crowds and repeats, as files give them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from simjury import InputError, read
from simjury.core import crowd as crowds
from simjury.core.crowd import Crowd, as_crowd
from simjury.reading.numbering import numbered_bytes

PETS = np.array(["bird", "cat", "dog"])


def rated(cases=300, raters=3, classes=3, accuracy=0.8, seed=0):
    """Drawn without simjury's generators: a column for each rater, and the truth."""
    random = np.random.default_rng(seed)
    truth = random.integers(classes, size=cases)
    guesses = random.integers(classes, size=(cases, raters))
    ratings = np.where(random.random((cases, raters)) < accuracy, truth[:, None], guesses)
    return pd.DataFrame(ratings, columns=[f"r{k + 1}" for k in range(raters)]), truth


def melted(wide):
    long = (
        wide.rename_axis("item").reset_index().melt("item", var_name="worker", value_name="label")
    )
    return long.dropna().reset_index(drop=True)


def saved(frame, name="data.csv"):
    Path(name).write_text(frame if isinstance(frame, str) else frame.to_csv(index=False), "utf-8")
    return name


def listed(ratings):
    """Every (case, rater, level) that was read, with the cases in the order of the input."""
    crowd = as_crowd(ratings.counts)
    names, axes, levels = crowd.layout.names, crowd.axis_of_entry(), crowd.level_of_entry()
    return sorted(
        (case, names[axes[entry] - 1], levels[entry])
        for case, row in enumerate(ratings.pattern)
        for entry in range(crowd.starts[row], crowd.starts[row + 1])
    )


def expected(long):
    return sorted(zip(pd.factorize(long["item"])[0], long.worker, long.label, strict=True))


def notes(source, **options):
    return " ".join(read(source, **options).notes)


WIDE, TRUTH = rated()
WORDS = WIDE.map(PETS.__getitem__)
LONG = melted(WIDE)
ROW = np.arange(len(WIDE))
MANY = rated(raters=40)[0].where((ROW[:, None] + np.arange(40)) % 8 == 0)
CROWD = melted(MANY).astype({"label": int}).sort_values("item", ignore_index=True)
BINARY = rated(classes=2)[0].replace({0: "not guilty", 1: "Guilty"})


def with_cell(frame, label, rows=(7,), column="r2"):
    return frame.assign(**{column: frame[column].astype(object).mask(np.isin(ROW, rows), label)})


@pytest.mark.parametrize("labels", ["all", "bird,cat,dog"])
@pytest.mark.parametrize(
    "frame",
    [
        WORDS.assign(id=ROW, score=ROW / 7, smoker=np.where(ROW % 2, "yes", "no")),
        WORDS.assign(r3=" " + WORDS.r3.str.upper().where(ROW % 9 == 0, WORDS.r3)),
        melted(WORDS),
        melted(WORDS).rename(columns={"label": "species", "item": "image"}),
    ],
)
def test_classes_in_each_shape(frame, labels):
    ratings = read(saved(frame), labels=labels)
    assert ratings.counts.layout.classes == ratings.class_labels == tuple(PETS)
    assert listed(ratings) == expected(LONG)
    assert f"'cat' ({(LONG.label == 1).sum()})" in " ".join(ratings.notes)


@pytest.mark.parametrize("classes", [3, 20])
def test_a_cross_table_of_classes(classes):
    wide = rated(2000, 2, classes)[0].map(lambda level: f"kind {level}")
    wide = wide[wide.r2 != "kind 0"]
    table = pd.crosstab(wide.r1, wide.r2, margins=True)
    found = read(saved(table.to_csv()), labels="all").counts
    assert found.crosstab([1, 2]).tolist() == read(wide, labels="all").counts.table().tolist()


def test_a_cross_table_names_its_raters_and_counts_its_classes():
    text = ",jury cat,jury dog,jury fox\njudge cat,50,10,5\njudge dog,4,30,2\njudge fox,1,2,20\n"
    assert read(saved(text), labels=np.array(["cat", "dog", "fox"])).counts.layout.names == (
        "judge",
        "jury",
    )
    assert "'cat' (120), 'dog' (78), 'fox' (50)" in notes("data.csv", labels="all")


def test_counts_and_groups_of_classes():
    cases = WIDE.assign(group=ROW % 2)
    counted = read(cases.value_counts().reset_index(), labels="all").counts
    assert counted.layout.shape == (3, 3, 3, 3, 2)
    assert counted.table().tolist() == read(cases, labels="all").counts.table().tolist()


def test_the_order_of_classes():
    numbers = WIDE.replace({0: 9, 1: 10, 2: 11}).assign(r3=lambda frame: frame.r3 * 1.0)
    assert read(saved(numbers), labels="all").class_labels == ("9", "10", "11")
    assert listed(read(WIDE, labels=[2, 1, 0])) == expected(LONG.assign(label=2 - LONG.label))


def test_a_class_that_only_the_truth_has():
    truth = pd.Series(PETS[TRUTH]).mask(ROW == 4, "fox").where(ROW < 100)
    counts = read(WORDS.assign(gold=truth), labels="all", truth="gold").counts
    assert counts.layout.classes == (*PETS, "fox")
    assert counts.values[0, counts.truth == 3].sum() == 1


@pytest.mark.parametrize(
    ("words", "options", "classes"),
    [
        (["cat", "dog"], {"labels": "all"}, ("cat", "dog")),
        (["cat", "dog"], {"labels": "dog,cat"}, ("dog", "cat")),
        (["cat", "dog"], {"labels": "cat,dog", "positive": "cat"}, ("dog", "cat")),
        (["accept", "reject"], {"labels": "all"}, ("reject", "accept")),
        (["no", "yes"], {"labels": "yes,no"}, ("no", "yes")),
    ],
)
def test_which_of_two_classes_is_positive(words, options, classes):
    frame = rated(classes=2)[0].map(words.__getitem__)
    ratings = read(frame, **options)
    assert ratings.counts.layout.is_binary_panel
    assert ratings.counts.layout.classes == classes
    assert ratings.counts.crosstab([1])[0, 1] == (frame.r1 == classes[1]).sum()
    assert f"Taken as positive: {classes[1]!r}" in " ".join(ratings.notes)


def test_binary_data_keep_their_own_words():
    assert read(BINARY).class_labels == ("not guilty", "Guilty")
    assert read(with_cell(BINARY, "convict"), labels="all").class_labels == ("not guilty", "Guilty")
    assert read(WIDE, bins="0-0,1-2").class_labels == ("0", "1/2")


def test_only_raters_who_abstain_get_the_level():
    frame = with_cell(with_cell(BINARY, "hung"), "mistrial", rows=[9, 10])
    counts = read(frame, abstain="hung,mistrial").counts
    assert [v.levels for v in counts.layout.variables] == [
        ("0", "1"),
        ("0", "1", "hung"),
        ("0", "1"),
    ]
    assert counts.crosstab([2])[0, 2] == 3

    long = CROWD.assign(label=CROWD.label.astype(object).mask(CROWD.index == 5, "unsure"))
    ratings = read(long, labels="all", abstain="unsure")
    assert [v.name for v in ratings.counts.layout.variables if len(v.levels) == 4] == [
        long.worker[5]
    ]
    assert listed(ratings) == expected(long.replace({"unsure": 3}))


def test_an_abstaining_truth_is_unverified_only_if_asked():
    frame = with_cell(BINARY, "hung").assign(gold=with_cell(BINARY, "hung", column="r1").r1)
    with pytest.raises(InputError, match=r"truth cannot abstain.*--missing=hung"):
        read(frame, abstain="hung", truth="gold")
    counts = read(frame, abstain="hung", missing="hung", truth="gold").counts
    assert counts.crosstab([0]).sum() == len(frame) - 1
    assert counts.crosstab([2])[0, 2] == 1


@pytest.mark.parametrize("shape", [lambda wide: wide, melted])
def test_a_binary_rater_beside_a_scale(shape):
    grades = rated(classes=5)[0] + 1
    frame = grades.assign(r3=(grades.r3 > 3).astype(int))
    counts = read(shape(frame), scale="5,4,3,2,1").counts
    assert [v.is_scale for v in counts.layout.variables] == [True, True, False]
    assert counts.layout.shape == (2, 5, 5, 2)
    assert counts.crosstab([1])[0].tolist() == [(grades.r1 == 5 - k).sum() for k in range(5)]


@pytest.mark.parametrize("frame", [CROWD, CROWD.sample(frac=1, random_state=0), MANY])
def test_crowds_in_each_shape(frame):
    for source in frame, saved(frame):
        ratings = read(source, labels="all")
        assert isinstance(ratings.counts, Crowd)
        assert ratings.counts.layout.is_crowd
        assert ratings.counts.layout.names == tuple(MANY)
        assert listed(ratings) == expected(CROWD if frame is MANY else frame)
    if frame is not MANY:
        assert ratings.keys.columns()[1].tolist() == frame["item"].unique().astype(str).tolist()


def test_a_wide_crowds_raters_may_be_idle_or_never_vary():
    frame = MANY.clip(upper=1).assign(ann=np.where(ROW == 0, 1, np.nan), bo=np.nan)
    assert read(frame).counts.layout.names == (*MANY, "ann")


def test_one_rater_of_a_wide_crowd_may_see_every_case():
    assert read(MANY.assign(gpt=WIDE.r1), labels="all").counts.layout.names[-1] == "gpt"


def test_one_rater_beside_the_truth():
    frame = pd.DataFrame({"model": WORDS.r1, "gold": PETS[TRUTH], "kind": ROW % 2})
    assert read(frame, labels="all", truth="gold").counts.layout.names == ("model",)


def test_a_few_of_a_crowd_are_a_panel():
    counts = read(CROWD, labels="all", raters="r9,r1").counts
    assert not counts.layout.is_crowd
    assert counts.layout.names == ("r9", "r1")


def test_a_crowd_with_everything():
    item = CROWD["item"]
    frame = CROWD.assign(
        label=CROWD.label.mask(CROWD.index == 3, 99),
        gold=np.where(item % 7 < 2, TRUTH[item], np.nan),
        site=item % 2,
        bench=item // 10,
        w=np.sign(item) * (1 + item % 3),
    )
    options = {"truth": "gold", "group": "site", "cluster": "bench", "weight": "w", "missing": 99}
    counts = read(frame, labels="all", **options).counts
    weights = 1 + ROW[1:] % 3
    assert counts.truth.tolist() == np.where(ROW % 7 < 2, TRUTH, -1)[1:].tolist()
    assert np.allclose(counts.values[0], weights / weights.mean())
    assert counts.clusters.shape == (1, 30, 299)
    is_group = counts.axis_of_entry() == counts.layout.axis("site")
    assert counts.level_of_entry()[is_group].tolist() == (ROW[1:] % 2).tolist()
    assert (~is_group).sum() == (item > 0).sum()


def test_the_truth_as_one_of_a_crowd():
    frame = pd.concat([CROWD, melted(pd.DataFrame({"gold": TRUTH}))])
    counts = read(frame, labels="all", truth="gold", ignore="r2").counts
    assert counts.truth.tolist() == TRUTH.tolist()
    assert len(counts.layout.raters) == 39


AGAIN = melted(rated(raters=4)[0].r4.rename("r1").to_frame().where(ROW[:, None] >= 0))
AGAIN = AGAIN.assign(label=np.where(ROW % 4, TRUTH, AGAIN.label))
TWICE = pd.concat([LONG, AGAIN], ignore_index=True)


@pytest.mark.parametrize("case", ["item", "item_id", "image"])
def test_second_opinions_are_all_used(case):
    frame = TWICE.rename(columns={"item": case}).assign(seconds=np.arange(len(TWICE)) * 0.7)
    assert listed(read(frame, labels="all")) == expected(TWICE)
    first = read(frame, labels="all", repeats="first")
    assert listed(first) == expected(LONG)
    assert not first.counts.layout.is_crowd


def test_duplicated_rows_are_counted_once():
    copies = LONG.assign(label=LONG.label.mask(LONG.index % 100 == 0, 0))
    doubled = pd.concat([LONG, copies])
    assert listed(read(doubled, labels="all")) == expected(LONG)
    assert "900 by r1 and r2 and r3" in notes(doubled, labels="all")
    assert listed(read(doubled, labels="all", repeats="all")) == expected(doubled)


def test_one_raters_duplicates_among_anothers_second_opinions():
    frame = pd.concat([TWICE, LONG[LONG.worker == "r3"]])
    assert listed(read(frame, labels="all")) == expected(TWICE)
    said = notes(frame, labels="all")
    assert said.count("Repeated ratings") == 1
    assert "The 300 by r3, with 0 unlike the first, are left out" in said


def test_raters_whose_repeats_differ_about_as_often_are_treated_alike():
    changed = LONG["item"] < LONG.worker.map({"r1": 20, "r2": 36, "r3": 36})
    frame = pd.concat([LONG, LONG.assign(label=(LONG.label + changed) % 3)])
    assert listed(read(frame, labels="all")) == expected(frame)


def spelt(labels, frame=WIDE):
    return frame.map(labels.split(",").__getitem__)


@pytest.mark.parametrize("labels", ["1.1,1.10,1.2", "C,c,d", "AA,Aa,aa", "01,1,2", "Cat,cat,dog"])
def test_spellings_that_may_be_classes_stop_until_they_are_listed(labels):
    wide = spelt(labels, rated(cases=1100)[0])  # so long that pandas might read them as numbers
    with pytest.raises(InputError, match=r"holds both .* If they are different classes"):
        read(saved(melted(wide)), labels="all")
    for frame in wide, melted(wide):
        assert listed(read(saved(frame), labels=labels)) == expected(melted(rated(cases=1100)[0]))


def test_listed_labels_stay_apart_in_cross_tables_and_on_scales():
    wide = spelt("c,C,d")
    assert read(pd.crosstab(wide.r1, wide.r2), labels="c,C,d").counts.values.size == 9
    assert listed(read(wide, scale="c,C,d")) == expected(LONG)
    assert listed(read(saved(spelt("NA,EU,AS")), labels="NA,EU,AS")) == expected(LONG)
    assert read(spelt("c,C,C"), labels="c,C", positive="c").class_labels == ("C", "c")


def test_merged_spellings_are_told():
    assert "Taken as one label: 'cat' (" in notes(with_cell(WORDS, "CAT"), labels="all")
    assert "'1.10' (" in notes(spelt("1.1,1.10,1.2"), labels="1.1,1.2")
    for frame in spelt("NA,EU,AS"), CROWD.assign(label=spelt("NA,EU,AS", CROWD.label)):
        assert notes(frame, labels="all").count("Taken as no rating: 'NA' (") == 1
    assert "Taken as" not in notes(saved(WIDE.astype({"r1": float})), labels="all")


@pytest.mark.parametrize("title", ['"Pets\nrated",,,\n', '"Pets, 2020\nrated, again"\n\n'])
@pytest.mark.parametrize("note", ["x", '5" tall'])
def test_a_title_of_two_lines(title, note):
    rows = "".join(f"{a},{b},{c},{note}\n" for a, b, c in WIDE.to_numpy())
    assert listed(read(saved(f"{title}r1,r2,r3,note\n{rows}"), labels="all")) == expected(LONG)


def test_a_crowds_counts_stand_for_so_many_cases():
    crowd = read(CROWD.assign(k=CROWD["item"] % 3 + 1), labels="all", count="k").counts
    by_rater = (CROWD["item"] % 3 + 1).groupby(CROWD.worker).sum()
    assert dict(zip(crowd.layout.names, crowd.workloads[1:], strict=True)) == by_rater.to_dict()


QUESTIONS = LONG.assign(item=LONG["item"] // 2, question=LONG["item"] % 2)


def test_two_columns_may_name_the_case():
    ratings = read(saved(QUESTIONS), labels="all", long="item+question,worker,label")
    assert listed(ratings) == expected(LONG)
    assert [key.name for key in ratings.keys.columns()] == ["row", "item", "question"]


ALL = {"labels": "all"}
BIG = rated(1500, 4)[0]
VERIFIED = np.where(TRUTH > 0, TRUTH, np.nan)
STOPS = {
    "no option": (WIDE, {}, "--abstain.*--labels all"),
    "words and no option": (melted(WORDS), {}, "--labels all"),
    "not listed": (WORDS, {"labels": "cat,dog"}, "unexpected label 'bird'"),
    "listed twice": (WORDS, {"labels": "cat,dog,cat"}, "twice"),
    "one label": (WORDS, {"labels": "cat"}, "from 2 to 50"),
    "positive of three": (WORDS, ALL | {"positive": "cat"}, "none is the positive"),
    "typo": (with_cell(WORDS, "dgo", range(5)), ALL, "'dgo'.* spelling of 'dog'"),
    "stray word": (with_cell(WORDS, "oops"), ALL, "'oops'.*so rare"),
    "headings again": (with_cell(WORDS, "r2", range(9)), ALL, "column's heading"),
    "question mark": (with_cell(WORDS, "?", range(40)), ALL, "missing rating"),
    "skipped": (with_cell(WORDS, "skipped", range(40)), ALL, "missing rating"),
    "99": (with_cell(WIDE, 99, range(40)), ALL, "lies apart.*--missing 99"),
    "-1": (with_cell(WIDE, -1, range(40)), ALL, "only negative.*--missing=-1"),
    "word among numbers": (with_cell(WIDE, "x", range(40)), ALL, "word among numbers"),
    "scores": (melted(WIDE.replace({0: 0.13, 1: 0.5, 2: 0.71})), ALL, "like a score"),
    "ids as ratings": (LONG.assign(label=LONG.index), ALL, "more than 50 labels"),
    "few scores": (LONG[::20].assign(label=np.arange(45) % 30), ALL, "ids or scores"),
    "a rater in other words": (WIDE.assign(r3=WORDS.r3), ALL, "'r3' may be a rater"),
    "named so": (WORDS.assign(r3=WIDE.r3), ALL | {"raters": "r1,r2,r3"}, "'r3' holds"),
    "truth off by one": (WIDE.assign(gold=TRUTH + 1), ALL | {"truth": "gold"}, "'gold' holds"),
    "truth lacks a class": (WIDE.assign(gold=VERIFIED), ALL | {"truth": "gold"}, "only for"),
    "covariate": (BIG.assign(tier=np.arange(1500) % 3), ALL, "'tier' seems unrelated"),
    "copy": (BIG.assign(other=BIG.r1), ALL, "'other' only repeats"),
    "plurality": (BIG.assign(pick=BIG.mode(axis=1)[0]), ALL, "'pick' follows exactly"),
    "misspelt abstention": (WORDS, ALL | {"abstain": "dgo"}, "none of the labels"),
    "class and abstention": (WORDS, {"labels": PETS.tolist(), "abstain": "cat"}, "both"),
    "off the scale": (WIDE, {"scale": "1,2,3"}, "unexpected label '0'"),
    "abstaining on a scale": (with_cell(WIDE, "x"), {"scale": "0,1,2", "abstain": "x"}, "cannot"),
    "scale and classes": (WIDE, ALL | {"scale": "0,1,2"}, "not both"),
    "second id": (QUESTIONS, ALL, r"'question' tells.*item\+question,worker,label"),
    "reused ids": (QUESTIONS.drop(columns="question"), ALL, "one id may stand for several"),
    "gold in a crowd": (CROWD.replace({"r7": "gold"}), ALL, "--truth gold"),
    "weights in a crowd": (CROWD.assign(weight=CROWD["item"] % 3 + 1), ALL, "--weight weight"),
    "evidence in a crowd": (CROWD.assign(e=CROWD.label), ALL | {"evidence": "e"}, "up to 32"),
    "a fact beside a crowd": (MANY.assign(urgent=ROW // 8 % 2), ALL, "--ignore urgent"),
    "a constant beside one": (MANY.add_suffix("xy").assign(version=1), ALL, "--ignore version"),
    "two truths": (
        pd.concat([LONG, AGAIN]),
        ALL | {"truth": "r1"},
        "second truth",
    ),
}


@pytest.mark.parametrize(("frame", "options", "message"), STOPS.values(), ids=STOPS)
def test_what_stops(frame, options, message):
    with pytest.raises(InputError, match=message):
        read(frame, **options)


@pytest.mark.parametrize(
    ("name", "raters", "cases", "classes", "ratings"),
    [
        ("rte", 164, 800, 2, 8000),
        ("web", 177, 2665, 5, 15_567),
        ("fact_eval", 57, 42_624, 3, 214_915),
    ],
)
def test_field_files_open_as_published(field_data, name, raters, cases, classes, ratings):
    counts = read(field_data / f"{name}.csv.gz", labels="all", truth="gold").counts
    found = len(counts.layout.raters), counts.n[0], len(counts.layout.classes), len(counts.codes)
    assert found == (raters, cases, classes, ratings)


def test_the_first_anaesthetist_rates_three_times(reference_data):
    counts = read(reference_data / "anaesthesia.csv", labels="all").counts
    assert counts.workloads.tolist() == [45, 135, 45, 45, 45, 45]


def test_a_rare_class_need_not_be_verified():
    frame = with_cell(WIDE, 3, range(0, 300, 10)).assign(gold=np.where(ROW % 3, np.nan, TRUTH))
    assert len(read(frame, labels="0,1,2,3", truth="gold").counts.layout.classes) == 4


@pytest.mark.parametrize("limit", ["MAX_RATERS", "MAX_RATINGS", "MAX_RATES"])
def test_limits(monkeypatch, limit):
    monkeypatch.setattr(crowds, limit, 200 if limit == "MAX_RATES" else 39)
    with pytest.raises(InputError, match="the limit is"):
        read(CROWD, labels="all")


@pytest.mark.parametrize("last", ["007", "an id that is much longer than those above", "é 7"])
def test_a_long_files_ids_stay_as_typed(last):
    ids = [*map(str, range(2100)), last]
    frame = pd.DataFrame({"item": np.repeat(ids, 2), "worker": ["a", "b"] * 2101})
    text = frame.assign(label=np.arange(4202) % 3 // 2).to_csv(index=False)
    assert read(saved(f"\ufeffÉtude\n\n{text}\n\n")).keys.columns()[1].tolist() == ids


@pytest.mark.parametrize("width", [8, 24])
def test_text_is_numbered_exactly(width):
    random = np.random.default_rng(0)
    distinct = random.integers(1, 128, (20_000, width), np.uint8).view(f"S{width}").ravel()
    cells = random.choice(np.append(distinct, b""), 100_000)
    for own in cells, np.sort(cells), cells[cells < b"\x05"]:
        codes, values = numbered_bytes(own)
        assert np.array_equal(np.append(values, b"")[codes], own)
        assert len(values) == len(set(own.tolist()) - {b""})


def test_second_opinions_are_kept_where_no_two_raters_meet():
    first = np.arange(200) % 2
    second = np.where(np.arange(200) < 50, 1 - first, first)
    cases = np.tile(np.arange(200), 2)
    table = pd.DataFrame({"case": cases, "rater": cases // 100, "label": np.r_[first, second]})
    assert "fresh opinion" in " ".join(read(table, long="case,rater,label").notes)
