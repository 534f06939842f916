#' Your own model of choices
#'
#' One or two functions that read like the model's equations, for one person.
#'
#' The functions receive, by name, whichever of `state`, `trial` and the parameters they list. They run on
#' many rows at once, a row being one person with one set of parameter values. So choose with [ifelse()], and
#' use [rowSums()] and [pmax()]: a function whose result for one row depends on other rows is refused.
#'
#' * A parameter is a vector with a value for each row. A Dirichlet's is a matrix of rows x parts.
#' * `state` is a matrix of rows x options, or a named list if `start` is one.
#' * `trial$task` (text), `trial$position`, `trial$block` and the columns `trial$feature_*` are vectors.
#'   `trial$offered` is a matrix of rows x options, with 1 for those on offer.
#' * Only `adapt` sees the matrices `trial$chosen` and `trial$outcomes`, `trial$outcome`, and other columns.
#'
#' Matrices have the options, sorted, as column names. Those that you return are matched by their column
#' names, or taken in that order if they have none.
#'
#' @param priors A named list with a prior for each parameter. A number fixes it.
#' @param predict Returns the probabilities of the next response: a matrix of rows x options, or a list of
#'   vectors named by option.
#' @param adapt Returns the state after a response. A model that does not learn has none.
#' @param start The state before a person's first trial. A number is one for each option; a vector or matrix
#'   gets a first dimension of rows. Also a named list of those, or a function of the parameters.
#' @param restart A column, such as `"block"`, whose every change starts the state anew.
#' @param people `"separate"` for a model of each person, `"pooled"` for one set of parameters, or
#'   `"hierarchical"` for people who vary around a group's.
#' @param spread For a hierarchical model, the standard deviation between people on the log or logit scale, or
#'   in an unbounded parameter's own units: a number, a prior, or a list of those named by parameter.
#' @return A model for [marginal_likelihood()], [compare()], [fit()][fit.cogeval_object],
#'   [simulate()][simulate.cogeval_object], [benchmark()] and the other functions that take one.
#' @seealso `vignette("learning", "cogeval")`
#' @family models
#' @examples
#' learner <- Model(
#'   list(rate = prior_beta(2, 2), beta = prior_lognormal(-1, 1)),
#'   predict = function(state, trial, beta) softmax(beta * state, trial$offered),
#'   adapt = function(state, trial, rate) state + rate * trial$chosen * (trial$outcome - state)
#' )
#' design <- data.frame(trial = 1:20, options = "left|right", outcome_left = 5, outcome_right = 1)
#' marginal_likelihood(learner, simulate(learner, design, seed = 1), seed = 1)
#' @export
Model <- function(priors, predict, adapt = NULL, start = 0, restart = NULL, people = "separate",
                  spread = NULL) {
  delegate("Model",
    priors = by_name(priors), predict = model_function(predict), adapt = model_function(adapt),
    start = if (names_options(start)) marked(start) else model_function(start), spread = by_name(spread)
  )
}

# Such a `start` can only be put in order once the data are known.
names_options <- function(x) {
  if (identical(class(x), "list")) any(vapply(x, names_options, TRUE)) else !is.null(c(names(x), dimnames(x)))
}

#' Choice probabilities from values
#'
#' Probabilities in proportion to `exp(values)` in each row, without overflow.
#'
#' @param values A matrix of rows x options, or a vector with a value for each option.
#' @param offered Options with a 0 here get no probability; usually `trial$offered`. Columns are matched by
#'   name, if both have the same names.
#' @return Probabilities in the shape of `values`.
#' @family models
#' @examples
#' softmax(rbind(c(1000, 1000, 2000)), offered = c(1, 1, 0))
#' @export
softmax <- function(values, offered = NULL) {
  if (!is_numbers(values) || length(dim(values)) > 2) {
    fail("softmax takes a matrix of rows x options, not ", shape(values), ".")
  }
  if (!is.matrix(values) && !is.matrix(offered)) {
    return(softmax(t(values), offered)[1, ])
  }
  if (!is.null(offered)) values <- on_offer(values, offered)
  weights <- exp(values)
  totals <- if (ncol(values) == 2) weights[, 1] + weights[, 2] else rowSums(weights)
  # Subtracting each row's maximum takes as long as all the rest, and few rows need it.
  if (length(far <- c(which(totals < 1e-10), which(totals == Inf)))) {
    own <- values[far, , drop = FALSE]
    weights[far, ] <- own <- exp(own - own[cbind(seq_along(far), max.col(own, "first"))])
    totals[far] <- rowSums(own)
  }
  weights / totals
}

on_offer <- function(values, offered) {
  as_rows <- \(x, rows) if (is.matrix(x)) x else t(x)[rep(1, rows), , drop = FALSE]
  offered <- as_rows(offered, nrow(values))
  if (!is.matrix(values) && length(values) == ncol(offered)) values <- as_rows(values, nrow(offered))
  if (!identical(dim(values), dim(offered))) {
    fail("softmax needs rows x options, like offered, ", shape(offered), "; not ", shape(values), ".")
  }
  if (identical(offered, recent$offered)) { # the very same object, which is told at once
    return(values)
  }
  if (anyNA(offered)) fail("softmax cannot take NA in offered.")
  labels <- colnames(values)
  if (!is.null(labels) && !identical(labels, colnames(offered)) && setequal(labels, colnames(offered))) {
    offered <- offered[, match(labels, colnames(offered)), drop = FALSE]
  }
  replace(values, offered == 0, -Inf)
}
