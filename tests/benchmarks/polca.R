# Fits each row of tables.csv; prints the CPU seconds, then each log-likelihood.
suppressMessages(library(poLCA))
tables <- as.matrix(read.csv("tables.csv", header = FALSE))
patterns <- setNames(rev(expand.grid(rep(list(1:2), 5))), letters[1:5])
cases <- lapply(seq_len(nrow(tables)), function(i) patterns[rep(1:32, tables[i, ]), ])
set.seed(1)
time <- system.time(logliks <- sapply(cases, function(rows) {
  poLCA(cbind(a, b, c, d, e) ~ 1, rows, nclass = 2, calc.se = FALSE, verbose = FALSE)$llik
}))
cat(format(c(time[[1]] + time[[2]], logliks), digits = 14))
