# The one way in which R calls Python.

fail <- function(...) {
  stop(errorCondition(paste0(...), class = "cogeval_error"))
}

# Calls the Python function `.name` with the arguments of the wrapper that calls this; `...` and the list
# `.more` replace some or add others. In a method, `object` only serves the dispatch.
delegate <- function(.name, ..., .more = list()) {
  parameters <- setdiff(as.character(names(formals(sys.function(sys.parent())))), c("object", "..."))
  wrapper <- parent.frame()
  arguments <- mget(parameters, wrapper)
  absent <- names(Filter(is.name, arguments))
  if (length(absent)) fail("The argument ", absent[1], " is missing.")
  changed <- c(list(...), .more)
  arguments[names(changed)] <- changed
  invoke(NULL, .name, arguments)
}

# Calls a method of `owner`, or of the Python package if that is NULL; reads an attribute if `arguments` is
# NULL.
invoke <- function(owner, name, arguments) {
  if ("seed" %in% names(arguments) && is.null(arguments[["seed"]])) {
    arguments[["seed"]] <- sample.int(.Machine$integer.max, 1) # so that set.seed() repeats the run
  }
  random_state <- global_values(".Random.seed")
  on.exit(swap_globals(".Random.seed", random_state)) # models in R are seeded for each person
  recipe <- list(owner = owner, name = name, arguments = arguments)
  # The conditions of users' functions end here. A tryCatch() outside would jump over Python's frames, and
  # leave it broken.
  warned <- NULL
  reply <- withCallingHandlers(
    plain_errors(reticulate::py_to_r(evaluate(bridge()$invoke, recipe))),
    warning = function(condition) {
      warned <<- utils::head(union(warned, conditionMessage(condition)), 50)
      tryInvokeRestart("muffleWarning")
    },
    message = function(condition) {
      cat(conditionMessage(condition), file = stderr())
      tryInvokeRestart("muffleMessage")
    }
  )
  for (text in c(warned, reply[[2]])) warning(text, call. = FALSE)
  unpack(reply[[1]], recipe)
}

evaluate <- function(python_function, recipe) {
  arguments <- recipe$arguments
  if (!is.null(arguments)) {
    named <- nzchar(rep_len(c(names(arguments), ""), length(arguments)))
    arguments <- lapply(arguments, to_python)
    arguments <- list(positional = unname(arguments[!named]), named = as_dict(arguments[named]))
  }
  python_function(to_python(recipe$owner), recipe$name, arguments)
}

plain_errors <- function(code) {
  tryCatch(code, python.builtin.Exception = function(error) {
    # Other errors keep their type's name; reticulate::py_last_error() has the traceback.
    from_r <- reticulate::py_has_attr(error, "r_class")
    expected <- from_r || inherits(error, "cogeval.core.errors.CogevalError")
    fail(if (!expected) paste0(sub(".*[.]", "", class(error)[1]), ": "), in_r(reticulate::py_str(error)))
  })
}

# Remedies that Python gives in its own syntax.
in_r <- function(text) {
  text <- gsub("as in \\{.(\\w+).: (\\w+), .(\\w+).: (\\w+)\\}", "as in list(\\1 = \\2, \\3 = \\4)", text)
  gsub("\\ba dict(ionary)?\\b", "a named list", text)
}
