# The peer of benchmarks/groups/peers.py: one run of rstan with bridgesampling at their defaults, on one core.
# Usage: Rscript peers.R PROGRAM.stan MODEL.rds INPUT.json OUT.json
suppressMessages(library(rstan))
arguments <- commandArgs(trailingOnly = TRUE)

if (file.exists(arguments[2])) {
  model <- readRDS(arguments[2])
} else {
  model <- stan_model(arguments[1])
  saveRDS(model, arguments[2])
}
input <- jsonlite::fromJSON(arguments[3], simplifyDataFrame = FALSE)

timed <- function(expression) {
  time <- system.time(value <- suppressWarnings(expression))
  list(value = value, seconds = time[["user.self"]] + time[["sys.self"]])
}
draw <- function(...) sampling(model, input$data, seed = input$seed, cores = 1, refresh = 0, ...)
bridge <- function(fit, ...) bridgesampling::bridge_sampler(fit, silent = TRUE, ...)$logml

# Loading counts on neither side.
invisible(timed(draw(chains = 1, iter = 2, init = input$inits[1], control = list(max_treedepth = 2))))
invisible(loadNamespace("bridgesampling"))

set.seed(input$seed)
fit <- timed(draw(iter = input$iterations, init = input$inits))
estimate <- timed(bridge(fit$value))
found <- list(
  log_ml = estimate$value, sampling = fit$seconds, bridge = estimate$seconds,
  divergences = get_num_divergent(fit$value), leapfrogs = mean(get_num_leapfrog_per_iteration(fit$value)),
  rhat = max(summary(fit$value)$summary[, "Rhat"]),
  repeated = I(if (input$repetitions) timed(bridge(fit$value, repetitions = input$repetitions))$value else list())
)
jsonlite::write_json(found, arguments[4], auto_unbox = TRUE, digits = NA)
