# cogeval on fits of brms and rstan, beside their own bridge sampler: Rscript benchmarks/r_brms.R
# Needs the R packages cogeval, brms, rstan and bridgesampling. rstan compiles one model, for over a minute.

REPETITIONS <- 5

priors <- c(
  brms::prior(normal(0, 5), class = b), brms::prior(normal(20, 10), class = Intercept),
  brms::prior(normal(0, 5), class = sd), brms::prior(normal(0, 5), class = sigma)
)
control <- list(adapt_delta = 0.99)
small <- brms::brm(mpg ~ wt + (1 | carb), mtcars,
  prior = priors, iter = 11000, warmup = 1000, control = control, save_pars = brms::save_pars(all = TRUE),
  seed = 1, refresh = 0, silent = 2
)
large <- update(small, . ~ . + qsec, newdata = mtcars, seed = 1, refresh = 0, silent = 2)
data <- brms::standata(small)
stanfit <- rstan::sampling(small$fit@stanmodel, data, iter = 6000, warmup = 1000, control = control, seed = 1, refresh = 0)

# The small model once more, written by hand.
log_density <- function(p) {
  z <- p[startsWith(names(p), "z_1")]
  mean <- p[["Intercept"]] + p[["b[1]"]] * (mtcars$wt - mean(mtcars$wt)) + p[["sd_1[1]"]] * z[data$J_1]
  sum(
    dnorm(mtcars$mpg, mean, p[["sigma"]], log = TRUE), dnorm(z, log = TRUE), 2 * log(2),
    dnorm(c(p[["Intercept"]], p[c("b[1]", "sd_1[1]", "sigma")]), c(20, 0, 0, 0), c(10, 5, 5, 5), log = TRUE)
  )
}

# The coefficients are Gaussian and integrate out, which leaves a sum over the two standard deviations.
exact <- function(predictors, step = 0.05) {
  centred <- scale(mtcars[predictors], scale = FALSE)
  same <- outer(mtcars$carb, mtcars$carb, "==")
  grid <- expand.grid(sd = seq(step / 2, 15, step), sigma = seq(1, 7, step))
  terms <- mapply(function(sd, sigma) {
    root <- chol(100 + 25 * tcrossprod(centred) + sd^2 * same + diag(sigma^2, nrow(mtcars)))
    residuals <- backsolve(root, mtcars$mpg - 20, transpose = TRUE)
    sum(dnorm(residuals, log = TRUE), -log(diag(root)), log(2 * step * dnorm(c(sd, sigma), 0, 5)))
  }, grid$sd, grid$sigma)
  max(terms) + log(sum(exp(terms - max(terms))))
}

row <- function(input, ours, fit, predictors) {
  peer <- brms::bridge_sampler(fit, repetitions = REPETITIONS, silent = TRUE)$logml
  data.frame(
    input,
    exact = exact(predictors), cogeval = ours$log_ml, error = ours$error, status = ours$status,
    peer = mean(peer), peer_sd = sd(peer)
  )
}

set.seed(1)
bounds <- c(sigma = 0, sd_1 = 0)
rows <- rbind(
  row("brmsfit, wt", cogeval::marginal_likelihood(small, seed = 1), small, "wt"),
  row("brmsfit, wt + qsec", cogeval::marginal_likelihood(large, seed = 1), large, c("wt", "qsec")),
  row("stanfit, wt", cogeval::marginal_likelihood(stanfit, data, seed = 1), stanfit, "wt"),
  row("its draws, wt", cogeval::bridge_sampler(stanfit, log_density, lower = bounds, seed = 1), stanfit, "wt")
)
print(format(rows, digits = 1, nsmall = 3), row.names = FALSE)
print(cogeval::compare(list(small, large), seed = 1))
stopifnot(abs(rows$cogeval - rows$peer) < 4 * sqrt(rows$error^2 + rows$peer_sd^2))
