trials <- simulated_reasoners(5, trials = 20)
rows <- tidy(trials)
accuracy <- function(model, ...) benchmark(trials, list(Mine = model), seed = 1, ...)$participants()$accuracy
by_person <- function(hits) as.vector(tapply(hits, rows$participant, mean))
previous <- ave(rows$response, rows$participant, FUN = \(responses) c("NVC", responses[-20]))

test_that("a function predicts an option, a tie or probabilities", {
  expected <- by_person(rows$response == "NVC")
  expect_equal(accuracy(\(trial) "NVC"), expected)
  expect_equal(accuracy(\(trial) factor(c(AA1 = "NVC"))), expected)
  expect_equal(accuracy(\(trial) c(NVC = 1)), expected)
  expect_equal(accuracy(\(trial) c(Aac = 0.3, NVC = 0.7)), expected)
  expect_equal(accuracy(\(trial) prop.table(table(c("NVC", "Aac", "NVC")))), expected)
  expect_equal(accuracy(\(trial) trial$options), rep(1 / 9, 5))
})

test_that("fit sees the other people as a plain frame, and can match a built-in model", {
  frequent <- local({
    seen <- NULL
    list(
      fit = function(others) seen <<- others,
      predict = function(trial) {
        stopifnot(!trial$participant %in% seen$participant, is.character(seen$response))
        counts <- table(factor(seen$response[seen$task == trial$task], trial$options))
        names(counts)[counts == max(counts)]
      }
    )
  })
  complete <- benchmark(simulated_reasoners(4), list(Mine = frequent, MFA = "mfa"))
  expect_equal(complete$accuracy[1], complete$accuracy[2])
})

test_that("each person gets a fresh copy, wherever the model keeps its state", {
  closure <- local({
    last <- "NVC"
    list(predict = function(trial) last, adapt = function(trial, response) last <<- response)
  })
  object <- new.env()
  object$last <- "NVC"
  object$predict <- function(trial) object$last
  object$adapt <- function(trial, response) object$last <- response
  global <- lapply(closure, `environment<-`, globalenv())
  assign("last", "NVC", globalenv())
  on.exit(rm("last", envir = globalenv()))
  for (model in list(closure, object, global)) {
    expect_equal(accuracy(model), by_person(rows$response == previous))
    expect_identical(model$predict(NULL), "NVC")
  }
})

test_that("a model runs in R's process and thread, whatever the workers", {
  threading <- reticulate::import("threading")
  places <- NULL
  accuracy(workers = 2, function(trial) {
    places <<- union(places, paste(Sys.getpid(), threading$current_thread()$name))
    "NVC"
  })
  expect_identical(places, paste(Sys.getpid(), "MainThread"))
})

test_that("the seed decides a model's random numbers, and the session's are left alone", {
  guess <- function(trial) sample(trial$options, 1)
  set.seed(5)
  before <- .Random.seed
  first <- accuracy(guess)
  expect_identical(.Random.seed, before)
  set.seed(6)
  expect_identical(accuracy(guess), first)
})

test_that("a model's faults name the model, person and trial", {
  expect_error(accuracy(\(trial) stop("lost")), "Mine.*simulated-1, trial 1.*lost", class = "cogeval_error")
  expect_error(accuracy(\(trial) NA_character_), "Mine.*simulated-1, trial 1.*missing")
  expect_error(accuracy(\(trial) c(NVC = 0.5, Aac = NA)), "Mine.*simulated-1, trial 1.*probabilities")
})
