# Hui and Walter's data under flat priors. Prints the CPU seconds, the smallest effective sample
# size of the six rates, and the posterior medians of the two prevalences.
suppressMessages(library(rjags))
model <- "model {
  for (g in 1:2) {
    y[g, 1:4] ~ dmulti(p[g, 1:4], n[g])
    for (k in 1:4) {
      p[g, k] <- prev[g] * (a[k] * se[1] + (1 - a[k]) * (1 - se[1])) * (b[k] * se[2] + (1 - b[k]) * (1 - se[2])) +
        (1 - prev[g]) * (a[k] * (1 - sp[1]) + (1 - a[k]) * sp[1]) * (b[k] * (1 - sp[2]) + (1 - b[k]) * sp[2])
    }
    prev[g] ~ dbeta(1, 1)
    se[g] ~ dbeta(1, 1)
    sp[g] ~ dbeta(1, 1)
  }
}"
y <- rbind(c(14, 4, 9, 528), c(887, 31, 37, 367))
data <- list(y = y, n = rowSums(y), a = c(1, 1, 0, 0), b = c(1, 0, 1, 0))
start <- list(se = c(0.9, 0.9), sp = c(0.9, 0.9))
time <- system.time(for (i in 1:10) {
  chains <- jags.model(textConnection(model), data, start, n.chains = 2, n.adapt = 500, quiet = TRUE)
  draws <- coda.samples(chains, c("prev", "se", "sp"), 15000, progress.bar = "none")
})
cat((time[[1]] + time[[2]]) / 10, min(effectiveSize(draws)), apply(as.matrix(draws), 2, median)[1:2])
