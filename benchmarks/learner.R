# The peer of benchmarks/learner.py: rstan with bridgesampling at their defaults, person by person.
# Usage: Rscript learner.R PROGRAM.stan MODEL.rds TRIALS.csv CORES OUT.csv
suppressMessages(library(rstan))
arguments <- commandArgs(trailingOnly = TRUE)

if (file.exists(arguments[2])) {
  model <- readRDS(arguments[2])
} else {
  model <- stan_model(arguments[1])
  saveRDS(model, arguments[2])
}
trials <- read.csv(arguments[3])

evidence <- function(person, ...) {
  own <- trials[trials$participant == person, ]
  data <- list(N = nrow(own), block = own$block, choice = own$response, outcome = own$outcome)
  set.seed(person)
  fit <- suppressWarnings(sampling(model, data, seed = person, cores = 1, refresh = 0, ...))
  bridgesampling::bridge_sampler(fit, silent = TRUE)$logml
}

people <- unique(trials$participant)
invisible(evidence(people[1], chains = 1, iter = 400)) # loading counts on neither side
seconds <- system.time(log_ml <- parallel::mclapply(people, evidence, mc.cores = as.integer(arguments[4])))
found <- data.frame(participant = people, log_ml = unlist(log_ml), seconds = seconds[["elapsed"]])
write.csv(found, arguments[5], row.names = FALSE)
