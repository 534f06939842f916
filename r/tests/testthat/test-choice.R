data <- bandit()

# With fixed parameters the marginal likelihood is the likelihood.
fixed <- function(..., on = data) {
  model <- learner(..., rate = 0.3, beta = 0.7, people = "pooled") # nolint: object_usage_linter.
  marginal_likelihood(model, on, seed = 1)$log_ml
}

by_loop <- function(frame, start = c(left = 0, right = 0)) {
  total <- 0
  for (block in split(frame, frame[c("participant", "block")])) {
    value <- start
    for (t in seq_len(nrow(block))) {
      arm <- block$response[t]
      total <- total + log(exp(0.7 * value[[arm]]) / sum(exp(0.7 * value)))
      value[arm] <- value[arm] + 0.3 * (block$outcome[t] - value[arm])
    }
  }
  total
}

test_that("the likelihood is a loop's, also with one row or as many rows as options", {
  by_column <- function(state, beta) softmax(beta * state[, c("left", "right")])
  for (blocks in 1:3) {
    frame <- cbind(bandit(1, blocks), options = "left|right")
    expect_equal(fixed(by_column, on = frame), by_loop(frame))
  }
  expect_equal(fixed(on = data[-(4:5), ]), by_loop(data[-(4:5), ]))
})

test_that("options are matched by name, in every form", {
  left <- function(state, beta) stats::plogis(beta * (state[, "left"] - state[, "right"]))
  forms <- list(
    function(state, beta) cbind(right = 1 - left(state, beta), left = left(state, beta)),
    function(state, beta) list(right = 1 - left(state, beta), left = left(state, beta)),
    function(state, beta) cbind(p = left(state, beta), 1 - left(state, beta)),
    function(...) choose(list(...)$state, list(...)$trial, list(...)$beta)[, 2:1]
  )
  for (form in forms) expect_equal(fixed(form), by_loop(data))
  expect_equal(fixed(adapt = \(state, trial, rate) learn(state, trial, rate)[, 2:1]), by_loop(data))
  expect_equal(fixed(\() c(right = 0.9, left = 0.1)), 20 * log(0.9) + 10 * log(0.1))
  for (start in list(c(1, 2), c(right = 2, left = 1), \(rate) cbind(right = 2 + 0 * rate, left = 1))) {
    expect_equal(fixed(start = start), by_loop(data, c(left = 1, right = 2)))
  }
})

test_that("a state may be a list of parts of any dimensions", {
  predict <- function(state, trial, beta) {
    stopifnot(state$n == (trial$position - 1) %% 5, state$table[, 1, "left"] == 3)
    choose(state$value, trial, beta)
  }
  adapt <- function(state, trial, rate) {
    list(n = state$n[, 1] + 1, table = state$table, value = learn(state$value, trial, rate))
  }
  start <- list(value = 0, n = 0, table = cbind(right = 1:3, left = 3:5))
  expect_equal(fixed(predict, adapt, start = start), by_loop(data))
})

test_that("text is text, weights are a matrix, and only the columns that are read tell trials apart", {
  rows <- NULL
  predict <- function(trial, w, lambda, unused.option = 1) { # nolint
    rows <<- length(lambda)
    right <- ifelse(trial$task == "é", w[, 1], w[, 2] + lambda)
    list(left = 1 - right, right = right)
  }
  right <- ifelse(data$task == "é", 0.2, 0.6)
  model <- Model(list(w = c(0.2, 0.5, 0.3), lambda = 0.1), predict, people = "pooled")
  expect_equal(
    marginal_likelihood(model, data)$log_ml, sum(log(ifelse(data$response == "right", right, 1 - right)))
  )
  expect_lt(rows, nrow(data))
})

test_that("an option that is not on offer gets nothing", {
  offers <- cbind(data, options = rep(c("left|right", "left|middle|right"), c(29, 1)))
  expect_equal(fixed(on = offers[-30, ]), by_loop(data[-30, ]))
  expect_lt(fixed(on = offers), by_loop(data))
  expect_equal(fixed(\(state, trial) softmax(0 * state, trial$offered), on = offers), -29 * log(2) - log(3))
})

