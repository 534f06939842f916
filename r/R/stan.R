# Stan programs, their data and the fits of rstan and brms, as the evidence functions take them.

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
  if (!is.character(models) && !identical(class(models), "list")) models <- list(models)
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
