# What the functions of a Model return, as arrays of the exact shape. Nothing is left to R's recycling.
# `predict` and `adapt` never get one row, nor as many as options, so a vector's length tells its meaning.

as_probabilities <- function(x, rows, options) {
  if (is.list(x) && has_names(x)) {
    return(Map(\(one, name) per_row(one, rows, paste0(" for '", name, "'")), x, names(x)))
  }
  if (!is_numbers(x)) fault("returns no probabilities, but ", shape(x))
  size <- c(rows, length(options))
  if (identical(dim(x), size)) {
    return(doubles(by_option(x, options)))
  }
  if (length(x) != size[2] || !NROW(x) %in% c(1, size[2])) {
    fault(
      "returns ", shape(x), ", not a matrix of rows x options, ", size[1], " x ", size[2],
      "; the options are ", toString(options), ". Use cbind, or a list that names each option's probability"
    )
  }
  matrix(as.double(by_option(drop(x), options)), size[1], size[2], byrow = TRUE)
}

# `old` is the dimensions of the state after its rows, or a named list of those.
as_state <- function(x, rows, options, old) {
  part <- function(x, old, name = NULL) {
    size <- c(rows, unlist(old))
    if (is_numbers(x) && identical(dim(x), size)) {
      doubles(if (size[length(size)] == length(options)) by_option(x, options) else x)
    } else if (identical(size[-1], 1L) || (!is.null(name) && length(size) == 2 && fits_rows(x, rows))) {
      per_row(x, rows, " for the state") # a number in `start` may be followed by one for each row
    } else {
      fault(
        "returns ", shape(x), " for ", if (is.null(name)) "the state" else paste0("state$", name),
        ", which must keep its dimensions, ", paste(size, collapse = " x ")
      )
    }
  }
  if (is.null(names(old))) {
    return(part(x, old))
  }
  if (!is.list(x) || !has_names(x) || !setequal(names(x), names(old))) {
    fault("must return the new state, which like `start` is a list of ", toString(names(old)))
  }
  Map(part, x, old[names(x)], names(x))
}

as_start <- function(x, rows, options) {
  part <- function(x) {
    if (!is_numbers(x) || !length(x)) {
      fault("must be a number, a vector, a matrix or a named list of those, not ", shape(x))
    }
    if (is.null(dim(x)) && length(x) == 1 && is.null(names(x))) {
      return(as.double(x))
    }
    x <- as.array(x)
    for (labels in utils::head(dimnames(x), -1)) {
      if (setequal(labels, options) && !identical(labels, options)) {
        fault("must have its rows in the order of the options: ", toString(options))
      }
    }
    doubles(by_option(x, options))
  }
  if (is.list(x) && !is.data.frame(x) && has_names(x)) lapply(x, part) else part(x)
}

as_outcomes <- function(x, rows, options, random) {
  if (!is.list(x)) x <- if (NCOL(x) > 1) list(outcomes = x) else list(outcome = x)
  if (!has_names(x)) fault("must return the outcome, or a named list of outcome columns")
  if (random && rows > 1 && all(lengths(x) == 1)) {
    fault("draws one outcome for all ", rows, " rows. Draw one for each, as in rnorm(length(trial$task))")
  }
  column <- function(x, name) {
    if (name == "outcomes" && is_numbers(x) && identical(dim(x), c(rows, length(options)))) {
      doubles(by_option(x, options))
    } else if ((is.character(x) || is.factor(x)) && length(x) %in% c(1, rows)) {
      as.list(enc2utf8(replace(as.character(x), is.na(x), "")))
    } else {
      per_row(x, rows, paste(" for", name))
    }
  }
  Map(column, x, names(x))
}

# Names along the last dimension must be the options, and decide over the order.
by_option <- function(x, options) {
  labels <- if (is.null(dim(x))) names(x) else dimnames(x)[[length(dim(x))]]
  if (is.null(labels) || identical(labels, options)) {
    return(x)
  }
  if (length(labels) == length(options) && setequal(labels, options)) {
    whole <- rep(list(TRUE), max(length(dim(x)) - 1, 0))
    return(do.call(`[`, c(list(x), whole, list(match(options, labels), drop = FALSE))))
  }
  # cbind(p, 1 - p) takes a name from the variable.
  if (all(nzchar(labels)) || any(match(labels, options) != seq_along(labels), na.rm = TRUE)) {
    fault(
      "has values named ", toString(dQuote(utils::head(labels, 12), FALSE)), ", but the options are ",
      toString(options), ". Use those names, or put the values in that order and unname() them"
    )
  }
  x
}

per_row <- function(x, rows, what) {
  if (!fits_rows(x, rows)) fault("returns ", shape(x), what, ", not a number for each of its ", rows, " rows")
  matrix(as.double(x), rows, 1)
}

fits_rows <- function(x, rows) {
  is_numbers(x) && length(x) %in% c(1, rows) && NROW(x) == length(x)
}

is_numbers <- function(x) {
  is.numeric(x) || is.logical(x)
}

has_names <- function(x) {
  !is.null(names(x)) && all(nzchar(names(x))) && !anyDuplicated(names(x))
}

# reticulate would turn the NA of another type into a number.
doubles <- function(x) {
  if (is.double(x) && !is.object(x)) x else array(as.double(x), dim(x))
}

shape <- function(x) {
  if (is.null(x)) {
    "NULL"
  } else if (!is_numbers(x)) {
    paste("an object of class", class(c(x))[1])
  } else if (length(dim(x)) > 1) {
    paste("a", paste(dim(x), collapse = " x "), class(x)[1])
  } else {
    paste("a vector of length", length(x))
  }
}
