"""What is kept on disk: blocks of replications, `results.nc`, and folders that lose nothing."""
