# Data frames to Python and back. A result keeps each table as it crossed: a list of columns, each with its
# distinct `levels`, and `codes` into them as raw integers of `size` bytes that count from 0, with -1 for
# missing.

new_table <- function(packed) {
  lapply(packed$columns, function(column) {
    column$levels <- if (identical(column$levels, list())) character() else c(unlist(column$levels))
    column
  })
}

column_rows <- function(column) {
  length(column$codes) %/% column$size
}

decode_table <- function(table) {
  list2DF(lapply(table, decode_column))
}

decode_column <- function(column) {
  codes <- readBin(column$codes, "integer", column_rows(column), column$size, endian = "little")
  c(NA, column$levels)[codes + 2L]
}

table_to_python <- function(table) {
  frame_to_python(lapply(table, coded_to_python))
}

coded_to_python <- function(column) {
  levels <- if (is.numeric(column$levels)) as.array(column$levels) else as.list(column$levels)
  bridge()$column(column$codes, column$size, levels, column$dtype)
}

frame_to_python <- function(columns) {
  bridge()$frame(as.list(enc2utf8(as.character(names(columns)))), unname(columns))
}

# A column of the user's own frame.
column_to_python <- function(x, name) {
  if (is.list(x) || NCOL(x) > 1) {
    fail("Column '", name, "' holds a list or a matrix; give each row one value.")
  }
  if (is.numeric(x)) {
    # A class such as integer64 knows best what numbers it holds.
    return(as.array(if (is.object(x) || anyNA(x)) as.double(x) else as.vector(x)))
  }
  x <- if (is.logical(x)) as.vector(x) else enc2utf8(as.character(x))
  levels <- unique(x)
  levels <- levels[!is.na(levels)]
  codes <- writeBin(match(x, levels, nomatch = 0L) - 1L, raw(), endian = "little")
  coded_to_python(list(codes = codes, size = 4L, levels = levels, dtype = "category"))
}
