counts <- tidy(nosofsky1989("size"))
expected <- grid_value(nosofsky1989("size"))

test_that("whole doubles are integers, and fractions are refused", {
  expect_identical(marginal_likelihood(GCM(), counts, method = "grid", seed = 1, chains = 4)$run$seed, 1L)
  expect_error(grid_value(counts, seed = 2.5), "seed must be a whole number")
  expect_error(grid_value(counts, chains = 2.5), "chains must be a whole number")
})

test_that("frames of every kind give the plain frame's result", {
  factors <- transform(counts, stimulus = factor(stimulus), category = factor(category, c("Z", "B", "A")))
  filtered <- rbind(counts[1:3, ], counts)[-(1:3), ]
  named <- `rownames<-`(counts, letters[1:16])
  tibble <- structure(counts, class = c("tbl_df", "tbl", "data.frame"))
  doubles <- transform(counts, stimulus = as.double(stimulus), n_A = as.double(n_A))
  na_level <- transform(factors, category = addNA(category))
  for (frame in list(counts, factors, filtered, named, tibble, doubles, na_level)) {
    expect_equal(grid_value(frame), expected)
  }
})

test_that("NA is missing, never a count, a category or TRUE", {
  expect_error(read_categories(transform(counts, n_A = replace(n_A, 2, NA))), "row 2.*n_A")
  expect_identical(sort(unique(tidy(read_categories(counts))$category)), c("A", "B"))
  numbered <- transform(counts, category = match(category, c("A", "B")), n_1 = n_A, n_2 = n_B)
  expect_equal(grid_value(subset(numbered, select = -c(n_A, n_B))), expected)
  expect_error(GCM(r = NA), "missing")
  expect_error(GCM(prototype = NA), "true or false")
  expect_error(OptimalAttention(c(1L, NA)), "missing")
  trials <- data.frame(participant = 1:2, trial = 1, task = "t", response = c(FALSE, NA))
  expect_error(read_trials(trials), "row 2.*response")
})

test_that("a category named NA stays one", {
  renamed <- within(counts, category[category %in% "A"] <- "NA")
  names(renamed)[names(renamed) == "n_A"] <- "n_NA"
  expect_equal(grid_value(renamed), expected)
  expect_identical(tidy(read_categories(renamed))$category, renamed$category)
})

test_that("text keeps its letters in any encoding", {
  responses <- c(iconv("gr\u00fcn", "UTF-8", "latin1"), "\u9752")
  trials <- read_trials(data.frame(participant = "007", trial = 1:2, task = "t", response = responses))
  expect_identical(tidy(trials)$response, c("gr\u00fcn", "\u9752"))
  expect_identical(tidy(trials)$participant, c("007", "007"))
})

test_that("names match where they mean something, and are dropped from a lone number", {
  named <- GCM(bias = c(B = 0.3, A = 0.7))
  expect_equal(grid_value(counts, named), grid_value(counts, GCM(bias = c(0.7, 0.3))))
  expect_equal(grid_value(counts, GCM(c = c(median = 2))), grid_value(counts, GCM(c = 2)))
  models <- list(A = GCM(), B = GCM(r = 1))
  weighted <- compare(models, counts, prior_probabilities = c(B = 3, A = 1), method = "grid")
  expect_equal(weighted$prior_probability, c(0.25, 0.75))
  expect_error(compare(list(A = GCM(), A = GCM(r = 1)), counts), "own name")
})

test_that("a length-one vector serves as a list", {
  trials <- simulated_reasoners(3)
  expect_identical(benchmark(trials, "mfa")$model, "mfa")
  expect_identical(benchmark(trials, c(Mine = "mfa"))$model, "Mine")
  expect_identical(benchmark(trials, list("random", Mine = "mfa"))$model, c("random", "Mine"))
  expect_identical(validate(GCM(), counts, methods = "grid")$method, "grid")
})

test_that("a list column and a repeated column are refused", {
  expect_error(read_categories(within(counts, notes <- as.list(1:16))), "'notes' holds a list")
  expect_error(read_categories(cbind(counts, counts["n_A"])), "n_A")
})

test_that("counts, designs and outcomes survive saving", {
  cells <- data.frame(task = "t", block = 1, response = c("a", "b"), outcome_a = c(1.5, NA), count = c(30, 2))
  revived <- \(trials) unserialize(serialize(trials, NULL))
  counted <- read_trials(cells)
  expect_identical(tidy(read_trials(revived(counted))), tidy(counted))
  learner <- list(
    predict = function(trial) if (trial$block == 1 && is.null(trial$extra[["outcome"]])) "a",
    adapt = function(trial, response) stopifnot(is.na(trial$extra[["outcome"]]) == (response == "b"))
  )
  expect_equal(tidy(benchmark(revived(counted), learner, seed = 1))$accuracy, 30 / 32)
  design <- read_trials(data.frame(options = "a|b", key = "a"))
  expect_error(benchmark(revived(design)), "columns are: options, key")
})