test_that("a fault names the function and the trial, in R's terms", {
  refused <- function(pattern, ...) {
    pattern <- paste0("^On participant ., trial \\d+, ", pattern)
    error <- expect_error(fixed(...), pattern, class = "cogeval_error")
    expect_no_match(conditionMessage(error), "np[.]|a dict|trial[.]\\w|shape \\(")
  }
  refused("predict reads the column 'outcome', which is hidden", \(trial) trial$outcome)
  refused("predict reads the column 'chosen', which is hidden", \(trial) trial[["chosen"]])
  refused("predict reads the column 'off', but", \(state, trial) softmax(state, trial$off))
  refused("predict returns no probabilities, but NULL", \() NULL)
  refused("predict returns no probabilities, as", \(state) state - 1)
  refused("predict returns NA", \(state) state > NA)
  refused("predict returns a vector of length", \(rate) c(rate, 1 - rate))
  refused("predict returns a 2 x \\d+ matrix", \(state) apply(state, 1, softmax))
  refused("predict returns a vector of length 2 for 'left'", \() list(left = c(0.5, 0.5), right = 0.5))
  refused("predict has values named .Left., .right.", \(rate) cbind(Left = rate, right = 1 - rate))
  refused("predict has values named .right., ..,", \(rate) cbind(right = rate, 1 - rate))
  refused("predict fails: .*use ifelse", \(state, beta) if (beta > 1) softmax(state))
  refused("predict fails: lost", \() stop("lost"))
  refused("predict .*R recycles", \(state) softmax(state + c(0, 1)))
  refused("predict .*other rows.*rowSums", \(state) softmax(state / (1 + sum(abs(state)))))
  expect_error(marginal_likelihood(learner(\(state, beta) softmax(max(beta) * state)), data), "other rows")
  refused("predict combines values of different lengths", \(state, beta) softmax(state * (beta + 1:7)))
  refused("adapt returns NULL for the state", adapt = \() NULL)
  refused("adapt returns a vector .* for the state", adapt = \(state) state[, 1])
  refused("adapt returns NA", adapt = \(state) array(NA_integer_, dim(state)))
  refused("adapt calls ifelse", adapt = \(state, trial) ifelse(trial$outcome > 0, state + 1, state))
  refused("adapt must return .* list of a, b", \() c(0.5, 0.5), \(state) state[1], start = list(a = 0, b = 0))
  refused("start has values named", start = c(value = 0, count = 0))
  expect_error(learner(\(state, bta) state), "predict names the unknown parameter 'bta'")
  expect_error(learner(start = "none"), "a named list of those")
  expect_error(model_recovery(learner(), data), "as in list(Null = first", fixed = TRUE)
  expect_equal(fixed(), by_loop(data))
})

test_that("a function's warning is given once, and no handler can jump out of Python", {
  careful <- function(state, trial, beta) {
    warning("careful")
    message(appendLF = FALSE)
    choose(state, trial, beta)
  }
  expect_identical(capture_warnings(tryCatch(fixed(careful), message = stop)), "careful")
  expect_s3_class(tryCatch(fixed(careful), warning = identity), "warning")
  expect_equal(fixed(), by_loop(data))
})

test_that("softmax neither overflows nor underflows, and matches what is offered by name", {
  values <- rbind(c(1000, 1000 + log(3), 2000), c(-1000, -1000, 0), c(0, log(4), NaN), c(0, NA, 0))
  expect_equal(softmax(values, c(1, 1, 0)), rbind(c(0.25, 0.75, 0), c(0.5, 0.5, 0), c(0.2, 0.8, 0), NA))
  expect_equal(log(softmax(c(a = -600, b = -760))), c(a = 0, b = -160))
  expect_equal(softmax(cbind(b = 1, a = 2), cbind(a = 0, b = 1)), cbind(b = 1, a = 0))
  expect_error(softmax(1:4, matrix(1, 4, 2)), "rows x options")
})
