# The closed form in each world of worlds.csv; prints the CPU seconds, then each bias.
suppressMessages(library(SimDesign))
design <- read.csv("worlds.csv")
generate <- function(condition, fixed_objects) {
  rmultinom(1, 290, c(condition$a, condition$b, condition$c, condition$d))
}
analyse <- function(condition, dat, fixed_objects) {
  agreement <- (dat[1] + dat[4]) / 290
  ends <- agreement + c(0, -1.96, 1.96) * sqrt(agreement * (1 - agreement) / 290)
  setNames((1 + sqrt(pmax(2 * ends - 1, 0))) / 2, c("estimate", "lower", "upper"))
}
summarise <- function(condition, results, fixed_objects) {
  covered <- results$lower < condition$truth & results$upper > condition$truth
  c(bias = mean(results$estimate) - condition$truth, coverage = mean(covered))
}
time <- system.time(found <- runSimulation(
  design, 5000, generate, analyse, summarise, verbose = FALSE, save = FALSE, store_results = TRUE
))
cat(format(c(time[[1]] + time[[2]], found$bias), digits = 14))
