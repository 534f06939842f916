# R values to Python and back. inst/python/cogeval_r.py is the other half.

to_python <- function(x) {
  if (is.null(x) || is.function(x) || reticulate::is_py_object(x)) {
    x
  } else if (inherits(x, "cogeval_result")) {
    frames <- lapply(x, \(frame) frame_to_python(frame, attr(frame, "dtypes")))
    bridge()$result(attr(x, "kind"), frames, attr(x, "run"))
  } else if (inherits(x, "cogeval_trials")) {
    live_trials(x)
  } else if (inherits(x, "cogeval_object")) {
    evaluate(bridge()$member, unclass(x))
  } else if (is.data.frame(x)) {
    frame_to_python(x)
  } else if (is.list(x)) {
    list_to_python(x)
  } else {
    vector_to_python(x)
  }
}

list_to_python <- function(x) {
  labels <- names(x)
  if (!all(nzchar(labels)) || anyNA(labels) || anyDuplicated(labels)) {
    fail("Give every element its own name, or none a name; these have: ", toString(dQuote(labels, FALSE)), ".")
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

frame_to_python <- function(x, dtypes = NULL) {
  columns <- Map(column_to_python, x, names(x))
  bridge()$frame(as.list(enc2utf8(names(x))), unname(columns), as_dict(as.list(dtypes)))
}

column_to_python <- function(x, name) {
  if (is.list(x) || NCOL(x) > 1) {
    fail("Column '", name, "' holds a list or a matrix; give each row one value.")
  }
  if (is.numeric(x)) {
    # A class such as integer64 knows best what numbers it holds.
    return(as.array(if (is.object(x) || anyNA(x)) as.double(x) else as.vector(x)))
  }
  if (is.factor(x)) {
    levels <- levels(x)
    codes <- as.integer(x)
  } else {
    if (!is.logical(x)) x <- as.character(x)
    levels <- unique(as.vector(x))
    codes <- match(x, levels)
  }
  kept <- !is.na(levels)
  codes <- match(levels, levels[kept], nomatch = 0L)[codes] - 1L
  codes[is.na(codes)] <- -1L
  bridge()$factor(as.array(codes), as.list(if (is.character(levels)) enc2utf8(levels[kept]) else levels[kept]))
}

# `recipe` is the call that gave `x`. An object keeps it in place of a reference, to outlive the Python process.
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
    frame = plain_frame(unpack_frame(x)),
    object = described(recipe, x, "cogeval_object"),
    Map(\(item, key) unpack(item, item_recipe(recipe, key)), x, keys)
  )
}

item_recipe <- function(recipe, key) {
  list(owner = structure(recipe, class = "cogeval_object"), name = "__getitem__", arguments = list(key))
}

unpack_frame <- function(x) {
  frame <- list2DF(lapply(x$columns, unpack_column), x$rows)
  structure(frame, dtypes = stats::setNames(as.character(x$dtypes), names(frame)))
}

unpack_column <- function(column) {
  if (is.null(column$codes)) {
    values <- as.vector(column$values)
    if (anyNA(values)) values[is.na(values)] <- NA
    return(values)
  }
  codes <- as.vector(column$codes) + 1L
  codes[codes == 0L] <- NA
  levels <- unlist(column$levels)
  if (is.null(levels) || is.character(levels)) {
    structure(codes, levels = as.character(levels), class = "factor")
  } else {
    levels[codes]
  }
}

plain_frame <- function(frame) {
  list2DF(lapply(frame, function(column) if (is.factor(column)) as.character(column) else column), nrow(frame))
}
