# R values to Python and back. inst/python/cogeval_r.py is the other half.

to_python <- function(x) {
  if (is.null(x) || is.function(x) || reticulate::is_py_object(x)) {
    x
  } else if (inherits(x, "cogeval_result")) {
    bridge()$result(attr(x, "kind"), lapply(unclass(x), table_to_python), attr(x, "run"))
  } else if (inherits(x, "cogeval_trials")) {
    live_trials(x)
  } else if (inherits(x, "cogeval_object")) {
    evaluate(bridge()$member, unclass(x))
  } else if (inherits(x, "cogeval_function")) {
    function_to_python(x$code)
  } else if (is.data.frame(x)) {
    frame_to_python(Map(column_to_python, x, names(x)))
  } else if (is.list(x)) {
    list_to_python(x)
  } else {
    vector_to_python(x)
  }
}

list_to_python <- function(x) {
  labels <- names(x)
  if (!all(nzchar(labels)) || anyNA(labels) || anyDuplicated(labels)) {
    fail("Give each element its own name, or name none. These are: ", toString(dQuote(labels, FALSE)), ".")
  }
  lapply(x, to_python)
}

# reticulate turns NA into TRUE, "NA" or -2147483648, depending on its type.
vector_to_python <- function(x) {
  if (length(x) > 1 && !is.null(names(x))) {
    return(list_to_python(as.list(x)))
  }
  if (is.factor(x) || is.character(x)) {
    text <- lapply(enc2utf8(as.character(x)), function(element) if (is.na(element)) NaN else element)
    return(if (length(text) == 1) text[[1]] else text)
  }
  if (anyNA(x)) x[is.na(x)] <- NaN
  unclass(x)
}

# For arguments in which the name of a lone value matters, such as lower = c(sigma = 0).
by_name <- function(x) {
  if (is.atomic(x) && !is.null(names(x))) as.list(x) else x
}

as_dict <- function(x) {
  stats::setNames(x, as.character(names(x)))
}

# `recipe` is the call that gave `x`. An object keeps it in place of a reference, to outlive the Python
# process.
unpack <- function(x, recipe) {
  if (reticulate::is_py_object(x)) {
    return(x)
  }
  if (!is.list(x)) {
    return(if (length(dim(x)) == 1) as.vector(x) else x)
  }
  keys <- if (is.null(names(x))) seq_along(x) - 1L else names(x)
  switch(c(x[["cogeval_type"]], "list")[1],
    result = new_result(x),
    trials = new_trials(x),
    frame = decode_table(new_table(x)),
    `function` = x$box$code,
    object = described(recipe, x, "cogeval_object"),
    Map(\(item, key) unpack(item, item_recipe(recipe, key)), x, keys)
  )
}

item_recipe <- function(recipe, key) {
  list(owner = structure(recipe, class = "cogeval_object"), name = "__getitem__", arguments = list(key))
}
