# Finding and reading export folders, and writing the tables and figures of each.

FORMAT_VERSION <- 1

write_exports <- function(directory, declared) {
  known <- union(vapply(declared$tables, `[[`, "", "source"), vapply(names(FIGURES), figure_source, ""))
  folders <- c(directory, list.dirs(directory, recursive = FALSE))
  exports <- Filter(function(export) length(export$frames), lapply(folders, read_export, known))
  if (!length(exports)) {
    stop(directory, " holds no results of cogeval, such as evidence.csv or accuracy.csv.", call. = FALSE)
  }
  for (export in exports) {
    output <- file.path(export$folder, "r")
    tables <- write_tables(export, declared, file.path(output, "tables"))
    figures <- write_figures(export, declared, file.path(output, "figures"))
    cat(sprintf("%s\n  tables: %s\n  figures: %s\n", output, toString(tables), toString(figures)))
  }
}

# The CSV files are enough. run.json adds the seed and the notes, and says which files belong to the run.
read_export <- function(folder, known) {
  path <- file.path(folder, "run.json")
  run <- if (file.exists(path)) jsonlite::read_json(path)
  if (!is.null(run) && !isTRUE(run$format_version == FORMAT_VERSION)) {
    stop(path, " is not of format version ", FORMAT_VERSION, ", which this script reads.", call. = FALSE)
  }
  files <- stats::setNames(file.path(folder, paste0(known, ".csv")), known)
  files <- files[if (is.null(run)) file.exists(files) else names(files) %in% names(run$tables)]
  descriptions <- lapply(names(files), \(name) run$tables[[name]])
  list(folder = folder, run = run, frames = Map(read_frame, files, descriptions))
}

# Everything is read as text, so that an id such as 007 or a category named NA stays what it is.
read_frame <- function(path, description) {
  if (!file.exists(path)) stop(path, " is missing. Write the results again.", call. = FALSE)
  frame <- utils::read.csv(path,
    colClasses = "character", na.strings = "", check.names = FALSE, encoding = "UTF-8"
  )
  intact <- identical(names(frame), names(description$columns)) && nrow(frame) == description$rows
  if (!is.null(description) && !intact) {
    stop(path, " was changed after it was written. Write the results again.", call. = FALSE)
  }
  frame
}

# A column as numbers; all missing if the frame lacks it.
numbers <- function(frame, column) {
  if (isTRUE(column %in% names(frame))) as.numeric(frame[[column]]) else rep(NA_real_, nrow(frame))
}

is_numbers <- function(values) {
  !anyNA(suppressWarnings(as.numeric(values[!is.na(values)])))
}

write_tables <- function(export, declared, folder) {
  tables <- Filter(Negate(is.null), lapply(declared$tables, build_table, export, declared))
  dir.create(folder, showWarnings = FALSE, recursive = TRUE)
  for (table in tables) {
    for (suffix in names(FORMATS)) {
      text <- enc2utf8(render_table(table, FORMATS[[suffix]]))
      writeLines(text, file.path(folder, paste0(table$name, ".", suffix)), useBytes = TRUE)
    }
  }
  vapply(tables, `[[`, "", "name")
}
