"""What differs between systems: file names, encodings, pipes, fonts and LaTeX."""

import errno
import io
import os
import re
import shutil
import subprocess
import sys
import unicodedata
import warnings
from pathlib import Path

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from helpers import FIVE, panel
from matplotlib import font_manager

import simjury
from simjury.cli import commands, main
from simjury.display import fonts, page, style
from simjury.display.document import Document, Picture, Table
from simjury.display.file_names import distinct_file_names, file_name

QUICK_VALIDATION = ["--replications", 50, "--max-odds-ratio", 1.2, "--estimands", "accuracy"]


def write_ratings(path, raters):
    cases = panel(FIVE[: len(raters)]).cases().drop(columns="U")
    cases.set_axis(raters, axis=1).to_csv(path, index=False)


@style.styled
def figure_with(label):
    figure, (axis,) = style.panels(1, "title")
    axis.plot([label, "b"], [0, 1])  # a tick's label, which matplotlib fills in late
    return figure


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (["bias", "departures accuracy[jury]"], ["bias", "departures_accuracy_jury"]),
        (["a[医生甲]", "a[医生乙]", "a[हिंदी]"], ["a_医生甲", "a_医生乙", "a_हिंदी"]),
        (["a[<5]", "a[>5]", "a 5 2"], ["a_5", "a_5_3", "a_5_2"]),
        (["Ann", "ann", "ıI", "ii"], ["Ann", "ann_2", "ıI", "ii_2"]),
        (["é", "e\N{COMBINING ACUTE ACCENT}"], ["é", "é_2"]),
        (["医" * 300 + "a", "医" * 300 + "b"], ["医" * 60, "医" * 60 + "_2"]),
        (["nul", "COM1", "console"], ["nul_", "COM1_", "console"]),
        (["../a/b:c.", "?", "*"], ["a_b_c", "unnamed", "unnamed_2"]),
    ],
)
def test_file_names_differ_on_every_system(labels, names):
    assert distinct_file_names(labels) == names


def test_the_longest_name_can_be_created():
    Path(f"reproduction-{file_name('𠀀' * 300)}-2").mkdir()
    assert len(list(Path().iterdir())) == 1


def test_each_rater_gets_its_own_table_and_the_report_names_it(cli):
    raters = ["Врач", "врач", "Сестра"]
    write_ratings("данные.csv", raters)
    assert cli("validate", "данные.csv", *QUICK_VALIDATION)[0] == 0
    folder = Path("results/validation-данные")
    report = (folder / "report.html").read_text(encoding="utf-8")
    for rater, name in zip(raters, ["Врач", "врач_2", "Сестра"], strict=True):
        table = f"tables/departures_accuracy_{name}.md"
        assert (folder / table).is_file()
        assert re.search(rf"accuracy\[{rater}\].*{table}", report)


def test_pictures_of_one_name_are_both_kept():
    document = Document("title")
    document.add("", Picture("p", "", lambda: figure_with("a")))
    document.add("", Picture("p", "", lambda: figure_with("c")))
    page.write(document, Path())
    assert Path("figures/p.png").read_bytes() != Path("figures/p_2.png").read_bytes()
    images = re.findall(r'<img src="(.*?)"', Path("report.html").read_text(encoding="utf-8"))
    assert len(set(images)) == 2


def test_redirected_output_is_utf8_whatever_the_code_page(monkeypatch):
    write_ratings("data.csv", ["δ", "医生", "Врач"])
    output = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    errors = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    monkeypatch.setattr(sys, "stderr", errors)
    assert main(["estimate", "data.csv"]) == 0
    assert main(["estimate", "γ.csv"]) == 2
    assert "accuracy[δ]" in output.buffer.getvalue().decode()
    assert "accuracy[医生]" in output.buffer.getvalue().decode()
    assert "γ.csv" in errors.buffer.getvalue().decode()


def test_a_closed_pipe_ends_the_command_quietly():
    reading, writing = os.pipe()
    os.close(reading)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    command = [sys.executable, "-m", "simjury", "init", "study"]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE, env=buffered)
    os.close(writing)
    assert (done.returncode, done.stderr) == (1, b"")


