# The peer of benchmarks/evidence.py: rstan with bridgesampling, at their defaults.
# Usage: Rscript bridgesampling.R PROGRAM.stan MODEL.rds [DATA.json SEEDS CORES OUT.csv]
# With two arguments it only compiles, and prints the seconds that took.
suppressMessages(library(rstan))
arguments <- commandArgs(trailingOnly = TRUE)

timed <- function(expression) {
  start <- Sys.time()
  value <- suppressWarnings(expression)
  list(value = value, seconds = as.numeric(Sys.time() - start, units = "secs"))
}

if (!file.exists(arguments[2])) {
  compiled <- timed(stan_model(arguments[1]))
  saveRDS(compiled$value, arguments[2])
  cat(compiled$seconds, "\n")
}
if (length(arguments) == 2) quit()

model <- if (exists("compiled")) compiled$value else readRDS(arguments[2])
data <- jsonlite::fromJSON(arguments[3])

run <- function(seed, cores) {
  set.seed(seed)
  fit <- timed(sampling(model, data, seed = seed, cores = cores[1], refresh = 0))
  lp <- extract(fit$value, "lp__", permuted = FALSE)[, , 1]
  rows <- lapply(c("normal", "warp3"), function(method) {
    bridge <- timed(bridgesampling::bridge_sampler(fit$value, method = method, cores = cores[2], silent = TRUE))
    data.frame(
      seed, method, log_ml = bridge$value$logml, sampling = fit$seconds, bridge = bridge$seconds,
      stuck = Rhat(lp) > 1.1
    )
  })
  do.call(rbind, rows)
}

# Forking costs more than it gains on small models, so each step gets its faster number of cores.
choices <- c(as.integer(arguments[5]), 1)
invisible(suppressWarnings(sampling(model, data, chains = 1, iter = 20, refresh = 0)))
invisible(loadNamespace("bridgesampling"))
trials <- lapply(choices, function(cores) run(1000, c(cores, cores)))
faster <- function(step) choices[which.min(vapply(trials, function(trial) min(trial[[step]]), numeric(1)))]
runs <- lapply(seq_len(as.integer(arguments[4])), run, cores = c(faster("sampling"), faster("bridge")))
write.csv(do.call(rbind, runs), arguments[6], row.names = FALSE)
