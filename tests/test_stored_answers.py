"""The code gives the answers recorded in `stored/`. `stored/answers.py` says what they are."""

import pytest
from pytest import approx
from stored import answers

# An interval's end is searched for to about 1e-4, and a range's to 5e-4, so another processor's
# rounding can move them by that much. A sampler's path diverges altogether.
POINT, END, SAMPLED = 2e-5, 1e-3, 0.02


def assert_same(found, recorded, tolerances):
    assert recorded
    for key, values in recorded.items():
        expected = [
            approx(value, abs=tolerance, nan_ok=True)
            for value, tolerance in zip(values, tolerances(key), strict=False)
        ]
        assert found[key] == expected, key


@pytest.mark.parametrize("analysis", answers.ANALYSES, ids=lambda case: answers.label(*case))
def test_answers_on_the_bundled_data(analysis):
    def tolerances(key):
        if key == "fit":
            return [1e-4] * 5
        return [SAMPLED] * 6 if "bayes" in analysis else [POINT, 1e-4, END, END, END, END]

    recorded = answers.stored("data", answers.label(*analysis))
    assert_same(answers.on_data(*analysis), recorded, tolerances)


@pytest.mark.parametrize("study", answers.STUDIES)
def test_truths_estimates_and_intervals_of_the_bundled_studies(study):
    def tolerances(key):
        return [POINT, *([SAMPLED] * 6 if "bayes" in key else [POINT, END, END] * 2)]

    assert_same(answers.of_study(study), answers.stored("studies", study), tolerances)


@pytest.mark.parametrize("study", answers.STUDIES)
def test_parts_of_the_bias_in_the_bundled_studies(study):
    def tolerances(key):
        return [SAMPLED if "bayes" in key else 1e-4] * len(answers.PARTS)

    assert_same(answers.parts_of_bias(study), answers.stored("parts", study), tolerances)
