# Prediction models written in R. Python calls them on R's own thread, and never from another process.

HOOKS <- c("fit", "predict", "adapt")

# `models` as Python's benchmark takes them: one model, or a list of models or of such lists.
prediction_models <- function(models) {
  if (is.function(models) && !reticulate::is_py_object(models)) models <- list(predict = models)
  if (reticulate::is_py_object(models) || inherits(models, c("cogeval", "data.frame"))) {
    models
  } else if ((is.list(models) || is.environment(models)) && is.function(models[["predict"]])) {
    hooks <- Filter(\(hook) is.function(models[[hook]]), HOOKS)
    bridge()$Model(model_handle(models, hooks), as.list(hooks), models[["kind"]])
  } else if (is.list(models) || !is.null(names(models))) {
    lapply(labelled(as.list(models)), prediction_models)
  } else {
    models
  }
}

# In list("mfa", Mine = mine) a built-in model's name is its label.
labelled <- function(models) {
  for (i in which(names(models) == "")) {
    if (is.character(models[[i]])) names(models)[i] <- models[[i]][1]
  }
  models
}

# A Python function that runs a hook of the model, or copies it. `globals` holds this copy's values of the
# global variables that the model assigns with `<<-`, which would otherwise pass from person to person.
model_handle <- function(model, hooks, globals = NULL) {
  learns <- length(hooks) > 1
  assigned <- if (learns) unique(unlist(lapply(hooks, \(hook) superassigned(body(model[[hook]])))))
  if (is.null(globals)) globals <- global_values(assigned)
  handle <- function(hook, seed, shown, ...) {
    if (hook == "copy") {
      return(model_handle(if (learns) deep_copy(model) else model, hooks, globals))
    }
    if (!is.null(seed)) set.seed(seed)
    if (length(assigned)) {
      outside <- swap_globals(assigned, globals)
      on.exit(globals <<- swap_globals(assigned, outside))
    }
    if (hook == "fit") {
      shown <- unpack(shown)
    } else if (!is.null(shown$features)) {
      shown$features <- as.vector(shown$features)
    }
    answer <- model[[hook]](shown, ...)
    if (hook == "predict") prediction_to_python(answer, shown$options)
  }
  reticulate::r_to_py(handle, convert = TRUE)
}

# Named numbers are probabilities. Other names are left over from looking the answer up, as in answers[task].
prediction_to_python <- function(answer, options) {
  probabilities <- is.numeric(answer) && (length(answer) > 1 || isTRUE(names(answer) %in% options))
  to_python(if (is.list(answer) || probabilities) by_name(answer) else unname(answer))
}

# Copies the environments of closures and R6 objects, but shares what lives outside R's memory.
deep_copy <- function(x) {
  pointers <- list()
  keep <- function(reference) {
    if (typeof(reference) == "externalptr") {
      pointers <<- c(pointers, reference)
      as.character(length(pointers))
    }
  }
  unserialize(serialize(x, NULL, xdr = FALSE, refhook = keep), \(index) pointers[[as.integer(index)]])
}

# The variables that `code` assigns with `<<-`.
superassigned <- function(code) {
  if (is.call(code)) {
    c(if (identical(code[[1]], quote(`<<-`))) all.vars(code[[2]])[1], unlist(lapply(code, superassigned)))
  }
}

global_values <- function(names) {
  mget(Filter(\(name) exists(name, globalenv(), inherits = FALSE), as.character(names)), globalenv())
}

# Gives the global variables `names` the `values`, removing those that have none, and returns their old
# values.
swap_globals <- function(names, values) {
  old <- global_values(names)
  rm(list = as.character(names(old)), envir = globalenv())
  list2env(as_dict(values), globalenv())
  old
}
