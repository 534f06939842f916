# A normal mean and a gamma scale whose density integrates to exp(3).
set.seed(1)
chains <- replicate(4, cbind(mu = rnorm(250, 1), s = rgamma(250, 5)), simplify = FALSE)
density <- function(p) dnorm(p[["mu"]], 1, log = TRUE) + dgamma(p[["s"]], 5, log = TRUE) + 3
estimate <- function(draws, log_density = density, lower = c(s = 0), ...) {
  bridge_sampler(draws, log_density, lower = lower, seed = 1, ...)
}
by_rstan <- aperm(simplify2array(chains), c(1, 3, 2))
names(dimnames(by_rstan)) <- c("iterations", "chains", "parameters")
reference <- estimate(aperm(by_rstan, c(2, 1, 3)))

test_that("an R function gives the known constant", {
  expect_identical(reference$status, "ok")
  expect_lt(abs(reference$log_ml - 3), 4 * reference$error)
})

test_that("the draws of rstan, coda and posterior keep their chains and names", {
  jags <- coda::mcmc.list(lapply(chains, \(chain) coda::mcmc(cbind(deviance = 1:250, chain))))
  draws <- posterior::as_draws_array(by_rstan)
  frame <- data.frame(do.call(rbind, chains), chain = rep(1:4, each = 250), lp__ = 0)
  others <- mget(paste0("as_draws_", c("df", "matrix", "list", "rvars")), asNamespace("posterior"))
  for (given in c(list(by_rstan, jags, draws, frame), lapply(others, \(convert) convert(draws)))) {
    expect_identical(tidy(estimate(given)), tidy(reference))
  }
  expect_error(estimate(posterior::weight_draws(draws, rep(1, 1000))), "weighted")
})

test_that("unnamed draws and vectorised densities give the same value", {
  unnamed <- unname(aperm(by_rstan, c(2, 1, 3)))
  expect_equal(estimate(unnamed, \(p) density(c(mu = p[1], s = p[2])), c(-Inf, 0))$log_ml, reference$log_ml)
  all_rows <- function(p) dnorm(p[, "mu"], 1, log = TRUE) + dgamma(p[, "s"], 5, log = TRUE) + 3
  expect_equal(estimate(by_rstan, all_rows, vectorized = TRUE)$log_ml, reference$log_ml)
})

test_that("a simplex is named, or counted from 1", {
  gammas <- matrix(rgamma(3000, 2), ncol = 3, dimnames = list(NULL, c("a", "b", "c")))
  draws <- cbind(gammas / rowSums(gammas), x = rnorm(1000))
  dirichlet <- function(p) log(120 * prod(p[1:3])) + dnorm(p[4], log = TRUE)
  named <- estimate(draws, dirichlet, NULL, simplexes = list(c("a", "b", "c")))
  expect_lt(abs(named$log_ml), 4 * named$error)
  expect_identical(estimate(draws, dirichlet, NULL, simplexes = 1:3)$log_ml, named$log_ml)
})

test_that("a density's faults are plain errors", {
  expect_error(estimate(by_rstan, \(p) p), "^log_density must return one number", class = "cogeval_error")
  expect_error(estimate(by_rstan, \(p) stop("no such thing")), "^no such thing$", class = "cogeval_error")
  expect_error(estimate(by_rstan, \(p) NA_real_), class = "cogeval_error")
})
