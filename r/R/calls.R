# Python calls the functions of a Model here. inst/python/cogeval_functions.py is the other half.

# Marks `code` for to_python(). It stays an R value until then, so that a Model can be saved.
model_function <- function(code) {
  if (is.function(code) && !reticulate::is_py_object(code)) marked(code) else code
}

marked <- function(code) {
  structure(list(code = code), class = "cogeval_function")
}

# `code` is a function, or a constant that stands for one.
function_to_python <- function(code) {
  own <- if (is.function(code)) guarded(code) else function() code
  absent <- vapply(formals(own), identical, TRUE, quote(expr = )) # nolint
  required <- as.character(names(which(absent)))
  for (name in grep("^[.]{3}$|^\\w+$", required, value = TRUE, invert = TRUE)) {
    fail("A parameter cannot be called '", name, "'. Use letters, digits and _.")
  }
  wrapper <- bridge()$RFunction(
    list2env(list(code = code)), reticulate::r_to_py(\(other) identical(code, other$code), convert = TRUE),
    paste(trimws(deparse(code, 100), "right"), collapse = "\n"),
    as.list(required), as.list(names(which(!absent)))
  )
  fetch <- function(name) reticulate::py_to_r(wrapper$fetch(name))
  roomy <- FALSE
  wrapper$run <- reticulate::r_to_py(convert = TRUE, function(arguments, about) {
    if (!roomy && about$rows > 10000) roomy <<- grow_heap()
    run(own, arguments, about, fetch)
  })
  wrapper
}

# With R's small heap, collecting the garbage of large batches takes a quarter of the time. readBin() asks for
# memory without touching it, and R then keeps the larger heap for a while.
grow_heap <- function() {
  is.raw(readBin(raw(), "raw", 2^27))
}

# ifelse(vector, matrix, matrix) would silently keep the first option's column.
guarded <- function(code) {
  if (!is.primitive(code) && identical(get0("ifelse", environment(code)), ifelse)) {
    environment(code) <- list2env(list(ifelse = checked_ifelse), parent = environment(code))
  }
  code
}

checked_ifelse <- function(test, yes, no) {
  whole <- function(x) {
    if (length(x) > length(test)) {
      fault(
        "calls ifelse with a test that is ", shape(test), ", which would cut short ", shape(x),
        ". Write test * yes + (1 - test) * no"
      )
    }
    x
  }
  ifelse(test, whole(yes), whole(no))
}

# Its message goes on from the trial and the name of the function.
fault <- function(...) {
  stop(errorCondition(paste0(...), class = "cogeval_fault"))
}

# The answer, or else a fault.
run <- function(code, arguments, about, fetch) {
  on_warning <- function(condition) {
    text <- conditionMessage(condition)
    if (says(text, RECYCLED)) {
      fault("combines values of different lengths (", text, "). A vector must have one value for each row")
    }
    if (says(text, MANY_TESTS)) stop(text)
    # As far out in a prior. NaN is refused where it matters.
    if (says(text, "NaNs produced")) tryInvokeRestart("muffleWarning")
  }
  tryCatch(
    list(withCallingHandlers(answer(code, arguments, about, fetch), warning = on_warning), NULL),
    error = \(condition) list(NULL, cause(condition))
  )
}

RECYCLED <- c(
  "longer object length is not a multiple of shorter object length",
  "number of items to replace is not a multiple of replacement length",
  "number of rows of result is not a multiple of vector length (arg %d)"
)
MANY_TESTS <- c("the condition has length > 1", "'length = %lld' in coercion to 'logical(1)'")

# Whether `text` is one of R's own `messages`, in the session's language.
says <- function(text, messages) {
  any(startsWith(text, sub("%.*", "", gettext(messages, domain = "R"))))
}

cause <- function(condition) {
  text <- conditionMessage(condition)
  if (inherits(condition, "cogeval_fault")) {
    return(text)
  }
  remedy <- if (says(text, MANY_TESTS)) ". It runs on many rows at once, so use ifelse, & and |, not `if`"
  paste0("fails: ", sub("[.]$", "", text), remedy)
}

answer <- function(code, arguments, about, fetch) {
  options <- about$options
  for (name in names(arguments)[names(arguments) != "rng"]) {
    arguments[[name]] <- from_rows(arguments[[name]], if (name == "state") options)
  }
  if (!is.null(about$columns)) arguments$trial <- new_trial(about, fetch)
  if (!is.null(about$seed)) set.seed(about$seed, "default", "default", "default")
  seeded <- globalenv()$.Random.seed
  value <- do.call(code, arguments)
  switch(about$role,
    predict = as_probabilities(value, about$rows, options),
    adapt = as_state(value, about$rows, options, about$shape),
    start = as_start(value, about$rows, options),
    environment = as_outcomes(value, about$rows, options, !identical(seeded, globalenv()$.Random.seed))
  )
}

from_rows <- function(x, options) {
  if (is.list(x)) {
    return(lapply(x, from_rows, options))
  }
  size <- dim(x)
  if (identical(size[-1], 1L)) {
    dim(x) <- NULL
  } else if (size[length(size)] == length(options)) {
    dimnames(x) <- c(vector("list", length(size) - 1), list(options))
  }
  x
}

# Python must learn which columns are read, so each is fetched when it is first asked for.
new_trial <- function(about, fetch) {
  ready <- if (about$always_offered) list(offered = all_offered(about$rows, about$options)) else list()
  column <- function(name) {
    if (is.null(ready[[name]])) {
      x <- if (is.null(about$columns[[name]])) fetch(name) else about$columns[[name]]
      if (is.character(x)) fault(x)
      ready[[name]] <<- if (is.list(x)) x[[1]][x[[2]]] else from_rows(x, about$options)
    }
    ready[[name]]
  }
  class(column) <- "cogeval_trial"
  column
}

# Kept from call to call, so that it need not cross from Python, and softmax() need not look through it.
recent <- new.env(parent = emptyenv())

all_offered <- function(rows, options) {
  if (!identical(nrow(recent$offered), rows) || !identical(colnames(recent$offered), options)) {
    recent$offered <- matrix(1, rows, length(options), dimnames = list(NULL, options))
  }
  recent$offered
}

#' @export
`$.cogeval_trial` <- function(x, name) {
  x(name)
}

#' @export
`[[.cogeval_trial` <- function(x, i, ...) {
  if (!is.character(i) || length(i) != 1) fault("must read one column at a time, by name, as in trial$task")
  x(i)
}
