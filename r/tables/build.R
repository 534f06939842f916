# Publication tables as data/tables.json declares them, before any format's styling.
# A note or header is a character vector of runs, which are alternately upright and italic.

MAX_REASONS <- 3

either <- function(value, default) {
  if (is.null(value)) default else value
}

runs <- function(marked_up) {
  strsplit(marked_up, "*", fixed = TRUE)[[1]]
}

# How the values of a text column are spelled in tables and figures.
label <- function(values, column, declared) {
  spelled <- unname(c(character(), unlist(declared$labels[[column]]))[values])
  ifelse(is.na(spelled), values, spelled)
}

contrast <- function(frame) {
  baseline <- either(frame[["baseline"]], rep(NA, nrow(frame)))
  ifelse(is.na(baseline), frame$model, paste(frame$model, "over", baseline))
}

# NULL if the export has no rows for the table.
build_table <- function(spec, export, declared) {
  frame <- export$frames[[spec$source]]
  for (column in names(spec$only)) frame <- frame[frame[[column]] %in% spec$only[[column]], ]
  for (column in names(spec$unless)) frame <- frame[!frame[[column]] %in% spec$unless[[column]], ]
  if (!NROW(frame)) {
    return(NULL)
  }
  if (!is.null(spec$last)) {
    last <- numbers(frame, spec$last)
    frame <- frame[last %in% max(last, na.rm = TRUE), ]
  }
  keys <- build_columns(declared$keys, frame, declared)
  columns <- build_columns(spec$columns, frame, declared)
  in_sample <- if ("TRUE" %in% frame[["in_sample"]]) declared$in_sample
  folded <- lapply(c(keys$folded, columns$folded), function(column) {
    runs <- column$header
    if (length(runs) %% 2 == 0) runs <- c(runs, "")
    replace(runs, length(runs), paste0(runs[length(runs)], ": ", column$cells[1], "."))
  })
  seed <- if (!is.null(export$run$seed)) sprintf("Seed: %.0f.", export$run$seed)
  applies <- \(variant) identical(export$run$settings[names(variant$settings)], variant$settings)
  explained <- c(spec$note, columns$notes, Find(applies, spec$variants)$note)
  remarks <- if (!isFALSE(spec$remarks)) export$run$notes
  list(
    name = spec$name,
    caption = paste0(spec$caption, in_sample$caption),
    columns = c(blank_repeats(keys$shown), columns$shown),
    note = c(list(c("", "Note.")), in_sample$note, lapply(explained, runs), folded, seed, remarks),
    footnotes = footnotes(frame, declared)
  )
}

# A column that may fold and has a single value goes into the note.
build_columns <- function(specs, frame, declared) {
  specs <- Filter(\(spec) spec$column %in% names(frame), specs)
  specs <- Filter(\(spec) isTRUE(spec$mark) || !all(is.na(frame[[spec$column]])), specs)
  folds <- vapply(specs, \(spec) isTRUE(spec$fold) && length(unique(frame[[spec$column]])) == 1, TRUE)
  columns <- lapply(specs, build_column, frame, declared)
  list(shown = columns[!folds], folded = columns[folds], notes = unlist(lapply(specs, `[[`, "note")))
}

blank_repeats <- function(keys) {
  repeated <- TRUE
  for (i in seq_along(keys)) {
    cells <- keys[[i]]$cells
    repeated <- repeated & c(FALSE, cells[-1] == cells[-length(cells)])
    keys[[i]]$cells[repeated] <- ""
  }
  keys
}

build_column <- function(spec, frame, declared) {
  values <- frame[[spec$column]]
  format <- either(spec[["format"]], "text")
  if (format == "plain" && !is_numbers(values)) format <- "text"
  numeric <- !format %in% c("text", "contrast", "favours")
  present <- frame[!is.na(values), , drop = FALSE]
  cells <- rep(either(spec[["missing"]], MISSING), nrow(frame))
  cells[!is.na(values)] <- switch(format,
    text = label(present[[spec$column]], spec$column, declared),
    contrast = contrast(present),
    as.character(format_numbers(format, spec, present))
  )
  if (numeric && isTRUE(spec$mark)) {
    statuses <- either(frame[[paste0(spec$column, "_status")]], frame[["status"]])
    for (status in names(declared$marks)) {
      rows <- which(statuses == status)
      raise <- ifelse(grepl("^", cells[rows], fixed = TRUE), "", "^")
      cells[rows] <- paste0(cells[rows], raise, declared$marks[status])
    }
  }
  list(header = runs(spec$header), cells = cells, numeric = numeric)
}

format_numbers <- function(format, spec, frame) {
  value <- numbers(frame, spec$column)
  error <- numbers(frame, spec[["error"]])
  low <- numbers(frame, "conf_low")
  high <- numbers(frame, "conf_high")
  by_interval <- identical(spec[["error"]], "interval")
  if (by_interval) {
    error <- as.numeric(Map(interval_error, numbers(frame, "estimate"), numbers(frame, "error"), low, high))
  }
  digits <- either(spec[["digits"]], DIGITS)
  places <- vapply(error, decimals, 0, digits)
  proportion <- isTRUE(spec$proportion)
  # An interval that excludes 0 must not seem to reach it.
  signed <- by_interval & (low > 0 | high < 0) %in% TRUE
  rounded <- function(values) {
    Map(fixed, values, ifelse(signed, as.numeric(Map(nonzero, values, places, digits)), places), proportion)
  }
  switch(format,
    plain = lapply(value, plain),
    significant = lapply(value, significant, digits),
    estimate = rounded(value),
    error = lapply(value, standard_error, digits, proportion),
    interval = Map(interval, rounded(low), rounded(high)),
    probability = Map(probability, value, places),
    bayes_factor = Map(bayes_factor, value, error),
    favours = Map(favoured, frame$model, frame$baseline, value, error),
    stop("tables.json declares the unknown format ", format, ".", call. = FALSE)
  )
}

# A sentence for each mark in use, named by the mark.
footnotes <- function(frame, declared) {
  statuses <- intersect(names(declared$marks), frame[["status"]])
  sentences <- vapply(statuses, function(status) {
    reasons <- sub("[.]+$", "", setdiff(frame[["reason"]][frame$status %in% status], NA))
    more <- length(reasons) - MAX_REASONS
    if (more > 0) reasons <- c(reasons[1:MAX_REASONS], sprintf("and %d more in the CSV file", more))
    start <- sub("(.)", "\\U\\1", status, perl = TRUE)
    paste0(start, if (length(reasons)) ": ", paste(reasons, collapse = "; "), ".")
  }, "")
  stats::setNames(sentences, declared$marks[statuses])
}