def test_a_closed_pipe_as_windows_reports_it(monkeypatch):
    class ClosedPipe(io.FileIO):
        def write(self, content):
            raise OSError(errno.EINVAL, "Invalid argument")

    with ClosedPipe("pipe", "w") as pipe:
        monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe, "cp1252", write_through=True))
        monkeypatch.setattr(sys, "stderr", io.StringIO())
        assert main(["init", "study"]) == 1
        assert sys.stderr.getvalue() == ""


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (OSError(errno.EINVAL, "the reason", "what?.csv"), 2),
        (OSError(errno.EINVAL, "the reason"), 1),
        (OSError(errno.EPIPE, "the reason"), 1),
    ],
)
def test_the_same_errors_from_elsewhere_are_shown(cli, monkeypatch, error, status):
    def fail(**options):
        raise error

    monkeypatch.setattr(commands, "init_command", fail)
    found, _, errors = cli("init", "study")
    assert found == status
    assert "the reason" in errors


def test_text_tables_align_wide_and_combining_characters():
    rows = [["医生甲", "1"], ["e\N{COMBINING ACUTE ACCENT}", "22"], ["a\tb\nc", "3"]]
    assert Table("t", ["name", "n"], rows).text().splitlines() == [
        "name     n",
        "------  --",
        "医生甲   1",
        "e\N{COMBINING ACUTE ACCENT}       22",
        "a b c    3",
    ]


def test_pdflatex_sets_every_table_that_does_not_say_otherwise():
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not on the PATH")
    characters = [chr(code) for code in range(0x2400) if chr(code).isprintable()]
    plain = [each for each in characters if Table("t", [each], []).latex().isascii()]
    greek = "αβγδεζηθικλμνξοπρςστυφχψωΑΒΓΔΕΖΗΘΙΚΛΜΝΞΟΠΡΣΤΥΦΧΨΩάέήίόύώΐ"
    assert set(greek + "éñüßøłőçğęșțǎ≥≤≠±×µ°²₂‘’“”«»–—…€") <= set(plain)
    labels = ["β-hCG", "two\n\nlines\x00", unicodedata.normalize("NFD", "Zoë"), "[1]", "*"]
    labels += [f"{each}a{each}" for each in plain]
    table = Table("t", ["rater"], [[label] for label in labels])
    Path("table.tex").write_text(table.latex(), encoding="ascii")
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs}\tracinglostchars=3"
        r"\begin{document}\input{table}\end{document}",
        encoding="ascii",
    )
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper"]
    done = subprocess.run(command, capture_output=True, encoding="latin-1")
    assert done.returncode == 0, done.stdout[-1000:]


def test_latex_keeps_other_scripts_and_says_what_they_need():
    latex = Table("t", ["rater"], [["Врач β"], ["医--生"]]).latex()
    assert latex.startswith("% pdflatex's standard fonts lack these characters: В а р ч 医 生\n")
    assert "xelatex" in latex
    assert r"Врач {\ensuremath{\beta}} \\" in latex
    assert "医-{}-生" in latex


@pytest.fixture
def install_font(monkeypatch):
    """A system whose only fonts are those that the test installs."""
    paths = []

    def install(family, characters):
        builder = FontBuilder(1000)
        builder.setupGlyphOrder([".notdef", "blank"])
        builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "blank"))
        builder.setupGlyf({name: TTGlyphPen(None).glyph() for name in [".notdef", "blank"]})
        builder.setupHorizontalMetrics({".notdef": (1000, 0), "blank": (1000, 0)})
        builder.setupHorizontalHeader(ascent=800, descent=-200)
        builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": "Test"})
        builder.setupOS2()
        builder.setupPost()
        paths.append(str(Path(f"{family}.ttf").resolve()))
        builder.save(paths[-1])

    def forget_fonts():
        fonts._installed_fonts.cache_clear()
        fonts._fallback_for.cache_clear()

    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    forget_fonts()
    yield install
    forget_fonts()


def test_figures_use_installed_fonts_that_have_the_glyphs(install_font):
    install_font("Some Chinese", "医生")
    install_font("Some Thai", "ก")
    with warnings.catch_warnings(action="error", category=UserWarning):
        # matplotlib itself warns of any glyph that it cannot find.
        figure_with("医生 ก Врач β").savefig(io.BytesIO())


def test_a_figure_names_the_characters_that_no_font_has(install_font):
    install_font("Some Chinese", "医")
    install_font("Last Resort", "医生")
    with pytest.warns(fonts.MissingFontWarning, match="no installed font has 生, so.*Noto"):
        figure_with("医生 β")


def test_the_command_line_tells_once_of_missing_glyphs(install_font, cli):
    generator = {"kind": "trial", "n": 100, "prevalence": 0.7, "jury_accuracy": 0.85}
    config = {"generator": generator, "estimators": {"甲": "closed-form"}, "replications": 5}
    simjury.run(config, "out", jobs=1, report=False)
    status, _, errors = cli("report", "out")
    assert status == 0
    assert errors.count("simjury: warning: no installed font has 甲,") == 1
