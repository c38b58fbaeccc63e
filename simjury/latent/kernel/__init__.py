"""The compiled part of the engine. It sees only arrays, and fits several tables at once."""
