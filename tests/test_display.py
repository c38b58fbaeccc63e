import io
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import FIVE, GROUPED, panel, raters
from matplotlib.figure import Figure
from pytest import approx

import simjury
from simjury import InputError, plots
from simjury.display.document import Table

NAMES = ["<b>x</b>", "$a_b$", "=1+1", r"_$\nope$"]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    generator = GROUPED | {"n": [200, 2000], "delta": [0, 0.05], "gamma": [0, 0.05, 0.4]}
    estimators = dict.fromkeys(NAMES, "closed-form") | {"hw": {"kind": "hui-walter", "starts": 2}}
    config = {
        "title": "<script>alert(1)</script>",
        "generator": generator,
        "estimators": estimators,
        "replications": 20,
    }
    return simjury.run(config, tmp_path_factory.mktemp("display"))


def texts(figure):
    figure.savefig(io.BytesIO())
    return {
        text.get_text()
        for text in figure.findobj(lambda artist: hasattr(artist, "get_parse_math"))
        if not text.get_parse_math()
    }


@pytest.mark.parametrize("name", [name for name in plots.__all__ if name != "against"])
def test_each_plot_returns_a_figure_in_which_names_stay_text(results, name):
    figure = getattr(plots, name)(results, n=200)
    assert isinstance(figure, Figure)
    assert all(any(label in text for text in texts(figure)) for label in NAMES[1::2])


def test_a_plot_shows_the_summary(results):
    line = plots.against(results, "rmse", x="n", estimator="hw", delta=0, gamma=0).axes[0].lines[0]
    wanted = results.summary.query(
        "estimator == 'hw' and estimand == 'accuracy[jury]' and measure == 'rmse' and delta == "
        "gamma == 0"
    )
    assert line.get_xydata() == approx(wanted[["n", "value"]].to_numpy())
    with pytest.raises(InputError, match="did you mean 'delta'"):
        plots.bias(results, x="detla")


def test_exports_keep_text_as_text(results):
    assert "'=1+1" in set(pd.read_csv(results.folder / "summary.csv").estimator)
    table = Table("t", ["a|b"], [[name] for name in NAMES[:2]])
    assert table.markdown() == "| a\\|b |\n|:--|\n| &lt;b>x&lt;/b> |\n| \\$a\\_b\\$ |\n"
    assert r"\$a\_b\$ \\" in table.latex() and r"\textless{}b" in table.latex()
    assert "&lt;b&gt;x" in results._repr_html_() and "<b>" not in results._repr_html_()


def test_odd_column_names_through_estimate_and_validate(cli):
    panel(FIVE[:3]).cases().drop(columns="U").set_axis(NAMES[:3], axis=1).to_csv(
        "data.csv", index=False
    )
    assert cli("estimate", "data.csv", "--cases", "cases.csv")[0] == 0
    assert list(pd.read_csv("cases.csv")) == ["row", *NAMES[:2], "'=1+1", "label", "probability"]
    assert (
        cli(
            "validate",
            "data.csv",
            "--out",
            "v",
            "--replications",
            50,
            "--max-odds-ratio",
            1.2,
            "--estimands",
            "accuracy",
        )[0]
        == 0
    )
    page = Path("v/report.html").read_text(encoding="utf-8")
    assert "accuracy[&lt;b&gt;x&lt;/b&gt;]" in page and "<b>" not in page


def test_a_report_without_factors_or_intervals_or_estimates():
    generator = {"kind": "panel", "n": 50, "prevalence": 0.3, "raters": raters(FIVE[:2])}
    found = simjury.run(
        {
            "generator": generator,
            "estimators": {"latent-class": {"interval": "none"}},
            "replications": 1,
        }
    )
    assert "did not identify it" in (found.folder / "report.html").read_text(encoding="utf-8")


def test_the_page_in_a_browser(results):
    playwright = pytest.importorskip("playwright.sync_api", reason="needs the dev extra")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on the PATH")
    with playwright.sync_playwright() as driver:
        page, requests, trouble = (
            driver.chromium.launch(executable_path=chromium).new_page(),
            [],
            [],
        )
        page.on("request", lambda request: requests.append(request.url))
        for event in "dialog", "pageerror":
            page.on(event, trouble.append)
        page.goto((results.folder / "report.html").as_uri())
        assert (
            page.inner_text("h1") == "<script>alert(1)</script>"
            and page.inner_text("h2") == "Findings"
        )
        assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 6
        for width, media in (375, "screen"), (1280, "screen"), (720, "print"):
            page.set_viewport_size({"width": width, "height": 800})
            page.emulate_media(media=media)
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        for reverse in False, True:
            page.click("table th:text-is('bias')")
            biases = list(
                map(float, page.locator("table").first.locator("td:nth-child(5)").all_inner_texts())
            )
            assert biases == sorted(biases, reverse=reverse) and len(set(biases)) > 5
        assert page.pdf().startswith(b"%PDF")
    assert not trouble and all(url.startswith(("file:", "data:")) for url in requests)
