ce <- reticulate::import("cogeval")
counts <- ce$datasets$nosofsky1989("size")$tidy()
model <- ce$GCM(r = 2, p = 2, c = ce$priors$Gamma(0.001, 0.001))
grid_value <- function(data, ...) ce$marginal_likelihood(model, data, method = "grid", ...)$log_ml

expect_plain <- function(frame) {
  expect_identical(names(Filter(Negate(is.atomic), frame)), character())
}

test_that("whole doubles are integers, and fractions are refused", {
  expect_equal(grid_value(counts, seed = 1, chains = 4), -51.920553, tolerance = 1e-7)
  expect_error(grid_value(counts, seed = 2.5), "whole number")
})

test_that("factors, tibbles and filtered frames give the plain frame's result", {
  factors <- transform(counts, stimulus = factor(stimulus), category = factor(category, c("Z", "B", "A")))
  filtered <- rbind(counts[1:3, ], counts)[-(1:3), ]
  numbered <- setNames(transform(counts, category = match(category, c("A", "B"))), sub("n_A", "n_1", sub("n_B", "n_2", names(counts))))
  for (frame in list(factors, filtered, numbered, tibble::as_tibble(counts))) {
    expect_equal(grid_value(frame), -51.920553, tolerance = 1e-7)
  }
})

test_that("NA is never a count", {
  expect_error(ce$read_categories(within(counts, n_A[2] <- NA_integer_)), "row 2.*n_A")
  expect_error(ce$OptimalAttention(c(1L, NA)), "missing")
})

test_that("frames come back with plain columns", {
  models <- list(A = model, B = ce$GCM())
  results <- list(
    ce$compare(models, counts, method = "grid"), ce$validate(models, counts, methods = "grid"),
    ce$fit(models, counts, method = "mle"), ce$simulate(model, counts, trials = 2, participants = 2),
    ce$benchmark(ce$datasets$simulated_reasoners(4), c("mfa", "random"), folds = 2)
  )
  for (result in results) for (table in result$tables) expect_plain(result$tidy(table))
  expect_identical(counts$category[1:2], c(NA, "A"))
})

test_that("R functions serve as models and densities", {
  trials <- ce$datasets$simulated_reasoners(4)$tidy()
  expect_identical(ce$benchmark(trials, "mfa")$tidy()$model, "mfa")
  scores <- ce$benchmark(trials, list(Mine = function(trial) trial$options[9], NVC = "nvc"), workers = 2)$tidy()
  expect_equal(scores$accuracy[1], scores$accuracy[2])

  set.seed(1)
  draws <- data.frame(theta = rbeta(400, 3, 9))
  binomial <- function(p) dbinom(2, 10, p$theta, log = TRUE)
  found <- ce$bridge_sampler(draws, binomial, lower = 0, upper = list(theta = 1), vectorized = TRUE, seed = 1)
  expect_lt(abs(found$log_ml + log(11)), 4 * found$error)
})

test_that("a list is Stan's data", {
  data <- list(task = 1, k = 2, shift = 0, likelihood = TRUE)
  found <- ce$marginal_likelihood(test_path("..", "stan", "programs", "cases.stan"), data, seed = 1)
  expect_lt(abs(found$log_ml + log(11)), 4 * found$error)
})
