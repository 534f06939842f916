data <- bandit()
design <- cbind(bandit(1, 4)[c("trial", "block")], options = "left|right")
pays <- function(trial) stats::rnorm(length(trial$task), ifelse(trial$response == "right", 10, -10))
reticulate::py_run_string("
import cogeval as ce
learner = ce.Model(
    {'rate': ce.priors.Beta(2, 2), 'beta': ce.priors.LogNormal(-1, 1)},
    lambda state, trial, beta: ce.softmax(beta * state, trial.offered),
    lambda state, trial, rate: state + rate * trial.chosen * (trial.outcome - state),
    restart='block',
)")
twin <- reticulate::py$learner
fitted <- fit(learner(), data, draws = 100, seed = 1)

test_that("a Model gives Python's numbers, with any number of workers", {
  theirs <- marginal_likelihood(twin, data, seed = 1)
  expect_equal(marginal_likelihood(learner(), data, seed = 1, workers = 2)$log_ml, theirs$log_ml)
  scores <- benchmark(data, list(R = learner(), Python = twin), seed = 1, workers = 2)
  expect_equal(scores$log_loss[1], scores$log_loss[2])
  simulated <- function(model, environment) {
    tidy(simulate.cogeval_object(model, design, participants = 2, environment = environment, seed = 1))
  }
  expect_equal(
    simulated(learner(), \(trial, rng) rng$normal(trial$chosen[, "right"])),
    simulated(twin, python("lambda trial, rng: rng.normal(trial.chosen[:, 1])"))
  )
})

test_that("a fit has draws, checks and LOO, and records the code", {
  expect_identical(nrow(tidy(fitted, "draws")), 800L)
  expect_contains(tidy(fitted, "checks")$statistic, "repetitions")
  expect_true(all(fitted$loo()$elpd_loo < 0))
  expect_match(fitted$run$settings$models$Model$arguments$adapt, "rate * trial$chosen", fixed = TRUE)
})

test_that("Models are nested only if their functions are the same", {
  biased <- function(bias) function(p) list(left = p * bias, right = 1 - p * bias)
  own <- biased(1)
  models <- list(
    Free = Model(list(p = prior_uniform()), own), Half = Model(c(p = 0.5), own),
    Other = Model(c(p = 0.5), biased(0.5))
  )
  tests <- tidy(fit(models, bandit(1), method = "mle", seed = 1), "likelihood_ratios")
  expect_equal(tests$statistic, 2 * (5 * log(2 / 3) + 10 * log(4 / 3)), tolerance = 1e-5)
  expect_identical(models$Free$predict, own)
})

test_that("an environment draws with R's generator from the seed, and leaves the session's alone", {
  draw <- function(seed, environment = pays) {
    tidy(simulate(learner(), design, participants = 3, environment = environment, seed = seed))
  }
  set.seed(1)
  before <- .Random.seed
  first <- draw(1)
  expect_identical(.Random.seed, before)
  expect_identical(first$outcome > 0, first$response == "right")
  expect_length(unique(first$outcome), 60)
  set.seed(2, "Wichmann-Hill")
  on.exit(RNGkind("default"))
  expect_identical(draw(1), first)
  expect_identical(RNGkind()[1], "Wichmann-Hill")
  expect_length(intersect(draw(2)$outcome, first$outcome), 0)
  both <- draw(1, \(trial) cbind(right = 1 + 0 * trial$block, left = -1))
  expect_equal(both$outcome, ifelse(both$response == "right", 1, -1))
  expect_error(draw(1, \(trial) stats::rnorm(1)), "environment draws one outcome for all 3 rows")
  expect_error(draw(1, \(trial) 1:2), "environment returns a vector of length 2")
})

test_that("recovery takes true values and an environment", {
  truth <- data.frame(beta = c(0.1, 0.2))
  found <- parameter_recovery(learner(rate = 0.5), design,
    participants = 2, parameters = truth, environment = pays, simulations = 1, method = "mle", seed = 1
  )
  expect_identical(tidy(found, "recovered")$true_value, truth$beta)
  guesser <- Model(NULL, \() c(0.5, 0.5))
  rivals <- list(Learns = learner(rate = 0.5, beta = prior_uniform(1, 2)), Guesses = guesser)
  found <- model_recovery(rivals, design,
    participants = 2, parameters = list(Learns = c(beta = 1.5)), environment = pays, simulations = 1, seed = 1
  )
  expect_identical(found$estimate, c(1, 0, 0, 1))
})

test_that("power takes a vector of sample sizes", {
  rivals <- list(exemplar = GCM(), prototype = GCM(prototype = TRUE))
  found <- model_recovery(rivals, nosofsky1989("criss-cross"),
    trials = 4, participants = c(1, 2), threshold = 3, time_limit = 1e-9, seed = 1
  )
  expect_equal(found$power[c("participants", "threshold", "n")], data.frame(
    participants = c(1, 1, 2, 2), threshold = 3, n = 1
  ))
})

test_that("a Model, its fit and simulated trials survive saving", {
  own <- lapply(list(choose, learn, pays), `environment<-`, globalenv())
  model <- learner(own[[1]], own[[2]], start = c(right = 0, left = 0))
  simulated <- simulate(model, data, parameters = fitted, environment = pays, seed = 1)
  saved <- list(model = model, fitted = fitted, simulated = simulated, data = data, pays = own[[3]])
  again <- in_new_process(input = saved, with(input, list(
    tidy(simulate(model, data, parameters = fitted, environment = pays, seed = 1)),
    marginal_likelihood(model, simulated, seed = 1)$log_ml, fitted$loo()
  )))
  expected <- list(tidy(simulated), marginal_likelihood(model, simulated, seed = 1)$log_ml, fitted$loo())
  expect_identical(again, expected)
})

test_that("a comparison of people has prevalence and families, also after saving", {
  truth <- GCM(c = 2, attention = c(0.7, 0.3))
  people <- simulate(truth, design = nosofsky1989("size"), trials = 5, participants = 2)
  models <- list(Free = GCM(), Equal = GCM(attention = "equal"))
  result <- compare(models, people, families = list(free = "Free"), method = "grid", time_limit = 600)
  saveRDS(result, file <- tempfile())
  saved <- readRDS(file)
  expect_equal(sum(tidy(saved, "prevalence")$estimate), 1)
  expect_equal(tidy(saved$total(), "inclusion")$log_bf, -saved$total()$log_bf[2])
  expect_output(print(saved), "Prevalence")
  expect_error(compare(models, people, families = c(free = "Fre")), "must be one of Free, Equal")
  expect_error(compare(models, people, families = list(free = character())), "is empty")
  expect_error(compare(models, people, families = "Free"), "a named list")
})
