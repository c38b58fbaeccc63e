"""`validate` beyond binary panels, on crowds drawn apart from simjury's generators."""

from dataclasses import replace

from benchmarks.made_up_crowds import Recipe, drawn

from simjury.estimation.copies import possible_copies


def test_a_copy_is_found_among_many_raters_who_seldom_meet():
    recipe = Recipe(300, 6000, 4, 3, skill=(0.7, 0.95), spammers=0.1)
    assert possible_copies(drawn(recipe, 0)[0]) == ()
    assert possible_copies(drawn(replace(recipe, copying=1.0), 0)[0]) == (("r0", "r1"),)


def test_a_copy_is_found_in_a_panel_of_three_classes():
    panel = drawn(Recipe(5, 300, 5, 3, copying=0.95), 0)[0].as_panel()
    assert possible_copies(panel) == (("r0", "r1"),)
