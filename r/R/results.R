#' Results, data sets and models
#'
#' A result is a set of tables with a record of the run. Like data sets, models and priors, it holds
#' all that it needs in R itself, so it survives [saveRDS()] and knitr's cache. Printing and tidying need no
#' Python.
#'
#' `x$name` gives a column of the main table, such as `log_ml`, `error` or `status`; a table, of those that
#' `names(x)` lists; or what the name means in Python: `x$run` has the seed and settings, and methods are
#' called as in `x$participants()`. In knitr and Quarto a result prints as its publication table.
#'
#' @param x,object A result, data set, model or prior.
#' @param table The name of a table; the main one by default.
#' @param name A column, attribute or method.
#' @param row.names,optional,... Ignored.
#' @return `tidy()` and `as.data.frame()` give a plain data frame at full precision. `summary()` gives the
#'   printed text, the seed and each table's number of rows.
#' @seealso [apa_table()], [plot.cogeval_result()], [write_results()]
#' @examples
#' result <- benchmark(simulated_reasoners(10), c("mfa", "random"), seed = 1)
#' summary(result)
#' result$accuracy
#' head(tidy(result, "participants"))
#' @name results
NULL

described <- function(x, packed, class, ...) {
  structure(x, text = packed$text, methods = unlist(packed$methods), ..., class = c(class, "cogeval"))
}

new_result <- function(packed) {
  frames <- lapply(packed$frames, new_table)
  described(frames, packed, "cogeval_result", kind = packed$kind, run = packed$run, seed = packed$seed)
}

new_trials <- function(packed) {
  live <- list2env(packed["live"], parent = emptyenv())
  tables <- list(trials = new_table(packed$frame))
  described(tables, packed, "cogeval_trials", about = packed$about, cache = live)
}

# The Python object, read again from the frame if it has not survived saving.
live_trials <- function(x) {
  cache <- attr(x, "cache")
  if (reticulate::py_is_null_xptr(cache$live)) {
    cache$live <- bridge()$trials(table_to_python(.subset2(x, "trials")), attr(x, "about"))
  }
  cache$live
}

#' @rdname results
#' @export
print.cogeval <- function(x, ...) {
  writeLines(format(x))
  invisible(x)
}

#' @export
format.cogeval <- function(x, ...) {
  attr(x, "text")
}

#' @exportS3Method utils::str
str.cogeval <- function(object, ...) {
  cat(" ", class(object)[1], ": ", sub("\n.*", "", format(object)), "\n", sep = "")
}

#' @exportS3Method utils::head
head.cogeval <- function(x, ...) {
  utils::head(tidy(x), ...)
}

# So that c(A = model, B = rival) is a list of models, not of their insides.
#' @export
c.cogeval <- function(...) {
  do.call(c, lapply(list(...), \(x) if (inherits(x, "cogeval") || is.function(x)) list(x) else x))
}

#' @rdname results
#' @export
summary.cogeval_result <- function(object, ...) {
  rows <- vapply(unclass(object), \(table) if (length(table)) column_rows(table[[1]]) else 0L, 0L)
  parts <- list(text = attr(object, "text"), seed = attr(object, "seed"), rows = rows)
  structure(parts, class = "summary.cogeval_result")
}

#' @export
print.summary.cogeval_result <- function(x, ...) {
  tables <- paste("Tables for tidy(), with their rows:", toString(sprintf("%s (%d)", names(x$rows), x$rows)))
  writeLines(c(x$text, "", sprintf("Seed: %d", x$seed), strwrap(tables, exdent = 2)))
  invisible(x)
}

#' @importFrom generics tidy
#' @export
generics::tidy

#' @rdname results
#' @export
tidy.cogeval_result <- function(x, table = NULL, ...) {
  if (is.null(table)) table <- names(x)[1]
  if (!is.character(table) || !isTRUE(table %in% names(x))) {
    fail("table must be one of ", toString(names(x)), "; not ", deparse1(table), ".")
  }
  decode_table(.subset2(x, table))
}

#' @rdname results
#' @export
tidy.cogeval_trials <- tidy.cogeval_result

#' @rdname results
#' @export
as.data.frame.cogeval_result <- function(x, row.names = NULL, optional = FALSE, ..., table = NULL) { # nolint
  tidy(x, table)
}

#' @rdname results
#' @export
as.data.frame.cogeval_trials <- as.data.frame.cogeval_result

#' @rdname results
#' @export
`$.cogeval` <- function(x, name) {
  tabular <- !inherits(x, "cogeval_object")
  if (tabular && name == "tidy") {
    function(table = NULL) tidy(x, table)
  } else if (name %in% attr(x, "methods")) {
    function(...) invoke(x, name, list(...))
  } else if (tabular && name %in% names(.subset2(x, 1))) {
    decode_column(.subset2(x, 1)[[name]])
  } else if (tabular && name %in% names(x)) {
    tidy(x, name)
  } else {
    invoke(x, name, NULL)
  }
}

#' @export
`[[.cogeval` <- function(x, i, ...) {
  if (is.character(i)) `$.cogeval`(x, i) else NextMethod()
}

#' @export
`$<-.cogeval` <- function(x, name, value) { # nolint
  fail("Results, data sets and models are immutable. Change a copy from tidy(), or make a new one.")
}

#' @export
`[[<-.cogeval` <- function(x, i, value) {
  `$<-.cogeval`(x, i, value)
}

#' @exportS3Method knitr::knit_print
knit_print.cogeval_result <- function(x, ...) { # nolint
  if (attr(x, "kind") == "categories") {
    return(print(x))
  }
  knitr::knit_print(apa_table(x))
}
