"""How far each estimand can move over the worlds that fit a table, with no model of the raters."""
