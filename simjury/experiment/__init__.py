"""From a config to the blocks of a finished run."""
