# Stan programs, their data and the fits of rstan and brms, as Python takes them.

#' A Stan program that is written for one person
#'
#' Its data are one Stan data set, or one for each person: `list(p01 = list(...), p02 = "p02.json")`, with or
#' without the names. Nothing is compiled until it is used.
#'
#' @param program The path of a Stan program, or Stan code.
#' @param people `"separate"` for parameters for each person, or `"pooled"` for one set, whose prior counts
#'   once.
#' @param constants Data that belong to the model, such as a prior's scale. They replace each person's.
#' @param ... For a Stan program's NUTS: `adapt_delta`, `max_treedepth`, `iter_warmup`, `step_size`, `metric`,
#'   and `inits`, which is a named list, a list of those for the chains, or a number. There a vector of
#'   length one must be given as `array(x)`.
#' @inheritParams marginal_likelihood
#' @inherit Model return
#' @family models
#' @examples
#' code <- "data { int N; int k; } parameters { real<lower=0, upper=1> p; } model { k ~ binomial(N, p); }"
#' model <- StanModel(code, people = "pooled")
#' \donttest{
#' marginal_likelihood(model, list(ann = list(N = 10, k = 2), bob = list(N = 10, k = 4)), seed = 1)
#' }
#' @export
StanModel <- function(program, people = "separate", improper = NULL, prior_data = NULL, constants = NULL,
                      ...) {
  delegate("StanModel",
    program = pinned(evidence_model(program, list())), prior_data = pinned(stan_data(prior_data)),
    constants = pinned(stan_data(by_name(constants))), .more = sampler_arguments(...)
  )
}

# A model is made anew for each call, when the working directory may be another.
pinned <- function(x) {
  if (is.character(x) && length(x) == 1 && nchar(x, "bytes") < 1000 && file.exists(x)) normalizePath(x) else x
}

sampler_arguments <- function(...) {
  if (...length() && !has_names(list(...))) fail("Give further arguments by name, each once.")
  lapply(list(...), \(x) stan_data(by_name(x)))
}

stan_code <- function(fit) {
  as.vector(unclass(if (inherits(fit, "brmsfit")) brms::stancode(fit) else rstan::get_stancode(fit)))
}

# A fit stands for its code and data. cogeval samples it again, since the draws lack the density's constants.
evidence_model <- function(model, data) {
  if (inherits(model, "brmsfit_multiple")) {
    fail("A fit to several imputed data sets has no single marginal likelihood.")
  }
  if (inherits(model, "brmsfit")) {
    if (!is.null(data)) fail("A brmsfit has data of its own. Leave `data` out, or update() the fit.")
    model <- list(stan_code(model), brms::standata(model))
  }
  if (identical(class(model), "list") && length(model) == 2) {
    program <- evidence_model(model[[1]], model[[2]])
    return(reticulate::tuple(to_python(program), to_python(stan_data(model[[2]]))))
  }
  if (inherits(model, "stanfit") && is.null(data)) {
    fail("A stanfit does not keep its data. Give them again as `data`, or list() if it has none.")
  }
  if (inherits(model, c("stanfit", "stanmodel"))) {
    model <- if (inherits(model, "stanfit")) stan_code(model) else as.vector(model@model_code)
  }
  # Code from readLines() has an element for each line.
  if (is.character(model)) paste(model, collapse = "\n") else model
}

evidence_models <- function(models, data) {
  # Several programs, unless these are the lines of one.
  programs <- is.character(models) && (has_names(models) || all(grepl("[.]stan$|model\\s*\\{.*\\}", models)))
  if (!programs && !identical(class(models), "list")) models <- list(models)
  labels <- lapply(models, fit_name)
  if (is.null(names(models)) && all(lengths(labels))) names(models) <- make.unique(unlist(labels))
  lapply(models, evidence_model, data)
}

fit_name <- function(model) {
  if (inherits(model, "brmsfit") && !is.null(model$formula$formula)) {
    deparse1(model$formula$formula)
  } else if (inherits(model, c("stanfit", "stanmodel"))) {
    model@model_name
  }
}

# As in rstan and cmdstanr, names within a variable mean nothing, a factor is its codes, and a frame a matrix.
stan_data <- function(data) {
  if (!is.list(data) || inherits(data, c("cogeval", "data.frame"))) {
    return(data)
  }
  is_person <- function(x) (is.list(x) && length(names(x)) == length(x)) || is.character(x)
  if (length(data) && all(vapply(data, is_person, TRUE))) {
    return(lapply(data, stan_data))
  }
  as_dict(lapply(data, stan_variable))
}

stan_variable <- function(x) {
  if (is.data.frame(x)) x <- data.matrix(x)
  if (is.factor(x)) x <- as.integer(x)
  if (is.list(x)) {
    lapply(unname(x), stan_variable)
  } else if (is.numeric(x) || is.logical(x)) {
    if (is.null(dim(x)) && length(x) == 1) as.double(x) else array(as.double(x), dim(as.array(x)))
  } else {
    x
  }
}
