data <- nosofsky1989("size")
trials <- simulated_reasoners(5)
scores <- benchmark(trials, c("mfa", "random"), seed = 1)
evidence <- marginal_likelihood(GCM(), data, method = "grid", seed = 1)
fitted <- fit(GCM(), data, method = "mle", seed = 1)

test_that("frames come back with plain columns", {
  for (result in list(scores, evidence, fitted, data, trials)) {
    for (table in names(result)) {
      frame <- tidy(result, table)
      expect_setequal(names(attributes(frame)), c("names", "class", "row.names"))
      expect_true(all(vapply(frame, \(column) is.atomic(column) && is.null(attributes(column)), TRUE)))
    }
  }
  expect_identical(evidence$reason, NA_character_)
  expect_identical(scores$in_sample, c(FALSE, FALSE))
  expect_identical(as.data.frame(scores), tidy(scores))
  expect_identical(scores$participants(), scores$tidy("participants"))
  expect_error(tidy(scores, "none"), "accuracy, participants")
})

test_that("results print, summarise and draw", {
  expect_output(print(evidence), "GCM +grid")
  expect_output(print(summary(scores)), "Seed: 1.*trials \\(640\\)")
  expect_output(str(list(GCM(), scores)), "cogeval_object: GCM.*cogeval_result: Prediction")
  expect_identical(head(data, 2), tidy(data)[1:2, ])
  expect_match(knitr::knit_print(scores), "\\| *mfa")
  grDevices::pdf(NULL)
  on.exit(grDevices::dev.off())
  plot(scores)
  expect_s3_class(grid::grid.get(grid::getNames()), "rastergrob")
})

test_that("results are immutable", {
  expect_error(evidence$log_ml <- 0, "immutable")
  expect_error(evidence[["evidence"]] <- NULL, "immutable")
})

test_that("a result goes back to Python exactly as it came", {
  folder <- tempfile()
  write_results(scores, folder)
  read <- read_results(folder)
  expect_identical(lapply(names(scores), tidy, x = read), lapply(names(scores), tidy, x = scores))
  same <- "ce.benchmark(ce.datasets.simulated_reasoners(5), ['mfa', 'random'], seed=1)"
  # Writing refuses a folder that differs in any byte.
  expect_no_error(python(sprintf("ce.write_results(%s, r'%s')", same, folder)))
})

test_that("results, data, models and priors survive saving", {
  model <- GCM(c = prior_mixture(list(prior_gamma(2, 1), 2)))
  saved <- list(
    data = data, trials = trials, model = model, part = model$c$components[[1]], evidence = evidence,
    fitted = fitted, scores = scores
  )
  again <- in_new_process(input = saved, with(input, {
    tidied <- list(tidy(scores), evidence$log_ml, capture.output(print(scores), summary(evidence), model))
    needed_python <- reticulate::py_available()
    rival <- marginal_likelihood(model, data, method = "grid", name = "Rival")
    list(
      tidied = tidied[1:2], needed_python = needed_python, log_bf = bayes_factor(rival, evidence)$log_bf,
      shape = part$shape, scores = benchmark(trials, c("mfa", "random"), seed = 1),
      predicted = fitted$predict(data), table = apa_table(scores)
    )
  }))
  expect_identical(again$tidied, list(tidy(scores), evidence$log_ml))
  expect_false(again$needed_python)
  expect_equal(again$log_bf, grid_value(data, model) - evidence$log_ml)
  expect_identical(again$shape, 2)
  expect_identical(again$scores$trials(), scores$trials())
  expect_identical(again$scores$run, scores$run)
  expect_identical(again$predicted, predict(fitted, data))
  expect_identical(again$table, apa_table(scores))
})

test_that("columns of every type cross in both directions", {
  frame <- "__import__('pandas').DataFrame({
    'big': [2**40, 1, 2], 'gaps': __import__('pandas').array([1, None, 3]), 'none': [None] * 3,
    'nan': [float('nan')] * 3, 'real': [0.1, -1e309, float('nan')], 'maybe': [True, None, False],
    'text': ['NA', None, ''],
  })"
  original <- reticulate::py_eval(frame, convert = FALSE)
  table <- new_table(reticulate::py_to_r(bridge()$pack(original)))
  expect_identical(decode_table(table), data.frame(
    big = c(2^40, 1, 2), gaps = c(1L, NA, 3L), none = NA_character_, nan = NA_real_, real = c(0.1, -Inf, NA),
    maybe = c(TRUE, NA, FALSE), text = c("NA", NA, "")
  ))
  expect_true(reticulate::py_to_r(table_to_python(table)$equals(original)))
  for (count in c(0, 127, 128, 129, 40000)) {
    long <- data.frame(x = seq_len(count))
    expect_identical(unpack(reticulate::py_to_r(bridge()$pack(to_python(long)))), long)
  }
})
