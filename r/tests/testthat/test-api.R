test_that("every public function has the Python name, arguments and defaults", {
  functions <- python("{
    **{name: getattr(ce, name) for name in ce.__all__ if callable(getattr(ce, name))},
    **{name: getattr(ce.datasets, name) for name in ce.datasets.__all__},
    **{'prior_' + name.lower(): getattr(ce.priors, name) for name in ce.priors.__all__},
  }")
  # A condition class and a context manager, which are no functions in R's sense.
  functions[c("CogevalError", "resumable")] <- NULL
  expect_setequal(getNamespaceExports("cogeval"), c(setdiff(names(functions), c("plot", "simulate")), "tidy"))

  methods <- c(fit = "cogeval_object", simulate = "cogeval_object", plot = "cogeval_result")
  inspect <- reticulate::import("inspect")
  for (name in names(functions)) {
    parameters <- reticulate::import_builtins()$dict(inspect$signature(functions[[name]])$parameters)
    parameters <- Filter(\(parameter) !startsWith(reticulate::py_str(parameter), "**"), parameters)
    ours <- as.list(formals(if (name %in% names(methods)) getS3method(name, methods[name]) else get(name)))
    ours$... <- NULL
    if (name %in% names(methods)) {
      ours <- ours[c(names(parameters)[1], setdiff(names(ours)[-1], names(parameters)[1]))]
    }
    expect_identical(names(ours), if (length(parameters)) names(parameters), label = name)
    defaults <- Filter(Negate(reticulate::is_py_object), lapply(parameters, `[[`, "default"))
    expect_equal(unname(ours[names(defaults)]), unname(defaults), label = name)
  }
})

test_that("nothing masks base R", {
  for (package in c("base", "stats", "graphics", "grDevices", "utils", "methods")) {
    expect_length(intersect(getNamespaceExports("cogeval"), getNamespaceExports(package)), 0)
  }
})

test_that("the study's exact value comes out", {
  optimal <- GCM(r = 2, p = 2, c = prior_gamma(0.001, 0.001), attention = OptimalAttention(64, c = 3))
  expect_equal(grid_value(nosofsky1989("criss-cross"), optimal), -75.169102, tolerance = 1e-7)
})

test_that("the same seed gives the same numbers as in Python", {
  ours <- benchmark(simulated_reasoners(9, seed = 3), c("mfa", "ubcf"), folds = 3, seed = 7)
  theirs <- "ce.benchmark(ce.datasets.simulated_reasoners(9, seed=3), ['mfa', 'ubcf'], folds=3, seed=7)"
  expect_identical(ours$log_loss, python(paste0(theirs, ".tidy()['log_loss'].tolist()")))

  ours <- marginal_likelihood(GCM(), nosofsky1989("size"), method = "importance", seed = 7)
  theirs <- "ce.marginal_likelihood(ce.GCM(), ce.datasets.nosofsky1989('size'), method='importance', seed=7)"
  expect_identical(ours$log_ml, python(paste0(theirs, ".log_ml")))
})

test_that("set.seed() repeats a run that was given no seed", {
  draw <- function() tidy(simulate(GCM(), nosofsky1989("size"), trials = 50))
  set.seed(1)
  first <- draw()
  expect_false(identical(draw(), first))
  set.seed(1)
  expect_identical(draw(), first)
})

test_that("methods take Python's argument names, and refuse unknown ones", {
  data <- nosofsky1989("size")
  expect_identical(simulate(model = GCM(), design = data, seed = 1), simulate(GCM(), data, seed = 1))
  expect_identical(
    fit(models = GCM(), data = data, method = "mle", seed = 1),
    fit(list(GCM = GCM()), data, method = "mle", seed = 1)
  )
  expect_identical(c(A = GCM(), list(B = GCM(r = 1)), "mfa"), list(A = GCM(), B = GCM(r = 1), "mfa"))
  expect_error(fit(GCM()), "argument data is missing")
  expect_error(fit(GCM(), data, metod = "mle"), "`metod` is no argument|no argument `metod`")
  expect_error(simulate(GCM(), data, nsim = 3), "by name")
})

test_that("errors are plain R errors with Python's message alone", {
  error <- tryCatch(nosofsky1989("colour"), error = identity)
  expect_identical(class(error), c("cogeval_error", "error", "condition"))
  expect_match(conditionMessage(error), "^[^\n]*angle.*colour[^\n]*$")
  expect_no_match(conditionMessage(error), "Traceback|py_last_error|InputError")
  expect_error(plot(nosofsky1989("size"), figure = "none"), class = "cogeval_error")
})

test_that("Python's warnings are R's", {
  expect_warning(invoke(reticulate::import("warnings"), "warn", list("careful")), "careful")
})
